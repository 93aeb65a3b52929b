"""What a user can say about how an input is read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from acgl.config.fields import Topic, Use, check_fields, option, option_names
from acgl.config.signatures import document_fields
from acgl.errors import AcglError, check_keys

_reading = partial(option, topic=Topic.READING)
_network = partial(option, topic=Topic.NETWORKS)


@document_fields
@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read an input. Each field is an option of the commands and functions that read data.

    Example:
        >>> acgl.ReadOptions(target="active").target
        ('active',)
    """

    target: tuple[str, ...] = option((), "The columns to predict, or a pattern such as 'NR-*'.", applies=Use.RUNS)
    feature: tuple[str, ...] = _reading((), "Columns for the model to see that acgl would leave out, or a pattern.")
    ignore: tuple[str, ...] = _reading((), "Columns to leave out, or a pattern.")
    categorical: tuple[str, ...] = _reading((), "Columns whose numbers are categories, or a pattern.")
    id_column: str | None = _reading(None, "The column of graph ids.")
    node_column: str | None = _reading(None, "The nodes table's column of node ids.")
    source_column: str | None = _reading(None, "The edges table's column for one end of an edge.")
    destination_column: str | None = _reading(None, "The edges table's column for the other end of an edge.")
    smiles_column: str | None = _reading(None, "The column of SMILES.")
    group_column: str | None = _reading(
        None, "A column of groups, each of which stays on one side of every split.", applies=Use.RUNS
    )
    split_column: str | None = _reading(None, "A column that puts each graph in a part of the split.", applies=Use.RUNS)
    time_column: str | None = _reading(
        None, "A column of dates or numbers. Each fold then tests on what follows its training.", applies=Use.TRAINING
    )
    sample_weight: str | None = _reading(
        None, "A column that says how much each graph counts in training.", applies=Use.TRAINING
    )
    decimal: str | None = _reading(
        None, "The decimal mark, where a table leaves it open.", choices=("point", "comma"), noun="decimal mark"
    )
    as_written: bool = _reading(False, "Keep each molecule's salts, solvents and charges.")
    directed: bool | None = _network(
        None,
        "Read each edge as pointing from its source to its target. By default the data decides.",
        negative="undirected",
    )
    weight: str | None = _network(None, "The edge column of strengths, or none. By default the one called weight.")
    length: str | None = _network(None, "The edge column of distances, in place of strengths.")
    keep_edges: float | None = _network(
        None, "Keep this share of each graph's pairs, the strongest.", between=(1e-9, 1)
    )
    named_nodes: bool | None = _network(
        None, "Take a node's id to mean the same in every graph. By default, if all graphs share their names."
    )

    def __post_init__(self) -> None:
        check_fields(self)
        if self.length and self.weight:
            raise AcglError("Give --weight or --length, not both: each is the reciprocal of the other.")

    def without_splitting(self) -> "ReadOptions":
        """Return the options without the columns that make folds or weigh graphs, which new data need not have."""
        return replace(self, group_column=None, split_column=None, time_column=None, sample_weight=None)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "ReadOptions":
        """Build the options from keyword arguments, and refuse a misspelt name."""
        check_keys(given, option_names(cls))
        return cls(**given)
