"""Time one prediction of a loaded model beside a loaded chemprop model, and check what `acgl.load` promises.

    python benchmarks/latency.py [--calls 10000] [--molecules 300] [--best]

The molecules are lipophilicity's, from $ACGL_DATA. The models are refitted, with the default preset but few epochs,
which changes no timing. Every call takes a SMILES or a NetworkX graph, and acgl's answer includes the interval and the
nearest training graph. --best adds that preset, and the mean of ten folds' models.
"""

import argparse
import gc
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import polars as pl
import psutil
import torch
from measuring import ACGL, print_table
from polars.testing import assert_frame_equal
from stock_chemprop import LIPOPHILICITY, cpu_seconds, data_file, documented_predictor, loaded_predictor

import acgl

QUICK = {"epochs": 1, "folds": 2, "refit": True, "jobs": 1, "device": "cpu"}
_CALLS_PER_TURN = 25
Side = tuple[Callable[[Any], Any], Sequence[Any]]


def networks(count: int, seed: int) -> list[nx.Graph]:
    graphs = [nx.watts_strogatz_graph(25, 4, 0.1 + 0.5 * (number % 2), seed + number) for number in range(count)]
    for number, graph in enumerate(graphs):
        graph.graph["y"] = number % 2
    return graphs


def milliseconds(sides: dict[str, Side], count: int) -> dict[str, list[float]]:
    """Return the CPU time of each call. The sides take turns, so that a change in the machine's speed hits all."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for start in range(0, count, _CALLS_PER_TURN):
        for name, (predict, graphs) in sides.items():
            predict(graphs[-1])
            for graph in graphs[start : start + _CALLS_PER_TURN]:
                started = time.process_time()
                predict(graph)
                times[name].append(1000 * (time.process_time() - started))
    return times


def check_answers(model: acgl.Model, run: acgl.Run, smiles: list[str], folder: Path) -> None:
    """Compare the model's answers, one molecule at a time and from eight threads, with those of the command."""
    pl.DataFrame({"smiles": smiles}).write_csv(folder / "in.csv")
    cpu_seconds(*ACGL, "predict", run.path, folder / "in.csv", "--out", folder / "out.parquet", "--jobs", 1)
    expected = pl.read_parquet(folder / "out.parquet")
    alone = pl.concat(map(model.predict, smiles))
    with ThreadPoolExecutor(8) as pool:
        assert_frame_equal(pl.concat(pool.map(model.predict, smiles)), alone, check_exact=True)
    assert_frame_equal(model.predict(smiles), expected, check_exact=True)
    gap = (alone["prediction"] - expected["prediction"]).abs().max()
    assert gap < 1e-4
    print(f"A list gives exactly the table of acgl predict. One at a time, float32 sums differ by up to {gap:.0e}.")
    print("Eight threads give exactly the answers of one.")


def check_traces(model: acgl.Model, smiles: list[str], calls: int, folder: Path) -> None:
    """Make many calls with an empty folder as the cache, the working folder and the place for temporary files."""
    folder.mkdir()
    os.environ["ACGL_CACHE"] = tempfile.tempdir = str(folder)
    os.chdir(folder)
    megabytes = []
    molecules = cycle(smiles)
    for count in (calls // 10, calls):
        for text in islice(molecules, count):
            model.predict(text)
        gc.collect()
        megabytes.append(psutil.Process().memory_info().rss / 1e6)
    files = len(list(folder.rglob("*")))
    print(f"{calls:,} calls left {files} files. Memory went from {megabytes[0]:.1f} to {megabytes[1]:.1f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=int, default=10_000)
    parser.add_argument("--molecules", type=int, default=300)
    parser.add_argument("--best", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    table = pl.read_csv(data_file(LIPOPHILICITY[0])).select("smiles", "y").sample(fraction=1, shuffle=True, seed=0)
    smiles = table["smiles"][: options.molecules].to_list()
    known = table[options.molecules :]
    with tempfile.TemporaryDirectory() as name, acgl.quiet():
        folder = Path(name)
        os.environ["ACGL_CACHE"] = str(folder / "cache")
        run = acgl.train(known, out=folder / "molecules", **QUICK)
        model = acgl.load(run)
        of_networks = acgl.load(acgl.train(networks(200, 0), out=folder / "networks", **QUICK))
        sides: dict[str, Side] = {
            "chemprop, a molecule": (loaded_predictor(), smiles),
            "chemprop, through its trainer": (documented_predictor(), smiles),
            "acgl, a molecule": (model.predict, smiles),
            "acgl, a network of 25 nodes": (of_networks.predict, networks(len(smiles), 1000)),
        }
        if options.best:
            classes = known[:1000].with_columns(pl.col("y") > 2)  # for classes, every member of the ensemble has weight
            for label, changes in {"best": {"preset": "best"}, "ten folds": {"folds": 10, "refit": False}}.items():
                other = acgl.train(classes, out=folder / label, **QUICK | changes)
                sides[f"acgl, a molecule, {label}"] = acgl.load(other).predict, smiles
        times = milliseconds(sides, len(smiles))
        peer = np.median(times["chemprop, a molecule"])
        rows = [
            [side, *(f"{value:.2f}" for value in np.percentile(taken, [50, 95])), f"{peer / np.median(taken):.2f}x"]
            for side, taken in times.items()
        ]
        print_table(["CPU ms per call", "median", "95th percentile", "speed-up on chemprop"], rows, 1)
        check_answers(model, run, smiles, folder)
        check_traces(model, table["smiles"].to_list(), options.calls, folder / "empty")
        os.chdir(folder.parent)


if __name__ == "__main__":
    main()
