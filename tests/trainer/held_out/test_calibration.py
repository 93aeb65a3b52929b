"""Calibration, against scikit-learn's logistic regression and against known truths."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression

from acgl.trainer.held_out.calibration import Calibration


def both_classes(positive):
    return np.stack([1 - positive, positive], axis=1)


def test_two_classes_get_the_line_of_a_logistic_regression():
    random = np.random.default_rng(0)
    scores = random.normal(size=5000)
    labels = (random.random(5000) < expit(0.6 * scores - 1.5)).astype(int)
    expected = LogisticRegression(C=1e9).fit(scores[:, None], labels).predict_proba(scores[:, None])
    stated = both_classes(expit(scores))
    np.testing.assert_allclose(Calibration.fit(stated, labels, True)(stated), expected, atol=0.005)


@pytest.mark.parametrize("exaggeration", [0.3, 2])
def test_the_true_probabilities_of_many_classes_are_found_again(exaggeration):
    random = np.random.default_rng(1)
    scores = random.normal(size=(8000, 5))
    labels = (scores + random.gumbel(size=scores.shape)).argmax(1)
    stated = softmax(exaggeration * scores, 1)
    np.testing.assert_allclose(Calibration.fit(stated, labels, False)(stated), softmax(scores, 1), atol=0.05)


@given(st.integers(1, 40), st.integers(0, 999), st.sampled_from([-3, 0, 3]), st.booleans())
def test_calibration_keeps_the_order_of_graphs_and_never_gives_certainty(count, seed, skill, with_offset):
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=count)
    stated = both_classes(expit(skill * (2 * labels - 1) + random.normal(size=count)).round(seed % 3))
    asked = both_classes(np.array([0, 0.2, 0.45, 0.55, 0.9, 1]))
    calibrated = Calibration.fit(stated, labels, with_offset)(asked)
    assert (np.diff(calibrated[:, 1]) > 0).all() and np.isfinite(logit(calibrated)).all()
    assert with_offset or (calibrated.argmax(1) == asked.argmax(1)).all()
