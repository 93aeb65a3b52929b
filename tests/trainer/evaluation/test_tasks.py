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

from acgl import AcglError, Settings
from acgl.data.read import read_graphs
from acgl.trainer.evaluation.clustering import score_clusters
from acgl.trainer.evaluation.metrics import (
    Answers,
    baseline_scores,
    label_weights,
    mean_of_defined,
    score,
    score_targets,
)
from acgl.trainer.evaluation.positive import likely_positive
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.training.objectives import Supervised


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
    assert Task.infer(labelled(y=["Ada", "Bo", "Cy", "Di"]), "classification").width == 4


def test_each_target_has_a_kind_of_its_own():
    task = Task.infer(labelled(a=[0.5, 1.5, 2.5], b=[0, 1, 0], c=["ash", "oak", "oak"], sparse=[None, 0.1, 0.7]))
    assert task.classes == [None, [0, 1], ["ash", "oak"], None]


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        *[("decoy", "active"), ("Inactives", "Actives"), ("non-toxic", "toxic"), ("NonBinder", "Binder")],
        *[("normal", "abnormal"), ("safe", "unsafe"), ("healthy control", "AD"), ("control", "autism")],
        *[("BBB-", "BBB+"), ("not fraud", "fraud"), ("insoluble", "soluble"), ("no effect", "effect")],
        *[("N", "Y"), ("benign", "adware"), ("9", "10"), ("weak decoy", "not a decoy")],
    ],
)
def test_the_positive_class_is_the_hit_however_common_and_wherever_it_stands(negative, positive):
    for labels in ([negative, positive, positive], [positive, negative, negative], [positive, positive, negative]):
        assert Task.infer(labelled(y=labels)).positives == {"y": positive}


def test_how_often_a_word_occurs_does_not_make_it_positive():
    for labels in (["oak", "oak", "elm"], ["oak", "elm", "elm"]):
        assert likely_positive(pl.Series(labels)) == "oak"


@pytest.mark.parametrize(
    ("labels", "asked", "positive"),
    [
        (["active", "decoy"], "Decoy", "decoy"),
        ([0.0, 1.0], 0, 0.0),
        ([-1, 1], np.int64(-1), -1),
        ([True, False], False, False),
        ([0, 1], "FALSE", 0),
    ],
)
def test_the_positive_class_can_be_stated(labels, asked, positive):
    assert Task.infer(labelled(y=labels), None, Settings(positive=asked).positive).positives == {"y": positive}


@pytest.mark.parametrize(
    ("labels", "message"), [(["active", "decoy"], "Choose from: decoy, active"), ([1, 2, 3], "'y' is 3 classes")]
)
def test_a_positive_class_that_does_not_fit_is_refused(labels, message):
    with pytest.raises(AcglError, match=message):
        Task.infer(labelled(y=labels), None, "hit")


def baseline_of(metric, tested, classes=None):
    folds = [Answers(labels[:, None], np.empty(0)) for labels in tested]
    return mean_of_defined([only for (only,) in baseline_scores(metric, Task(["y"], [classes]), folds)])


def objective_of(task, labels, train, class_weights=False, sample_weights=None, bounds=None, loss="mse"):
    weights = label_weights(task, labels, sample_weights, train, class_weights)
    return Supervised(task, labels, train, weights, bounds, loss)


@given(st.integers(2, 5), st.integers(2, 20), st.integers(0, 999))
def test_the_baseline_is_never_under_chance(classes, folds, seed):
    random = np.random.default_rng(seed)
    tested = np.array_split(random.permutation(np.arange(20.0) % classes), folds)
    for metric, chance in {"accuracy": 1 / classes, "balanced_accuracy": 1 / classes, "roc_auc": 0.5, "r2": 0}.items():
        baseline = baseline_of(metric, tested, None if metric == "r2" else list(range(classes)))
        assert baseline is None or baseline >= chance - 1e-12


def test_the_baseline_of_a_quantity_is_its_best_constant():
    tested = [np.array([0.0, 1, np.nan, 8])]
    assert baseline_of("mae", tested) == pytest.approx(8 / 3)
    assert baseline_of("rmse", tested) == pytest.approx(np.std([0, 1, 8]))


def test_mixed_targets_each_have_their_own_loss_and_score():
    task, labels = Task(["a", "b"], [None, [0, 1]]), np.array([[10, 0], [30, 1], [np.nan, 1]])
    objective, raw = objective_of(task, labels, np.arange(3)), torch.randn(3, 2, 2)
    entropy = torch.nn.functional.cross_entropy(raw[:, 1], torch.tensor([0, 1, 1]), reduction="sum")
    squares = (raw[:2, 0, 0] - torch.tensor([-1, 1])).square().sum()
    torch.testing.assert_close(objective.of_outputs(raw.flatten(1), torch.arange(3)), (entropy + squares) / 5)
    outputs = objective.decoder(raw.flatten(1)).numpy()
    np.testing.assert_allclose(outputs[:, 0], np.c_[20 + 10 * raw[:, 0, 0].double().numpy(), np.zeros(3)])
    fit, area = metrics.r2_score([10, 30], outputs[:2, 0, 0]), metrics.roc_auc_score([0, 1, 1], outputs[:, 1, 1])
    assert score("skill", task, Answers(labels, outputs)) == pytest.approx((fit + 2 * area - 1) / 2)


@pytest.mark.parametrize(
    ("labels", "asked", "message"),
    [
        (["a", "b"], "regression", "holds text such as 'a'"),
        ([1, 2, 3], "binary", "3 distinct labels"),
        ([1, 1], None, "nothing to learn"),
        ([*map(str, range(30)), ">10"], None, "also text such as '>10'"),
        ([f"compound {number}" for number in range(30)] + ["compound 1"], None, "No labels found"),
        (["Ada", "Bo", "Cy", "Di"], None, "names and not classes"),
    ],
)
def test_labels_that_do_not_suit_the_task_are_refused(labels, asked, message):
    with pytest.raises(AcglError, match=message):
        Task.infer(labelled(y=labels), asked)


def expected_for_classes(labels, outputs):
    is_binary = outputs.shape[1] == 2
    chosen, ranked = outputs.argmax(1), outputs[:, 1] if is_binary else outputs
    average = "binary" if is_binary else "macro"
    return {
        "accuracy": metrics.accuracy_score(labels, chosen),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, chosen),
        "roc_auc": metrics.roc_auc_score(labels, ranked, multi_class="ovr"),
        "ap": metrics.average_precision_score(labels, ranked),
        "precision": metrics.precision_score(labels, chosen, average=average, zero_division=0),
        "recall": metrics.recall_score(labels, chosen, average=average),
        "f1": metrics.f1_score(labels, chosen, average=average),
        "mcc": metrics.matthews_corrcoef(labels, chosen),
    }


def expected_for_a_quantity(labels, outputs):
    values = outputs[:, 0]
    in_labels, in_values = (np.sign(np.subtract.outer(column, column)) for column in (labels, values))
    return {
        "spearman": np.corrcoef(pl.Series(labels).rank(), pl.Series(values).rank())[0, 1],
        "kendall": (in_labels * in_values).sum() / np.sqrt(np.abs(in_labels).sum() * np.abs(in_values).sum()),
        "rmse": metrics.root_mean_squared_error(labels, values),
        "mae": metrics.mean_absolute_error(labels, values),
        "r2": metrics.r2_score(labels, values),
    }


@pytest.mark.parametrize("seed", range(5))
def test_metrics_equal_scikit_learns_for_many_targets_with_ties_and_blanks(seed, monkeypatch):
    monkeypatch.setattr("acgl.trainer.evaluation.metrics._MAX_ROWS_TO_PAIR", 100 * (seed % 2))
    random = np.random.default_rng(seed)
    widths = [2, 1, 4, 2, 3, 1, 3]
    task = Task(list("abcdefg"), [list(range(width)) if width > 1 else None for width in widths])
    labels = np.stack([np.r_[np.arange(4), random.integers(12, size=30)] % (width % 2 + width) for width in widths], 1)
    labels = np.minimum(labels, np.maximum(np.array(widths) - 1, 1)).astype(float)
    labels[4:][random.random((30, len(widths))) < 0.2] = np.nan
    outputs = np.zeros((34, len(widths), 4))
    for place, width in enumerate(widths):
        votes = random.integers(1, 5, (34, max(width, 2)))
        outputs[:, place, :width] = (votes / votes.sum(1, keepdims=True))[:, :width]
    for place, width in enumerate(widths):
        known = ~np.isnan(labels[:, place])
        oracle = expected_for_classes if width > 1 else expected_for_a_quantity
        expected = oracle(labels[known, place], outputs[known, place, :width])
        found = {name: score_targets(name, task, Answers(labels, outputs))[place] for name in expected}
        assert found == pytest.approx(expected)


def test_only_the_wrong_side_of_a_bound_costs_anything():
    task, labels = Task(["y"], None), np.array([[-1.0], [1], [1], [-1], [1], [-1]])
    bounds = np.array([[0], [0], [1], [-1], [1], [-1]], np.int8)
    values = np.array([[-1.0], [3], [9], [-9], [0.5], [2]])
    errors = np.array([0, 2, 0, 0, 0.5, 3])
    assert score("mae", task, Answers(labels, values[..., None], bounds)) == pytest.approx(errors.mean())
    for loss, costs in {"mse": errors**2, "mae": errors, "huber": [0, 3, 0, 0, 0.25, 5]}.items():
        objective = objective_of(task, labels, np.arange(6), bounds=bounds, loss=loss)
        assert float(objective.of_outputs(torch.tensor(values), torch.arange(6))) == pytest.approx(np.mean(costs))


def test_a_weight_counts_as_that_many_copies_in_the_loss():
    task, labels, raw = Task(["y"], [[0, 1]]), np.array([[0.0], [1], [1]]), torch.randn(3, 2)
    weighted = objective_of(task, labels, np.arange(3), sample_weights=np.array([30.0, 10, 20]))
    copies = torch.tensor([0, 0, 0, 1, 2, 2])
    expected = objective_of(task, labels, np.arange(3)).of_outputs(raw[copies], copies)
    torch.testing.assert_close(weighted.of_outputs(raw, torch.arange(3)), expected)


def test_blank_labels_are_masked_and_a_target_with_one_class_is_left_out():
    task, labels = Task(["a", "b"], [[0, 1], [0, 1]]), np.array([[0, 1], [1, 1], [np.nan, np.nan]])
    positive = np.array([[0.3, 0.1], [0.4, 0.2], [0.9, 0.9]])
    outputs = np.stack([1 - positive, positive], axis=2)
    assert score_targets("roc_auc", task, Answers(labels, outputs)) == [1, None]
    assert score("roc_auc", task, Answers(labels, outputs)) == 1


def test_the_loss_skips_blanks_and_classes_that_a_target_lacks():
    labels, raw = np.array([[0, 2], [1, np.nan], [np.nan, 0]]), torch.randn(3, 2, 3)
    objective = objective_of(Task(["a", "b"], [[0, 1], [0, 1, 2]]), labels, np.arange(3))
    entropy = torch.nn.functional.cross_entropy
    expected = (entropy(raw[:2, 0, :2], torch.tensor([0, 1])) + entropy(raw[::2, 1], torch.tensor([2, 0]))) / 2
    torch.testing.assert_close(objective.of_outputs(raw.flatten(1), torch.arange(3)), expected)


def test_class_weights_are_balanced_on_the_training_graphs():
    labels = np.array([0, 0, 0, 1, 2, 2, 1, 1, 1])
    objective = objective_of(Task(["y"], [[0, 1, 2]]), labels[:, None].astype(float), np.arange(6), class_weights=True)
    expected = compute_class_weight("balanced", classes=np.arange(3), y=labels[:6])[labels]
    np.testing.assert_allclose(objective.weights[:, 0], expected, rtol=1e-6)


def test_cluster_accuracy_matches_clusters_to_classes_one_to_one():
    assert score_clusters(np.array([0, 0, 1, 1, np.nan]), np.array([1, 1, 0, 0, 1])) == {
        "accuracy": 1,
        "nmi": 1,
        "ari": 1,
    }
    assert score_clusters(np.array([0.0, 0, 0, 0, 1]), np.array([0, 0, 1, 1, 1]))["accuracy"] == 3 / 5
