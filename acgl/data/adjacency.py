"""Adjacency lists from a list of edges."""

import numpy as np

from acgl.data.structure import Indices
from acgl.runtime.jit import kernel


def adjacency(size: int, edges: Indices, entries: Indices | None = None) -> tuple[Indices, Indices]:
    """Return `pointers` and `neighbours`: those of node v are `neighbours[pointers[v]:pointers[v + 1]]`.

    `entries` has the shape of `edges`, and says what to list in place of each end.
    """
    pointers = np.zeros(size + 2, np.int64)
    neighbours = np.empty(edges.size, np.int64)
    _fill_lists(edges.ravel(), (edges if entries is None else entries).ravel(), pointers, neighbours)
    return pointers[:-1], neighbours


@kernel
def _fill_lists(ends: Indices, entries: Indices, pointers: Indices, neighbours: Indices) -> None:
    for end in range(len(ends)):
        pointers[ends[end] + 2] += 1
    for place in range(2, len(pointers)):
        pointers[place] += pointers[place - 1]
    for end in range(len(ends)):
        cursor = ends[end] + 1
        neighbours[pointers[cursor]] = entries[end ^ 1]  # the edge's other end
        pointers[cursor] += 1
