"""Turning one table of features into numbers, with scales and vocabularies from its training rows."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.assembly.node_names import MAX_NAMES
from acgl.data.structure import Floats, Indices
from acgl.errors import AcglError
from acgl.trainer.inputs.ranks import rank_curve

MAX_CATEGORIES = 1000
# A centrality's deviation within a graph, as a share of its mean, up to which it counts as constant.
ROUNDING_NOISE = 1e-5
LOG_STRENGTH = "log strength"
# In deviations. One wild value must not swamp a graph's other features.
_CLIP = 10
# Larger numbers, which programs write for "no value", would overflow when squared.
_LARGEST = 1e100


@dataclass(frozen=True)
class EncodedTable:
    """The node, edge or graph features as numbers.

    `codes` holds the place of each category in a one-hot block that is `categories` wide, or -1 for an unknown one.
    """

    numeric: NDArray[np.float32]
    codes: NDArray[np.int32]
    categories: int


@dataclass(frozen=True)
class TableEncoder:
    """Turns one table of features into numbers: it scales numeric columns and numbers the categories of others."""

    scales: dict[str, list[float]]
    """Each numeric column's mean and deviation."""
    with_gaps: list[str]
    """Numeric columns that get a second column to mark missing values."""
    vocabularies: dict[str, list[str]]
    ranks: dict[str, list[list[float]]] = field(default_factory=dict)
    """Numeric columns that get a second column with their ranks, because scaling squeezes most of their values."""

    @classmethod
    def fit(
        cls,
        table: pl.DataFrame,
        rows: Indices,
        unbounded: Collection[str],
        relative: Collection[str] = (),
        names: str | None = None,
    ) -> Self:
        """Learn scales and vocabularies from the given rows.

        Only the columns in `unbounded` can hold extreme values, and so may get ranks. Those in `relative` are scaled
        so that neither their unit nor their rounding matters. The column `names` may have more categories than others.
        """
        encoder = cls({}, [], {})
        for name in sorted(table.columns):
            column = table[name].gather(rows)
            if column.dtype.is_float():
                values = numbers_of(column)
                known = values[np.isfinite(values)].clip(-_LARGEST, _LARGEST)
                # Flags stay 0 and 1: scaling a rare one would make it huge.
                is_flag = ((known == 0) | (known == 1)).all()
                # Scaling would turn rounding into a signal, as in the mean PageRank of graphs of one size.
                noise = ROUNDING_NOISE * is_measured(name)
                constant = is_flag or np.ptp(known) <= noise * np.abs(known).max()
                mean = 0.0 if is_flag else float(known.mean())
                deviation = 1.0 if constant else float(known.std()) or 1.0  # tiny numbers' squares round to 0
                if name in relative and len(known):
                    mean = float(known.mean())
                    size = 1.0 if name.endswith(LOG_STRENGTH) else abs(mean)
                    deviation = float(known.std())
                    if deviation <= ROUNDING_NOISE * size:
                        deviation = size or 1.0
                encoder.scales[name] = [mean, deviation]
                may_rank = name in unbounded and not constant
                if may_rank and (curve := rank_curve(known, partial(_scale, mean, deviation))):
                    encoder.ranks[name] = curve
                if len(known) < len(values):
                    encoder.with_gaps.append(name)
            else:
                counts = column.drop_nulls().alias("value").value_counts().cast({"value": pl.String})
                common = counts.sort("count", "value", descending=[True, False])
                common = common.head(MAX_NAMES if name == names else MAX_CATEGORIES)
                encoder.vocabularies[name] = sorted(common["value"])
        return encoder

    @property
    def columns(self) -> list[str]:
        return [*self.scales, *self.vocabularies]

    def is_flag(self, name: str) -> bool:
        """Tell whether a column held only 0 and 1 in training."""
        return self.scales.get(name) == [0, 1]

    @property
    def width(self) -> int:
        """The number of columns that a model sees, with categories as one-hot columns."""
        return self._numeric_width + sum(map(len, self.vocabularies.values()))

    @property
    def _numeric_width(self) -> int:
        return len(self.scales) + len(self.with_gaps) + len(self.ranks)

    def encode(self, table: pl.DataFrame, height: int) -> EncodedTable:
        """Return the table as numbers. `height` counts its rows, since a table without columns has none."""
        numeric = np.empty((self._numeric_width, height), np.float32)
        for place, (name, (mean, scale)) in enumerate(self.scales.items()):
            values = numbers_of(table[name])
            known = np.isfinite(values)
            numeric[place] = np.where(known, _scale(mean, scale, values), 0)
            if name in self.with_gaps:
                numeric[len(self.scales) + self.with_gaps.index(name)] = ~known
        for place, (name, (knots, scores)) in enumerate(self.ranks.items(), len(self.scales) + len(self.with_gaps)):
            values = numbers_of(table[name])
            numeric[place] = np.where(np.isfinite(values), np.interp(values, knots, scores), 0)
        codes = np.empty((len(self.vocabularies), height), np.int32)
        taken = 0
        for place, (name, vocabulary) in enumerate(self.vocabularies.items()):
            codes[place] = category_codes(table[name], vocabulary, taken)
            taken += len(vocabulary)
        return EncodedTable(np.ascontiguousarray(numeric.T), np.ascontiguousarray(codes.T), taken)


def is_measured(name: str) -> bool:
    """Tell whether a derived column holds measured amounts, which may follow the unit of the weights."""
    return name.startswith(("@centrality", "@mean", "@deviation")) or (name[:1] == "@" and name.endswith(LOG_STRENGTH))


def _scale(mean: float, deviation: float, values: Floats) -> Floats:
    return np.clip((values.clip(-_LARGEST, _LARGEST) - mean) / deviation, -_CLIP, _CLIP)


def numbers_of(column: pl.Series) -> Floats:
    """Return a feature column as floats, or refuse one that holds text."""
    try:
        return column.cast(pl.Float64).to_numpy()
    except pl.exceptions.InvalidOperationError as error:
        text = column.filter(column.cast(pl.Float64, strict=False).is_null()).drop_nulls()[0]
        raise AcglError(f"The feature {column.name!r} was numeric in training, but here it holds {text!r}.") from error


def category_codes(column: pl.Series, vocabulary: list[str], first: int = 0) -> NDArray[np.int32]:
    """Return each value's place in the vocabulary, counted from `first`, or -1 if it is not there."""
    if column.dtype == pl.Null:
        column = column.cast(pl.String)
    # Only the distinct values are turned into text.
    distinct = column.drop_nulls().unique()
    places = {word: first + place for place, word in enumerate(vocabulary)}
    codes = pl.Series([places.get(word, -1) for word in distinct.cast(pl.String)], dtype=pl.Int32)
    return column.replace_strict(distinct, codes, default=-1, return_dtype=pl.Int32).to_numpy()
