"""Time a whole default `acgl train` beside the stock pipeline, and compare their scores.

    python benchmarks/whole_run.py [DATA...] [--stock-folds 1] [--warm] [--device cuda]

The stock pipeline computes centralities with NetworkX and trains stock_pyg.py on acgl's folds, with the same inputs,
sizes, optimiser, epochs and schedule. It trains only the first folds, and their time is scaled to all folds. Its
imports, reading and feature encoding are left off the clock. acgl starts from a cold cache, with its kernels compiled.
With --warm, both sides take their centralities from $ACGL_CACHE. Only acgl uses edge features.

Times are CPU seconds of all processes. On a GPU they are the seconds that pass, with as many folds at a time as acgl.
"""

import argparse
import json
import math
import shutil
import subprocess
import time
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import stock_networkx
import torch
from joblib import Parallel, cpu_count, delayed
from measuring import ACGL, edge_lists, print_table
from sklearn.metrics import accuracy_score, roc_auc_score
from stock_pyg import StockTraining, as_pyg, default_problem

from acgl.data.graphset import GraphSet
from acgl.data.read import read_graphs
from acgl.pipeline.centralities import centralities
from acgl.trainer.device import worker_devices
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.training.fit_fold import build_loop


def clock(device: torch.device) -> float:
    """Return the CPU seconds of this process and its finished children, or for a GPU the time of day."""
    return sum(psutil.Process().cpu_times()[:4]) if device.type == "cpu" else time.perf_counter()


def networkx_centralities(graphs: GraphSet, jobs: int) -> np.ndarray:
    def transform(size: int, edges: np.ndarray) -> np.ndarray:
        return stock_networkx.measures(stock_networkx.build(size, edges))

    return np.concatenate(Parallel(jobs)(delayed(transform)(*graph) for graph in edge_lists(graphs)))


def stock_fold(problem: Problem, fold: dict, metric: str, device: torch.device) -> tuple[float, float]:
    """Return the score of the last epoch, and the seconds taken."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    loop = build_loop(problem, np.array(fold["train"]), torch.device("cpu"), np.random.default_rng(0))
    train = as_pyg(loop, fold["train"])
    test = as_pyg(loop, fold["test"])
    started = clock(device)
    stock = StockTraining(loop, train, "acread", device)
    for _ in range(loop.recipe.epochs):
        stock.one_pass()
    chances = stock.probabilities(test)
    truth = [int(graph.y) for graph in test]
    score = roc_auc_score(truth, chances[:, 1]) if metric == "roc_auc" else accuracy_score(truth, chances.argmax(1))
    return score, clock(device) - started


def compare(source: str, options: argparse.Namespace) -> list[str]:
    graphs = read_graphs(source)
    device = options.device
    jobs = 1 if device.type == "cpu" else cpu_count()
    started = clock(device)
    centrality = centralities(graphs.structure) if options.warm else networkx_centralities(graphs, jobs)
    transform_seconds = 0.0 if options.warm else clock(device) - started

    with TemporaryDirectory() as folder:
        cache = [] if options.warm else ["--cache", f"{folder}/cache"]
        command = [*ACGL, "train", source, *cache, "--device", str(device), "--jobs", str(jobs), "--json", "--out"]
        subprocess.run([*command, f"{folder}/compiling", "--epochs", "1"], check=True, stdout=PIPE)
        shutil.rmtree(f"{folder}/cache", ignore_errors=True)
        started = clock(device)
        summary = json.loads(subprocess.run([*command, f"{folder}/run"], check=True, stdout=PIPE).stdout)
        ours = clock(device) - started
        folds = json.loads(Path(folder, "run", "folds.json").read_text())

    problem = default_problem(graphs, centrality)
    timed = folds[: options.stock_folds]
    at_a_time = min(len(worker_devices(device, jobs, 1)), len(folds))
    scores, seconds = np.transpose(
        Parallel(at_a_time)(delayed(stock_fold)(problem, fold, summary["metric"], device) for fold in timed)
    )
    theirs = transform_seconds + seconds.mean() * math.ceil(len(folds) / at_a_time)
    times = [f"{theirs:.0f}", f"{ours:.1f}", f"{theirs / ours:.1f}x"]
    means = [f"{100 * np.mean(side):.1f}" for side in (scores, summary["scores"][: len(timed)])]
    return [graphs.name, f"{len(timed)} of {len(folds)}", *times, *means]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="*", default=["NCI1"])
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument(
        "--stock-folds", type=int, default=1, metavar="N", help="train the stock model on only this many folds"
    )
    parser.add_argument("--warm", action="store_true")
    options = parser.parse_args()
    rows = [compare(source, options) for source in options.data]
    print(f"Seconds for all folds on {options.device}. Scores are on the stock folds.\n")
    print_table(["dataset", "stock folds run", "stock", "acgl", "speed-up", "stock score", "acgl score"], rows, 2)


if __name__ == "__main__":
    main()
