"""Adjacency lists by connected component: the form in which the kernels read graphs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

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
    """Split plain graphs into their connected components."""
    return Components(*_renumber(*adjacency(structure.num_nodes, structure.union_edges()))[:-1])


def matrix_components(matrix: csr_array) -> tuple[Components, Nodes]:
    """Return a matrix's components, and the place in its `data` of each of their `neighbours`.

    Every edge must have a way back, as it has in a symmetric matrix.
    """
    *components, slots = _renumber(*compressed_rows(matrix))
    return Components(*components), slots


def compressed_rows(matrix: csr_array) -> tuple[Indices, Indices]:
    """Return a matrix's pointers and neighbours in one integer type, so that a kernel is compiled only once."""
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int64, copy=False)


@kernel
def _renumber(old_pointers: Indices, old_neighbours: Indices) -> tuple[Indices, Nodes, Nodes, Indices, Nodes]:
    """Return the fields of `Components`, and the old slot of each of their `neighbours`."""
    size = len(old_pointers) - 1
    starts = np.zeros(size + 1, np.int64)
    pointers = np.zeros(size + 1, np.uint32)
    neighbours = np.empty(len(old_neighbours), np.uint32)
    old_slots = np.empty(len(old_neighbours), np.uint32)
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
                old_slots[filled] = slot
                filled += 1
            head += 1
            pointers[head] = filled
        count += 1
        starts[count] = tail
    return starts[: count + 1], pointers, neighbours, places, old_slots
