"""The `networkit` engine's shortest-path measures. They turn quadratic on a union, so each graph gets a call."""

from collections.abc import Callable
from typing import Any

import numpy as np
from networkit import centrality

from acgl.pipeline.components import Values
from acgl.pipeline.shard import Columns, Shard, networkit_graph


def betweenness(shard: Shard) -> Columns:
    # NetworKit's own normalisation gives NaN below three nodes.
    return {"betweenness": shard.per_pair(_scores(shard, centrality.Betweenness))}


def closeness(shard: Shard) -> Columns:
    variant = centrality.ClosenessVariant.GENERALIZED
    return {"closeness": _scores(shard, lambda graph: centrality.Closeness(graph, True, variant))}


def harmonic(shard: Shard) -> Columns:
    return {"harmonic": _scores(shard, lambda graph: centrality.HarmonicCloseness(graph, normalized=False))}


def _scores(shard: Shard, algorithm: Callable[[Any], Any]) -> Values:
    structure = shard.structure
    scores: list[float] = []
    for size, edges in zip(structure.node_counts, np.split(structure.edges, structure.edge_offsets[1:-1]), strict=True):
        graph = networkit_graph(size, edges)  # named, because the algorithm must not outlive it
        scores += algorithm(graph).run().scores() if len(edges) else [0.0] * size
    return np.array(scores)
