"""Choosing among the values of `tune` on one fold's training graphs. Its test graphs take no part."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from acgl.config.settings import Settings
from acgl.data.graphset import Fold
from acgl.data.structure import Floats
from acgl.errors import AcglError
from acgl.runtime.console import quiet
from acgl.trainer.evaluation.groups import groups_of
from acgl.trainer.evaluation.metrics import Answers, merit, output_errors, score
from acgl.trainer.evaluation.splits import cross_validation
from acgl.trainer.inputs.problem import Problem

_PARTS = 5
_ENOUGH_TO_COMPARE = 300


def inner_folds(problem: Problem, fold: Fold) -> list[Fold]:
    """Return the splits on which settings are compared: the fold's validation graphs, or else fifths of its others.

    A small set is cross-validated, and a large one stops once enough graphs were held out.
    """
    assert problem.task is not None
    if fold.valid is not None:
        return [Fold(fold.train, fold.valid, fold.valid)]
    groups = groups_of(problem.graphs)
    units = len(fold.train) if groups is None else len(np.unique(groups[fold.train]))
    if units < 2:
        raise AcglError("There are too few training graphs or groups to compare the values of tune on.")
    strata = problem.task.strata(problem.labels)
    with quiet():
        folds = cross_validation(fold.train, strata, groups, min(_PARTS, units), problem.settings.seed)
    return [inner for inner in folds if len(inner.test)][: math.ceil(_PARTS * _ENOUGH_TO_COMPARE / len(fold.train))]


def choose_settings(problem: Problem, fold: Fold, outputs_of: Callable[[Problem, Fold], Floats]) -> Settings:
    """Return the candidate that scores best on the inner folds. `outputs_of` trains on one and answers its tests."""
    folds = inner_folds(problem, fold)
    metric = problem.metric_for(fold.train)

    def judged(settings: Settings) -> tuple[float, float]:
        # The values concern the main member, so the others need not be trained.
        tried = replace(problem, settings=replace(settings, ensemble=False, with_trees=False))
        assert tried.task is not None
        answers = Answers.joined([tried.decided(inner.test, outputs_of(tried, inner), inner.train) for inner in folds])
        # The size of the errors decides ties, and everything where the score is undefined.
        squares = float((output_errors(tried.task, answers) ** 2).mean())
        return merit(metric, score(metric, tried.task, answers)), -squares

    return max(problem.settings.candidates(), key=judged)
