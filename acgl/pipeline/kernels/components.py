"""Adjacency lists by connected component: the form in which the kernels read graphs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acgl.data.adjacency import adjacency
from acgl.data.structure import Indices, Structure
from acgl.runtime.jit import kernel

# Unsigned indices spare the kernels a test for negative ones at every access.
Nodes = NDArray[np.uint32]
Values = NDArray[np.float64]


class Components(NamedTuple):
    """Nodes renumbered in breadth-first order, so that component c holds `starts[c]:starts[c + 1]`.

    A graph's nodes keep their range. Node v's neighbours, numbered from 0 within the component, are
    `neighbours[pointers[v]:pointers[v + 1]]`. `values[places]` puts values back in the input's order.
    """

    starts: Indices
    pointers: Nodes
    neighbours: Nodes
    places: Indices


def find_components(structure: Structure) -> Components:
    """Split all graphs into their connected components."""
    return Components(*_renumber(structure.num_nodes, structure.union_edges()))


@kernel
def _renumber(size: int, edges: Indices) -> tuple[Indices, Nodes, Nodes, Indices]:
    old_pointers, old_neighbours = adjacency(size, edges)
    starts = np.zeros(size + 1, np.int64)
    pointers = np.zeros(size + 1, np.uint32)
    neighbours = np.empty(len(old_neighbours), np.uint32)
    places = np.full(size, -1, np.int64)
    queue = np.empty(size, np.int64)
    count = head = tail = filled = 0
    for root in range(size):
        if places[root] >= 0:
            continue
        places[root], queue[tail] = tail, root
        tail += 1
        while head < tail:
            node = queue[head]
            for slot in range(old_pointers[node], old_pointers[node + 1]):
                other = old_neighbours[slot]
                if places[other] < 0:
                    places[other], queue[tail] = tail, other
                    tail += 1
                neighbours[filled] = places[other] - starts[count]
                filled += 1
            head += 1
            pointers[head] = filled
        count += 1
        starts[count] = tail
    return starts[: count + 1], pointers, neighbours, places
