"""Time the nine centralities beside igraph, NetworKit and NetworkX, in CPU seconds on one core.

    python benchmarks/precompute.py [DATA...] [--work N] [--scaling]

Names resolve as they do for `acgl`, through $ACGL_DATA, where COLLAB is the folder `collab`. `meshes`, `square-meshes`,
`dense` and `grids` are generated. Each side gets the same seeded sample of a dataset's distinct graphs, so acgl gains
nothing from duplicates. Needs the `dev` extra.
"""

import argparse
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import igraph
import networkit as nk
import numpy as np
import stock_igraph
import stock_networkx
from generated import GENERATED
from measuring import cpu_seconds_of, edge_lists, print_table, run_acgl
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

from acgl.api.precompute import precompute
from acgl.data.cache.keys import graph_keys
from acgl.data.graphset import GraphSet
from acgl.data.read import read_graphs
from acgl.measures import DEFAULT_MEASURES
from acgl.pipeline.centralities import uncached_centralities
from acgl.pipeline.kernels.with_networkit import networkit_graph
from acgl.runtime.console import note, quiet

DATASETS = ["NCI1", "ogbg-molhiv", "DD", "COLLAB", "IMDB-BINARY", "IMDB-MULTI", "REDDIT-BINARY", *GENERATED]
REPEATS = 3
# The other two libraries are slower, so their samples are smaller.
NETWORKIT_SHARE = 0.2
NETWORKX_SHARE = 0.01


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


Peer = tuple[Callable[[int, np.ndarray], Any], Callable[[Any], Any]]
IGRAPH: Peer = (lambda size, edges: igraph.Graph(size, edges.tolist()), stock_igraph.measures)
NETWORKIT: Peer = (networkit_graph, with_networkit)
NETWORKX: Peer = (stock_networkx.build, stock_networkx.measures)


def sample_of(graphs: GraphSet, work: float) -> GraphSet:
    """Return distinct graphs in a seeded order, until igraph would have visited about `work` nodes and edges."""
    structure = graphs.structure
    order = np.random.default_rng(0).permutation(np.unique(graph_keys(structure), return_index=True)[1])
    nodes = structure.node_counts[order]
    costs = (nodes + 2 * structure.edge_counts[order]) * (nodes + 200)
    return graphs.take(order[np.cumsum(costs) - costs < work])


def compute(graphs: GraphSet) -> np.ndarray:
    return uncached_centralities(graphs.structure, DEFAULT_MEASURES)


def fill_cache(graphs: GraphSet, cores: int = 1) -> float:
    with TemporaryDirectory() as cold, quiet():
        return precompute(graphs, cache=cold, jobs=cores).compute_seconds


def race(peer: Peer, graphs: GraphSet, *ours: Callable[[GraphSet], Any], repeats: int = 1) -> np.ndarray:
    """Return the least CPU seconds of the peer and of each of `ours`, which take turns.

    The peer's own graph objects are built before the clock starts. acgl builds its own on the clock.
    """
    build, measure = peer
    built = [build(*graph) for graph in edge_lists(graphs)]
    sides = [lambda _: [measure(graph) for graph in built], *ours]
    return np.min([[cpu_seconds_of(side, graphs) for side in sides] for _ in range(repeats)], axis=0)


def check_agreement(graphs: GraphSet) -> None:
    """Compare the measures that igraph defines as acgl does, but for their scale."""
    ours = dict(zip(DEFAULT_MEASURES, compute(graphs).T, strict=True))
    found = [stock_igraph.columns(*graph) for graph in edge_lists(graphs)]
    sizes = graphs.structure.node_counts
    others = np.repeat(sizes - 1, sizes)
    scales = {"betweenness": others * (others - 1) / 2, "harmonic": 1, "pagerank": 1, "bridge": 1, "degree": others}
    for name, scale in scales.items():
        assert_allclose(ours[name] * scale, np.concatenate([graph[name] for graph in found]), rtol=1e-5, atol=1e-6)


def beside_peers(graphs: GraphSet, work: float) -> list[str]:
    sample = sample_of(graphs, work)
    fewer = sample_of(graphs, work * NETWORKIT_SHARE)
    check_agreement(fewer)
    theirs, computing, caching = race(IGRAPH, sample, compute, fill_cache, repeats=REPEATS)
    small = graphs.take(np.flatnonzero(graphs.structure.node_counts <= max(300, graphs.structure.node_counts.min())))
    ratios = [
        theirs / computing,
        theirs / caching,
        np.divide(*race(NETWORKIT, fewer, compute)),
        np.divide(*race(NETWORKX, sample_of(small, work * NETWORKX_SHARE), compute)),
    ]
    return [f"{len(sample):,}", f"{theirs:.3f}", f"{computing:.3f}", *(f"{ratio:.1f}x" for ratio in ratios)]


def scaling(graphs: GraphSet, source: str) -> list[str]:
    """Time the whole dataset on one core and on two, and take the peak memory of a cold run that writes a file."""
    one, two = (min(fill_cache(graphs, cores) for _ in range(2)) for cores in (1, 2))
    memory = ""
    if source not in GENERATED:
        with TemporaryDirectory() as folder:
            memory = (
                f"{run_acgl('precompute', source, '--cache', folder, '--out', f'{folder}/out.parquet').megabytes:.0f}"
            )
    return [f"{len(graphs):,}", f"{one:.3f}", f"{two:.3f}", f"{one / two:.2f}x", memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="*", default=DATASETS)
    parser.add_argument("--work", type=float, default=1.5e8, help="the samples' size; inf takes all distinct graphs")
    parser.add_argument("--scaling", action="store_true", help="also time whole datasets on two idle cores")
    options = parser.parse_args()
    nk.setNumberOfThreads(1)

    peer_rows, scaling_rows = [], []
    for name in options.data:
        note(f"Timing {name}")
        source = str(Path(os.environ["ACGL_DATA"], "collab")) if name == "COLLAB" else name
        graphs = read_graphs(GENERATED[name]() if name in GENERATED else source)
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            peer_rows.append([name, *beside_peers(graphs, options.work)])
        if options.scaling:
            scaling_rows.append([name, *scaling(graphs, source)])

    print(
        f"CPU seconds on distinct graphs; the least of {REPEATS} runs. The peers are called once per graph. igraph has "
        "no load, and NetworKit no load or HITS. 'With the cache' also counts hashing the graphs and writing Parquet.\n"
    )
    ratios = ["x igraph", "x igraph, with the cache", "x NetworKit", "x NetworkX"]
    print_table(["dataset", "graphs", "igraph", "acgl", *ratios], peer_rows, 1)
    if scaling_rows:
        print(f"Wall seconds. Memory is the peak of all processes in a whole run on {os.cpu_count()} cores.\n")
        print_table(["dataset", "graphs", "1 core", "2 cores", "scaling", "memory (MB)"], scaling_rows, 1)


if __name__ == "__main__":
    main()
