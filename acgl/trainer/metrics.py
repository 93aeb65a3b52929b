"""Scores of outputs against labels, and of the trivial predictor that a model has to beat."""

import numpy as np
from numpy.typing import NDArray

from acgl.data.structure import Indices
from acgl.trainer.tasks import Task

Floats = NDArray[np.float64]


def score_target(metric: str, labels: Floats, outputs: Floats) -> float | None:
    """Score [graphs, width] outputs on the graphs that have a label. None where the metric is undefined."""
    known = ~np.isnan(labels)
    labels, outputs = labels[known], outputs[known]
    present = np.unique(labels)
    if len(present) < (2 if metric in ("roc_auc", "ap", "r2") else 1):
        return None
    errors, correct = outputs[:, 0] - labels, outputs.argmax(1) == labels
    match metric:
        case "accuracy":
            return float(correct.mean())
        case "balanced_accuracy":
            return float(np.mean([correct[labels == label].mean() for label in present]))
        case "rmse":
            return float(np.sqrt(np.mean(errors**2)))
        case "mae":
            return float(np.abs(errors).mean())
        case "r2":
            return float(1 - np.mean(errors**2) / labels.var())
    from sklearn.metrics import average_precision_score, roc_auc_score

    rank = roc_auc_score if metric == "roc_auc" else average_precision_score
    positives = present[1:] if outputs.shape[1] == 2 else present
    return float(np.mean([rank(labels == label, outputs[:, int(label)]) for label in positives]))


def score_targets(metric: str, task: Task, labels: Floats, outputs: Floats) -> list[float | None]:
    widths = [1] * len(task.targets) if task.classes is None else map(len, task.classes)
    return [score_target(metric, labels[:, place], outputs[:, place, :width]) for place, width in enumerate(widths)]


def mean_of_defined(scores: list[float | None]) -> float | None:
    defined = [each for each in scores if each is not None]
    return float(np.mean(defined)) if defined else None


def score(metric: str, task: Task, labels: Floats, outputs: Floats) -> float | None:
    """Return the mean over the targets for which the metric is defined."""
    return mean_of_defined(score_targets(metric, task, labels, outputs))


def trivial_outputs(task: Task, labels: Floats) -> Floats:
    """Return [targets, width]: the class shares or the mean of the labels."""
    counts = np.maximum((~np.isnan(labels)).sum(0), 1)[:, None]
    if task.classes is None:
        return np.nansum(labels, axis=0)[:, None] / counts
    return np.stack([(labels == number).sum(0) for number in range(task.width)], axis=1) / counts


def label_weights(task: Task, labels: Floats, train: Indices, by_class: bool) -> Floats:
    """Return [graphs, targets]: 0 for a blank, else 1 or, `by_class`, what evens out the classes in `train`."""
    weights = (~np.isnan(labels)).astype(np.float64)
    if by_class and task.classes is not None:
        typical = trivial_outputs(task, labels[train])
        shares = typical * (typical > 0).sum(1, keepdims=True)
        weights /= np.where(shares > 0, shares, 1)[np.arange(len(shares)), np.nan_to_num(labels).astype(np.int64)]
    return weights
