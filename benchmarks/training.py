"""Time one training pass of the default model, batching included, beside the same model in stock PyG.

    python benchmarks/training.py [DATA...] [--graphs N] [--widths 64 300] [--compile] [--device cuda]

Both sides train on the same 80% of the graphs, on one thread, taking turns. Times are CPU seconds, or on a GPU the
seconds that pass. Needs an idle machine.
"""

import argparse
import time
from itertools import product

import numpy as np
import torch
from measuring import print_table
from stock_pyg import StockTraining, as_pyg, default_problem

from acgl.data.read import read_graphs
from acgl.pipeline.centralities import centralities
from acgl.trainer.training.fit_fold import build_loop
from acgl.trainer.training.loop import TrainingLoop
from acgl.trainer.training.recipe import default_batch_size


def median_seconds(trainings: list[TrainingLoop | StockTraining], passes: int) -> list[float]:
    """Return each training's median time for a pass. A first pass warms up and is not counted."""
    clock = time.process_time if trainings[0].device.type == "cpu" else time.perf_counter
    seconds = np.zeros((passes + 1, len(trainings)))
    for place in np.ndindex(seconds.shape):
        started = clock()
        float(trainings[place[1]].one_pass())  # waits for a GPU
        seconds[place] = clock() - started
    return np.median(seconds[1:], axis=0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="*", default=["NCI1"])
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--passes", type=int, default=3)
    parser.add_argument("--widths", type=int, nargs="+", default=[64, 300])
    parser.add_argument(
        "--graphs", type=int, metavar="N", help="train on this many graphs, in batches of the usual size"
    )
    parser.add_argument("--compile", action="store_true", help="put the stock models under torch.compile")
    options = parser.parse_args()
    torch.set_num_threads(1)

    rows = []
    for source, width in product(options.data, options.widths):
        graphs = read_graphs(source)
        random = np.random.default_rng(0)
        train = random.permutation(len(graphs))[: len(graphs) * 4 // 5]
        batch_size = default_batch_size(len(train))
        train = train[: options.graphs]
        problem = default_problem(graphs, centralities(graphs.structure), width=width, batch_size=batch_size)
        loop = build_loop(problem, train, options.device, random)
        listed = as_pyg(loop, train)
        rivals = [StockTraining(loop, listed, readout, options.device) for readout in ("acread", "sum")]
        if options.compile:
            for rival in rivals:
                rival.model.compile(dynamic=True)
        ours, *theirs = median_seconds([loop, *rivals], options.passes)
        figures = [text for seconds in theirs for text in (f"{seconds:.3f}", f"{seconds / ours:.2f}")]
        rows.append([graphs.name, f"{len(train):,}", str(width), f"{ours:.3f}", *figures])
    print(f"Seconds per training pass on {options.device}; the median of {options.passes}.\n")
    header = ["acgl (s)", "PyG with ACRead (s)", "Speed-up", "PyG with a sum (s)", "Speed-up"]
    print_table(["Dataset", "Graphs", "Width", *header], rows, 1)


if __name__ == "__main__":
    main()
