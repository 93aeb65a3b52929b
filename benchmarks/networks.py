"""Time the centralities of directed and weighted graphs beside igraph, in CPU seconds on one core.

    python benchmarks/networks.py [--graphs N] [SET...]

The sets are abide-aal116, mice.zip and malnet-tiny, which are looked up in $ACGL_DATA, and the generated roads. Needs
the `dev` extra. Both sides compute the default measures for the kind of graph, but igraph has no load. Its graph
objects are built before the clock starts, while acgl's time includes planning the work and building its own.
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import igraph
import network_sets
import numpy as np
from measuring import print_table
from threadpoolctl import threadpool_limits

from acgl.data.structure import Structure
from acgl.measures import expand_measures
from acgl.pipeline.compute import compute
from acgl.pipeline.plan import Request, plan_batches


def cpu_seconds(run: Callable[[], object], repeats: int) -> float:
    """Return the least CPU time of some runs."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        run()
        times.append(time.process_time() - started)
    return min(times)


def with_acgl(structure: Structure) -> None:
    weighted = structure.weights is not None
    measures = expand_measures(["default"], structure.directed, weighted, weighted and (structure.weights < 0).any())
    batches = plan_batches(structure, np.arange(len(structure)), measures, cores=1)
    for _ in compute(Request(structure, batches, "auto", cores=1)):
        pass


def igraph_graphs(structure: Structure) -> list[tuple[igraph.Graph, list | None, list | None]]:
    """Return each graph's positive edges, with their weights and lengths."""
    graphs = []
    for size, (first, last) in zip(structure.node_counts.tolist(), pairwise(structure.edge_offsets), strict=True):
        edges, weights, lengths = structure.edges[first:last], None, None
        if structure.weights is not None:
            signed = structure.weights[first:last]
            edges, weights, lengths = edges[signed > 0], signed[signed > 0].tolist(), (1 / signed[signed > 0]).tolist()
        graphs.append((igraph.Graph(size, edges.tolist(), directed=structure.directed), weights, lengths))
    return graphs


def with_igraph(graph: igraph.Graph, weights: list | None, lengths: list | None) -> None:
    graph.degree()
    graph.betweenness(weights=lengths)
    graph.closeness(mode="in", weights=lengths)
    graph.harmonic_centrality(mode="in", weights=lengths, normalized=False)
    graph.pagerank(weights=weights)
    graph.hub_score(weights=weights)
    graph.bridges()
    if graph.is_directed():  # otherwise its hubs are its authorities
        graph.authority_score(weights=weights)
        graph.indegree()
        graph.outdegree()
    if weights:
        graph.strength(weights=weights)


def compare(name: str, count: int | None, repeats: int) -> list[str]:
    if name == "roads":
        structure = network_sets.roads(count)
    else:
        structure = network_sets.sample(Path(os.environ["ACGL_DATA"], name), count)
    graphs = igraph_graphs(structure)
    with_acgl(structure.take(np.arange(1)))  # loads the kernels
    ours = cpu_seconds(lambda: with_acgl(structure), repeats)
    theirs = cpu_seconds(lambda: [with_igraph(*graph) for graph in graphs], repeats)
    return [name, f"{len(structure):,}", f"{theirs:.3f}", f"{ours:.3f}", f"{theirs / ours:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", default=["abide-aal116", "mice.zip", "malnet-tiny", "roads"])
    parser.add_argument("--graphs", type=int, metavar="N", help="take N evenly spaced graphs of each set, not all")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="report the best of N runs")
    options = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        rows = [compare(name, options.graphs, options.repeats) for name in options.sets]
    print_table(["set", "graphs", "igraph", "acgl", "speed-up"], rows, 1)


if __name__ == "__main__":
    main()
