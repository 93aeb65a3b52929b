import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import acgl
from acgl.data.read import read_graphs
from acgl.reporting.comparison.statistics import average_ranks, critical_difference, paired_interval
from acgl.reporting.terminal import show_run
from tests.api.conftest import QUICK, networks

HOSTILE = "<b>x</b> & $a_b$|"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, graphs = tmp_path_factory.mktemp("report"), replace(read_graphs("demo"), name=HOSTILE)
    models = {
        "acread": {},
        "one-head": {"heads": 1},
        "sum": {"readout": "sum"},
        "degree": {"readout": "centrality", "measures": "degree"},
    }
    for name, options in models.items():
        acgl.train(
            graphs, out=folder / "runs" / name, cache=folder / "cache", extras="none", **QUICK | {"folds": 4} | options
        )
    return folder / "runs"


def rescored(runs, **scores):
    for name, own in scores.items():
        record = shutil.copytree(runs / name, Path("runs") / name) / "run.json"
        record.write_text(json.dumps(json.loads(record.read_text()) | {"scores": own, "metrics": {"accuracy": own}}))
    return "runs"


def test_without_overlap_the_interval_is_students():
    differences = np.random.default_rng(0).normal(size=10)
    assert paired_interval(differences, 0) == pytest.approx(stats.ttest_1samp(differences, 0).confidence_interval())
    assert np.ptp(paired_interval(differences, 1 / 9)) / np.ptp(paired_interval(differences, 0)) == pytest.approx(
        np.sqrt(19 / 9)
    )
    assert paired_interval([0.1, 0.2], 0) is None


def test_ranks_share_ties_and_the_critical_difference_is_nemenyis():
    assert average_ranks(np.array([[0.9, 0.8, 0.8], [0.1, 0.3, 0.2]])).tolist() == [2, 1.75, 2.25]
    # With two models, it is the sign test's normal bound.
    assert critical_difference(16, 2) == pytest.approx(1.96 / 4, abs=1e-3)


def test_a_difference_that_only_an_uncorrected_test_would_believe_is_within_noise(runs):
    base = np.array([0.5, 0.6, 0.7, 0.8])
    gaps = np.array([0.01, 0.02, 0.03, 0.04])
    assert stats.ttest_1samp(gaps, 0).pvalue < 0.05
    folder = rescored(runs, acread=base.tolist(), sum=(base + gaps).tolist(), degree=(base - 0.2 + gaps).tolist())
    tables = acgl.report(folder)
    degree, total = tables["differences"].sort("model").iter_rows(named=True)
    assert (total["verdict"], degree["verdict"]) == ("within noise", "worse")
    assert total["difference"] == pytest.approx(0.025) and total["reference"].startswith("acread")
    assert tables["scores"].filter(readout="acread").select("mean", "std").row(0) == pytest.approx((0.65, base.std()))


@pytest.mark.parametrize(
    ("scores", "supported"),
    [([0.5, None, None, None], False), ([0.5, 0.7, None, None], False), ([0.5, 0.7, 0.9, None], True)],
)
def test_deviations_and_intervals_need_three_scores(runs, scores, supported):
    folder = rescored(runs, acread=scores, sum=[score and score * 0.9 for score in scores])
    tables = acgl.report(folder, out="report.md")
    text = Path("report.md").read_text()
    assert tables["scores"]["std"].count() == 2 * supported and tables["differences"]["low"].count() == supported
    assert ("±" in text, "95% interval" in text) == (supported, supported)
    assert ("deviations of fewer than 3 scores; intervals from fewer than 3 pairs" in text) != supported
    assert tables["differences"]["difference"].item() == pytest.approx(-0.1 * np.mean(list(filter(None, scores))))


def test_ranks_need_three_blocks_and_their_test_needs_a_chance_to_reject(runs):
    def ranks_over(datasets):
        for number in range(datasets):
            for name, score in (("acread", 0.6), ("sum", 0.7)):
                record = shutil.copytree(runs / name, f"many/{name}-{number}", dirs_exist_ok=True) + "/run.json"
                changes = {"dataset": f"set {number}", "metrics": {"accuracy": [score] * 4}}
                Path(record).write_text(json.dumps(json.loads(Path(record).read_text()) | changes))
        return acgl.report("many", out="report.md").get("ranks")

    assert ranks_over(2) is None and "ranks over fewer than 3 blocks" in Path("report.md").read_text()
    # Three wins of three are what a coin gives one time in four.
    assert ranks_over(3).rows() == [("sum", 1), ("acread", 2)] and "too few datasets" in Path("report.md").read_text()
    assert ranks_over(6).rows() == [("sum", 1, True), ("acread", 2, False)]


def test_a_tuned_setting_is_shown_with_its_values(runs):
    record = shutil.copytree(runs / "acread", Path("tuned")) / "run.json"
    content = json.loads(record.read_text())
    content["settings"]["tune"] = {"heads": [1, 2], "readout": ["acread", "sum"]}
    record.write_text(json.dumps(content))
    tables = acgl.report([runs / "acread", runs / "one-head", "tuned"], out="report.html")
    assert tables["scores"].select("readout", "heads").row(2) == ("tuned (acread, sum)", "tuned (1, 2)")
    assert "tune" not in tables["scores"].columns and "Number of heads" in Path("report.html").read_text()


def test_runs_on_other_folds_are_not_paired(runs):
    graphs = replace(read_graphs("demo"), name=HOSTILE)
    other = acgl.train(graphs, readout="sum", extras="none", seed=5, **QUICK | {"folds": 4})
    assert acgl.report([runs / "acread", other])["differences"]["verdict"].to_list() == ["not on the same folds"]


def test_tables_come_in_three_formats_with_text_escaped(runs):
    acgl.report(runs, out="report.html")
    assert r"\<b\>x\</b\> \& \$a_b\$\|" in Path("report.tables/scores.md").read_text()
    assert r"$<$b$>$x$<$/b$>$ \& \$a\_b\$$|$" in Path("report.tables/scores.tex").read_text()
    table = pl.read_csv("report.tables/scores.csv")
    assert table["dataset"].to_list() == [HOSTILE] * 4
    assert table.filter(readout="sum")["mean"].item() == pytest.approx(acgl.Run.open(runs / "sum").mean)


def test_the_baseline_of_four_equal_classes_is_chance_and_is_reported(capsys):
    graphs = networks(8)
    for number, graph in enumerate(graphs):
        graph.graph["y"] = number % 4
    run = acgl.train(replace(read_graphs(graphs), name="split"), **QUICK | {"folds": 8, "epochs": 1})
    assert acgl.report(run, out="report.md")["scores"]["baseline"].to_list() == [0.25]
    assert "| baseline |  | 25.0 |" in Path("report.md").read_text()
    show_run(run)
    assert "majority-class baseline 0.2500" in capsys.readouterr().out


def test_a_folder_without_results_is_named():
    Path("empty").mkdir()
    with pytest.raises(acgl.AcglError, match="empty holds no finished run"):
        acgl.report("empty", out="report.html")


def test_the_page_in_a_browser(runs, browser):
    acgl.report(runs, out="report.html")
    browser.get(Path("report.html").absolute().as_uri())
    ask = browser.execute_script
    titles = ask("return [...document.images].filter(image => image.naturalWidth > 100).map(image => image.alt)")
    assert titles == ["Single centralities", "Number of heads", "Learning curves"]
    assert ask("return [...document.images].every(image => image.src.startsWith('data:'))")
    assert ask("return [...document.links].every(link => document.querySelector(link.hash))")
    assert ask("return document.documentElement.scrollWidth <= innerWidth")
    text = ask("return document.body.innerText")
    assert HOSTILE in text and not browser.find_elements("css selector", "b, script, link")
    assert f"{100 * acgl.Run.open(runs / 'sum').mean:.1f} ± " in text and "within noise" in text
    assert not browser.get_log("browser")
