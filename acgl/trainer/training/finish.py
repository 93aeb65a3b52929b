"""From finished folds to a run's tables and its record."""

import json
import platform
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl
import safetensors.numpy
from numpy.typing import NDArray

from acgl.config.settings import METRICS, SKILL
from acgl.data.graphset import GraphSet
from acgl.data.write import write_table
from acgl.measures import MEASURE_VERSIONS
from acgl.runs.layout import RECORD, fold_folder
from acgl.runs.record import FORMAT_VERSION, Run, checksums, write_json
from acgl.runtime.paths import atomic_path
from acgl.trainer.evaluation.metrics import baseline_scores, mean_of_defined, score, score_targets, trivial_outputs
from acgl.trainer.evaluation.splits import folds_as_json
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.models.run_models import embedding_table
from acgl.trainer.training.run_folds import Experiment

Floats = NDArray[np.float64]

_LIBRARIES = ("acgl", "torch", "numpy", "numba", "polars", "scikit-learn")
_CURVE_SCHEMA = {"fold": pl.Int64, "epoch": pl.Int64} | dict.fromkeys(
    ("seconds", "train_loss", "valid_loss", "valid_score"), pl.Float64
)


def finish(experiment: Experiment) -> Run:
    """Score the folds and write the run's tables. The record comes last: a folder that has one is complete."""
    problem, folder = experiment.problem, experiment.folder
    folders = [fold_folder(folder, number) for number in range(len(experiment.folds))]
    folds = [json.loads((each / "fold.json").read_bytes()) for each in folders]
    saved = [safetensors.numpy.load_file(each / "outputs.safetensors") for each in folders]
    outputs = [each["outputs"] for each in saved]
    epochs = [{"fold": number, **epoch} for number, fold in enumerate(folds) for epoch in fold["curve"]]
    curves = pl.DataFrame(epochs, schema=_CURVE_SCHEMA)
    write_table(curves, folder / "curves.parquet")
    write_table(problem.graphs.rejected, folder / "rejected.parquet")
    with atomic_path(folder / "folds.json") as partial, partial.open("wb") as file:
        file.writelines(folds_as_json(experiment.folds, problem.graphs))
    results = (
        _clustered(experiment, outputs[0]) if problem.task is None else _supervised(experiment, problem.task, outputs)
    )
    if len(saved[0]) > 1:
        results["members"] = {name: _member(experiment, name, folds, saved) for name in folds[0]["weights"]}
    record = {
        "format_version": FORMAT_VERSION,
        "dataset": problem.graphs.name,
        **results,
        **_mean_and_std(results["scores"]),
        "epoch_seconds": curves["seconds"].median(),
        **{key: [fold[key] for fold in folds] for key in ("seconds", "cpu_seconds", "chosen_epoch")},
        "device": folds[0]["device"].partition(":")[0],
        "train_sizes": [len(fold.train) for fold in experiment.folds],
        "test_sizes": [len(fold.test) for fold in experiment.folds],
        **experiment.about,
        "settings": asdict(problem.settings),
        "measure_versions": {name: MEASURE_VERSIONS[name] for name in problem.settings.measures},
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        "checksums": checksums(folder),
    }
    write_json(folder / RECORD, record)
    return Run.open(folder)


def _mean_and_std(scores: list[float | None]) -> dict[str, float | None]:
    defined = [value for value in scores if value is not None]
    return {"mean": mean_of_defined(scores), "std": float(np.std(defined)) if defined else None}


def _member(
    experiment: Experiment, name: str, folds: list[dict[str, Any]], saved: list[dict[str, Floats]]
) -> dict[str, Any]:
    task, metric = experiment.problem.task, str(experiment.problem.metric)
    assert task is not None
    labels = task.labels(experiment.problem.graphs.targets)
    scores = [
        score(metric, task, labels[fold.test], own[name]) for fold, own in zip(experiment.folds, saved, strict=True)
    ]
    return {"mean": mean_of_defined(scores), "scores": scores, "weights": [fold["weights"][name] for fold in folds]}


def _ids(graphs: GraphSet) -> pl.DataFrame:
    return pl.DataFrame({"row": graphs.rows, "graph_id": graphs.graph_ids})


def _supervised(experiment: Experiment, task: Task, outputs: list[Floats]) -> dict[str, Any]:
    graphs, metric = experiment.problem.graphs, str(experiment.problem.metric)
    labels = task.labels(graphs.targets)
    tested = list(zip(experiment.folds, outputs, strict=True))

    truth = pl.DataFrame({task.column("label", target): graphs.targets[target] for target in task.targets})
    known = _ids(graphs).hstack(truth)
    tables = [
        known[fold.test]
        .insert_column(2, pl.repeat(number, len(own), dtype=pl.Int64, eager=True).alias("fold"))
        .hstack(task.table(own))
        for number, (fold, own) in enumerate(tested)
    ]
    write_table(pl.concat(tables).sort("row", "fold"), experiment.folder / "predictions.parquet")

    suited = [name for kind in dict.fromkeys(task.kinds) for name in METRICS[kind]]
    # By metric, fold and target.
    scores = {
        name: [score_targets(name, task, labels[fold.test], answers) for fold, answers in tested]
        for name in ([SKILL, *suited] if metric == SKILL else suited)
    }
    metrics = {name: list(map(mean_of_defined, by_fold)) for name, by_fold in scores.items()}

    def baselines(name: str, place: int) -> list[float | None]:
        return baseline_scores(name, [labels[fold.test, place] for fold in experiment.folds], task.widths[place])

    target_scores, targets = {}, {}
    for place, name in enumerate(task.target_metrics(metric, experiment.problem.settings.metric)):
        target = task.targets[place]
        target_scores[target] = [by_target[place] for by_target in scores[name]]
        targets[target] = {
            "kind": task.kinds[place],
            "positive": task.positives.get(target),
            "metric": name,
            **_mean_and_std(target_scores[target]),
            "baseline": mean_of_defined(baselines(name, place)),
        }
    trivial = zip(*(baselines(metric, place) for place in range(len(task.targets))), strict=True)
    return {
        "kind": "train",
        "task": asdict(task),
        "metric": metric,
        "scores": metrics[metric],
        "baseline": mean_of_defined([mean_of_defined(list(by_target)) for by_target in trivial]),
        "metrics": metrics,
        "targets": targets,
        "target_scores": target_scores,
    }


def _clustered(experiment: Experiment, embeddings: Floats) -> dict[str, Any]:
    from acgl.trainer.evaluation.clustering import CLUSTER_METRICS, assign_clusters, score_clusters

    graphs, settings = experiment.problem.graphs, experiment.problem.settings
    assert settings.clusters is not None
    clusters = assign_clusters(embeddings, settings.clusters, settings.seed)
    write_table(_ids(graphs).hstack(embedding_table(embeddings)), experiment.folder / "embeddings.parquet")
    write_table(_ids(graphs).with_columns(cluster=clusters), experiment.folder / "clusters.parquet")
    scores: dict[str, Any] = dict.fromkeys(CLUSTER_METRICS)
    baseline = None
    if classes := Task.classes_of(graphs):
        labels = classes.labels(graphs.targets)
        scores, baseline = score_clusters(labels[:, 0], clusters), float(trivial_outputs(classes, labels).max())
    return {
        "kind": "cluster",
        "metric": "accuracy",
        "scores": [scores["accuracy"]],
        "baseline": baseline,
        "metrics": {name: [value] for name, value in scores.items()},
        "cluster_sizes": np.bincount(clusters, minlength=settings.clusters).tolist(),
    }
