"""Conformal intervals and sets of classes, from the errors that a run made on its held-out graphs."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.parsing.raw_table import listing
from acgl.data.structure import Floats
from acgl.errors import AcglError
from acgl.runs.record import Run
from acgl.runtime.console import note
from acgl.trainer.evaluation.tasks import Task

CLASS_SEPARATOR = "|"


def conformal_quantile(errors: Floats, confidence: float) -> float | None:
    """Return the size that one more error stays within with this probability, or None if there are too few to say."""
    rank = math.ceil(round((len(errors) + 1) * confidence, 9))  # a float may land just above a whole number
    return float(np.partition(errors, rank - 1)[rank - 1]) if 0 < rank <= len(errors) else None


def _held_out_errors(predictions: pl.DataFrame, task: Task, place: int) -> Floats:
    """Return one target's absolute errors or, for classes, the probability that the true class lacked."""
    target, classes = task.targets[place], task.target_classes[place]
    typed = pl.DataFrame({target: predictions[task.column("label", target)]})
    labels = Task([target], [classes]).labels(typed)[:, 0]
    rows = np.flatnonzero(~np.isnan(labels))
    labels = labels[rows]
    if classes is None:
        return np.abs(predictions[task.column("prediction", target)].to_numpy()[rows] - labels)
    columns = [predictions[task.column(f"probability_{label}", target)] for label in classes]
    return 1 - pl.DataFrame(columns).to_numpy()[rows, labels.astype(np.int64)]


@dataclass(frozen=True)
class Margins:
    """For each target that has enough held-out labels, the largest error that a prediction allows for."""

    task: Task
    by_place: dict[int, float]

    @classmethod
    def of_run(cls, run: Run, task: Task, confidence: float) -> Self:
        """Take the margins from a run's out-of-fold predictions, and tell the user of targets that get none."""
        if not isinstance(confidence, Real) or not 0 < confidence < 1:
            raise AcglError(f"confidence must be between 0 and 1, such as 0.9, not {confidence!r}.")
        if run.record["format_version"] < 3:
            note("This run is from an earlier release, so it has no intervals. Train again to get them.")
            return cls(task, {})
        predictions = run.table("predictions")
        margins = {}
        for place in range(len(task.targets)):
            if (margin := conformal_quantile(_held_out_errors(predictions, task, place), confidence)) is not None:
                margins[place] = margin
        if lacking := [target for place, target in enumerate(task.targets) if place not in margins]:
            needed = math.ceil(round(confidence / (1 - confidence), 6))
            note(f"No intervals for {listing(lacking)}: a confidence of {confidence:g} needs {needed} held-out labels.")
        return cls(task, margins)

    def _plausible(self, outputs: Floats, place: int) -> NDArray[np.bool_]:
        """Return [graphs, classes]: whether each class is in the set. The predicted class always is."""
        probabilities = outputs[:, place, : self.task.widths[place]]
        is_predicted = probabilities == probabilities.max(1, keepdims=True)
        return is_predicted | (1 - probabilities <= self.by_place[place])

    def columns(self, outputs: Floats) -> list[pl.Series]:
        """Return `lower` and `upper` for each quantity, and `plausible` for each target with classes."""
        columns = []
        for place, margin in self.by_place.items():
            target, classes = self.task.targets[place], self.task.target_classes[place]
            if classes is None:
                columns.append(pl.Series(self.task.column("lower", target), outputs[:, place, 0] - margin))
                columns.append(pl.Series(self.task.column("upper", target), outputs[:, place, 0] + margin))
                continue
            sets, set_of_graph = np.unique(self._plausible(outputs, place), axis=0, return_inverse=True)
            names = [CLASS_SEPARATOR.join(str(classes[number]) for number in np.flatnonzero(one)) for one in sets]
            column = pl.Series(self.task.column("plausible", target), names, pl.String)
            columns.append(column.gather(set_of_graph.ravel()))
        return columns

    def coverage(self, labels: Floats, outputs: Floats) -> float | None:
        """Return the share of the labels that lie in their interval or set, or None if there are no intervals."""
        covered: list[bool] = []
        for place, margin in self.by_place.items():
            rows = np.flatnonzero(~np.isnan(labels[:, place]))
            if self.task.classifies[place]:
                covered.extend(self._plausible(outputs, place)[rows, labels[rows, place].astype(np.int64)])
            else:
                covered.extend(np.abs(outputs[rows, place, 0] - labels[rows, place]) <= margin)
        return float(np.mean(covered)) if covered else None
