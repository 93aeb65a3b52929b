"""Time one training pass of the default model, batching included, beside the same model in stock PyG.

    python benchmarks/training.py [DATA...] [--graphs N] [--compile] [--device cuda]

Both sides train on the same 80% of the graphs, on one thread, taking turns. Needs an idle machine.
"""

import argparse
import time

import numpy as np
import torch
from measuring import print_table
from stock_pyg import StockTraining, as_pyg, default_problem

from acgl.data.read import read_graphs
from acgl.pipeline.centralities import centralities
from acgl.trainer.training.fit_fold import build_loop
from acgl.trainer.training.loop import TrainingLoop


def median_seconds(trainings: list[TrainingLoop | StockTraining], passes: int) -> list[float]:
    """Return each training's median time for a pass. A first pass warms up and is not counted."""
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
        graphs = read_graphs(source)
        random = np.random.default_rng(0)
        train = random.permutation(len(graphs))[: len(graphs) * 4 // 5][: options.graphs]
        loop = build_loop(default_problem(graphs, centralities(graphs.structure)), train, options.device, random)
        listed = as_pyg(loop, train)
        rivals = [StockTraining(loop, listed, readout, options.device) for readout in ("acread", "sum")]
        if options.compile:
            for rival in rivals:
                rival.model.compile(dynamic=True)
        ours, *theirs = median_seconds([loop, *rivals], options.passes)
        figures = [text for seconds in theirs for text in (f"{seconds:.3f}", f"{seconds / ours:.2f}")]
        rows.append([graphs.name, f"{len(train):,}", f"{ours:.3f}", *figures])
    print(f"Seconds per training pass on {options.device}; the median of {options.passes}.\n")
    header = ["Dataset", "Graphs", "acgl (s)", "PyG with ACRead (s)", "Speed-up", "PyG with a sum (s)", "Speed-up"]
    print_table(header, rows, 1)


if __name__ == "__main__":
    main()
