"""Many simple undirected graphs in three flat arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]


def offsets_of(counts: ArrayLike) -> Indices:
    """Return where each of consecutive runs starts, followed by where the last one ends."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(counts, dtype=np.int64)])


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

    `edges` is [edges, 2], numbered from 0 within each graph. Each edge stands once, lower end first, in sorted
    order, so two graphs that differ only in how their edges were listed have the same bytes.
    """

    node_offsets: Indices
    edge_offsets: Indices
    edges: NDArray[np.int32]

    @classmethod
    def from_pairs(cls, node_offsets: Indices, sources: Indices, targets: Indices) -> tuple[Self, Indices]:
        """Simplify node pairs, numbered over the whole set, that the caller has checked to lie within one graph.

        Also returns, for each edge, the first pair that named it: the row that holds its features.
        """
        low, high = np.minimum(sources, targets), np.maximum(sources, targets)
        rows = np.flatnonzero(low != high)
        _, first = np.unique(low[rows].astype(np.int64) * node_offsets[-1] + high[rows], return_index=True)
        rows = rows[first]
        edges = np.stack([low[rows], high[rows]], axis=1)
        edge_offsets = np.searchsorted(edges[:, 0], node_offsets)
        local = edges - np.repeat(node_offsets[:-1], np.diff(edge_offsets))[:, None]
        return cls(node_offsets, edge_offsets, local.astype(np.int32)), rows

    def __len__(self) -> int:
        return len(self.node_offsets) - 1

    @property
    def num_nodes(self) -> int:
        return int(self.node_offsets[-1])

    @property
    def node_counts(self) -> Indices:
        return np.diff(self.node_offsets)

    @property
    def edge_counts(self) -> Indices:
        return np.diff(self.edge_offsets)

    def union_edges(self) -> Indices:
        """Return the [edges, 2] pairs numbered over the whole set."""
        return self.edges + np.repeat(self.node_offsets[:-1], self.edge_counts)[:, None]

    def degrees(self) -> Indices:
        return np.bincount(self.union_edges().ravel(), minlength=self.num_nodes)

    def take(self, positions: Indices) -> Self:
        """Return the graphs at `positions`, in that order."""
        return type(self)(
            offsets_of(self.node_offsets[positions + 1] - self.node_offsets[positions]),
            offsets_of(self.edge_offsets[positions + 1] - self.edge_offsets[positions]),
            self.edges.take(rows_of(self.edge_offsets, positions), axis=0),
        )
