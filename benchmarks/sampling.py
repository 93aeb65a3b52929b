"""Time `precompute --samples` on graphs of 100,000 nodes, and compare its estimates with exact values on 10,000.

python benchmarks/sampling.py
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import numpy as np
from measuring import print_table, run_acgl
from scipy.stats import spearmanr

import acgl

MEASURES = ["betweenness", "load", "closeness", "harmonic"]
KINDS = {
    "preferential attachment": lambda size: nx.barabasi_albert_graph(size, 3, 0),
    "small world": lambda size: nx.connected_watts_strogatz_graph(size, 6, 0.05, seed=0),
    "sparse random": lambda size: nx.gnm_random_graph(size, 3 * size // 2, 0),
    "lattice": lambda size: nx.convert_node_labels_to_integers(nx.grid_2d_graph(size // 100, 100)),
}


def errors(folder: str) -> None:
    rows = []
    for kind, make in KINDS.items():
        graph = make(10_000)
        exact = acgl.precompute([graph], measures=MEASURES, cache=folder).values
        for samples in (256, 1024):
            estimate = acgl.precompute([graph], measures=MEASURES, samples=samples, cache=folder).values
            relative = np.abs(estimate - exact).sum(0) / exact.sum(0)
            ranks = [spearmanr(*columns).statistic for columns in zip(estimate.T, exact.T, strict=True)]
            rows.append(
                [kind, str(samples), *(f"{100 * e:.1f}% ({r:.3f})" for e, r in zip(relative, ranks, strict=True))]
            )
    print_table(["10,000 nodes", "samples", *MEASURES], rows, 1)


def times(folder: str) -> None:
    rows = []
    for kind, make in (KINDS | {"path": nx.path_graph}).items():
        edges = np.array(make(100_000).edges)
        (file := Path(folder, "graph.jsonl")).write_text(json.dumps({"edge_index": edges.T.tolist()}))
        measured = run_acgl("precompute", file, "--samples", 256, "--cache", folder)
        rows.append([kind, f"{len(edges):,}", f"{measured.seconds:.1f}", f"{measured.megabytes:.0f}"])
    print_table(["100,000 nodes", "edges", "seconds", "memory (MB)"], rows, 1)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        errors(scratch)
        times(scratch)
