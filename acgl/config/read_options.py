"""What a user can say about how an input is read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from acgl.config.fields import check_types, option, option_names
from acgl.errors import check_choice, check_keys


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each field is an option of every command that reads data."""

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
