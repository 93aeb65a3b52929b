"""Time the compute stage beside igraph, NetworKit and NetworkX, and measure its scaling and memory.

    python benchmarks/precompute.py [DATA...]

Names resolve as they do for `acgl`, through $ACGL_DATA; `dense` and `grids` are generated. Needs the `dev` extra,
and an idle machine with two cores.
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import igraph
import networkit as nk
import numpy as np
import psutil
import stock_igraph
import stock_networkx
from generated import GENERATED
from measuring import edge_lists, print_table, run_acgl
from threadpoolctl import threadpool_limits

from acgl.api.precompute import precompute
from acgl.data.graphset import GraphSet
from acgl.data.read import read_graphs
from acgl.pipeline.kernels.with_networkit import networkit_graph
from acgl.runtime.console import note, quiet

NETWORKX_LARGEST_GRAPH = 1000
REPEATS = 3
REPEAT_UNDER_SECONDS = 12


def with_networkit(graph: nk.Graph) -> None:
    """All but load and HITS. A biconnected component of two nodes is a bridge."""
    centrality = nk.centrality
    for algorithm in [
        centrality.DegreeCentrality(graph),
        centrality.Betweenness(graph),
        centrality.Closeness(graph, True, centrality.ClosenessVariant.GENERALIZED),
        centrality.HarmonicCloseness(graph, normalized=False),
        centrality.PageRank(graph),
    ]:
        algorithm.run().scores()
    nk.components.BiconnectedComponents(graph).run().getComponents()


PEERS: dict[str, tuple[Callable[[int, np.ndarray], Any], Callable[[Any], Any]]] = {
    "igraph (no load)": (lambda size, edges: igraph.Graph(size, edges.tolist()), stock_igraph.measures),
    "NetworKit (no load, no HITS)": (networkit_graph, with_networkit),
    "NetworkX": (stock_networkx.build, stock_networkx.measures),
}


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Confine this process and acgl's worker to `count` cores, where the system has a way to."""

    def confine(cores: list[int]) -> None:
        for process in [psutil.Process(), *psutil.Process().children()]:
            process.cpu_affinity(cores)

    if not hasattr(psutil.Process, "cpu_affinity"):
        yield
        return
    allowed = psutil.Process().cpu_affinity()
    confine(allowed[:count])
    try:
        yield
    finally:
        confine(allowed)


def best_seconds(run: Callable[[], float]) -> float:
    times = [run()]
    while len(times) < REPEATS and times[0] < REPEAT_UNDER_SECONDS:
        times.append(run())
    return min(times)


def time_acgl(graphs: GraphSet, cores: int) -> float:
    def run() -> float:
        with TemporaryDirectory() as cold, quiet():
            return precompute(graphs, cache=cold, jobs=cores).compute_seconds

    with on_cores(cores):
        return best_seconds(run)


def time_peer(peer: str, graphs: GraphSet) -> float:
    """The peer's own graph objects are built before the clock starts; acgl builds its own on the clock."""
    build, measure = PEERS[peer]
    built = [build(*graph) for graph in edge_lists(graphs)]

    def run() -> float:
        started = time.perf_counter()
        for graph in built:
            measure(graph)
        return time.perf_counter() - started

    with on_cores(1), threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return best_seconds(run)


def peak_megabytes(source: str) -> float:
    """Return the largest resident memory of all processes together, over a cold run that reads and writes files."""
    with TemporaryDirectory() as folder:
        return run_acgl("precompute", source, "--cache", folder, "--out", f"{folder}/out.parquet").megabytes


def samples(graphs: GraphSet, options: argparse.Namespace) -> Iterator[tuple[str, str, GraphSet]]:
    """Yield each peer, its sample in words, and that sample."""
    igraph_name, networkit_name, networkx_name = PEERS
    for peer, step in [(igraph_name, options.igraph_every), (networkit_name, options.networkit_every)]:
        if step == 1:
            yield peer, "all", graphs
        else:
            yield peer, f"1 in {step}", graphs.take(np.arange(0, len(graphs), step))
    sizes = graphs.structure.node_counts
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(sizes <= NETWORKX_LARGEST_GRAPH))
    if len(chosen := shuffled[np.cumsum(sizes[shuffled]) <= options.networkx_nodes]):
        yield networkx_name, f"random, up to {NETWORKX_LARGEST_GRAPH:,} nodes each", graphs.take(chosen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="*", default=["NCI1", "ogbg-molhiv", "DD", "REDDIT-BINARY", *GENERATED])
    parser.add_argument("--igraph-every", type=int, default=1, metavar="N", help="give igraph one graph in N")
    parser.add_argument("--networkit-every", type=int, default=8, metavar="N", help="give NetworKit one graph in N")
    parser.add_argument("--networkx-nodes", type=int, default=4000, metavar="N", help="nodes in NetworkX's sample")
    options = parser.parse_args()
    nk.setNumberOfThreads(1)

    peer_rows, acgl_rows = [], []
    for source in options.data:
        note(f"Timing {source}")
        graphs = read_graphs(GENERATED[source]() if source in GENERATED else source)
        one, two = time_acgl(graphs, 1), time_acgl(graphs, 2)
        memory = "" if source in GENERATED else f"{peak_megabytes(source):.0f}"
        acgl_rows.append([source, f"{len(graphs):,}", f"{one:.3f}", f"{two:.3f}", f"{one / two:.2f}x", memory])
        for peer, which, sample in samples(graphs, options):
            theirs, ours = time_peer(peer, sample), one if sample is graphs else time_acgl(sample, 1)
            figures = [f"{len(sample):,}", f"{theirs:.3f}", f"{ours:.3f}", f"{theirs / ours:.1f}x"]
            peer_rows.append([source, peer, which, *figures])

    print(
        f"Seconds for the compute stage on one core, from a cold cache; the best of {REPEATS} runs where one takes "
        f"under {REPEAT_UNDER_SECONDS} s. In each row acgl computes all nine measures on the peer's graphs.\n"
    )
    print_table(["dataset", "peer, a call per graph", "sample", "graphs", "peer", "acgl", "speed-up"], peer_rows, 3)
    print(f"acgl alone. Memory is the peak of all processes together in a whole run on {os.cpu_count()} cores.\n")
    print_table(["dataset", "graphs", "1 core", "2 cores", "scaling", "memory (MB)"], acgl_rows, 1)


if __name__ == "__main__":
    main()
