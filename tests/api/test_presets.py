import json
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose
from sklearn import metrics

import acgl
from acgl.data.read import read_graphs
from acgl.reporting.terminal import show_run
from benchmarks.generated import circular_skip_links
from tests.api.conftest import QUICK, networks


@pytest.mark.parametrize("target", ["active", "size", ["active", "size"]], ids=["classes", "quantity", "several"])
def test_best_saves_plain_files_and_repeats_its_weighted_predictions(molecules, target):
    run = acgl.train(molecules, target=target, preset="best", **QUICK | {"folds": 3})
    assert {path.suffix for path in run.path.rglob("*.*")} == {".json", ".parquet", ".safetensors"}
    saved = run.table("predictions").filter(fold=1)
    again = acgl.predict(run, molecules, fold=1)[saved["row"]]
    again = again.select(pl.selectors.float() - pl.selectors.ends_with("lower", "upper", "similarity"))
    assert again.width
    assert_allclose(again, saved.select(again.columns), atol=1e-5)
    outputs, members = safetensors.numpy.load_file(run.path / "fold-1/outputs.safetensors"), run.record["members"]
    assert list(members) == ["network", "acgl", "trees"]
    assert_allclose(sum(own["weights"][1] * outputs[name] for name, own in members.items()), outputs["outputs"])


def test_every_member_learns_a_class_beside_a_quantity_and_each_has_its_own_score(molecules, capsys):
    run = acgl.train(molecules, target=["size", "active"], preset="best", metric="mae", **QUICK | {"epochs": 40})
    assert run.metric == "skill" and min(run.summary()["members"].values()) > 0.3
    tested = run.table("predictions").filter(fold=0)
    assert {target: scores[0] for target, scores in run.record["target_scores"].items()} == pytest.approx(
        {
            "size": metrics.mean_absolute_error(tested["size_label"], tested["size_prediction"]),
            "active": metrics.roc_auc_score(tested["active_label"], tested["active_probability_1"]),
        }
    )
    show_run(run)
    shown = capsys.readouterr().out
    assert "size    mae 0." in shown and "active  roc_auc " in shown and "positive: 1" in shown
    reported = acgl.report(run)["targets"]
    assert reported["metric"].to_list() == ["mae", "roc_auc"] and reported["baseline"][1] == 0.5


def test_average_precision_is_that_of_the_positive_class(molecules, capsys):
    table = pl.read_csv(molecules).select("smiles", kind=pl.col("active").replace_strict({1: "active", 0: "decoy"}))
    options = QUICK | {"target": "kind", "metric": "ap", "epochs": 1}
    for asked, positive in ((None, "active"), ("decoy", "decoy")):
        run = acgl.train(table, positive=asked, **options)
        tested = run.table("predictions").filter(fold=0)
        expected = metrics.average_precision_score(tested["label"] == positive, tested[f"probability_{positive}"])
        assert run.scores[0] == pytest.approx(expected) and run.record["targets"]["kind"]["positive"] == positive
        assert f"positive class {positive!r}" in capsys.readouterr().err


def test_the_weights_of_a_regression_go_to_the_member_that_is_right():
    graphs = networks(60)
    for graph in graphs:
        graph.graph["y"] = len(graph) + 0.5
    members = acgl.train(graphs, preset="best", **QUICK | {"epochs": 1}).record["members"]
    assert min(members["trees"]["weights"]) > 0.8


@pytest.mark.parametrize("label", [lambda graph: len(graph) % 2, lambda graph: len(graph) + 0.5])
def test_test_graphs_choose_nothing_in_the_ensemble(label):
    Path("split.json").write_text(json.dumps([{"train": [*range(30)], "test": [30, 31]}]))
    graphs, changed = networks(32), [*networks(30), nx.complete_graph(9), nx.star_graph(40)]
    for graph in graphs + changed:
        graph.graph["y"] = label(graph)
    options = QUICK | {"folds": None, "split": "split.json", "preset": "best"}
    first, second = (acgl.train(each, **options).path / "fold-0" for each in (graphs, changed))
    files = [path.relative_to(first) for path in first.rglob("*.*") if path.stem not in ("fold", "outputs")]
    assert len(files) == 8 and all((first / file).read_bytes() == (second / file).read_bytes() for file in files)


def test_embed_and_explain_name_the_member_they_use(capsys):
    plain, best = (acgl.train(networks(), preset=preset, **QUICK) for preset in ("default", "best"))
    assert best.record["members"]["network"]["scores"] == plain.scores
    capsys.readouterr()
    assert acgl.embed(best, networks()).equals(acgl.embed(plain, networks()))
    assert "only the member sage + acread" in capsys.readouterr().err
    explained = acgl.explain(best, networks(4))
    assert "only the member" in explained.models
    assert explained.nodes["contribution"].equals(acgl.explain(plain, networks(4)).nodes["contribution"])
    predicted = acgl.predict(best, networks(4)).select("prediction", "probability_ring")
    assert explained.predictions.select(predicted.columns).equals(predicted)


def test_trees_beside_a_network_are_scored_but_change_nothing():
    given = [{}, {"with_trees": True}, {"encoder": "trees"}]
    plain, beside, trees = (acgl.train(networks(), **QUICK | each) for each in given)
    assert beside.summary()["members"] == {"network": plain.mean, "trees": trees.mean} and trees.mean > 0.9
    assert acgl.predict(beside, networks()).equals(acgl.predict(plain, networks()))
    assert acgl.predict(trees, networks())["prediction"].to_list() == ["path", "ring"] * 12
    with pytest.raises(acgl.AcglError, match="only trees"):
        acgl.embed(trees, networks())


def test_a_grid_has_one_cell_of_trees_and_reports_it_as_a_rival():
    Path("grid.toml").write_text(
        'datasets = ["demo"]\nencoders = ["gcn", "trees"]\nreadouts = ["acread", "sum"]\n'
        "[settings]\nepochs = 1\nfolds = 2\nwidth = 8\n"
    )
    assert acgl.benchmark("grid.toml", out="out", jobs=1)["encoder"].to_list() == ["gcn", "gcn", "trees"]
    assert "trees, none" in acgl.report("out", out="report.html")["differences"]["model"]


def test_shuffled_labels_are_not_predicted_by_any_member():
    graphs = read_graphs("demo")
    shuffled = replace(graphs, targets=graphs.targets.sample(fraction=1, shuffle=True, seed=0))
    run = acgl.train(shuffled, preset="best", **QUICK | {"epochs": 10})
    assert max(run.mean, *run.summary()["members"].values()) < 1 / 3 + 3 * np.sqrt(2 / 9 / 300)


def test_the_default_tells_skip_link_graphs_apart_where_message_passing_cannot():
    options = {"folds": 3, "jobs": 1, "task": "classification"}
    assert acgl.train(circular_skip_links(), **options).mean >= 0.85
    assert acgl.train(circular_skip_links(), encoder="gin", readout="sum", extras="none", **options).mean < 0.15
