"""Conformal intervals and sets of classes, from the errors that a run made on its held-out graphs."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.structure import Floats
from acgl.trainer.evaluation.metrics import Answers
from acgl.trainer.evaluation.tasks import Task

CLASS_SEPARATOR = "|"


def conformal_quantile(errors: Floats, confidence: float) -> float | None:
    """Return the size that one more of these sorted errors stays within so often, or None if there are too few."""
    rank = math.ceil(round((len(errors) + 1) * confidence, 9))  # a float may land just above a whole number
    return float(errors[rank - 1]) if 0 < rank <= len(errors) else None


def exact_answers(task: Task, answers: Answers, place: int) -> tuple[Floats, Floats]:
    """Return one target's labels and its [graphs, width] outputs, without blanks and bounds, whose error is unknown."""
    is_exact = ~np.isnan(answers.labels[:, place])
    if answers.bounds is not None:
        is_exact &= answers.bounds[:, place] == 0
    return answers.labels[is_exact, place], answers.outputs[is_exact, place, : task.widths[place]]


def error_sizes(labels: Floats, outputs: Floats) -> Floats:
    """Return one target's absolute errors or, for classes, the probability that the true class lacked."""
    if outputs.shape[1] == 1:
        return np.abs(outputs[:, 0] - labels)
    return 1 - outputs[np.arange(len(labels)), labels.astype(np.int64)]


@dataclass(frozen=True)
class Margins:
    """For each target that has enough held-out labels, the largest error that a prediction allows for.

    Its methods take the outputs as the model gave them, and as `tilted` by its thresholds.
    """

    task: Task
    by_place: dict[int, float]

    @classmethod
    def of_errors(cls, task: Task, errors: dict[int, Floats], confidence: float) -> Self:
        """Take the margins from the sorted sizes of held-out errors, which are listed by the target's place."""
        margins = {place: conformal_quantile(sizes, confidence) for place, sizes in errors.items()}
        return cls(task, {place: margin for place, margin in margins.items() if margin is not None})

    def _plausible(self, outputs: Floats, tilted: Floats, place: int) -> NDArray[np.bool_]:
        """Return [graphs, classes]: whether each class is in the set. The predicted class always is."""
        width = self.task.widths[place]
        is_predicted = np.arange(width) == tilted[:, place, :width].argmax(1)[:, None]
        return is_predicted | (1 - outputs[:, place, :width] <= self.by_place[place])

    def columns(self, outputs: Floats, tilted: Floats) -> list[pl.Series]:
        """Return `lower` and `upper` for each quantity, and `plausible` for each target with classes."""
        columns = []
        for place, margin in self.by_place.items():
            target = self.task.targets[place]
            classes = self.task.target_classes[place]
            if classes is None:
                columns.append(pl.Series(self.task.column("lower", target), outputs[:, place, 0] - margin))
                columns.append(pl.Series(self.task.column("upper", target), outputs[:, place, 0] + margin))
                continue
            words = np.array(list(map(str, classes)), object)
            sets = list(map(bytes, self._plausible(outputs, tilted, place)))
            names = {one: CLASS_SEPARATOR.join(words[np.frombuffer(one, bool)]) for one in set(sets)}
            columns.append(pl.Series(self.task.column("plausible", target), [names[one] for one in sets], pl.String))
        return columns

    def covered(self, answers: Answers, tilted: Floats) -> dict[int, list[bool]]:
        """Say, by the target's place, whether each exact label lies in its interval or set."""
        covered = {}
        for place, margin in self.by_place.items():
            labels, outputs = exact_answers(self.task, answers, place)
            holds = error_sizes(labels, outputs) <= margin
            if self.task.classifies[place]:
                holds |= exact_answers(self.task, answers._replace(outputs=tilted), place)[1].argmax(1) == labels
            covered[place] = holds.tolist()
        return covered
