"""Many graphs in a few flat arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]


def offsets_of(counts: ArrayLike) -> Indices:
    """Return where each of consecutive runs starts, followed by where the last one ends."""
    counts = np.asarray(counts, np.int64)
    offsets = np.zeros(counts.size + 1, np.int64)
    np.add.accumulate(counts.ravel(), out=offsets[1:])
    return offsets


def positions_within(counts: Indices) -> Indices:
    """Return 0, 1, 2 and so on for each run of the given length."""
    offsets = offsets_of(counts)
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], counts)


def owners(counts: Indices) -> Indices:
    """Return, for each row of consecutive runs, which run it is in."""
    return np.repeat(np.arange(len(counts)), counts)


def rows_of(offsets: Indices, positions: Indices) -> Indices:
    """Return the flat rows that belong to the graphs at `positions`, graph after graph."""
    starts = offsets[positions]
    counts = offsets[positions + 1] - starts
    taken = offsets_of(counts)
    return np.arange(taken[-1]) + np.repeat(starts - taken[:-1], counts)


def runs_within(amounts: np.ndarray, limit: int) -> Iterator[tuple[int, int]]:
    """Yield the bounds of consecutive runs that add up to at most `limit`. A larger amount stands alone."""
    totals = np.cumsum(amounts)
    first = 0
    while first < len(amounts):
        last = max(int(totals.searchsorted(totals[first] - amounts[first] + limit, side="right")), first + 1)
        yield first, last
        first = last


@dataclass(frozen=True, eq=False)
class Structure:
    """Graph g owns nodes `node_offsets[g]:node_offsets[g + 1]`, and edges likewise. Every graph has a node.

    `edges` is [edges, 2], numbered from 0 within each graph. Each edge stands once, in sorted order, so two graphs
    that differ only in how their edges were listed have the same bytes. A directed edge is (source, target), and an
    undirected one has its lower end first. No edge joins a node to itself.
    """

    node_offsets: Indices
    edge_offsets: Indices
    edges: NDArray[np.int32]
    directed: bool = False
    weights: NDArray[np.float64] | None = None
    """Each edge's strength: finite and not 0, but possibly negative. An edge's length is the reciprocal."""

    @classmethod
    def from_pairs(
        cls, node_offsets: Indices, sources: Indices, targets: Indices, directed: bool = False
    ) -> tuple[Self, Indices]:
        """Simplify node pairs, numbered over the whole set, that the caller has checked to lie within one graph.

        Also returns, for each edge, the first pair that named it: the row that holds its features.
        """
        if not directed and (sources > targets).any():
            sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
        keys = sources.astype(np.int64) * node_offsets[-1] + targets
        rows = np.flatnonzero(sources != targets)
        if len(rows) < len(keys) or (keys[1:] <= keys[:-1]).any():  # a matrix's millions of pairs are in order already
            rows = rows[np.unique(keys[rows], return_index=True)[1]]
            sources, targets = sources[rows], targets[rows]
        del keys
        edge_offsets = np.searchsorted(sources, node_offsets)
        starts = np.repeat(node_offsets[:-1], np.diff(edge_offsets))
        edges = np.empty((len(rows), 2), np.int32)
        edges[:, 0] = sources - starts
        edges[:, 1] = targets - starts
        return cls(node_offsets, edge_offsets, edges, directed), rows

    def __len__(self) -> int:
        return len(self.node_offsets) - 1

    @property
    def num_nodes(self) -> int:
        return int(self.node_offsets[-1])

    @property
    def node_counts(self) -> Indices:
        return self.node_offsets[1:] - self.node_offsets[:-1]

    @property
    def edge_counts(self) -> Indices:
        return self.edge_offsets[1:] - self.edge_offsets[:-1]

    @property
    def plain(self) -> bool:
        """Whether the edges have neither a direction nor weights."""
        return not self.directed and self.weights is None

    def simple(self) -> Self:
        """Return the graphs without direction and weights. Two opposite edges become one."""
        if self.directed:
            pairs = self.union_edges()
            return self.from_pairs(self.node_offsets, pairs[:, 0], pairs[:, 1])[0]
        return self if self.plain else replace(self, weights=None)

    def positive(self) -> Self:
        """Return the graphs without their negative edges."""
        if self.weights is None:
            return self
        rows = np.flatnonzero(self.weights > 0)
        edges = self.edges.take(rows, axis=0)
        return replace(self, edge_offsets=rows.searchsorted(self.edge_offsets), edges=edges, weights=self.weights[rows])

    def union_edges(self) -> Indices:
        """Return the [edges, 2] pairs numbered over the whole set."""
        return self.edges + np.repeat(self.node_offsets[:-1], 2 * self.edge_counts).reshape(-1, 2)

    def degrees(self) -> Indices:
        return np.bincount(self.union_edges().ravel(), minlength=self.num_nodes)

    def take(self, positions: Indices) -> Self:
        """Return the graphs at `positions`, in that order."""
        rows = rows_of(self.edge_offsets, positions)
        return type(self)(
            offsets_of(self.node_offsets[positions + 1] - self.node_offsets[positions]),
            offsets_of(self.edge_offsets[positions + 1] - self.edge_offsets[positions]),
            self.edges.take(rows, axis=0),
            self.directed,
            None if self.weights is None else self.weights[rows],
        )
