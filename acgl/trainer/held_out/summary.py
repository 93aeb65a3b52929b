"""All that a prediction takes from the run's held-out graphs: intervals, calibration and familiarity."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np
import polars as pl

from acgl.config.settings import Settings
from acgl.data.parsing.raw_table import listing
from acgl.data.structure import Floats
from acgl.errors import AcglError
from acgl.runs.record import Run
from acgl.trainer.evaluation.metrics import Answers
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.held_out.calibration import Calibration, geometric_mean
from acgl.trainer.held_out.familiarity import Familiarity
from acgl.trainer.held_out.intervals import Margins, error_sizes, exact_answers


def reweighted(task: Task, settings: Settings, thresholded: Collection[str]) -> list[str]:
    """Name the two-class targets whose rarer class is favoured on purpose, by a threshold or by class weights."""
    return [target for target in task.positives if target in thresholded or any(settings.values_of("class_weights"))]


@dataclass(frozen=True)
class HeldOut:
    """What the errors on held-out graphs say about a model. Targets go by their place, and any may be missing."""

    errors: dict[int, Floats]
    """Their sizes, sorted."""
    calibrations: dict[int, Calibration]
    familiarity: Familiarity | None = None

    @classmethod
    def of_answers(cls, task: Task, answers: Answers, reweighted: Collection[str], targets: int | None = None) -> Self:
        """Learn from out-of-fold answers, for all targets or the first few.

        Calibration may move a probability across one half only for the `reweighted` targets. For the others, the
        predicted class stays the most probable one.
        """
        errors = {}
        calibrations = {}
        for place, target in enumerate(task.targets[:targets]):
            labels, outputs = exact_answers(task, answers, place)
            errors[place] = np.sort(error_sizes(labels, outputs))
            if task.classifies[place] and len(labels):
                calibrations[place] = Calibration.fit(outputs, labels.astype(np.int64), target in reweighted)
        return cls(errors, calibrations)

    @classmethod
    def of_run(cls, run: Run, task: Task, reweighted: Collection[str]) -> Self:
        """Learn from a run's saved predictions and sketches."""
        answers = _saved_answers(run.table("predictions"), task)
        return replace(cls.of_answers(task, answers, reweighted), familiarity=Familiarity.load(run))

    def margins(self, task: Task, confidence: float) -> Margins:
        if not isinstance(confidence, Real) or not 0 < confidence < 1:
            raise AcglError(f"confidence must be between 0 and 1, such as 0.9, not {confidence!r}.")
        return Margins.of_errors(task, self.errors, confidence)

    def why_no_intervals(self, task: Task, confidence: float) -> str | None:
        """Say which targets get no intervals and why, if any."""
        margins = self.margins(task, confidence).by_place
        if not self.errors:
            return "This run is from an earlier release, so it has no intervals. Train again to get them."
        if lacking := [target for place, target in enumerate(task.targets) if place not in margins]:
            needed = math.ceil(round(confidence / (1 - confidence), 6))
            return (
                f"No intervals for {listing(lacking)}: a confidence of {confidence:g} needs {needed} held-out labels."
            )
        return None

    def combined(self, by_model: Floats) -> Floats:
        """Return the mean of [models, graphs, targets, width] outputs, in the form that `calibrated` expects."""
        result = by_model.mean(0)
        for place, calibration in self.calibrations.items() if len(by_model) > 1 else ():
            result[:, place, : calibration.classes] = geometric_mean(by_model[:, :, place, : calibration.classes])
        return result

    def calibrated(self, outputs: Floats) -> Floats:
        """Return [graphs, targets, width] outputs with their probabilities calibrated."""
        result = outputs.copy()
        for place, calibration in self.calibrations.items():
            result[:, place, : calibration.classes] = calibration(outputs[:, place, : calibration.classes])
        return result


def _saved_answers(predictions: pl.DataFrame, task: Task) -> Answers:
    """Read back the table of out-of-fold predictions."""
    labels = task.labels(pl.DataFrame({target: predictions[task.column("label", target)] for target in task.targets}))
    outputs = np.zeros((*labels.shape, task.width))
    bounds = np.zeros(labels.shape, np.int8)
    for place, (target, classes) in enumerate(zip(task.targets, task.target_classes, strict=True)):
        for number, name in enumerate([f"probability_{label}" for label in classes] if classes else ["prediction"]):
            outputs[:, place, number] = predictions[task.column(name, target)].to_numpy()
        if (signs := predictions.get_column(task.column("bound", target), default=None)) is not None:
            bounds[:, place] = signs.replace_strict({">": 1, "<": -1}, default=0).to_numpy()
    return Answers(labels, outputs, bounds)
