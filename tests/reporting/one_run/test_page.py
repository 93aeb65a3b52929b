import base64
import html
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

import acgl
from acgl.reporting.one_run import figures
from acgl.reporting.one_run.outcomes import Outcomes
from tests.api.conftest import QUICK, RINGS, networks
from tests.reporting.made_up import RELEASED, classes, made_up_run, noisy_classes, quantity

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def page_of(run):
    """Return the words of a run's page, and those in each of its images by title."""
    acgl.report(run, out="page.html")
    source = Path("page.html").read_text(encoding="utf-8")
    images = {
        html.unescape(title): [text.strip() for text in ElementTree.fromstring(base64.b64decode(image)).itertext()]
        for image, title in re.findall(r'<img src="data:image/svg\+xml;base64,([^"]+)" alt="([^"]*)"', source)
    }
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", source.partition("<body>")[2])).split()), images


def outcomes_of(run):
    return Outcomes.of(run, run.table("predictions"), 0)


def test_a_chemists_page_in_a_browser(browser):
    target, hit, name = "<script>alert(1)</script>", "$x$ <b>hit</b>", "{{ 7*7 }}<i>"
    rows = [(f"{end}{'C' * length}{ring}", end) for ring in RINGS for length in range(4) for end in ("Cl", "F")]
    table = pl.DataFrame(
        {"smiles": [smiles for smiles, _ in rows], target: [hit if end == "Cl" else "no" for _, end in rows]}
    )
    table.with_columns(id=name + pl.int_range(pl.len()).cast(pl.String)).write_csv("assay.csv")
    run = acgl.train("assay.csv", target=target, positive=hit, **QUICK | {"folds": 3})
    acgl.report(run, out="page.html")

    browser.get(Path("page.html").absolute().as_uri())
    ask = browser.execute_script
    text = ask("return document.body.innerText")
    assert browser.title == f"assay: predicting {target}" and f"predicted {hit}" in text
    assert f"{run.mean:.3f} ± {run.std:.3f}\nBaseline\n0.500" in text and "48 molecules" in text
    drawn = ask("return [...document.images].filter(image => image.naturalWidth > 100).map(image => image.alt)")
    worst = [f"Drawing of {graph}" for graph in run.table("worst")["graph_id"]]
    assert len(worst) > 0 and worst[0].startswith(f"Drawing of {name}")
    assert drawn == ["ROC curve", "Precision and recall", "Calibration", "Coverage", *worst, "Learning curve"]
    assert ask("return [...document.images].every(image => image.src.startsWith('data:'))")
    assert ask("return document.documentElement.scrollWidth <= innerWidth")
    assert not browser.find_elements("css selector", "b, i, script, link") and not browser.get_log("browser")
    assert "learning_rate" not in text
    browser.find_element("css selector", "summary").click()
    assert "learning_rate" in ask("return document.body.innerText")
    assert pl.read_csv("page.tables/scores.csv")["mean"].item() == pytest.approx(run.mean)


def test_the_counts_follow_the_runs_decisions_and_skip_blank_labels():
    chance = np.array([0.9, 0.3, 0.1, 0.3, 0.1, 0.1, 0.1, 0.9])
    columns = classes(["well", "ill"], [1, 1, 1, 0, 0, 0, 0, None], np.c_[1 - chance, chance], (chance > 0.2) * 1)
    text, _ = page_of(made_up_run({"y": columns}))
    assert "right for 5 of 7 predictions (71%)" in text
    assert "found 2 of 3 graphs (67%) of class “ill”, with 1 false alarm." in text
    assert "true class predicted well predicted ill found well 3 1 75% ill 1 2 67%" in text


def test_the_curves_and_the_matrix_agree_with_scikit_learn():
    outcomes = outcomes_of(made_up_run({"y": noisy_classes([False, True], 200)}))
    curve, _, decision = figures.roc(outcomes).axes[0].lines
    area = roc_auc_score(outcomes.labels, outcomes.probabilities[1])
    assert np.trapezoid(curve.get_ydata(), curve.get_xdata()) == pytest.approx(area) and area > 0.9
    shares = confusion_matrix(outcomes.labels, outcomes.predictions, normalize="true")
    assert decision.get_xydata()[0] == pytest.approx(shares[:, 1])
    many = outcomes_of(made_up_run({"y": noisy_classes(list("abcde"), 200)}, "many"))
    assert (many.confusion([1, 4]) == confusion_matrix(many.labels, many.predictions, labels=[1, 4])).all()


def test_bounds_are_marked_and_not_counted_as_measurements():
    columns = quantity([1.0, 2.0, 10.0, 10.0, 0.5], [1.5, 2.5, 12.0, 7.0, 0.1], bound=[None, None, ">", ">", "<"])
    run = made_up_run({"y": columns})
    text, images = page_of(run)
    assert "Of 2 predictions, half are within 0.500" in text and "right side of 2 of 3 bounds" in text
    assert {"measured above this", "measured below this"} <= set(images["Predicted against measured"])
    exact, above, below = figures.predicted_against_measured(outcomes_of(run)).axes[0].collections
    assert [points.get_offsets().tolist() for points in (exact, above, below)] == [
        [[1, 1.5], [2, 2.5]],
        [[10, 12], [10, 7]],
        [[0.5, 0.1]],
    ]


@pytest.mark.parametrize("count", [4, 200])
def test_class_names_stay_text_in_plots(count):
    names = ["$x$", "_hidden", "<svg>&\x07", "$\\frac$", *map(str, range(count - 4))]
    text, images = page_of(made_up_run({"y": noisy_classes(names, 1000)}))
    if count == 4:
        assert {"$x$", "_hidden", "<svg>&", "$\\frac$"} <= set(images["ROC curve"])
    else:
        assert "$x$" in images["Confusion matrix"] and "The commonest confusions" in text


@pytest.mark.parametrize("kind", ["quantity", "classes"])
def test_many_graphs_make_a_small_page(kind):
    values = np.random.default_rng(0).normal(size=(2, 100_000))
    text, _ = page_of(made_up_run({"y": quantity(*values) if kind == "quantity" else noisy_classes([0, 1], 100_000)}))
    assert "100,000 predictions" in text and Path("page.html").stat().st_size < 600_000


def test_hundreds_of_targets_are_all_listed_and_the_first_are_drawn(monkeypatch):
    monkeypatch.setattr("acgl.reporting.one_run.page._MOST_TARGETS_DRAWN", 3)
    targets = {"blank": quantity([np.nan] * 4, [1.0] * 4), "constant": quantity([1.0] * 4, [1.0] * 4)}
    targets |= {f"assay {number}": classes([0, 1], [0] * 4, [[0.6, 0.4]] * 4) for number in range(598)}
    text, images = page_of(made_up_run(targets))
    assert "480 of the 600 targets score better" in text and "assay 597 Accuracy 0.900 0.500" in text
    assert "the first 3 of 600" in text and "No test graph has a label" in text
    assert list(images) == ["The targets' scores", "Predicted against measured", "Learning curve"]


def test_permutations_tuned_values_and_coverage_are_put_in_words():
    run = made_up_run(
        {"y": quantity([1.0, 2.0], [1.5, 2.5])},
        reliability=[("y", "coverage", 0.5, 0.4, 200), ("y", "coverage", 0.9, 0.885, 200)],
        permutations={"p_value": 0.5, "scores": [0.9, 1.2, 1.3]},
        tuned=[{"width": 32, "extras": []}, {"width": 64, "extras": []}],
    )
    text, images = page_of(run)
    assert "1 of 3 repeats scored as well as the real labels did, so p = 0.5." in text
    assert "width 32 1 of 2 width 64 1 of 2 extras none 2 of 2" in text
    assert "At a confidence of 90%, the interval held the true label for 88.5% of 200 predictions" in text
    assert "no better than the baseline" in text
    assert {"Scores on shuffled labels", "Coverage"} <= set(images) and "Calibration" not in images


def test_a_single_split_of_a_dozen_networks_draws_its_errors_and_claims_no_spread():
    Path("split.json").write_text('[{"train": [0, 1, 2, 3, 4, 5, 6, 7], "test": [8, 9, 10, 11]}]')
    run = acgl.train(networks(12), split="split.json", **QUICK | {"folds": None})
    text, images = page_of(run)
    assert "±" not in text and "There is one test set" in text
    assert f"Drawing of {run.table('worst')['graph_id'][0]}" in images and " nodes " in text


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_released_run_has_its_curves_and_says_what_it_lacks(version):
    text, images = page_of(RELEASED / version / "run")
    assert "ROC curve" in images and "It is from an earlier release" in text
    assert "±" not in text and "too few to give a deviation" in text


@pytest.mark.parametrize("labelled", [True, False])
def test_a_cluster_run_shows_its_clusters_with_or_without_classes(labelled):
    graphs = networks(12)
    for graph in () if labelled else graphs:
        graph.graph.clear()
    run = acgl.cluster(graphs, clusters=2, epochs=1, width=8, jobs=1, device="cpu")
    text, images = page_of(run)
    assert "The embeddings" in images and f"cluster graphs share 0 {run.record['cluster_sizes'][0]} " in text
    assert ("NMI" in text, "no classes to score" in text) == (labelled, not labelled)


def test_a_saved_estimator_says_that_it_has_no_score():
    model = acgl.ACGLClassifier(epochs=1, width=8, n_jobs=1, device="cpu").fit(networks(8), [0, 1] * 4)
    model.save("saved")
    text, images = page_of("saved")
    assert "No score, since no graphs were held out" in text and list(images) == ["Learning curve"]
    assert "No score" in repr(acgl.Run.open("saved"))
    with pytest.raises(acgl.AcglError, match="No finished run with a score"):
        acgl.report("saved", out="scores.csv")
