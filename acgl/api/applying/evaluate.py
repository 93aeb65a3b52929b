"""The `evaluate` workflow, which scores a saved run on labelled graphs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from acgl.api.applying.opened import OpenedRun
from acgl.config.commands import CONFIDENCE, OPTIONS
from acgl.config.signatures import showing
from acgl.data.graphset import GraphSet
from acgl.data.parsing.raw_table import counted, listing
from acgl.data.read import Pieces, RunTargets
from acgl.data.structure import Floats
from acgl.errors import AcglError
from acgl.runs.layout import FINAL
from acgl.runs.record import Run
from acgl.runtime.console import note
from acgl.runtime.paths import PathLike
from acgl.trainer.evaluation.metrics import Answers
from acgl.trainer.evaluation.positive import class_named
from acgl.trainer.evaluation.score_sheet import score_sheet
from acgl.trainer.evaluation.tasks import Task, labelled_positions
from acgl.trainer.inputs.duplicates import count_among, graph_hashes
from acgl.trainer.inputs.wl_hashes import Hashes


@showing(OPTIONS["evaluate"])
def evaluate(
    run: PathLike | Run,
    data: Any,
    *,
    target: str | Sequence[str] = (),
    confidence: float = CONFIDENCE,
    fold: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Score the predictions of a saved run against the labels of other graphs, and return what `--json` prints.

    `mean` is the score in the run's `metric`, and `metrics` has all others. `coverage` is the share of the labels that
    lie in their intervals. `in_training` counts the graphs that the model has learned from, which flatter the score.

    Args:
        run: A finished run, or its folder.
        data: A path, a TU or OGB name, `demo`, or Python objects such as a data frame or a list of graphs.

    Example:
        >>> run = acgl.train("demo", folds=2, epochs=1, width=8, jobs=1)
        >>> scores = acgl.evaluate(run, "demo", fold=0, jobs=1)
        >>> scores["metric"], scores["graphs"], scores["in_training"]
        ('accuracy', 300, 150)
    """
    run = Run.open(run)
    opened = OpenedRun.of(run, fold, **options)
    trained = opened.trained
    task = trained.task
    columns = (target,) if isinstance(target, str) else tuple(target)
    note(f"Scoring {trained.describe()}.")
    trained.note_answers(confidence)
    pieces = opened.pieces(data, targets=RunTargets(task.targets, task.classifies.tolist(), columns))
    answers, hashes = Pieces.retrying([pieces], lambda: _answers(opened, pieces))
    scored = labelled_positions(answers.labels)
    if not len(scored):
        raise AcglError(f"{pieces.name} has no labels to score: {listing(columns or task.targets)} is empty.")
    if len(scored) < len(hashes):
        note(f"Left out {counted(len(hashes) - len(scored), 'graph')} without a label.")
    decided, coverage = trained.judge(answers.take(scored), confidence)

    sheet = score_sheet(task, run.metric, run.record["settings"]["metric"], [decided])
    if sheet["scores"] == [None]:
        note(f"{run.metric} is undefined here, since it needs labels that differ.")
    in_training, held_out = _count_known(run, trained.numbers, hashes[scored])
    if held_out and coverage is not None:
        note(
            f"The run's own held-out graphs include {held_out:,} of these. Their errors set the intervals, so the "
            "coverage is no independent check."
        )
    return {
        "dataset": pieces.name,
        "graphs": len(scored),
        "in_training": in_training,
        "metric": run.metric,
        "mean": sheet["scores"][0],
        "baseline": sheet["baseline"],
        "metrics": {name: scores[0] for name, scores in sheet["metrics"].items()},
        "targets": sheet["targets"],
        "confidence": confidence,
        "coverage": coverage,
    }


def _as_trained(graphs: GraphSet, task: Task) -> Floats:
    """Return the labels as the run numbers them. Refuse a class that it could not have predicted."""
    columns = []
    for column, classes in zip(graphs.targets, task.target_classes, strict=True):
        values = column.drop_nulls().unique(maintain_order=True)
        if classes is not None and len(values):
            meant = [class_named(str(value), classes) for value in values]
            if None in meant:
                unknown = values[meant.index(None)]
                raise AcglError(f"{column.name!r} holds {unknown!r}, but the run's classes are {listing(classes)}.")
            numbers = [classes.index(label) for label in meant]
            column = column.replace_strict(values, numbers, default=None, return_dtype=pl.Float64)
        columns.append(column.cast(pl.Float64).to_numpy())
    return np.stack(columns, axis=1)


def _answers(opened: OpenedRun, pieces: Pieces) -> tuple[Answers, Hashes]:
    """Return each readable graph's labels with the models' mean output for it, and its hash."""
    trained = opened.trained
    answers = []
    hashes = []
    for graphs, centrality in opened.measured(pieces):
        if len(graphs):
            labels = _as_trained(graphs, trained.task)
            bounds = graphs.bounds(graphs.targets.columns)
            outputs = trained.held_out.combined(trained.outputs(graphs, centrality))
            answers.append(Answers(labels, outputs, np.zeros(labels.shape, np.int8) if bounds is None else bounds))
            hashes.append(graph_hashes(graphs, centrality))
    if not answers:
        pieces.checked(graphs)
    return Answers.joined(answers), np.concatenate(hashes)


def _count_known(run: Run, numbers: Sequence[int], hashes: Hashes) -> tuple[int | None, int | None]:
    """Count the graphs identical to one that these models learned from, and the others that the run held out.

    Earlier formats cannot tell.
    """
    if run.record["format_version"] < 3:
        return None, None
    known = run.table("hashes")
    rows = known["row"].to_numpy()
    is_learned = np.ones(len(rows), bool)
    if FINAL not in numbers:
        folds = run.folds()
        parts = [part for number in numbers for name, part in folds[number].items() if name != "test"]
        is_learned = np.isin(rows, np.concatenate(parts))
    is_tested = np.isin(rows, run.table("predictions")["row"].to_numpy())
    learned, either = (
        count_among(hashes, known["hash"].to_numpy()[mask]) for mask in (is_learned, is_learned | is_tested)
    )
    return learned, either - learned
