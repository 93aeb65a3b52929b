"""Adjacency lists from a list of edges."""

import numpy as np

from acgl.data.structure import Indices
from acgl.runtime.jit import kernel


@kernel
def adjacency(size: int, edges: Indices) -> tuple[Indices, Indices]:
    """Return `pointers` and `neighbours`: those of node v are `neighbours[pointers[v]:pointers[v + 1]]`."""
    pointers = np.zeros(size + 2, np.int64)
    for edge in range(len(edges)):
        pointers[edges[edge, 0] + 2] += 1
        pointers[edges[edge, 1] + 2] += 1
    for node in range(size):
        pointers[node + 2] += pointers[node + 1]
    neighbours = np.empty(2 * len(edges), np.int64)
    for edge in range(len(edges)):
        for end in range(2):
            node = edges[edge, end]
            neighbours[pointers[node + 1]] = edges[edge, 1 - end]
            pointers[node + 1] += 1
    return pointers[:-1], neighbours
