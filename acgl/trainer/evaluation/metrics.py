"""Scores of outputs against labels, and of the trivial predictor that a model has to beat."""

import numpy as np

from acgl.config.settings import METRICS, SKILL
from acgl.data.structure import Floats, Indices
from acgl.trainer.evaluation.tasks import Task

# These measure agreement beyond what a constant answer has, which scores 0.
_ZERO_FOR_A_CONSTANT = ("r2", "mcc", "spearman", "kendall", SKILL)
_OF_HITS = ("precision", "recall", "f1")


def can_score(metric: str, labels: Floats) -> bool:
    """Tell whether a metric is defined on one target's labels. Some need labels that differ."""
    known = labels[~np.isnan(labels)]
    needs_variety = metric in ("roc_auc", "ap", *_OF_HITS, *_ZERO_FOR_A_CONSTANT)
    return len(known) > 0 and (not needs_variety or known.min() < known.max())


def score_target(metric: str, labels: Floats, outputs: Floats) -> float | None:
    """Score [graphs, width] outputs on the graphs that have a label. None where the metric is undefined."""
    if not can_score(metric, labels):
        return None
    known = ~np.isnan(labels)
    labels = labels[known]
    outputs = outputs[known]
    present = np.unique(labels)
    errors = outputs[:, 0] - labels
    correct = outputs.argmax(1) == labels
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
        case "precision" | "recall" | "f1" | "mcc":
            return _score_decisions(metric, labels.astype(np.int64), outputs.argmax(1), outputs.shape[1])
        case "spearman" | "kendall":
            from scipy.stats import kendalltau, spearmanr

            correlate = spearmanr if metric == "spearman" else kendalltau
            return float(correlate(labels, outputs[:, 0]).statistic) if np.ptp(outputs[:, 0]) else 0.0
    from sklearn.metrics import average_precision_score, roc_auc_score

    rank = roc_auc_score if metric == "roc_auc" else average_precision_score
    positives = present[1:] if outputs.shape[1] == 2 else present
    return float(np.mean([rank(labels == label, outputs[:, int(label)]) for label in positives]))


def _score_decisions(metric: str, labels: Indices, answers: Indices, classes: int) -> float:
    """Score the positive one of two classes, or average over the classes in `labels`. Nothing found scores 0.

    scikit-learn gives the same, but its checks of the input would dominate a run with hundreds of targets.
    """
    actual, called, hits = (
        np.bincount(part, minlength=classes).astype(float) for part in (labels, answers, labels[labels == answers])
    )
    if metric == "mcc":
        total = len(labels)
        scale = np.sqrt((total**2 - called @ called) * (total**2 - actual @ actual))
        return float((hits.sum() * total - called @ actual) / scale) if scale else 0.0
    chances = {"precision": called, "recall": actual, "f1": (called + actual) / 2}[metric]
    by_class = hits / np.where(chances > 0, chances, 1)
    return float(by_class[1] if classes == 2 else by_class[actual > 0].mean())


def _skill(labels: Floats, outputs: Floats) -> float | None:
    """Return R² for a quantity and 2 · ROC-AUC - 1 for classes. Both are 0 for a constant answer and at most 1."""
    if outputs.shape[1] == 1:
        return score_target("r2", labels, outputs)
    area = score_target("roc_auc", labels, outputs)
    return None if area is None else 2 * area - 1


def score_targets(metric: str, task: Task, labels: Floats, outputs: Floats) -> list[float | None]:
    """Return each target's score: None where the metric is undefined, or is for the other kind of target."""
    scores = []
    for place, (kind, width) in enumerate(zip(task.kinds, task.widths, strict=True)):
        answered = labels[:, place], outputs[:, place, :width]
        if metric == SKILL:
            scores.append(_skill(*answered))
        else:
            scores.append(score_target(metric, *answered) if metric in METRICS[kind] else None)
    return scores


def mean_of_defined(scores: list[float | None]) -> float | None:
    defined = [value for value in scores if value is not None]
    return float(np.mean(defined)) if defined else None


def score(metric: str, task: Task, labels: Floats, outputs: Floats) -> float | None:
    """Return the mean over the targets for which the metric is defined."""
    return mean_of_defined(score_targets(metric, task, labels, outputs))


def baseline_scores(metric: str, tested: list[Floats], width: int) -> list[float | None]:
    """Return each fold's score for the best single answer to all test graphs, given one target's labels by fold.

    The answer is not taken from the training graphs. A class that is common in a test fold is rarer in that fold's
    training graphs, so their majority or mean would score below chance.
    """
    known = [labels[~np.isnan(labels)] for labels in tested]
    pooled = np.concatenate(known)
    if metric in _ZERO_FOR_A_CONSTANT or not len(pooled):
        return [0.0 if can_score(metric, labels) else None for labels in known]
    if metric in METRICS["regression"]:
        answer = np.array([np.median(pooled) if metric == "mae" else pooled.mean()])
    elif metric in _OF_HITS and width == 2:
        answer = np.array([0, 1])
    else:
        counts = np.array([np.bincount(labels.astype(np.int64), minlength=width) for labels in known if len(labels)])
        credit = counts > 0 if metric in ("balanced_accuracy", "recall") else counts
        answer = np.arange(width) == (credit / credit.sum(1, keepdims=True)).sum(0).argmax()
    return [score_target(metric, labels, np.broadcast_to(answer * 1.0, (len(labels), width))) for labels in known]


def trivial_outputs(task: Task, labels: Floats) -> Floats:
    """Return [targets, width]: each target's class shares, or the mean of its labels."""
    counts = np.maximum((~np.isnan(labels)).sum(0), 1)[:, None]
    totals = np.stack([(labels == number).sum(0) * task.classifies for number in range(task.width)], axis=1) * 1.0
    totals[:, 0] += np.where(task.classifies, 0, np.nansum(labels, axis=0))
    return totals / counts


def perfect_outputs(task: Task, labels: Floats) -> Floats:
    """Return [graphs, targets, width]: the outputs of a model that is always right, and NaN where a label is blank."""
    places = np.arange(task.width)
    labels = labels[..., None]
    outputs = np.where(task.classifies[:, None], labels == places, labels * (places == 0))
    return np.where(np.isnan(labels), np.nan, outputs)


def label_weights(task: Task, labels: Floats, train: Indices, by_class: bool) -> Floats:
    """Return each label's weight in the loss, as [graphs, targets].

    A blank weighs 0 and any other label 1. With `by_class`, the weights instead even out the classes in `train`.
    """
    weights = (~np.isnan(labels)).astype(np.float64)
    if by_class:
        typical = trivial_outputs(task, labels[train])
        for place in np.flatnonzero(task.classifies):
            shares = typical[place] * np.count_nonzero(typical[place])
            weights[:, place] /= np.where(shares > 0, shares, 1)[np.nan_to_num(labels[:, place]).astype(np.int64)]
    return weights
