"""Turning one table of features into numbers, with scales and vocabularies from its training rows."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count
from typing import Self

import numpy as np
from numpy.typing import NDArray

from acgl.data.assembly.node_names import MAX_NAMES
from acgl.data.structure import Floats, Indices
from acgl.trainer.inputs.columns import FeatureColumns
from acgl.trainer.inputs.ranks import rank_curve

MAX_CATEGORIES = 1000
# A centrality's deviation within a graph, as a share of its mean, up to which it counts as constant.
ROUNDING_NOISE = 1e-5
LOG_STRENGTH = "log strength"
# In deviations. One wild value must not swamp a graph's other features.
_CLIP = 10
# Larger numbers, which programs write for "no value", would overflow when squared.
_LARGEST = 1e100
# Numbers are scaled in blocks of rows, all columns at once, that stay in the processor's cache.
_CELLS_PER_BLOCK = 65_536
_MIN_ROWS_PER_BLOCK = 512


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
        table: FeatureColumns,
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
            if table.is_numeric(name):
                values = table.numbers(name)[rows].astype(np.float64, copy=False)
                encoder._fit_numbers(name, values, name in unbounded, name in relative)
            else:
                counts = table.categories(name).counts(rows)
                common = sorted(counts, key=lambda word: (-counts[word], word))
                encoder.vocabularies[name] = sorted(common[: MAX_NAMES if name == names else MAX_CATEGORIES])
        return encoder

    def _fit_numbers(self, name: str, values: Floats, is_unbounded: bool, is_relative: bool) -> None:
        known = values
        lowest = values.min(initial=np.inf)
        highest = values.max(initial=-np.inf)
        if not -_LARGEST <= lowest <= highest <= _LARGEST:  # false too if any value is NaN
            known = values[np.isfinite(values)].clip(-_LARGEST, _LARGEST)
            lowest = known.min(initial=np.inf)
            highest = known.max(initial=-np.inf)
        # Flags stay 0 and 1: scaling a rare one would make it huge.
        is_flag = lowest >= 0 and highest <= 1 and ((known == 0) | (known == 1)).all()
        # Scaling would turn rounding into a signal, as in the mean PageRank of graphs of one size.
        constant = is_flag or highest - lowest <= ROUNDING_NOISE * is_measured(name) * max(-lowest, highest)
        if is_relative and len(known):
            mean = float(known.mean())
            size = 1.0 if name.endswith(LOG_STRENGTH) else abs(mean)
            deviation = float(known.std())
            if deviation <= ROUNDING_NOISE * size:
                deviation = size or 1.0
        else:
            mean = 0.0 if is_flag else float(known.mean())
            deviation = 1.0 if constant else float(known.std()) or 1.0  # tiny numbers' squares round to 0
        self.scales[name] = [mean, deviation]
        if is_unbounded and not constant and (curve := rank_curve(known, partial(_scale, mean, deviation))):
            self.ranks[name] = curve
        if len(known) < len(values):
            self.with_gaps.append(name)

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

    @cached_property
    def _codes(self) -> dict[str, dict[str | None, int]]:
        """For each categorical column, each word's place in the one-hot block of all of them."""
        places = count()
        return {name: {word: next(places) for word in words} for name, words in self.vocabularies.items()}

    @cached_property
    def _codes_of_numbers(self) -> NDArray[np.int32]:
        """The same as [columns, 256], for categories that are small whole numbers."""
        words = list(map(str, range(256)))
        return np.array([[known.get(word, -1) for word in words] for known in self._codes.values()], np.int32)

    @cached_property
    def _scaling(self) -> tuple[Floats, Floats, list[int]]:
        """The means and the deviations as [columns, 1], and which of those columns may have gaps."""
        scales = np.reshape(list(self.scales.values()), (-1, 2, 1))
        places = {name: place for place, name in enumerate(self.scales)}
        return scales[:, 0], scales[:, 1], [places[name] for name in self.with_gaps]

    def encode(self, table: FeatureColumns) -> EncodedTable:
        """Return the table as numbers."""
        codes = np.empty((len(self._codes), table.height), np.int32)
        for row, (name, known) in enumerate(self._codes.items()):
            if (numbers := table.small_numbers(name)) is not None:
                codes[row] = self._codes_of_numbers[row].take(numbers)
            else:
                words, places = table.categories(name)
                codes[row] = np.array([known.get(word, -1) for word in words], np.int32).take(places)
        categories = sum(map(len, self.vocabularies.values()))
        return EncodedTable(self._encode_numbers(table), np.ascontiguousarray(codes.T), categories)

    def _encode_numbers(self, table: FeatureColumns) -> NDArray[np.float32]:
        numeric = np.empty((table.height, self._numeric_width), np.float32)
        if not self.scales:
            return numeric
        columns = {name: table.numbers(name) for name in self.scales}
        means, deviations, gaps = self._scaling
        first_rank = len(columns) + len(gaps)
        step = max(_MIN_ROWS_PER_BLOCK, _CELLS_PER_BLOCK // len(columns))
        for start in range(0, table.height, step):
            rows = slice(start, start + step)
            values = np.array([column[rows] for column in columns.values()], np.float64)
            missing = ~np.isfinite(values)
            scaled = _scale(means, deviations, values)
            scaled[missing] = 0
            numeric[rows, : len(columns)] = scaled.T
            if gaps:
                numeric[rows, len(columns) : first_rank] = missing[gaps].T
        for place, (name, (knots, scores)) in enumerate(self.ranks.items(), first_rank):
            numeric[:, place] = np.where(np.isfinite(columns[name]), np.interp(columns[name], knots, scores), 0)
        return numeric


def is_measured(name: str) -> bool:
    """Tell whether a derived column holds measured amounts, which may follow the unit of the weights."""
    return name.startswith(("@centrality", "@mean", "@deviation")) or (name[:1] == "@" and name.endswith(LOG_STRENGTH))


def _scale(mean: float | Floats, deviation: float | Floats, values: Floats) -> Floats:
    scaled = values.clip(-_LARGEST, _LARGEST)
    scaled -= mean
    scaled /= deviation
    return scaled.clip(-_CLIP, _CLIP, out=scaled)
