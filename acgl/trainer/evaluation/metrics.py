"""Scores of outputs against labels, and of the trivial predictor that a model has to beat.

Targets with equally many classes are scored together, as the columns of one array, since a run may have hundreds.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acgl.config.settings import LOWER_IS_BETTER, METRICS, SKILL
from acgl.data.structure import Floats, Indices
from acgl.trainer.evaluation.tasks import Task

Bounds = NDArray[np.int8]
"""[graphs, targets]: 1 where the truth is at least the label, -1 where it is at most that, and otherwise 0."""

# These measure agreement beyond what a constant answer has, which scores 0.
_ZERO_FOR_A_CONSTANT = ("r2", "mcc", "spearman", "kendall", SKILL)
_OF_HITS = ("precision", "recall", "f1")
_MAX_ROWS_TO_PAIR = 500


class Answers(NamedTuple):
    """A model's outputs for some graphs, with their labels."""

    labels: Floats
    outputs: Floats
    bounds: Bounds | None = None

    def take(self, rows: NDArray[Any]) -> "Answers":
        return Answers(self.labels[rows], self.outputs[rows], None if self.bounds is None else self.bounds[rows])

    @staticmethod
    def joined(parts: "list[Answers]") -> "Answers":
        labels, outputs, bounds = zip(*parts, strict=True)
        return Answers(
            np.concatenate(labels), np.concatenate(outputs), None if bounds[0] is None else np.vstack(bounds)
        )


def can_score(metric: str, labels: Floats) -> NDArray[np.bool_]:
    """Tell for each column of labels whether a metric is defined on it. Some need labels that differ."""
    lowest = np.fmin.reduce(labels, initial=np.inf)
    highest = np.fmax.reduce(labels, initial=-np.inf)
    needs_variety = metric in ("roc_auc", "ap", *_OF_HITS, *_ZERO_FOR_A_CONSTANT)
    return lowest < highest if needs_variety else lowest <= highest


def errors_of(values: Floats, labels: Floats, bounds: Bounds | None) -> Floats:
    """Return predicted values less their labels. A value on the right side of a bound has no error."""
    errors = values - labels
    return errors if bounds is None else np.where(errors * bounds > 0, 0, errors)


def _ranks(values: Floats, among: NDArray[np.bool_], ties: Literal["average", "max"] = "average") -> Floats:
    """Rank each column's values from 1 among the chosen rows. The others get 0.

    SciPy's `rankdata` gives the same, but importing it takes a tenth of a small run.
    """
    rows = np.where(among, values, np.inf).T.copy()
    order = rows.argsort()
    ascending = np.take_along_axis(rows, order, -1)
    places = np.arange(1, len(values) + 1)
    is_first = np.ones(rows.shape, bool)
    is_first[..., 1:] = ascending[..., 1:] != ascending[..., :-1]
    lowest = np.maximum.accumulate(places * is_first, -1)
    highest = np.minimum.accumulate(np.where(np.roll(is_first, -1, -1), places, len(values))[..., ::-1], -1)[..., ::-1]
    np.put_along_axis(rows, order, highest if ties == "max" else (lowest + highest) / 2, -1)
    return rows.T * among


def _kendall(labels: Floats, values: Floats) -> Floats:
    """Return each column's tau-b. SciPy takes longer to start on a column than a short one's pairs take to count."""
    values = np.where(np.isnan(labels), np.nan, values)
    if len(labels) > _MAX_ROWS_TO_PAIR:
        from scipy.stats import kendalltau

        columns = zip(labels.T, values.T, ~np.isnan(labels.T), strict=True)
        return np.nan_to_num([kendalltau(truth[known], answer[known]).statistic for truth, answer, known in columns])
    totals = np.zeros((3, labels.shape[1]))
    for row in range(len(labels)):
        truth, answer = (
            (part[:row] > part[row]).astype(np.int8) - (part[:row] < part[row]) for part in (labels, values)
        )
        totals += [(truth * answer).sum(0), np.count_nonzero(truth, 0), np.count_nonzero(answer, 0)]
    return _ratio(totals[0], np.sqrt(totals[1] * totals[2]))


def _score_quantities(metric: str, labels: Floats, values: Floats, bounds: Bounds | None) -> Floats:
    known = ~np.isnan(labels)
    errors = errors_of(values, labels, bounds)
    match metric:
        case "mae":
            return np.nanmean(np.abs(errors), 0)
        case "rmse":
            return np.sqrt(np.nanmean(errors**2, 0))
        case "r2":
            return 1 - np.nanmean(errors**2, 0) / np.nanvar(labels, 0)
        case "spearman":
            middle = known * (known.sum(0) + 1) / 2
            truth = _ranks(labels, known) - middle
            answer = _ranks(values, known) - middle
            return _ratio((truth * answer).sum(0), np.sqrt((truth**2).sum(0) * (answer**2).sum(0)))
    return _kendall(labels, values)


def _score_rankings(metric: str, labels: Floats, outputs: Floats) -> Floats:
    """Score how well the positive one of two classes comes first, or average that over the classes in `labels`."""
    classes = np.arange(outputs.shape[2])[int(outputs.shape[2] == 2) :]
    hits = labels[..., None] == classes
    known = np.broadcast_to(~np.isnan(labels)[..., None], hits.shape)
    scores = outputs[..., classes]
    count = hits.sum(0)
    if metric == "ap":
        precisions = _ratio(_ranks(-scores, hits, "max"), _ranks(-scores, known, "max"))
        by_class = _ratio(precisions.sum(0), count)
    else:
        pairs_in_order = (_ranks(scores, known) * hits).sum(0) - count * (count + 1) / 2
        by_class = _ratio(pairs_in_order, count * (known.sum(0) - count))
    return by_class.sum(1) / (count > 0).sum(1)


def _score_decisions(metric: str, labels: Floats, outputs: Floats) -> Floats:
    """Score the positive one of two classes, or average over the classes in `labels`. Nothing found scores 0."""
    _, targets, classes = outputs.shape
    known = ~np.isnan(labels)
    answers = outputs.argmax(2)

    def counts(numbers: NDArray[Any], among: NDArray[np.bool_]) -> Floats:
        cells = (numbers + classes * np.arange(targets))[among].astype(np.int64)
        return np.bincount(cells, minlength=targets * classes).reshape(targets, classes).astype(float)

    actual = counts(labels, known)
    called = counts(answers, known)
    hits = counts(answers, answers == labels)
    total = actual.sum(1)
    if metric == "accuracy":
        return hits.sum(1) / total
    if metric == "mcc":
        scale = np.sqrt((total**2 - (called**2).sum(1)) * (total**2 - (actual**2).sum(1)))
        return _ratio(hits.sum(1) * total - (called * actual).sum(1), scale)
    by_class = _ratio(hits, {"precision": called, "f1": (called + actual) / 2}.get(metric, actual))
    if classes == 2 and metric in _OF_HITS:
        return by_class[:, 1]
    return by_class.sum(1) / (actual > 0).sum(1)


def _ratio(part: NDArray[Any], whole: NDArray[Any]) -> Floats:
    """Divide, with 0 where there is no whole."""
    return np.divide(part, whole, out=np.zeros(part.shape), where=whole > 0)


def _score_alike(metric: str, labels: Floats, outputs: Floats, bounds: Bounds | None) -> Floats:
    """Score targets of one width, on all of which the metric is defined."""
    if outputs.shape[2] == 1:
        return _score_quantities("r2" if metric == SKILL else metric, labels, outputs[..., 0], bounds)
    if metric == SKILL:  # like R², it is 0 for a constant answer and at most 1
        return 2 * _score_rankings("roc_auc", labels, outputs) - 1
    return (_score_rankings if metric in ("roc_auc", "ap") else _score_decisions)(metric, labels, outputs)


def score_targets(metric: str, task: Task, answers: Answers) -> list[float | None]:
    """Return each target's score: None where the metric is undefined, or is for the other kind of target."""
    labels, outputs, bounds = answers
    suits = [metric == SKILL or metric in METRICS[kind] for kind in task.kinds]
    widths = np.where(can_score(metric, labels) & suits, task.widths, 0)
    scores = np.full(len(widths), None)
    for width in np.unique(widths[widths > 0]):
        alike = widths == width
        of_alike = None if bounds is None else bounds[:, alike]
        scores[alike] = _score_alike(metric, labels[:, alike], outputs[:, alike, :width], of_alike).tolist()
    return scores.tolist()


def mean_of_defined(scores: list[float | None]) -> float | None:
    defined = [value for value in scores if value is not None]
    return sum(defined) / len(defined) if defined else None


def score(metric: str, task: Task, answers: Answers) -> float | None:
    """Return the mean over the targets for which the metric is defined."""
    return mean_of_defined(score_targets(metric, task, answers))


def merit(metric: str, value: float | None) -> float:
    """Return a score signed so that more is better, and 0 if it is undefined."""
    return (value or 0) * (-1 if metric in LOWER_IS_BETTER else 1)


def baseline_scores(metric: str, task: Task, folds: list[Answers]) -> list[list[float | None]]:
    """Return, by fold and target, the score of the best single answer to all test graphs.

    The answer is not taken from the training graphs. A class that is common in a test fold is rarer in that fold's
    training graphs, so their majority or mean would score below chance.
    """
    pooled = np.concatenate([fold.labels for fold in folds])
    if metric in _ZERO_FOR_A_CONSTANT or not len(pooled):
        return [np.where(can_score(metric, fold.labels), 0.0, np.array(None)).tolist() for fold in folds]
    answer = trivial_outputs(task, pooled)
    if metric == "mae":
        answer[:, 0] = np.ma.median(np.ma.masked_invalid(pooled), 0).filled(0)
    elif metric in METRICS["classification"]:
        credit = np.stack([trivial_outputs(task, fold.labels) for fold in folds])
        if metric in ("balanced_accuracy", "recall"):
            credit = _ratio(credit > 0, (credit > 0).sum(2, keepdims=True))
        best = np.where((np.array(task.widths) == 2) & (metric in _OF_HITS), 1, credit.sum(0).argmax(1))
        answer = np.arange(task.width) == best[:, None]
    constant = (np.broadcast_to(answer * 1.0, (len(fold.labels), *answer.shape)) for fold in folds)
    return [
        score_targets(metric, task, fold._replace(outputs=same)) for fold, same in zip(folds, constant, strict=True)
    ]


def trivial_outputs(task: Task, labels: Floats) -> Floats:
    """Return [targets, width]: each target's class shares, or the mean of its labels."""
    counts = np.maximum((~np.isnan(labels)).sum(0), 1)[:, None]
    totals = np.stack([(labels == number).sum(0) * task.classifies for number in range(task.width)], axis=1) * 1.0
    totals[:, 0] += np.where(task.classifies, 0, np.nansum(labels, axis=0))
    return totals / counts


def output_errors(task: Task, answers: Answers) -> Floats:
    """Return [graphs, targets, width]: the outputs less those of a model that is always right, and 0 for a blank."""
    places = np.arange(task.width)
    labels = answers.labels[..., None]
    perfect = np.where(task.classifies[:, None], labels == places, labels * (places == 0))
    bounds = None if answers.bounds is None else answers.bounds[..., None]
    return np.where(np.isnan(labels), 0, errors_of(answers.outputs, perfect, bounds))


def label_weights(task: Task, labels: Floats, of_graphs: Floats | None, train: Indices, by_class: bool) -> Floats:
    """Return each label's weight in the loss, as [graphs, targets].

    A blank weighs 0, and any other label as much as its graph, which is 1 on average. With `by_class`, the weights
    also even out the classes in `train`.
    """
    weights = (~np.isnan(labels)).astype(np.float64)
    if of_graphs is not None:
        weights *= of_graphs[:, None] / of_graphs[train].mean()
    for place in np.flatnonzero(task.classifies & by_class):
        numbers = np.nan_to_num(labels[:, place]).astype(np.int64)
        totals = np.bincount(numbers[train], weights[train, place], task.width)
        shares = totals / (totals.sum() or 1) * np.count_nonzero(totals)
        weights[:, place] /= np.where(shares > 0, shares, 1)[numbers]
    return weights
