"""Conformal quantiles and sets of classes."""

from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from acgl.trainer.evaluation.metrics import Answers
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.held_out.intervals import Margins, conformal_quantile


@given(st.integers(1, 60), st.sampled_from(["0.5", "0.8", "0.9", "0.95"]))
def test_the_margin_is_the_least_that_covers_the_promised_share_of_all_orders(count, confidence):
    errors = np.random.default_rng(count).permutation(count + 1).astype(float)
    margins = [conformal_quantile(np.sort(np.delete(errors, new)), float(confidence)) for new in range(count + 1)]
    if Fraction(count, count + 1) < Fraction(confidence):
        assert set(margins) == {None}
    else:
        covered = int((errors <= margins).sum())
        assert covered - 1 < Fraction(confidence) * (count + 1) <= covered


def test_a_set_holds_the_predicted_class_and_those_within_the_margin():
    outputs = np.array([[[0.9, 0.06, 0.04]], [[0.3, 0.1, 0.6]], [[0.33, 0.33, 0.34]]])
    task = Task(["y"], [["a", "b", "c"]])
    assert Margins(task, {0: 0.75}).columns(outputs, outputs)[0].to_list() == ["a", "a|c", "a|b|c"]
    assert Margins(task, {0: 0.05}).columns(outputs, outputs)[0].to_list() == ["a", "c", "c"]
    answers = Answers(np.array([[1], [0], [np.nan]]), outputs)
    assert Margins(task, {0: 0.75}).covered(answers, outputs) == {0: [False, True]}
