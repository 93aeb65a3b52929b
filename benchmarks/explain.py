"""Time `acgl explain` of one DD graph beside an earlier release, in CPU seconds of the whole command.

    git worktree add /some/folder 5de1e30
    python benchmarks/explain.py /some/folder [--graph 1]

The earlier release trains the default model on ten small folds for one epoch: the time to explain depends on the number
and size of the models, not on what they learned. Both releases then explain that same run from a warm cache, and the
script checks that they give each node the same figures.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from measuring import ACGL, cpu_seconds_of, print_table
from numpy.testing import assert_allclose

DD_GRAPHS = 1178
REPEATS = 3


def cpu_seconds(source: Path, folder: Path, *arguments: object) -> float:
    """Run the command line of the release in `source`, and return the CPU seconds of all its processes."""
    command = [*ACGL, *map(str, arguments), "--jobs", "1", "--cache", "cache"]
    environment = os.environ | {"PYTHONPATH": str(source)}
    return cpu_seconds_of(subprocess.run, command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE)


def check_agreement(earlier: pl.DataFrame, present: pl.DataFrame) -> None:
    """Compare two tables of nodes. The earlier release's contributions are towards the predicted class."""
    signs = np.where(earlier["prediction"] == present["towards"], 1, -1)
    assert earlier["node_id"].equals(present["node_id"]) and earlier["prediction"].equals(present["prediction"])
    assert_allclose(present["adaptive_centrality"], earlier["adaptive_centrality"], atol=1e-4)
    largest = np.abs(earlier["contribution"].to_numpy()).max()
    assert_allclose(present["contribution"] * signs, earlier["contribution"], atol=1e-3 * largest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("earlier", type=Path, help="the source folder of the earlier release")
    parser.add_argument("--graph", default="1")
    options = parser.parse_args()
    earlier = options.earlier.resolve()
    present = Path(__file__).resolve().parents[1]
    with TemporaryDirectory() as name:
        folder = Path(name)
        orders = [np.random.default_rng(fold).permutation(DD_GRAPHS).tolist() for fold in range(10)]
        folds = [{"train": order[:30], "test": order[30:40]} for order in orders]
        (folder / "folds.json").write_text(json.dumps(folds))
        cpu_seconds(earlier, folder, "train", "DD", "--split", "folds.json", "--epochs", 1, "--out", "run")

        explain = ["explain", "run", "DD", "--graph", options.graph, "--out"]
        before = cpu_seconds(earlier, folder, *explain, "earlier.html")
        # The median leaves out a first run that compiles.
        now = median(cpu_seconds(present, folder, *explain, "present.html") for _ in range(REPEATS))
        tables = [pl.read_csv(folder / f"{side}.nodes.csv") for side in ("earlier", "present")]
    row = [f"explain DD --graph {options.graph}", f"{before:.1f}", f"{now:.1f}", f"{before / now:.1f}x"]
    print_table(["CPU seconds", "earlier", "now", "ratio"], [row], 1)
    check_agreement(*tables)


if __name__ == "__main__":
    main()
