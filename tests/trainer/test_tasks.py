"""Inferring tasks, scoring them, and weighting their losses."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.utils.class_weight import compute_class_weight

from acgl import AcglError
from acgl.data.read import read_graphs
from acgl.trainer.clusters import score_clusters
from acgl.trainer.metrics import score, score_target, score_targets
from acgl.trainer.objectives import Supervised
from acgl.trainer.tasks import Task


def labelled(**columns):
    return replace(read_graphs("demo"), targets=pl.DataFrame(columns), task=None)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([1, -1, 1], [-1, 1]),
        ([0.0, 1.0, None], [0.0, 1.0]),
        ([3, 1, 2], [1, 2, 3]),
        (["inactive", "active", "inactive"], ["inactive", "active"]),
        ([0.5, 1.5, 2.5], None),
        (list(range(40)), None),
    ],
)
def test_the_kind_of_task_is_inferred(labels, classes):
    assert Task.infer(labelled(y=labels)).classes == (classes and [classes])


def test_the_kind_of_task_can_be_stated():
    assert Task.infer(labelled(y=[1, 2, 3]), "regression").classes is None
    assert Task.infer(labelled(y=list(range(40))), "multiclass").width == 40


@pytest.mark.parametrize(
    ("labels", "asked", "message"),
    [
        (["a", "b"], "regression", "holds text such as 'a'"),
        ([1, 2, 3], "binary", "3 distinct labels"),
        ([1, 1], None, "nothing to learn"),
        ([*map(str, range(30)), ">10"], None, "also text such as '>10'"),
    ],
)
def test_labels_that_do_not_suit_the_task_are_refused(labels, asked, message):
    with pytest.raises(AcglError, match=message):
        Task.infer(labelled(y=labels), asked)


@given(st.integers(2, 4), st.integers(0, 999))
def test_metrics_equal_scikit_learns(classes, seed):
    random = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(classes), random.integers(classes, size=30)])
    outputs = random.dirichlet(np.ones(classes), len(labels))
    chosen, ranked = outputs.argmax(1), outputs[:, 1] if classes == 2 else outputs
    expected = {
        "accuracy": metrics.accuracy_score(labels, chosen),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, chosen),
        "roc_auc": metrics.roc_auc_score(labels, ranked, multi_class="ovr"),
        "ap": metrics.average_precision_score(labels, ranked),
        "rmse": metrics.root_mean_squared_error(labels, outputs[:, 0]),
        "mae": metrics.mean_absolute_error(labels, outputs[:, 0]),
        "r2": metrics.r2_score(labels, outputs[:, 0]),
    }
    assert {name: score_target(name, labels.astype(float), outputs) for name in expected} == pytest.approx(expected)


def test_blank_labels_are_masked_and_a_target_with_one_class_is_left_out():
    task, labels = Task(["a", "b"], [[0, 1], [0, 1]]), np.array([[0, 1], [1, 1], [np.nan, np.nan]])
    positive = np.array([[0.3, 0.1], [0.4, 0.2], [0.9, 0.9]])
    outputs = np.stack([1 - positive, positive], axis=2)
    assert score_targets("roc_auc", task, labels, outputs) == [1, None]
    assert score("roc_auc", task, labels, outputs) == 1


def test_the_loss_skips_blanks_and_classes_that_a_target_lacks():
    labels, raw = np.array([[0, 2], [1, np.nan], [np.nan, 0]]), torch.randn(3, 2, 3)
    objective = Supervised(Task(["a", "b"], [[0, 1], [0, 1, 2]]), labels, np.arange(3), class_weights=False)
    entropy = torch.nn.functional.cross_entropy
    expected = (entropy(raw[:2, 0, :2], torch.tensor([0, 1])) + entropy(raw[::2, 1], torch.tensor([2, 0]))) / 2
    torch.testing.assert_close(objective.of_outputs(raw.flatten(1), torch.arange(3)), expected)


def test_class_weights_are_balanced_on_the_training_graphs():
    labels = np.array([0, 0, 0, 1, 2, 2, 1, 1, 1])
    objective = Supervised(Task(["y"], [[0, 1, 2]]), labels[:, None].astype(float), np.arange(6), class_weights=True)
    expected = compute_class_weight("balanced", classes=np.arange(3), y=labels[:6])[labels]
    np.testing.assert_allclose(objective.weights[:, 0], expected, rtol=1e-6)


def test_cluster_accuracy_matches_clusters_to_classes_one_to_one():
    assert score_clusters(np.array([0, 0, 1, 1, np.nan]), np.array([1, 1, 0, 0, 1])) == {
        "accuracy": 1,
        "nmi": 1,
        "ari": 1,
    }
    assert score_clusters(np.array([0.0, 0, 0, 0, 1]), np.array([0, 0, 1, 1, 1]))["accuracy"] == 3 / 5
