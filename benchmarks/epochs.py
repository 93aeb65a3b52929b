"""Time a default training epoch on large and dense graphs, beside release 0.2.0.

    git worktree add /some/folder 5de1e30
    python benchmarks/epochs.py /some/folder REDDIT-BINARY path/to/collab --directed path/to/malnet-tiny [--graphs N]

Each set gives a sample of N graphs, drawn with seed 0, in batches as large as the whole set would get. Both sides see
them undirected and start from the same weights, and their outputs and gradients are compared. A set after --directed is
also timed with its direction, which 0.2.0 ignored. Times are the least CPU seconds of a few epochs.
"""

import argparse
import math
import os
import pickle
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
import torch

CPU = torch.device("cpu")
EPOCHS = 2
TOLERANCE = 2e-3
GRAPHS_TO_COMPARE = 32


def measure(training: Any) -> dict[str, Any]:
    """Return either release's outputs and gradients for one batch in training, and then its seconds for an epoch."""
    network = training.model.network
    outputs = network(training.loader.batch(training.train[:GRAPHS_TO_COMPARE]))
    gradients = torch.autograd.grad(outputs.sin().sum(), list(network.parameters()))
    seconds = []
    for _ in range(EPOCHS):
        started = time.process_time()
        training.one_pass()
        seconds.append(time.process_time() - started)
    return {
        "outputs": outputs.detach(),
        "gradients": torch.cat([part.ravel() for part in gradients]),
        "s": min(seconds),
    }


def measure_old_release(file: Path) -> None:
    """Replace the sample in the file with its measurements. This runs in a process that imports 0.2.0."""
    from acgl.data.graphs import GraphSet
    from acgl.trainer.fit import Training
    from acgl.trainer.problem import Problem
    from acgl.trainer.tasks import Task

    from acgl.config import Settings
    from acgl.data.structure import Structure

    arrays, tables, centrality, batch_size, weights = pickle.loads(file.read_bytes())
    graphs = GraphSet(name="sample", structure=Structure(*arrays), **tables)
    settings = Settings(batch_size=batch_size)
    problem = Problem(graphs=graphs, centrality=centrality, settings=settings, task=Task.infer(graphs))
    training = Training(problem, np.arange(len(graphs)), CPU, np.random.default_rng(0))
    training.model.network.load_state_dict(weights)
    file.write_bytes(pickle.dumps(measure(training)))


def read_sample(source: str, count: int, directed: bool) -> tuple[Any, int]:
    """Return a sample of the graphs, and the size of the set. Of a folder's edges, only the sample's are read."""
    from acgl.config.read_options import ReadOptions
    from acgl.data.read import read_graphs

    def chosen(total: int) -> np.ndarray:
        return np.sort(np.random.default_rng(0).permutation(total)[:count])

    if not (edges := Path(source, "edges.parquet")).exists():
        graphs = read_graphs(source, ReadOptions(directed=directed))
        return graphs.take(chosen(len(graphs))), len(graphs)
    (file,) = Path(source).glob("graphs.*")
    labels = pl.read_csv(file) if file.suffix == ".csv" else pl.read_parquet(file)
    sample = labels[chosen(len(labels))].select("graph_id", "label")
    with TemporaryDirectory() as folder:
        sample.write_parquet(f"{folder}/graphs.parquet")
        in_sample = pl.col("graph_id").is_in(sample["graph_id"].to_list())
        pl.scan_parquet(edges).filter(in_sample).sink_parquet(f"{folder}/edges.parquet")
        return read_graphs(folder, ReadOptions(directed=directed)), len(labels)


def default_loop(source: str, count: int, directed: bool) -> Any:
    """Return this release's training loop for a sample."""
    from acgl.config.settings import Settings
    from acgl.pipeline.centralities import centralities
    from acgl.trainer.evaluation.tasks import Task
    from acgl.trainer.inputs.problem import Problem
    from acgl.trainer.training.fit_fold import build_loop
    from acgl.trainer.training.recipe import batch_size_for

    graphs, total = read_sample(source, count, directed)
    train = np.arange(len(graphs))
    settings = Settings(batch_size=batch_size_for(graphs.structure, np.resize(train, math.ceil(0.9 * total))))
    settings = replace(settings, measures=graphs.schema.edges.measures(settings.measures))
    centrality = centralities(graphs.structure, settings.measures)
    problem = Problem(graphs=graphs, centrality=centrality, settings=settings, task=Task.infer(graphs))
    torch.manual_seed(0)
    return build_loop(problem, train, CPU, np.random.default_rng(0))


def compare(old_source: str, source: str, count: int, also_directed: bool) -> list[list[str]]:
    loop = default_loop(source, count, directed=False)
    problem = loop.problem
    arrays = [getattr(problem.graphs.structure, name) for name in ("node_offsets", "edge_offsets", "edges")]
    columns = "graph_ids", "node_ids", "rows", "node_features", "edge_features", "graph_features", "targets"
    tables = {name: getattr(problem.graphs, name) for name in columns}
    sample = arrays, tables, problem.centrality, problem.settings.batch_size, loop.model.network.state_dict()
    with TemporaryDirectory() as folder:
        file = Path(folder, "sample.pickle")
        file.write_bytes(pickle.dumps(sample))
        command = [sys.executable, __file__, old_source, "--sample", file]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": old_source}, check=True)
        old = pickle.loads(file.read_bytes())
    new = measure(loop)
    differences = [float((new[key] - old[key]).norm() / old[key].norm()) for key in ("outputs", "gradients")]
    if not max(differences) < TOLERANCE:
        raise SystemExit(f"On {source}, outputs and gradients differ from 0.2.0's by {differences}.")

    def row(name: str, seconds: float, notes: list[str]) -> list[str]:
        return [name, str(len(loop.train)), f"{old['s']:.2f}", f"{seconds:.2f}", f"{old['s'] / seconds:.1f}", *notes]

    rows = [row(Path(source).name, new["s"], [f"{difference:.0e}" for difference in differences])]
    if also_directed:
        rows.append(row(f"{Path(source).name}, directed", measure(default_loop(source, count, True))["s"], ["", ""]))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("old", help="a folder with the source of release 0.2.0")
    parser.add_argument("data", nargs="*", default=["REDDIT-BINARY"])
    parser.add_argument("--graphs", type=int, default=256, metavar="N")
    parser.add_argument("--directed", nargs="+", default=[], metavar="DATA", help="sets to time with direction too")
    parser.add_argument("--sample", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    if options.sample:
        return measure_old_release(options.sample)

    from measuring import print_table

    sources = options.data + options.directed
    rows = [row for name in sources for row in compare(options.old, name, options.graphs, name in options.directed)]
    print("CPU seconds per epoch, and the relative differences from 0.2.0.\n")
    print_table(["Dataset", "Graphs", "0.2.0 (s)", "Now (s)", "Speed-up", "Outputs", "Gradients"], rows, 1)


if __name__ == "__main__":
    main()
