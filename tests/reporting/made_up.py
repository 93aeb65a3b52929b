"""Runs whose predictions a test chooses, in shapes that would take long to train."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl

from acgl.runs.record import Run

RELEASED = Path(__file__).parents[1] / "released"
_WORST = dict.fromkeys(("target", "graph_id", "label", "prediction", "smiles"), pl.String) | {"error": pl.Float64}
_RELIABILITY = {"target": pl.String, "curve": pl.String, "stated": float, "observed": float, "count": int}


def made_up_run(targets, folder="run", worst=(), reliability=(), **changes):
    """Save a run of two folds. `targets` gives each name its classes, or None, and its columns of predictions."""
    folder = Path(folder)
    shutil.copytree(RELEASED / "v2" / "run", folder, ignore=shutil.ignore_patterns("fold-*"))
    predictions = pl.DataFrame(
        {
            f"{target}_{name}" if len(targets) > 1 else name: values
            for target, (_, columns) in targets.items()
            for name, values in columns.items()
        }
    )
    predictions.with_row_index("graph_id").write_parquet(folder / "predictions.parquet")
    pl.DataFrame(worst or None, None if worst else _WORST).write_parquet(folder / "worst.parquet")
    pl.DataFrame(reliability, _RELIABILITY, orient="row").write_parquet(folder / "reliability.parquet")
    classes = [classes for classes, _ in targets.values()]
    metric = "accuracy" if any(classes) else "rmse"
    means = np.linspace(0.4, 0.9, len(targets))
    record = json.loads((folder / "run.json").read_text())
    del record["members"]
    record |= {
        "format_version": 3,
        "checksums": {},
        "graphs": predictions.height,
        "task": {"targets": list(targets), "classes": classes if any(classes) else None},
        "metric": metric,
        "metrics": {metric: record["scores"]},
        "target_scores": {target: [mean, mean] for target, mean in zip(targets, means, strict=True)},
        "targets": {
            target: {"metric": metric, "mean": mean, "baseline": 0.5}
            for target, mean in zip(targets, means, strict=True)
        },
    }
    (folder / "run.json").write_text(json.dumps(record | changes))
    return Run.open(folder)


def quantity(labels, predictions, **more):
    return None, {"label": labels, "prediction": predictions, **more}


def classes(names, labels, probabilities, predictions=None):
    """`labels` and `predictions` are places in `names`. By default the likeliest class is predicted."""
    probabilities = np.asarray(probabilities)
    named = pl.Series(names)
    columns = {
        "label": named.gather(pl.Series(labels)),
        "prediction": named.gather(probabilities.argmax(1) if predictions is None else predictions),
    }
    return names, columns | {f"probability_{name}": probabilities[:, place] for place, name in enumerate(names)}


def noisy_classes(names, count):
    random = np.random.default_rng(0)
    labels = random.integers(len(names), size=count)
    odds = np.exp(random.normal(size=(count, len(names))) + 2.5 * (labels[:, None] == np.arange(len(names))))
    return classes(names, labels, odds / odds.sum(1, keepdims=True))
