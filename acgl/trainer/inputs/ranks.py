"""Ranks for a numeric feature whose ordinary values would be lost beside its extreme ones."""

from collections.abc import Callable
from statistics import NormalDist, median_low

import numpy as np

from acgl.data.structure import Floats

_KNOTS = 64
_DECILES = np.arange(1, 10) / 10
# How far apart standardising leaves typical values, as a share of how far apart their ranks are.
_SQUEEZED = 0.4


def rank_curve(values: Floats, scale: Callable[[Floats], Floats]) -> list[list[float]] | None:
    """Return values and their normal scores to interpolate between, or None if `scale` tells them apart well.

    A value's normal score is where its rank would lie in a standard normal distribution.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 3:
        return None
    # The zeros of a sparse column get at most half of the ranks, which leaves room for the other values.
    weights = np.minimum(counts, len(values) - counts)
    shares = weights / weights.sum()
    ends = shares.cumsum()
    ranks = ends - shares / 2

    typical = np.unique(ends.searchsorted(_DECILES))
    spacing = np.diff(scale(distinct[typical])) / np.diff(_normal_scores(ranks[typical]))
    if median_low(spacing) >= _SQUEEZED:
        return None
    lowest, highest = _normal_scores(ranks[[0, -1]])
    levels = [NormalDist().cdf(score) for score in np.linspace(lowest, highest, _KNOTS)]
    knots = np.unique(ends.searchsorted(levels))
    return [distinct[knots].tolist(), _normal_scores(ranks[knots]).tolist()]


def _normal_scores(ranks: Floats) -> Floats:
    return np.array([NormalDist().inv_cdf(rank) for rank in ranks])
