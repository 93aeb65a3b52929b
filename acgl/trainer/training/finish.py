"""Turning finished folds into a run's tables and its record."""

import platform
import shutil
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from acgl.config.settings import TREES
from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats, Indices, owners
from acgl.data.write import write_table
from acgl.runs import layout
from acgl.runs.record import FORMAT_VERSION, Run, checksums, seal, write_json
from acgl.runtime.console import progress
from acgl.runtime.paths import atomic_path
from acgl.trainer.evaluation.metrics import Answers, mean_of_defined, score, trivial_outputs
from acgl.trainer.evaluation.permutations import permutation_test
from acgl.trainer.evaluation.score_sheet import mean_and_std, score_sheet
from acgl.trainer.evaluation.splits import folds_as_json, seen_in
from acgl.trainer.evaluation.tasks import Task, labelled_positions
from acgl.trainer.held_out.familiarity import Familiarity
from acgl.trainer.held_out.reliability import reliability_table
from acgl.trainer.held_out.summary import reweighted
from acgl.trainer.held_out.worst import worst_table
from acgl.trainer.models.run_models import embedding_table
from acgl.trainer.training.recipe import Recipe, batch_size_for
from acgl.trainer.training.run_folds import Experiment, FoldResult

_LIBRARIES = ("acgl", "torch", "numpy", "numba", "polars", "scikit-learn")
_CURVE_SCHEMA = {"fold": pl.Int64, "epoch": pl.Int64} | dict.fromkeys(
    ("seconds", "train_loss", "valid_loss", "valid_score"), pl.Float64
)


@dataclass(frozen=True)
class RunContents:
    """All of a run but its folds' folders, still in memory."""

    record: dict[str, Any]
    files: dict[str, Any]
    """By name: a table, the bytes of a file, or what to write as JSON."""

    def save(self, folder: Path) -> Run:
        """Write the files beside the folds' folders. The record comes last: a folder that has one is complete."""
        for name, content in self.files.items():
            if isinstance(content, pl.DataFrame):
                write_table(content, folder / name)
            elif isinstance(content, bytes):
                with atomic_path(folder / name) as partial:
                    partial.write_bytes(content)
            else:
                write_json(folder / name, content)
        record = self.record | {"checksums": checksums(folder)}
        write_json(folder / layout.RECORD, record | {"seal": seal(record)})
        return Run.open(folder)


def finish(experiment: Experiment) -> Run:
    """Score the finished folds, and write the run's tables and its record."""
    folders = {number: layout.fold_folder(experiment.folder, number) for number in experiment.numbers}
    with progress("Scoring"):
        contents = describe_run(experiment, {number: FoldResult.load(folder) for number, folder in folders.items()})
        run = contents.save(experiment.folder)
    for number in folders.keys() - experiment.to_train.keys():  # the record has the permutations' scores now
        shutil.rmtree(folders[number], ignore_errors=True)
    return run


def describe_run(experiment: Experiment, results: dict[int, FoldResult]) -> RunContents:
    """Score the results of an experiment's pieces of work, which go by their numbers."""
    problem = experiment.problem
    folds = [results[number].record for number in range(len(experiment.folds))]
    epochs = [{"fold": number, **epoch} for number, fold in enumerate(folds) for epoch in fold["curve"]]
    curves = pl.DataFrame(epochs, schema=_CURVE_SCHEMA)
    if problem.task is None:
        scored = _clustered(experiment, results[0].outputs["outputs"])
    else:
        scored = _supervised(experiment, problem.task, results)
    automatic = _automatic_settings(experiment, [fold["tuned"] for fold in folds])
    of_first_fold = {name: by_fold[0] for name, by_fold in automatic.items()}
    record = {
        "format_version": FORMAT_VERSION,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "dataset": problem.graphs.name,
        **scored.record,
        **mean_and_std(scored.record["scores"]),
        "epoch_seconds": curves["seconds"].median(),
        **{key: [fold[key] for fold in folds] for key in ("seconds", "cpu_seconds", "chosen_epoch")},
        "device": folds[0]["device"].partition(":")[0],
        "train_sizes": [len(fold.train) for fold in experiment.folds],
        "test_sizes": [len(fold.test) for fold in experiment.folds],
        **experiment.about,
        "settings": asdict(problem.settings) | folds[0]["tuned"] | of_first_fold,
        "automatic": automatic,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    }
    files = {
        layout.CURVES: curves,
        layout.REJECTED: problem.graphs.rejected,
        layout.FOLDS: b"".join(folds_as_json(experiment.folds, problem.graphs)),
    }
    return RunContents(record, files | scored.files)


def _automatic_settings(experiment: Experiment, tuned: list[dict[str, Any]]) -> dict[str, list[float]]:
    """Return each fold's value of the settings that were left to follow the data. Trees alone use none of them."""
    problem = experiment.problem
    settings = problem.settings
    recipes = [
        Recipe.of(replace(problem, settings=replace(settings, **chosen)), fold.train)
        for fold, chosen in zip(experiment.folds, tuned, strict=True)
    ]
    by_fold: dict[str, list[float]] = {
        "epochs": [recipe.epochs for recipe in recipes],
        "batch_size": [batch_size_for(problem.graphs.structure, fold.train) for fold in experiment.folds],
        "weight_decay": [recipe.weight_decay for recipe in recipes],
    }
    return {name: by_fold[name] for name in by_fold if settings.values_of(name) == [None] and settings.encoder != TREES}


def _ids(graphs: GraphSet) -> pl.DataFrame:
    return pl.DataFrame({"row": graphs.rows, "graph_id": graphs.graph_ids})


def _supervised(experiment: Experiment, task: Task, results: dict[int, FoldResult]) -> RunContents:
    """Return the scores, and the tables of what the held-out graphs showed."""
    problem = experiment.problem
    settings = problem.settings
    metric = str(problem.metric)
    tested = [(fold, results[number]) for number, fold in enumerate(experiment.folds)]
    folds = [result.record for _, result in tested]
    decided = [result.decided(problem, fold) for fold, result in tested]
    record = {"kind": "train", "task": asdict(task), **score_sheet(task, metric, settings.metric, decided)}
    thresholded = {target for fold in folds for target in fold["thresholds"]}
    for target in thresholded:
        record["targets"][target]["threshold"] = [fold["thresholds"].get(target, 0.5) for fold in folds]

    def member(name: str) -> dict[str, Any]:
        found = [score(metric, task, result.decided(problem, fold, name)) for fold, result in tested]
        return {"mean": mean_of_defined(found), "scores": found, "weights": [fold["weights"][name] for fold in folds]}

    if len(folds[0]["weights"]) > 1:
        record["members"] = {name: member(name) for name in folds[0]["weights"]}
    if settings.tune:
        record["tuned"] = [fold["tuned"] for fold in folds]
        if layout.FINAL in results:
            record["refit_tuned"] = results[layout.FINAL].record["tuned"]
    if null := [result.record["mean"] for number, result in results.items() if number > layout.FINAL]:
        record["permutations"] = permutation_test(metric, mean_of_defined(record["scores"]), null)

    positions = np.concatenate([fold.test for fold, _ in tested])
    numbers = owners(np.array([len(fold.test) for fold, _ in tested]))
    answers = problem.answers(positions, np.concatenate([result.outputs["outputs"] for _, result in tested]))
    tilted = Answers.joined(decided).outputs
    learned = np.unique(np.concatenate(list(map(seen_in, experiment.to_train.values()))))
    hashes = pl.DataFrame({"row": problem.graphs.rows, "hash": experiment.hashes})
    files = {
        layout.PREDICTIONS: _predictions_table(problem.graphs, task, positions, numbers, answers, tilted),
        layout.HASHES: hashes[labelled_positions(problem.labels)],
        layout.RELIABILITY: reliability_table(task, answers, tilted, numbers, reweighted(task, settings, thresholded)),
        layout.WORST: worst_table(problem, experiment.smiles, positions, answers, tilted),
    }
    return RunContents(record, files | Familiarity.fit(problem, experiment.folds, learned).files())


def _predictions_table(
    graphs: GraphSet, task: Task, positions: Indices, folds: Indices, answers: Answers, tilted: Floats
) -> pl.DataFrame:
    """Return the out-of-fold `answers`, which are those for the graphs at `positions`, beside their labels."""
    known = _ids(graphs).hstack([graphs.targets[target].alias(task.column("label", target)) for target in task.targets])
    table = known[positions].insert_column(2, pl.Series("fold", folds))
    for place, target in enumerate(task.targets):
        if answers.bounds is not None and answers.bounds[:, place].any():
            signs = pl.Series(task.column("bound", target), ["<", None, ">"])
            table.hstack([signs.gather(answers.bounds[:, place] + 1)], in_place=True)
    return table.hstack(task.columns(answers.outputs, tilted)).sort("row", "fold")


def _clustered(experiment: Experiment, embeddings: Floats) -> RunContents:
    """Cluster the embeddings, and return the scores and the tables of both."""
    from acgl.trainer.evaluation.clustering import CLUSTER_METRICS, assign_clusters, score_clusters

    graphs = experiment.problem.graphs
    settings = experiment.problem.settings
    assert settings.clusters is not None
    clusters = assign_clusters(embeddings, settings.clusters, settings.seed)
    files = {
        layout.EMBEDDINGS: _ids(graphs).hstack(embedding_table(embeddings)),
        layout.CLUSTERS: _ids(graphs).with_columns(cluster=clusters),
    }
    scores: dict[str, Any] = dict.fromkeys(CLUSTER_METRICS)
    baseline = None
    if classes := Task.classes_of(graphs):
        labels = classes.labels(graphs.targets)
        scores = score_clusters(labels[:, 0], clusters)
        baseline = float(trivial_outputs(classes, labels).max())
    record = {
        "kind": "cluster",
        "metric": "accuracy",
        "scores": [scores["accuracy"]],
        "baseline": baseline,
        "metrics": {name: [value] for name, value in scores.items()},
        "cluster_sizes": np.bincount(clusters, minlength=settings.clusters).tolist(),
    }
    return RunContents(record, files)
