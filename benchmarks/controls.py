"""Checks on the presets: graphs that message passing cannot tell apart, shuffled labels, and the default's time.

    python benchmarks/controls.py [skip-links] [shuffled] [time]

`shuffled` and `time` take their folds from $ACGL_DATA/folds.
"""

import json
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

PLAIN_WITH_EXTRAS = PLAIN | {"extras": "features,statistics,sum"}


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
        scores = {preset: record["scores"]} | {key: own["scores"] for key, own in record.get("members", {}).items()}
        rows += [[name, model, percent(own), f"{100 * record['baseline']:.1f}"] for model, own in scores.items()]
    print_table(["shuffled labels", "model", "accuracy", "majority"], rows, 2)


def times() -> None:
    """No test graph is scored: a few of the first fold's training graphs stand in for them."""
    rows = []
    train("demo", epochs=1, folds=2)  # loads the kernels
    for name in ("MUTAG", "PROTEINS", "IMDB-BINARY", "IMDB-MULTI", "NCI1", "DD"):
        first = json.loads(folds_of(name).read_text())[0]["train"]
        with TemporaryDirectory() as folder:
            (split := Path(folder, "split.json")).write_text(json.dumps({"train": first[5:], "test": first[:5]}))
            seconds = [train(name, split=split, **each).record["cpu_seconds"][0] for each in (PLAIN_WITH_EXTRAS, {})]
        rows.append([name, *(f"{each:.1f}" for each in seconds), f"{seconds[1] / seconds[0]:.2f}"])
    print_table(["CPU seconds for one fold", "gcn, AdamW, 8 heads", "default", "ratio"], rows, 1)


if __name__ == "__main__":
    steps = {"skip-links": skip_links, "shuffled": shuffled, "time": times}
    with acgl.quiet():
        for step in sys.argv[1:] or steps:
            steps[step]()
