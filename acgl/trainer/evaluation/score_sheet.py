"""All the scores of a model on one or more sets of test graphs, as `train` and `evaluate` report them."""

from typing import Any

import numpy as np

from acgl.config.settings import METRICS, SKILL
from acgl.trainer.evaluation.metrics import Answers, baseline_scores, mean_of_defined, score_targets
from acgl.trainer.evaluation.tasks import Task


def mean_and_std(scores: list[float | None]) -> dict[str, float | None]:
    defined = [value for value in scores if value is not None]
    return {"mean": mean_of_defined(scores), "std": float(np.std(defined)) if defined else None}


def score_sheet(task: Task, metric: str, asked: str | None, folds: list[Answers]) -> dict[str, Any]:
    """Score each fold's answers by every metric that suits the task, overall and by target.

    `metric` is the headline's, and `asked` is what the user gave as --metric.
    """
    suited = [name for kind in dict.fromkeys(task.kinds) for name in METRICS[kind]]
    # By metric, fold and target.
    scores = {
        name: [score_targets(name, task, answers) for answers in folds]
        for name in ([SKILL, *suited] if metric == SKILL else suited)
    }
    metrics = {name: list(map(mean_of_defined, by_fold)) for name, by_fold in scores.items()}
    target_metrics = task.target_metrics(metric, asked)
    baselines = {name: baseline_scores(name, task, folds) for name in {metric, *target_metrics}}

    target_scores = {}
    targets = {}
    for place, name in enumerate(target_metrics):
        target = task.targets[place]
        target_scores[target] = [by_target[place] for by_target in scores[name]]
        targets[target] = {
            "kind": task.kinds[place],
            "positive": task.positives.get(target),
            "metric": name,
            **mean_and_std(target_scores[target]),
            "baseline": mean_of_defined([by_target[place] for by_target in baselines[name]]),
        }

    return {
        "metric": metric,
        "scores": metrics[metric],
        "baseline": mean_of_defined(list(map(mean_of_defined, baselines[metric]))),
        "metrics": metrics,
        "targets": targets,
        "target_scores": target_scores,
    }
