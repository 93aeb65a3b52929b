"""Measure the peak memory of one epoch with every encoder and every readout.

    python benchmarks/memory.py [DATA]

Two folds, so that each graph is once trained on and once scored.
"""

import argparse
from tempfile import TemporaryDirectory

from measuring import print_table, run_acgl

from acgl.trainer.nn.encoders import ENCODERS
from acgl.trainer.nn.readouts import READOUTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", default="DD")
    parser.add_argument("--batch-size", type=int, default=66, help="66 is the default for nine tenths of DD")
    options = parser.parse_args()
    run_acgl("precompute", options.data)

    # Each encoder, each readout, and the hungriest of both together.
    models = (
        [(name, "acread") for name in ENCODERS] + [("gcn", name) for name in READOUTS] + [("gat", "set-transformer")]
    )
    rows = []
    for encoder, readout in dict.fromkeys(models):
        chosen = ["--encoder", encoder, "--readout", readout, *["--measures", "degree"] * (readout == "centrality")]
        short = ["--folds", 2, "--epochs", 1, "--batch-size", options.batch_size, "--jobs", 1]
        short += ["--heads", 8, "--optimizer", "adamw", "--extras", "features,statistics,sum"]
        with TemporaryDirectory() as out:
            rows.append(
                [encoder, readout, f"{run_acgl('train', options.data, *chosen, *short, '--out', out).megabytes:.0f}"]
            )
    print_table(["encoder", "readout", "memory (MB)"], rows, 2)


if __name__ == "__main__":
    main()
