"""What a user can say about how an input is read."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

from acgl.data.schema import Schema
from acgl.errors import check_choice, check_keys
from acgl.options import check_types, option, option_names


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each field is an option of every command that reads data."""

    predicting: ClassVar[bool] = False
    schema: ClassVar[Schema | None] = None

    target: tuple[str, ...] = option((), "A column to predict, or a pattern such as 'NR-*'. Repeat for several tasks.")
    feature: tuple[str, ...] = option((), "A column for the model to see that acgl would leave out, or a pattern.")
    ignore: tuple[str, ...] = option((), "A column to leave out, or a pattern.")
    categorical: tuple[str, ...] = option((), "A column whose numbers are categories, or a pattern.")
    id_column: str | None = option(None, "The column of graph ids.")
    node_column: str | None = option(None, "The nodes table's column of node ids.")
    source_column: str | None = option(None, "The edges table's column for one end of an edge.")
    destination_column: str | None = option(None, "The edges table's column for the other end of an edge.")
    smiles_column: str | None = option(None, "The column of SMILES.")
    group_column: str | None = option(None, "A column of groups, each of which stays on one side of every split.")
    split_column: str | None = option(None, "A column that assigns each graph to a part of the split.")
    decimal: str | None = option(None, "The decimal mark, point or comma, where a table's numbers leave it open.")
    as_written: bool = option(False, "Keep each molecule's salts, solvents and charges.")

    def __post_init__(self) -> None:
        check_types(self)
        if self.decimal is not None:
            check_choice("decimal mark", self.decimal, ("point", "comma"))

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "ReadOptions":
        """Build the options from keyword arguments, which may be misspelt."""
        check_keys(given, option_names(cls))
        return cls(**given)

    def for_prediction(self, categorical: Iterable[str] = (), schema: Schema | None = None) -> "ReadOptions":
        """Return a training run's options as they apply to new data, given the run's categorical columns.

        No targets are read, a named column may be absent, and what a column holds never changes its role.
        """
        names = (*self.categorical, *categorical)
        cleared = replace(self, target=(), group_column=None, split_column=None, categorical=names)
        options = _PredictionOptions(**asdict(cleared))
        object.__setattr__(options, "schema", schema)
        return options


class _PredictionOptions(ReadOptions):
    predicting = True
