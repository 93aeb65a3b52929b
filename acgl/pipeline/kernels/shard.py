"""The input of every measure's routine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from acgl.data.adjacency import adjacency
from acgl.data.structure import Indices, Structure
from acgl.pipeline.kernels.components import Arcs, Components, Values, both_ways, find_components, run_lengths

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Columns = dict[str, Any]
"""By measure: [nodes] values, [columns, nodes] values, or an object that NumPy turns into those."""

# The searches that advance together in a plain graph.
LANES = 8
# Relative to a graph's strongest edge. Weaker edges count as this, so that sums of their lengths stay finite.
WEAKEST = 1e-280


@dataclass(frozen=True, eq=False)
class Shard:
    """Some graphs, and the forms of them that several routines share.

    The searches in a large graph are divided into `parts`. Each part starts from its share of the nodes, and the
    parts' values add up to the measure. Estimates do not add up, so one shard goes through all their parts in turn.
    """

    structure: Structure
    part: int = 0
    parts: int = 1
    samples: int | None = None
    """The most searches in one component, if its values may be estimates."""
    advance: Callable[[], None] = lambda: None
    """Called after each part of an estimate."""

    def portions(self, shares: Values) -> Iterator[Values]:
        """Yield the nodes' shares of the searches for each part that this shard computes, with 0 for the others'."""
        if self.parts == 1:
            yield shares
            return
        part_of_node = (np.cumsum(shares > 0) - 1) // LANES % self.parts
        if self.samples:
            for part in range(self.parts):
                yield shares * (part_of_node == part)
                self.advance()
        else:
            yield shares * (part_of_node == self.part)

    @cached_property
    def positive(self) -> Structure:
        """Return the graphs without their negative edges, which only `negative_strength` looks at."""
        return self.structure.positive()

    @cached_property
    def pairs(self) -> Indices:
        """Return the [edges, 2] ends of the positive edges, numbered over the whole shard."""
        return self.positive.union_edges()

    @cached_property
    def units(self) -> Values:
        """Return each graph's largest weight, rounded down to a power of two so that dividing by it is exact."""
        positive = self.positive
        largest = np.ones(len(positive))
        if positive.weights is None:
            return largest
        with_edges = run_lengths(positive.edge_offsets) > 0
        largest[with_edges] = np.maximum.reduceat(positive.weights, positive.edge_offsets[:-1][with_edges])
        return np.ldexp(1.0, np.frexp(largest)[1] - 1)

    @cached_property
    def arcs(self) -> Arcs:
        """Return the positive edges with their weights in `units`. An undirected edge goes both ways."""
        positive = self.positive
        if positive.weights is None:
            weights = np.ones(len(self.pairs))
        else:
            weights = np.maximum(positive.weights / self.units.repeat(run_lengths(positive.edge_offsets)), WEAKEST)
        if not positive.directed:
            return both_ways(positive.num_nodes, self.pairs, weights)
        pointers = self.pairs[:, 0].searchsorted(np.arange(positive.num_nodes + 1))
        return Arcs(pointers, self.pairs[:, 1].copy(), weights)

    @cached_property
    def matrix(self) -> "csr_array":
        """Return the `arcs` with a row per source and a column per target."""
        from scipy.sparse import csr_array  # the default measures do without it

        pointers, targets, weights = self.arcs
        return csr_array((weights, targets, pointers), shape=(self.structure.num_nodes,) * 2)

    @cached_property
    def components(self) -> Components:
        """Return the components that the positive edges form, whatever their direction."""
        if self.structure.weights is not None and not self.structure.directed:
            return find_components(self.arcs.pointers, self.arcs.targets)
        return find_components(*adjacency(self.structure.num_nodes, self.pairs))

    @cached_property
    def unions(self) -> list[tuple[Any, int]]:
        """Return the positive edges, without direction and weights, as NetworKit graphs."""
        from acgl.pipeline.kernels.with_networkit import networkit_unions  # only the worker may import NetworKit

        return networkit_unions(self.positive.simple())

    @cached_property
    def node_counts(self) -> Indices:
        return run_lengths(self.structure.node_offsets)

    @cached_property
    def others(self) -> Values:
        """Return, for each node, how many other nodes its graph has."""
        return self.per_node(self.node_counts - 1.0)

    def per_node(self, per_graph: np.ndarray) -> np.ndarray:
        """Repeat each graph's value for all of its nodes."""
        return per_graph.repeat(self.node_counts)

    def largest_in_graph(self, values: Values) -> Values:
        """Return, for each node, the largest of its graph's values."""
        return self.per_node(np.maximum.reduceat(values, self.structure.node_offsets[:-1]))

    def unit_length(self, values: Values) -> Values:
        """Scale each graph's values so that their squares sum to 1. Where all are zero they become uniform."""
        return np.sqrt(self.sum_to_one(values**2))

    def sum_to_one(self, values: Values) -> Values:
        """Scale each graph's values to sum to 1. Where all are zero they become uniform."""
        totals = self.per_node(np.add.reduceat(values, self.structure.node_offsets[:-1]))
        return np.divide(values, totals, out=1 / (self.others + 1), where=totals > 0)

    def per_other_node(self, counts: np.ndarray) -> Values:
        """Divide by the number of other nodes. A graph of one node gets 1, as in NetworkX."""
        return np.divide(counts, self.others, out=np.ones(len(counts)), where=self.others > 0)

    def per_pair(self, values: Values) -> Values:
        """Divide by the number of ordered pairs of other nodes."""
        return values / np.maximum(self.others * (self.others - 1), 1)
