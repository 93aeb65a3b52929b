"""Feature columns as NumPy arrays, which cost far less per call than polars does when a graph comes alone."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.errors import AcglError

Column = pl.Series | NDArray[Any]
# Whole numbers below this are counted in place, which is several times quicker than hashing their texts.
_MOST_COUNTED = 4096


class Categories(NamedTuple):
    """A column's distinct values as text, with None for a missing one, and each row's place among them."""

    words: list[str | None]
    places: NDArray[np.int32]

    def counts(self, rows: Any = slice(None)) -> dict[str, int]:
        """Count the words that occur in these rows, by default in all."""
        counts = np.bincount(self.places[rows], minlength=len(self.words)).tolist()
        return {word: count for word, count in zip(self.words, counts, strict=True) if count and word is not None}


def categories_of(column: Column) -> Categories:
    """Find a column's distinct values. Their texts are what vocabularies and hashes are made of."""
    if isinstance(column, np.ndarray) or (column.dtype.is_integer() and not column.has_nulls()):
        numbers = column if isinstance(column, np.ndarray) else column.to_numpy()
        if numbers.dtype == np.uint8 or (len(numbers) and numbers.min() >= 0 and numbers.max() < _MOST_COUNTED):
            numbers = numbers.astype(np.intp, copy=False)
            counts = np.bincount(numbers)
            (distinct,) = counts.nonzero()
            places = np.empty(len(counts), np.int32)
            places[distinct] = np.arange(len(distinct))
            return Categories(list(map(str, distinct.tolist())), places.take(numbers))
    encoded = pl.Series(column).cast(pl.String).to_arrow().dictionary_encode(null_encoding="encode")
    return Categories(encoded.dictionary.to_pylist(), encoded.indices.to_numpy())


def numbers_of(column: Column) -> NDArray[np.floating]:
    """Return a feature column as floats of either precision, or refuse one that holds text."""
    if isinstance(column, np.ndarray):
        return column
    try:
        return (column if isinstance(column.dtype, pl.Float32 | pl.Float64) else column.cast(pl.Float64)).to_numpy()
    except pl.exceptions.InvalidOperationError as error:
        text = column.filter(column.cast(pl.Float64, strict=False).is_null()).drop_nulls()[0]
        raise AcglError(f"The feature {column.name!r} was numeric in training, but here it holds {text!r}.") from error


@dataclass(frozen=True)
class FeatureColumns:
    """The features of all nodes, edges or graphs by name. Float columns are numeric, and the others categorical."""

    columns: dict[str, Column]
    height: int
    _categories: dict[str, Categories] = field(default_factory=dict)

    def is_numeric(self, name: str) -> bool:
        column = self.columns[name]
        return column.dtype.kind == "f" if isinstance(column, np.ndarray) else column.dtype.is_float()

    def numbers(self, name: str) -> NDArray[np.floating]:
        return numbers_of(self.columns[name])

    def small_numbers(self, name: str) -> NDArray[np.uint8] | None:
        """Return a column of whole numbers from 0 to 255 without gaps, as atoms and degrees have, or else None."""
        column = self.columns[name]
        if isinstance(column, np.ndarray):
            return column if column.dtype == np.uint8 else None
        return column.to_numpy() if isinstance(column.dtype, pl.UInt8) and not column.has_nulls() else None

    def categories(self, name: str) -> Categories:
        """Return a column's categories, which are found only once for all the models that ask."""
        if name not in self._categories:
            self._categories[name] = categories_of(self.columns[name])
        return self._categories[name]
