"""Time one training pass, batching included, beside the same model in stock PyG.

    python benchmarks/training.py [DATA...] [--compile] [--device cuda]

Both sides train on the same 80% of the graphs, on one thread, taking turns. Needs an idle machine.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import polars as pl
import torch
from measuring import print_table
from stock_pyg import StockTraining, as_pyg

from acgl.config.settings import PLAIN, Settings
from acgl.data.read import read_graphs
from acgl.pipeline.centralities import centralities
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.training.fit_fold import build_loop
from acgl.trainer.training.loop import TrainingLoop

SIZES = [{"width": 64, "layers": 3, "batch_size": 128}, {"width": 300, "layers": 2, "batch_size": 256}]


def median_seconds(trainings: list[TrainingLoop | StockTraining], passes: int) -> list[float]:
    """A first pass of each warms up and is not counted."""
    seconds = np.zeros((passes + 1, len(trainings)))
    for place in np.ndindex(seconds.shape):
        started = time.perf_counter()
        float(trainings[place[1]].one_pass())  # waits for a GPU
        seconds[place] = time.perf_counter() - started
    return np.median(seconds[1:], axis=0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="*", default=["NCI1"])
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--passes", type=int, default=3)
    parser.add_argument("--graphs", type=int, metavar="N", help="train on a random sample of at most this many")
    parser.add_argument("--compile", action="store_true", help="put the stock models under torch.compile")
    options = parser.parse_args()
    torch.set_num_threads(1)

    rows = []
    for source in options.data:
        graphs = replace(read_graphs(source), edge_features=pl.DataFrame())  # GCNConv takes none
        centrality, random = centralities(graphs.structure), np.random.default_rng(0)
        train = random.permutation(len(graphs))[: len(graphs) * 4 // 5][: options.graphs]
        for size in SIZES:
            settings = Settings(**PLAIN | size)
            problem = Problem(graphs=graphs, centrality=centrality, settings=settings, task=Task.infer(graphs))
            ours = build_loop(problem, train, options.device, random)
            listed = as_pyg(ours, train)
            stock = [StockTraining(listed, **size, readout=name, device=options.device) for name in ("acread", "sum")]
            for each in stock if options.compile else []:
                each.model.compile(dynamic=True)
            own, *theirs = median_seconds([ours, *stock], options.passes)
            figures = [text for each in theirs for text in (f"{each:.3f}", f"{each / own:.2f}x")]
            rows.append([graphs.name, ", ".join(map(str, size.values())), f"{own:.3f}", *figures])
    print(f"Seconds per training pass on {options.device}; the median of {options.passes}.\n")
    header = ["dataset", "width, layers, batch", "acgl ACRead", "PyG ACRead", "speed-up", "PyG sum", "speed-up"]
    print_table(header, rows, 2)


if __name__ == "__main__":
    main()
