"""Adjacency lists, plain and by connected component: the forms in which the kernels read graphs."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acgl.data.adjacency import adjacency
from acgl.data.structure import Indices
from acgl.runtime.jit import helper, kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Unsigned indices spare the kernels a test for negative ones at every access.
Nodes = NDArray[np.uint32]
Values = NDArray[np.float64]
ONE = np.uint64(1)


class Arcs(NamedTuple):
    """Edges that each go one way. Node v's are `pointers[v]:pointers[v + 1]`."""

    pointers: Indices
    targets: Indices
    weights: Values

    @property
    def sources(self) -> Indices:
        return np.arange(len(self.pointers) - 1).repeat(run_lengths(self.pointers))

    def totals(self, amounts: Values) -> Values:
        """Add up an amount for each arc by its source."""
        return np.asarray(np.bincount(self.sources, amounts, len(self.pointers) - 1), np.float64)


class Components(NamedTuple):
    """Nodes renumbered in breadth-first order, so that component c holds `starts[c]:starts[c + 1]`.

    A graph's nodes keep their range. Node v's neighbours are `neighbours[pointers[v]:pointers[v + 1]]`.
    `values[places]` puts values back in the input's order, and `slots` says where each neighbour stood in the input.
    """

    starts: Indices
    pointers: Nodes
    neighbours: Nodes
    places: Indices
    slots: Nodes


def run_lengths(offsets: np.ndarray) -> np.ndarray:
    """Return the lengths of consecutive runs. On one small graph, `np.diff` takes several times as long."""
    return offsets[1:] - offsets[:-1]


def both_ways(size: int, edges: Indices, weights: Values) -> Arcs:
    """Return two opposite arcs for each of the [edges, 2] pairs."""
    _, rows = adjacency(size, edges, np.arange(edges.size) >> 1)
    return Arcs(*adjacency(size, edges), weights.take(rows))


def compressed_rows(matrix: "csr_array") -> tuple[Indices, Indices]:
    """Return a matrix's pointers and neighbours in one integer type, so that a kernel is compiled only once."""
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int64, copy=False)


def find_components(pointers: Indices, neighbours: Indices) -> Components:
    """Split adjacency lists into their components. Every edge must lie on a cycle, or be listed both ways."""
    size = len(pointers) - 1
    starts = np.zeros(size + 1, np.int64)
    new_pointers = np.zeros(size + 1, np.uint32)
    new_neighbours = np.empty(len(neighbours), np.uint32)
    places = np.full(size, -1)
    slots = np.empty_like(new_neighbours)
    count = _renumber(pointers, neighbours, np.empty_like(places), starts, new_pointers, new_neighbours, places, slots)
    return Components(starts[: count + 1], new_pointers, new_neighbours, places, slots)


@kernel
def _renumber(
    old_pointers: Indices,
    old_neighbours: Indices,
    queue: Indices,
    starts: Indices,
    pointers: Nodes,
    neighbours: Nodes,
    places: Indices,
    slots: Nodes,
) -> int:
    """Fill in the fields of `Components`, and return how many components there are."""
    count = head = tail = filled = 0
    for root in range(len(places)):
        if places[root] >= 0:
            continue
        places[root] = tail
        queue[tail] = root
        tail += 1
        while head < tail:
            node = queue[head]
            for slot in range(old_pointers[node], old_pointers[node + 1]):
                other = old_neighbours[slot]
                if places[other] < 0:
                    places[other] = tail
                    queue[tail] = other
                    tail += 1
                neighbours[filled] = places[other]
                slots[filled] = slot
                filled += 1
            head += 1
            pointers[head] = filled
        count += 1
        starts[count] = tail
    return count


@helper
def multiply(
    first: np.uint64,
    last: np.uint64,
    pointers: Nodes,
    neighbours: Nodes,
    weights: Values | None,
    vector: Values,
    product: Values,
) -> None:
    """Set `product` to A · vector, for the nodes from `first` up to `last`."""
    node = first
    slot = np.uint64(pointers[first])
    while node < last:
        total = 0.0
        end = np.uint64(pointers[node + ONE])
        while slot < end:
            total += vector[neighbours[slot]] if weights is None else weights[slot] * vector[neighbours[slot]]
            slot += ONE
        product[node] = total
        node += ONE
