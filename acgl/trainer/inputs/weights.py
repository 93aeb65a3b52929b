"""Edge weights on a scale that a network can work with, whatever their unit and range."""

import numpy as np
from numpy.typing import NDArray

from acgl.data.structure import Floats, Indices, Structure, rows_of


def typical_weight(structure: Structure, positions: Indices) -> float | None:
    """Return the median size of the weights in the graphs at `positions`, or None if the edges have no weights."""
    if structure.weights is None:
        return None
    sizes = np.abs(structure.weights[rows_of(structure.edge_offsets, positions)])
    return float(np.median(sizes, overwrite_input=True)) if len(sizes) else 1.0


def compress(weights: Floats, unit: float) -> NDArray[np.float32]:
    """Return the weights with their signs and order, but in a range where none swamps the others and none vanishes.

    A weight of r units becomes 1 + ln r, and one of 1/r units the reciprocal: a million is 14.8, and a millionth 0.07.
    """
    logarithms = (np.log(np.abs(weights)) - np.log(unit)).astype(np.float32)
    sizes = 1 + np.abs(logarithms)
    return np.copysign(np.where(logarithms < 0, 1 / sizes, sizes), weights, dtype=np.float32)
