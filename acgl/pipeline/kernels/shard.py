"""The input of every measure's routine."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from acgl.data.structure import Indices, Structure, offsets_of, runs_within
from acgl.pipeline.kernels.components import Components, Values, find_components, matrix_components

Columns = dict[str, Any]
"""By measure: [nodes] values, [columns, nodes] values, or an object that NumPy turns into those."""

# Enough to hide the cost of a call, yet a union stays in the processor's cache and needs little padding.
UNION_NODES = 4096
# Relative to a graph's strongest edge. Weaker edges count as this, so that sums of their lengths stay finite.
WEAKEST = 1e-280


@dataclass(frozen=True, eq=False)
class Shard:
    """Some graphs, and the forms of them that several routines share.

    The searches in a large graph are divided into `parts`. Each part starts from its share of the nodes, and the
    parts' values add up to the measure.
    """

    structure: Structure
    part: int = 0
    parts: int = 1
    samples: int | None = None
    """The most searches in one component, if its values may be estimates."""

    @cached_property
    def positive(self) -> Structure:
        """Return the graphs without their negative edges, which only `negative_strength` looks at."""
        return self.structure.positive()

    @cached_property
    def units(self) -> Values:
        """Return each graph's largest weight, rounded down to a power of two so that dividing by it is exact."""
        positive = self.positive
        largest = np.ones(len(positive))
        if positive.weights is not None:
            with_edges = positive.edge_counts > 0
            largest[with_edges] = np.maximum.reduceat(positive.weights, positive.edge_offsets[:-1][with_edges])
        return np.ldexp(1.0, np.frexp(largest)[1] - 1)

    @cached_property
    def matrix(self) -> csr_array:
        """Return all graphs' positive weights in their `units`, with a row per source and a column per target."""
        positive = self.positive
        size = positive.num_nodes
        pairs = positive.union_edges()
        weights = np.ones(len(pairs))
        if positive.weights is not None:
            weights = np.maximum(positive.weights / np.repeat(self.units, positive.edge_counts), WEAKEST)
        pointers = offsets_of(np.bincount(pairs[:, 0], minlength=size))
        matrix = csr_array((weights, pairs[:, 1].copy(), pointers), shape=(size, size))
        return matrix if positive.directed else matrix + matrix.T

    @cached_property
    def components(self) -> Components:
        """Return the components that the positive edges form, whatever their direction."""
        if self.structure.plain:
            return find_components(self.structure)
        return matrix_components(self.matrix + self.matrix.T if self.structure.directed else self.matrix)[0]

    @cached_property
    def unions(self) -> list[tuple[Any, int]]:
        """Return the positive edges, without direction and weights, as NetworKit graphs."""
        return networkit_unions(self.positive.simple())

    @cached_property
    def graph_sizes(self) -> Indices:
        """Return, for each node, the node count of its graph."""
        return self.per_node(self.structure.node_counts)

    def per_node(self, per_graph: np.ndarray) -> np.ndarray:
        """Repeat each graph's value for all of its nodes."""
        return np.repeat(per_graph, self.structure.node_counts)

    def largest_in_graph(self, values: Values) -> Values:
        """Return, for each node, the largest of its graph's values."""
        return self.per_node(np.maximum.reduceat(values, self.structure.node_offsets[:-1]))

    def unit_length(self, values: Values) -> Values:
        """Scale each graph's values so that their squares sum to 1. Where all are zero they become uniform."""
        return np.sqrt(self.sum_to_one(values**2))

    def sum_to_one(self, values: Values) -> Values:
        """Scale each graph's values to sum to 1. Where all are zero they become uniform."""
        totals = self.per_node(np.add.reduceat(values, self.structure.node_offsets[:-1]))
        return np.divide(values, totals, out=1 / self.graph_sizes, where=totals > 0)

    def per_other_node(self, counts: np.ndarray) -> Values:
        """Divide by the number of other nodes. A graph of one node gets 1, as in NetworkX."""
        return np.divide(counts, self.graph_sizes - 1, out=np.ones(len(counts)), where=self.graph_sizes > 1)

    def per_pair(self, values: Values) -> Values:
        """Divide by the number of ordered pairs of other nodes."""
        return values / np.maximum((self.graph_sizes - 1) * (self.graph_sizes - 2), 1)


def networkit_unions(structure: Structure) -> list[tuple[Any, int]]:
    """Return unweighted NetworKit graphs that each join consecutive graphs, and how many of their nodes are real.

    Isolated nodes pad each to a power of two. Scaling by the union's size then rounds nothing, so a graph's
    values are the same to the last bit whichever graphs stand beside it.
    """
    nodes = structure.node_offsets
    pairs = structure.union_edges()
    unions = []
    for first, last in runs_within(structure.node_counts, UNION_NODES):
        size = int(nodes[last] - nodes[first])
        padded = 1 << (size - 1).bit_length()
        if structure.directed:  # NetworKit's cores write out of bounds if edges in plus out reach the node count
            padded *= 2
        edges = pairs[structure.edge_offsets[first] : structure.edge_offsets[last]] - nodes[first]
        unions.append((networkit_graph(padded, edges, structure.directed), size))
    return unions


def networkit_graph(size: int, edges: np.ndarray, directed: bool = False, weights: Values | None = None) -> Any:
    """Return the graph on `size` nodes with the given [edges, 2] pairs."""
    import networkit as nk  # the other routines also run in torch's process

    graph = nk.Graph(size, weighted=weights is not None, directed=directed)
    add_edge = graph.addEdge
    # Quicker than `addEdges`, which makes three NumPy scalars per edge.
    if weights is None:
        for source, target in zip(edges[:, 0].data, edges[:, 1].data, strict=True):
            add_edge(source, target)
    else:
        for source, target, weight in zip(edges[:, 0].data, edges[:, 1].data, weights.data, strict=True):
            add_edge(source, target, weight)
    return graph
