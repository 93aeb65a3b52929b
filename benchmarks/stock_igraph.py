"""`acgl precompute TU.zip --out FILE` as a script over igraph and joblib. It computes no load.

python benchmarks/stock_igraph.py TU.zip FILE.parquet
"""

import sys
import warnings
import zipfile

import igraph
import numpy as np
import polars as pl
from joblib import Parallel, delayed


def measures(graph: igraph.Graph) -> dict[str, list]:
    """On an undirected graph igraph's hubs are its authorities, so one call serves for both."""
    return {
        "degree": graph.degree(),
        "betweenness": graph.betweenness(directed=False),
        "closeness": graph.closeness(),
        "harmonic": graph.harmonic_centrality(normalized=False),
        "pagerank": graph.pagerank(directed=False),
        "hubs": graph.hub_score(),
        "bridge": graph.bridges(),
    }


def columns(size: int, edges: np.ndarray) -> dict[str, np.ndarray]:
    with warnings.catch_warnings(action="ignore"):
        found = measures(igraph.Graph(size, edges.tolist()))
    found |= {"bridge": np.isin(np.arange(size), edges[found["bridge"]]), "authorities": found["hubs"]}
    return {name: np.asarray(values, float) for name, values in found.items()}


def main(source: str, out: str) -> None:
    with zipfile.ZipFile(source) as archive:

        def read(ending: str) -> np.ndarray:
            name = next(name for name in archive.namelist() if name.endswith(ending))
            return pl.read_csv(archive.read(name).replace(b" ", b""), has_header=False).to_numpy() - 1

        edges, graph_of = read("_A.txt"), read("_graph_indicator.txt")[:, 0]
    edges = edges[edges[:, 0] < edges[:, 1]]
    edges = edges[np.argsort(graph_of[edges[:, 0]], kind="stable")]
    sizes = np.bincount(graph_of)
    starts = np.cumsum(sizes) - sizes
    lists = np.split(edges, np.searchsorted(graph_of[edges[:, 0]], np.arange(1, len(sizes))))
    found = Parallel(-1)(
        delayed(columns)(int(size), ends - start) for size, start, ends in zip(sizes, starts, lists, strict=True)
    )
    table = {"graph_id": graph_of + 1, "node_id": np.arange(len(graph_of)) + 1}
    table |= {name: np.concatenate([graph[name] for graph in found]) for name in found[0]}
    pl.DataFrame(table).write_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
