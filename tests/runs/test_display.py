import pytest

from acgl.config.settings import METRICS, SKILL
from acgl.runs.display import METRIC_WORDS, run_html, score_text
from acgl.trainer.evaluation.clustering import CLUSTER_METRICS
from tests.reporting.made_up import made_up_run, quantity


def test_every_metric_has_words():
    assert set(METRIC_WORDS) == {*METRICS["classification"], *METRICS["regression"], *CLUSTER_METRICS, SKILL}


@pytest.mark.parametrize(
    ("scores", "text"),
    [
        ([None], "-"),
        ([0.5, 0.7, None], "0.600"),
        ([0.5, 0.6, 0.7], "0.600 ± 0.082"),
        ([50.0, 60.0, 70.0], "60.00 ± 8.16"),
        ([5e4, 6e4, 7e4], "60,000 ± 8,165"),
        ([5e-9, 6e-9, 7e-9], "6.000e-09 ± 8.2e-10"),
    ],
)
def test_a_score_is_rounded_to_its_size_and_has_a_deviation_from_three_folds(scores, text):
    assert score_text(scores) == text


def test_a_run_shows_its_score_and_only_its_first_targets():
    run = made_up_run({f"<b>{number}": quantity([1.0], [1.0]) for number in range(20)})
    shown = run_html(run)
    assert "&lt;b&gt;11<" in shown and "&lt;b&gt;12<" not in shown and "and 8 more" in shown
    assert "RMSE 1.000, baseline 0.500" in repr(run)
