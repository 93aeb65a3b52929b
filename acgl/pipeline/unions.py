"""Measures that NetworKit computes on many graphs at once, because no value reaches beyond its component."""

from collections.abc import Callable
from typing import Any

import numpy as np
from networkit import centrality

from acgl.pipeline.components import Values
from acgl.pipeline.shard import Columns, Shard

DAMPING = 0.85
# Every value is then within 0.85^100 < 1e-7 of its limit. A tolerance would be shared by the whole union.
PAGERANK_STEPS = 100


def degree(shard: Shard) -> Columns:
    """Return the degree over n - 1; 1 in a graph of one node."""
    others = shard.graph_sizes - 1
    degrees = _scores(shard, centrality.DegreeCentrality)
    return {"degree": np.divide(degrees, others, out=np.ones_like(degrees), where=others > 0)}


def pagerank(shard: Shard) -> Columns:
    """Return PageRank, summing to 1 in each graph.

    NetworKit lets isolated nodes leak their mass. Spreading it evenly would only scale the graph's values.
    """
    return {"pagerank": shard.sum_to_one(_scores(shard, _fixed_step_pagerank))}


def core(shard: Shard) -> Columns:
    """Return the largest k for which the node lies in a k-core; 0 if isolated."""
    return {"core": _scores(shard, centrality.CoreDecomposition)}


def clustering(shard: Shard) -> Columns:
    """Return the share of the node's pairs of neighbours that are linked; 0 with fewer than two neighbours."""
    return {"clustering": _scores(shard, lambda graph: centrality.LocalClusteringCoefficient(graph, turbo=True))}


def square_clustering(shard: Shard) -> Columns:
    """Return the share of the possible four-cycles through the node that exist; 0 where none is possible."""
    return {"square_clustering": _scores(shard, centrality.LocalSquareClusteringCoefficient)}


def _fixed_step_pagerank(graph: Any) -> Any:
    algorithm = centrality.PageRank(graph, damp=DAMPING, tol=0)
    algorithm.maxIterations = PAGERANK_STEPS
    return algorithm


def _scores(shard: Shard, algorithm: Callable[[Any], Any]) -> Values:
    return np.concatenate([algorithm(graph).run().scores()[:size] for graph, size in shard.unions])
