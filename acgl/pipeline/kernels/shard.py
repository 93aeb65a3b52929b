"""The input of every measure's routine."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import networkit as nk
import numpy as np

from acgl.data.structure import Indices, Structure, runs_within
from acgl.pipeline.kernels.components import Components, Values, find_components

Columns = dict[str, Values]

# Enough to hide the cost of a call, yet a union stays in the processor's cache and needs little padding.
UNION_NODES = 4096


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
    def components(self) -> Components:
        return find_components(self.structure)

    @cached_property
    def unions(self) -> list[tuple[Any, int]]:
        """Return NetworKit graphs that each join consecutive graphs, and how many of their nodes are real.

        Isolated nodes pad each to a power of two. Scaling by the union's size then rounds nothing, so a graph's
        values are the same to the last bit whichever graphs stand beside it.
        """
        nodes = self.structure.node_offsets
        edges = self.structure.edge_offsets
        pairs = self.structure.union_edges()
        unions = []
        for first, last in runs_within(self.structure.node_counts, UNION_NODES):
            size = int(nodes[last] - nodes[first])
            padded = 1 << (size - 1).bit_length()
            unions.append((networkit_graph(padded, pairs[edges[first] : edges[last]] - nodes[first]), size))
        return unions

    @cached_property
    def graph_sizes(self) -> Indices:
        """Return, for each node, the node count of its graph."""
        return self.per_node(self.structure.node_counts)

    def per_node(self, per_graph: np.ndarray) -> np.ndarray:
        """Repeat each graph's value for all of its nodes."""
        return np.repeat(per_graph, self.structure.node_counts)

    def sum_to_one(self, values: Values) -> Values:
        """Scale each graph's values to sum to 1. Where all are zero they become uniform."""
        totals = self.per_node(np.add.reduceat(values, self.structure.node_offsets[:-1]))
        return np.divide(values, totals, out=1 / self.graph_sizes, where=totals > 0)

    def per_pair(self, values: Values) -> Values:
        """Divide by the number of ordered pairs of other nodes."""
        return values / np.maximum((self.graph_sizes - 1) * (self.graph_sizes - 2), 1)


def networkit_graph(size: int, edges: np.ndarray) -> Any:
    """Return the undirected graph on `size` nodes with the given [edges, 2] pairs."""
    graph = nk.Graph(size)
    add_edge = graph.addEdge
    # Quicker than `addEdges`, which makes three NumPy scalars per edge.
    for low, high in zip(edges[:, 0].data, edges[:, 1].data, strict=True):
        add_edge(low, high)
    return graph
