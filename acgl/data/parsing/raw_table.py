"""A table on its way in, which still knows where each row came from."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.frames import dropping
from acgl.data.structure import offsets_of
from acgl.errors import AcglError

CHUNK_ROWS = 10_000
BOUND_SIGNS = "<>=≤≥~"

Item = TypeVar("Item")


def in_chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Yield lists of `CHUNK_ROWS` items, or one empty list if there are none."""
    items = iter(items)
    yield list(islice(items, CHUNK_ROWS))
    while chunk := list(islice(items, CHUNK_ROWS)):
        yield chunk


@lru_cache(8192)
def plain(name: str) -> str:
    """Return a column name without the differences that people overlook: case, and spaces against underscores."""
    return re.sub(r"[\s_]+", "_", name.strip().lower())


def listing(names: Iterable[object], most: int = 15) -> str:
    """Return names for a message, shortened if there are many."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "") or "none"


def counted(count: int, noun: str) -> str:
    """Return a number with its noun, such as `1 graph` or `1,200 graphs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def numbered(name: str, count: int) -> list[str]:
    """Return the column names for a vector of `count` values."""
    return [name] if count == 1 else [f"{name}_{index}" for index in range(count)]


def _plain_value(value: Any) -> Any:
    """Return a Python scalar, or a flat list of them, with None for what is missing."""
    if isinstance(value, list | tuple) or hasattr(value, "tolist"):
        flat = np.asarray(value.tolist() if hasattr(value, "tolist") else value, dtype=object).ravel().tolist()
        value = flat if len(flat) > 1 else flat[0] if flat else None
    return None if isinstance(value, float) and math.isnan(value) else value


def column_of(name: str, values: Sequence[Any]) -> pl.Series:
    """Return Python values as a column of the narrowest kind that holds them all: numbers, vectors or text."""
    values = [
        value if type(value) in (int, str) or (type(value) is float and not math.isnan(value)) else _plain_value(value)
        for value in values
    ]
    kinds = set(map(type, values)) - {type(None)}
    try:
        if kinds <= {int, float}:
            return pl.Series(name, values, dtype=pl.Float64 if float in kinds else pl.Int64)
        if list in kinds and kinds <= {list, int, float}:
            vectors = [value if value is None else np.array(value, np.float64, ndmin=1).tolist() for value in values]
            return pl.Series(name, vectors, dtype=pl.List(pl.Float64))
    except (ValueError, TypeError, OverflowError):
        parts = (part for value in values if isinstance(value, list) for part in value)
        if any(isinstance(part, str) and part != part.lstrip(BOUND_SIGNS) for part in parts):  # labels: [1.5, ">10"]
            return pl.Series(
                name, [value if isinstance(value, list) else None for value in values], pl.List(pl.String), strict=False
            )
    if dict in kinds:  # Such as a drawing's styles. A struct is left out with a note.
        return pl.Series(name, [{"text": str(value)} for value in values])
    return pl.Series(name, [None if value in (None, "") else str(value) for value in values], dtype=pl.String)


@dataclass(frozen=True)
class RawTable:
    """A table's cells as the input has them, with the place of each row for messages.

    A text file gives text, and anything else gives typed values. Null is an empty cell.
    """

    label: str
    frame: pl.DataFrame = field(default_factory=pl.DataFrame)
    place: Callable[[int], str] = "row {}".format
    """Says where a row is, in the input's own terms, such as `line 7`."""
    codes: frozenset[str] = frozenset()
    """The columns whose whole numbers the format defines as categories."""
    separator: str = ""
    """What parts the cells of a text file, which says something about its decimal mark."""
    faults: Mapping[str, str] = field(default_factory=dict)
    """What is wrong with a column. It stops a command only if that uses the column."""
    lifted: frozenset[str] = frozenset()
    """In a table of graphs, the columns that were found among the nodes or edges."""

    @classmethod
    def of_frame(cls, label: str, frame: pl.DataFrame, start: int, unit: str = "row") -> Self:
        """Wrap typed columns whose first row messages should call number `start`."""
        for name, kind in zip(frame.columns, frame.dtypes, strict=True):
            if isinstance(kind, pl.Categorical | pl.Enum):
                frame = frame.with_columns(frame[name].cast(pl.String))
            elif isinstance(kind, pl.Duration):
                frame = frame.with_columns(frame[name].dt.total_microseconds() / 1e6)
        return cls(label, frame, lambda row: f"{unit} {start + row}")

    @staticmethod
    def joined(pieces: "Sequence[RawTable]") -> "RawTable":
        """Return consecutive pieces as one table, less the columns that have neither a name nor a value."""
        offsets, places = offsets_of([piece.frame.height for piece in pieces]), [piece.place for piece in pieces]

        def place(row: int) -> str:
            piece = int(np.searchsorted(offsets, row, side="right")) - 1
            return places[piece](int(row - offsets[piece]))

        frame = (
            pieces[0].frame
            if len(pieces) == 1
            else pl.concat([piece.frame for piece in pieces], how="diagonal_relaxed")
        )
        blank = [column.name for column in frame if column.name.startswith("unnamed:") and not column.count()]
        faults = {column: fault for piece in reversed(pieces) for column, fault in piece.faults.items()}
        return replace(pieces[0], frame=dropping(frame, *blank), place=place, faults=faults)

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def error(self, row: int, cause: str) -> AcglError:
        return AcglError(f"{self.label}, {self.place(row)}: {cause}")

    def refuse(self, wrong: pl.Series | NDArray[np.bool_], cause: Callable[[int], str]) -> None:
        """Raise an error about the first row that is `wrong`, if any. `cause` words it, given that row."""
        if wrong.any():
            row = int(np.argmax(wrong.fill_null(False).to_numpy() if isinstance(wrong, pl.Series) else wrong))
            raise self.error(row, cause(row))

    def check(self, column: str) -> None:
        """Raise the fault of a column that is about to be used, if it has one."""
        if column in self.faults:
            raise AcglError(self.faults[column])

    def holding(self, frame: pl.DataFrame) -> Self:
        """Return a table with other columns for the same rows."""
        return replace(self, frame=frame)

    def sliced(self, start: int, length: int | None = None) -> Self:
        place = self.place
        return replace(self, frame=self.frame.slice(start, length), place=lambda row: place(start + row))

    def without(self, *columns: str | None) -> Self:
        names = [column for column in columns if column]
        return self.holding(dropping(self.frame, *names)) if names else self

    def beside(self, other: "RawTable") -> "RawTable":
        """Return both tables' columns, for the same rows."""
        if not self.columns or not other.columns:
            return self if self.columns else other
        return replace(self, frame=self.frame.hstack(other.frame.get_columns()), codes=self.codes | other.codes)
