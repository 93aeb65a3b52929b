"""How well calibration and intervals hold on graphs that had no part in them, for the run's page."""

from collections.abc import Collection

import numpy as np
import polars as pl

from acgl.data.structure import Floats, Indices
from acgl.trainer.evaluation.metrics import Answers
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.held_out.intervals import exact_answers
from acgl.trainer.held_out.summary import HeldOut

TARGETS_SHOWN = 12
_CONFIDENCES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_MAX_PARTS = 10
_BINS = 10
_SCHEMA = {"target": pl.String, "curve": pl.String, "stated": pl.Float64, "observed": pl.Float64, "count": pl.Int64}


def reliability_table(
    task: Task, answers: Answers, tilted: Floats, folds: Indices, reweighted: Collection[str]
) -> pl.DataFrame:
    """Return stated against observed shares, for raw and calibrated probabilities and for the coverage of intervals.

    Each fold's graphs are judged by the errors of the other folds. A single fold is dealt into parts.
    """
    parts = (folds if folds.any() else np.arange(len(folds))) % _MAX_PARTS
    calibrated = answers.outputs.copy()
    covered: dict[tuple[int, float], list[bool]] = {}
    for part in np.unique(parts):
        others = HeldOut.of_answers(task, answers.take(parts != part), reweighted, TARGETS_SHOWN)
        judged = answers.take(parts == part)
        calibrated[parts == part] = others.calibrated(judged.outputs)
        for confidence in _CONFIDENCES:
            for place, holds in others.margins(task, confidence).covered(judged, tilted[parts == part]).items():
                covered.setdefault((place, confidence), []).extend(holds)
    rows = [
        (task.targets[place], "coverage", confidence, sum(holds) / len(holds), len(holds))
        for (place, confidence), holds in sorted(covered.items())
        if holds
    ]
    for place in np.flatnonzero(task.classifies[:TARGETS_SHOWN]).tolist():
        for curve, outputs in {"raw": answers.outputs, "calibrated": calibrated}.items():
            points = _binned(*exact_answers(task, answers._replace(outputs=outputs), place))
            rows += [(task.targets[place], curve, *point) for point in points]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _binned(labels: Floats, probabilities: Floats) -> list[tuple[float, float, int]]:
    """Return each bin's mean probability of the positive class, or of the likeliest, how often it held, and size."""
    classes = np.ones(len(labels), np.int64) if probabilities.shape[1] == 2 else probabilities.argmax(1)
    stated = probabilities[np.arange(len(labels)), classes]
    bins = np.minimum(stated * _BINS, _BINS - 1).astype(np.int64)
    members = (bins == number for number in np.unique(bins))
    return [(stated[rows].mean(), (classes == labels)[rows].mean(), int(rows.sum())) for rows in members]
