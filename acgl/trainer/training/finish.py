"""Turning finished folds into a run's tables and its record."""

import json
import platform
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl
import safetensors.numpy

from acgl.config.settings import TREES
from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats
from acgl.data.write import write_table
from acgl.runs import layout
from acgl.runs.record import FORMAT_VERSION, Run, checksums, seal, write_json
from acgl.runtime.paths import atomic_path
from acgl.trainer.evaluation.metrics import mean_of_defined, score, trivial_outputs
from acgl.trainer.evaluation.score_sheet import mean_and_std, score_sheet
from acgl.trainer.evaluation.splits import folds_as_json
from acgl.trainer.evaluation.tasks import Task, labelled_positions
from acgl.trainer.models.run_models import embedding_table
from acgl.trainer.training.recipe import Recipe, batch_size_for
from acgl.trainer.training.run_folds import Experiment

_LIBRARIES = ("acgl", "torch", "numpy", "numba", "polars", "scikit-learn")
_CURVE_SCHEMA = {"fold": pl.Int64, "epoch": pl.Int64} | dict.fromkeys(
    ("seconds", "train_loss", "valid_loss", "valid_score"), pl.Float64
)


def finish(experiment: Experiment) -> Run:
    """Score the folds and write the run's tables. The record comes last: a folder that has one is complete."""
    problem = experiment.problem
    folder = experiment.folder
    folders = [layout.fold_folder(folder, number) for number in range(len(experiment.folds))]
    folds = [json.loads((path / layout.FOLD_RECORD).read_bytes()) for path in folders]
    saved = [safetensors.numpy.load_file(path / layout.FOLD_OUTPUTS) for path in folders]
    epochs = [{"fold": number, **epoch} for number, fold in enumerate(folds) for epoch in fold["curve"]]
    curves = pl.DataFrame(epochs, schema=_CURVE_SCHEMA)
    write_table(curves, folder / layout.CURVES)
    write_table(problem.graphs.rejected, folder / layout.REJECTED)
    with atomic_path(folder / layout.FOLDS) as partial, partial.open("wb") as file:
        file.writelines(folds_as_json(experiment.folds, problem.graphs))
    if problem.task is None:
        results = _clustered(experiment, saved[0]["outputs"])
    else:
        results = _supervised(experiment, problem.task, saved, folds)
    automatic = _automatic_settings(experiment)
    record = {
        "format_version": FORMAT_VERSION,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "dataset": problem.graphs.name,
        **results,
        **mean_and_std(results["scores"]),
        "epoch_seconds": curves["seconds"].median(),
        **{key: [fold[key] for fold in folds] for key in ("seconds", "cpu_seconds", "chosen_epoch")},
        "device": folds[0]["device"].partition(":")[0],
        "train_sizes": [len(fold.train) for fold in experiment.folds],
        "test_sizes": [len(fold.test) for fold in experiment.folds],
        **experiment.about,
        "settings": asdict(problem.settings) | {name: by_fold[0] for name, by_fold in automatic.items()},
        "automatic": automatic,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        "checksums": checksums(folder),
    }
    write_json(folder / layout.RECORD, record | {"seal": seal(record)})
    return Run.open(folder)


def _automatic_settings(experiment: Experiment) -> dict[str, list[float]]:
    """Return each fold's value of the settings that were left to follow the data. Trees alone use none of them."""
    settings = experiment.problem.settings
    recipes = [Recipe.of(experiment.problem, fold.train) for fold in experiment.folds]
    by_fold: dict[str, list[float]] = {
        "epochs": [recipe.epochs for recipe in recipes],
        "batch_size": [batch_size_for(experiment.problem.graphs.structure, fold.train) for fold in experiment.folds],
        "weight_decay": [recipe.weight_decay for recipe in recipes],
    }
    return {name: by_fold[name] for name in by_fold if getattr(settings, name) is None and settings.encoder != TREES}


def _ids(graphs: GraphSet) -> pl.DataFrame:
    return pl.DataFrame({"row": graphs.rows, "graph_id": graphs.graph_ids})


def _supervised(experiment: Experiment, task: Task, saved: list[dict[str, Floats]], folds: list[Any]) -> dict[str, Any]:
    """Write the out-of-fold predictions, and return the scores for the record."""
    graphs = experiment.problem.graphs
    metric = str(experiment.problem.metric)
    labels = task.labels(graphs.targets)
    tested = [(fold, arrays["outputs"]) for fold, arrays in zip(experiment.folds, saved, strict=True)]

    truth = pl.DataFrame({task.column("label", target): graphs.targets[target] for target in task.targets})
    known = _ids(graphs).hstack(truth)
    tables = [
        known[fold.test]
        .insert_column(2, pl.repeat(number, len(answers), dtype=pl.Int64, eager=True).alias("fold"))
        .hstack(task.table(answers))
        for number, (fold, answers) in enumerate(tested)
    ]
    write_table(pl.concat(tables).sort("row", "fold"), experiment.folder / layout.PREDICTIONS)
    hashes = pl.DataFrame({"row": graphs.rows, "hash": experiment.hashes})[labelled_positions(labels)]
    write_table(hashes, experiment.folder / layout.HASHES)

    def member(name: str) -> dict[str, Any]:
        pairs = zip(experiment.folds, saved, strict=True)
        found = [score(metric, task, labels[fold.test], arrays[name]) for fold, arrays in pairs]
        return {"mean": mean_of_defined(found), "scores": found, "weights": [fold["weights"][name] for fold in folds]}

    members = folds[0]["weights"]
    answered = [(labels[fold.test], answers) for fold, answers in tested]
    return {
        "kind": "train",
        "task": asdict(task),
        **score_sheet(task, metric, experiment.problem.settings.metric, answered),
        **({"members": {name: member(name) for name in members}} if len(members) > 1 else {}),
    }


def _clustered(experiment: Experiment, embeddings: Floats) -> dict[str, Any]:
    """Cluster the embeddings, write both, and return the scores for the record."""
    from acgl.trainer.evaluation.clustering import CLUSTER_METRICS, assign_clusters, score_clusters

    graphs = experiment.problem.graphs
    settings = experiment.problem.settings
    assert settings.clusters is not None
    clusters = assign_clusters(embeddings, settings.clusters, settings.seed)
    write_table(_ids(graphs).hstack(embedding_table(embeddings)), experiment.folder / layout.EMBEDDINGS)
    write_table(_ids(graphs).with_columns(cluster=clusters), experiment.folder / layout.CLUSTERS)
    scores: dict[str, Any] = dict.fromkeys(CLUSTER_METRICS)
    baseline = None
    if classes := Task.classes_of(graphs):
        labels = classes.labels(graphs.targets)
        scores = score_clusters(labels[:, 0], clusters)
        baseline = float(trivial_outputs(classes, labels).max())
    return {
        "kind": "cluster",
        "metric": "accuracy",
        "scores": [scores["accuracy"]],
        "baseline": baseline,
        "metrics": {name: [value] for name, value in scores.items()},
        "cluster_sizes": np.bincount(clusters, minlength=settings.clusters).tolist(),
    }
