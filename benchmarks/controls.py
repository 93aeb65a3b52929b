"""Checks on the presets: graphs that message passing cannot tell apart, and shuffled labels.

    python benchmarks/controls.py [skip-links] [shuffled]

`shuffled` takes its folds from $ACGL_DATA/folds.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from generated import circular_skip_links
from measuring import print_table

import acgl
from acgl.config.settings import PLAIN
from acgl.data.read import read_graphs


def train(data: object, **options: object) -> acgl.Run:
    with TemporaryDirectory() as folder:
        return acgl.train(data, out=folder, jobs=1, **options)


def folds_of(name: str) -> Path:
    return Path(os.environ["ACGL_DATA"], "folds", f"{name}.json")


def percent(scores: list) -> str:
    return f"{100 * np.mean(scores):.1f} ± {100 * np.std(scores):.1f}"


def skip_links() -> None:
    models = {"default": {}, "gin with a sum": PLAIN | {"encoder": "gin", "readout": "sum"}}
    rows = []
    for name, options in models.items():
        runs = [train(circular_skip_links(), folds=5, seed=seed, **options) for seed in range(3)]
        rows.append([name, percent([score for run in runs for score in run.scores])])
    print_table(["skip links, 5 folds and 3 seeds", "accuracy"], rows, 1)


def shuffled() -> None:
    rows = []
    for name, preset in (("MUTAG", "best"), ("MUTAG", "paper"), ("PROTEINS", "best")):
        graphs = read_graphs(name)
        graphs = replace(graphs, targets=graphs.targets.sample(fraction=1, shuffle=True, seed=0))
        record = train(graphs, preset=preset, split=folds_of(name)).record
        for model, result in {preset: record, **record.get("members", {})}.items():
            rows.append([name, model, percent(result["scores"]), f"{100 * record['baseline']:.1f}"])
    print_table(["shuffled labels", "model", "accuracy", "majority"], rows, 2)


if __name__ == "__main__":
    steps = {"skip-links": skip_links, "shuffled": shuffled}
    with acgl.quiet():
        for step in sys.argv[1:] or steps:
            steps[step]()
