"""The `evaluate` workflow, which scores a saved run on labelled graphs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from acgl.api.predict import measured_pieces, open_run
from acgl.config.commands import CONFIDENCE, OPTIONS
from acgl.config.read_options import ReadOptions
from acgl.config.signatures import showing
from acgl.data.graphset import GraphSet
from acgl.data.parsing.raw_table import counted, listing
from acgl.data.read import Pieces, Purpose, read_graphs
from acgl.data.schema import Schema
from acgl.data.structure import Floats
from acgl.errors import AcglError
from acgl.runs.layout import FINAL
from acgl.runs.record import Run
from acgl.runtime.console import note
from acgl.runtime.paths import PathLike
from acgl.trainer.evaluation.intervals import Margins
from acgl.trainer.evaluation.positive import class_named
from acgl.trainer.evaluation.score_sheet import score_sheet
from acgl.trainer.evaluation.tasks import Task, labelled_positions
from acgl.trainer.inputs.duplicates import count_among, graph_hashes
from acgl.trainer.inputs.wl_hashes import Hashes
from acgl.trainer.models.run_models import RunModels


@showing(OPTIONS["evaluate"])
def evaluate(
    run: PathLike | Run,
    data: Any,
    *,
    target: str | Sequence[str] = (),
    confidence: float = CONFIDENCE,
    fold: int | None = None,
    allow_import: bool = False,
    device: str = "auto",
    jobs: int | None = None,
    cache: PathLike | None = None,
    **read_options: Any,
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
    trained, options, schema = open_run(run, fold, device, read_options, allow_import)
    task = trained.task
    margins = Margins.of_run(run, task, confidence)
    data = list(data) if hasattr(data, "__next__") else data  # it is read twice: for labels, and as `predict` reads it
    names = ((target,) if isinstance(target, str) else tuple(target)) or tuple(task.targets)
    labelled = _read_labels(data, replace(options, target=names), schema, jobs, cache)
    labels = _as_trained(labelled, task, schema)

    note(f"Scoring {trained.describe()}.")
    pieces = Pieces(data, options, Purpose.FEATURES, known=schema, jobs=jobs, cache=cache)
    ids, outputs, hashes = Pieces.retrying([pieces], lambda: _answers(trained, pieces))
    if not ids.equals(labelled.graph_ids.cast(pl.String)):
        raise AcglError(f"Cannot pair the graphs of {labelled.name} with their labels. Try --id-column.")
    scored = labelled_positions(labels)
    if not len(scored):
        raise AcglError(f"{labelled.name} has no labels to score: {listing(labelled.targets.columns)} is empty.")
    if len(scored) < len(labels):
        note(f"Left out {counted(len(labels) - len(scored), 'graph')} without a label.")
    labels, outputs, hashes = labels[scored], outputs[scored], hashes[scored]

    sheet = score_sheet(task, run.metric, run.record["settings"]["metric"], [(labels, outputs)])
    if sheet["scores"] == [None]:
        note(f"{run.metric} is undefined here, since it needs labels that differ.")
    return {
        "dataset": labelled.name,
        "graphs": len(labels),
        "in_training": _count_seen(run, trained.numbers, hashes),
        "metric": run.metric,
        "mean": sheet["scores"][0],
        "baseline": sheet["baseline"],
        "metrics": {name: scores[0] for name, scores in sheet["metrics"].items()},
        "targets": sheet["targets"],
        "confidence": confidence,
        "coverage": margins.coverage(labels, outputs),
    }


def _read_labels(data: Any, options: ReadOptions, schema: Schema, jobs: int | None, cache: PathLike | None) -> GraphSet:
    """Read the data as training would, for the sake of its labels. Options that only concern the rest are dropped."""
    options = replace(options.without_splitting(), feature=(), directed=schema.edges.directed, named_nodes=False)
    return read_graphs(data, options, Purpose.DESCRIBE, jobs=jobs, cache=cache)


def _as_trained(graphs: GraphSet, task: Task, schema: Schema) -> Floats:
    """Return the labels as the run numbers them. Refuse those that it could not have predicted."""
    if graphs.targets.width != len(task.targets):
        raise AcglError(f"The run predicts {listing(task.targets)}, so --target must name as many columns, in order.")
    columns = []
    for column, target, classes in zip(graphs.targets, task.targets, task.target_classes, strict=True):
        unit, trained_unit = graphs.schema.target_units.get(column.name), schema.target_units.get(target)
        if unit and trained_unit and unit != trained_unit:
            raise AcglError(f"{column.name!r} is in {unit}, but the run was trained on {trained_unit}. Convert it.")
        values = column.drop_nulls().unique(maintain_order=True)
        if classes is None and len(values) and not column.dtype.is_numeric():
            raise AcglError(f"The run predicts a quantity, but {column.name!r} holds text such as {values[0]!r}.")
        if classes is not None:
            meant = [class_named(str(value), classes) for value in values]
            if None in meant:
                unknown = values[meant.index(None)]
                raise AcglError(f"{column.name!r} holds {unknown!r}, but the run's classes are {listing(classes)}.")
            numbers = [classes.index(label) for label in meant]
            column = column.replace_strict(values, numbers, default=None, return_dtype=pl.Float64) if meant else column
        columns.append(column.cast(pl.Float64).to_numpy())
    return np.stack(columns, axis=1)


def _answers(trained: RunModels, pieces: Pieces) -> tuple[pl.Series, Floats, Hashes]:
    """Return each readable graph's id, the models' mean output for it, and its hash."""
    ids, outputs, hashes = [], [], []
    for graphs, centrality in measured_pieces(trained, pieces):
        if len(graphs):
            ids.append(graphs.graph_ids.cast(pl.String))
            outputs.append(trained.outputs(graphs, centrality).mean(0))
            hashes.append(graph_hashes(graphs, centrality))
    return pl.concat(ids), np.concatenate(outputs), np.concatenate(hashes)


def _count_seen(run: Run, numbers: Sequence[int], hashes: Hashes) -> int | None:
    """Count the graphs that are identical to one that these models learned from. Earlier formats cannot tell."""
    if run.record["format_version"] < 3:
        return None
    seen = run.table("hashes")
    if FINAL not in numbers:
        folds = run.folds()
        parts = [rows for number in numbers for part, rows in folds[number].items() if part != "test"]
        seen = seen.filter(np.isin(seen["row"].to_numpy(), np.concatenate(parts)))
    return count_among(hashes, seen["hash"].to_numpy())
