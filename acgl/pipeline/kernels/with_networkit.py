"""The measures that NetworKit computes.

Most run on the union of many graphs in one call, because no value reaches beyond its component. The shortest-path
measures of the `networkit` engine would take quadratic time on a union, so they get a call per graph.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from networkit import Graph, centrality

from acgl.data.structure import Structure, runs_within
from acgl.pipeline.kernels.components import Values
from acgl.pipeline.kernels.neighbourhood import degrees
from acgl.pipeline.kernels.network_paths import sweep
from acgl.pipeline.kernels.pagerank import DAMPING
from acgl.pipeline.kernels.pagerank import pagerank as any_pagerank
from acgl.pipeline.kernels.shard import Columns, Shard

# Enough to hide the cost of a call, yet a union stays in the processor's cache and needs little padding.
UNION_NODES = 4096
# Every value is then within 0.85^100 < 1e-7 of its limit. A tolerance would be shared by the whole union.
PAGERANK_STEPS = 100


def degree(shard: Shard) -> Columns:
    """Return the degree over n - 1; 1 in a graph of one node."""
    if not shard.structure.plain:  # the unions have neither direction nor weights
        return degrees(shard)
    return {"degree": shard.per_other_node(_on_unions(shard.unions, centrality.DegreeCentrality))}


def pagerank(shard: Shard) -> Columns:
    """Return PageRank, summing to 1 in each graph.

    NetworKit lets isolated nodes leak their mass. Spreading it evenly would only scale the graph's values.
    """
    if not shard.structure.plain:
        return any_pagerank(shard)
    return {"pagerank": shard.sum_to_one(_on_unions(shard.unions, _fixed_step_pagerank))}


def core(shard: Shard) -> Columns:
    """Return the largest k for which the node lies in a k-core; 0 if isolated. Edges in and out both count."""
    unions = networkit_unions(shard.positive) if shard.structure.directed else shard.unions
    return {"core": _on_unions(unions, centrality.CoreDecomposition)}


def clustering(shard: Shard) -> Columns:
    """Return the share of the node's pairs of neighbours that are linked; 0 with fewer than two neighbours."""
    return {
        "clustering": _on_unions(shard.unions, lambda graph: centrality.LocalClusteringCoefficient(graph, turbo=True))
    }


def square_clustering(shard: Shard) -> Columns:
    """Return the share of the possible four-cycles through the node that exist; 0 where none is possible."""
    return {"square_clustering": _on_unions(shard.unions, centrality.LocalSquareClusteringCoefficient)}


def betweenness(shard: Shard) -> Columns:
    if shard.structure.weights is not None:  # NetworKit ties only equal lengths, so rounding would choose its paths
        return sweep(shard)
    # NetworKit's own normalisation gives NaN below three nodes.
    return {"betweenness": shard.per_pair(_on_graphs(shard, centrality.Betweenness))}


def closeness(shard: Shard) -> Columns:
    variant = centrality.ClosenessVariant.GENERALIZED
    return {"closeness": _on_graphs(shard, lambda graph: centrality.Closeness(graph, True, variant))}


def harmonic(shard: Shard) -> Columns:
    return {"harmonic": _on_graphs(shard, lambda graph: centrality.HarmonicCloseness(graph, normalized=False))}


def _fixed_step_pagerank(graph: Any) -> Any:
    algorithm = centrality.PageRank(graph, damp=DAMPING, tol=0)
    algorithm.maxIterations = PAGERANK_STEPS
    return algorithm


def _on_unions(unions: list[tuple[Any, int]], algorithm: Callable[[Any], Any]) -> Values:
    return np.concatenate([algorithm(graph).run().scores()[:size] for graph, size in unions])


def _on_graphs(shard: Shard, algorithm: Callable[[Any], Any]) -> Values:
    """Run an algorithm on each graph with its edges reversed, since NetworKit measures distances from a node."""
    structure = shard.positive
    scores: list[float] = []
    for size, (first, last) in zip(structure.node_counts, pairwise(structure.edge_offsets), strict=True):
        edges = structure.edges[first:last, ::-1] if structure.directed else structure.edges[first:last]
        lengths = None if structure.weights is None else 1 / structure.weights[first:last]
        graph = networkit_graph(size, edges, structure.directed, lengths)  # the algorithm must not outlive it
        scores += algorithm(graph).run().scores() if len(edges) else [0.0] * size
    return np.array(scores)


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
    graph = Graph(size, weighted=weights is not None, directed=directed)
    add_edge = graph.addEdge
    # Quicker than `addEdges`, which makes three NumPy scalars per edge.
    if weights is None:
        for source, target in zip(edges[:, 0].data, edges[:, 1].data, strict=True):
            add_edge(source, target)
    else:
        for source, target, weight in zip(edges[:, 0].data, edges[:, 1].data, weights.data, strict=True):
            add_edge(source, target, weight)
    return graph
