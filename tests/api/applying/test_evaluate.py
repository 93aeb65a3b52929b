"""A final model, intervals, and scores on other data."""

import io
import json
import shutil

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import acgl
from acgl import AcglError, cli
from tests.api.conftest import QUICK, networks


def measured(count, seed):
    """Random graphs whose label is their number of edges, with noise."""
    random = np.random.default_rng(seed)
    graphs = [nx.gnp_random_graph(12, random.uniform(0.2, 0.6), seed=random) for _ in range(count)]
    for graph in graphs:
        graph.graph["y"] = graph.number_of_edges() + 3 * random.normal()
    return graphs


@pytest.fixture(scope="module")
def refitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refitted")
    options = QUICK | {"epochs": 8, "folds": 3}
    return acgl.train(measured(300, 0), refit=True, out=folder / "run", cache=folder / "cache", **options)


def test_evaluate_scores_what_predict_gives_and_the_intervals_cover_new_graphs(refitted):
    graphs = measured(600, 1)
    labels = np.array([graph.graph["y"] for graph in graphs])
    table = acgl.predict(refitted, graphs, jobs=1)
    scores = acgl.evaluate(refitted, graphs, jobs=1)
    assert scores["mean"] == pytest.approx(metrics.root_mean_squared_error(labels, table["prediction"]))
    assert scores["baseline"] == pytest.approx(labels.std())
    assert scores["coverage"] == np.mean((table["lower"].to_numpy() <= labels) & (labels <= table["upper"].to_numpy()))
    assert 0.85 < scores["coverage"] < 0.96
    assert 0.42 < acgl.evaluate(refitted, graphs, confidence=0.5, jobs=1)["coverage"] < 0.6
    assert scores["in_training"] == 0


def test_training_graphs_are_known_again_in_another_node_order(refitted, capsys):
    graphs = measured(300, 0)[:40]
    for place, graph in enumerate(graphs):
        graphs[place] = nx.Graph(y=graph.graph["y"])
        graphs[place].add_nodes_from(range(12))
        graphs[place].add_edges_from((11 - one, 11 - other) for one, other in graph.edges)
    mixed = graphs + measured(10, 2)
    assert acgl.evaluate(refitted, mixed, jobs=1)["in_training"] == 40
    assert "held-out graphs include" not in capsys.readouterr().err
    in_fold = sum(row < 40 for row in refitted.folds()[1]["train"])
    assert acgl.evaluate(refitted, mixed, fold=1, jobs=1)["in_training"] == in_fold < 40
    assert f"held-out graphs include {40 - in_fold} of these" in capsys.readouterr().err


def test_refit_changes_no_score_and_its_model_has_learned_from_every_graph():
    graphs = networks()
    for number, graph in enumerate(graphs):
        graph.graph["y"] = float(np.sin(number))
    options = QUICK | {"encoder": "trees"}
    plain, refit = acgl.train(graphs, **options), acgl.train(graphs, refit=True, **options)
    assert refit.table("predictions").equals(plain.table("predictions"))
    assert acgl.predict(refit, graphs, fold=1, jobs=1).equals(acgl.predict(plain, graphs, fold=1, jobs=1))
    assert acgl.evaluate(refit, graphs, jobs=1)["mean"] < 0.6 * acgl.evaluate(plain, graphs, jobs=1)["mean"]


def test_embed_and_explain_use_the_final_model_which_is_checked_like_any_other(refitted, tmp_path):
    graphs = measured(3, 3)
    predicted = acgl.predict(refitted, graphs, jobs=1)
    assert "spread" not in predicted.columns
    assert np.allclose(acgl.explain(refitted, graphs, jobs=1).predictions["prediction"], predicted["prediction"])
    assert not acgl.embed(refitted, graphs, jobs=1).equals(acgl.embed(refitted, graphs, fold=0, jobs=1))
    copy = shutil.copytree(refitted.path, tmp_path / "copy")
    shutil.copy(copy / "fold-0" / "weights.safetensors", copy / "fold-all")
    with pytest.raises(AcglError, match="missing or damaged"):
        acgl.predict(copy, graphs, jobs=1)


def test_a_chemists_external_file_is_scored_as_it_was_typed(molecule_run, tmp_path, capsys):
    path = tmp_path / "external.csv"
    path.write_text(
        "Name;SMILES;Hit\na;c1ccccc1Cl;TRUE\nb;C1CC;TRUE\nc;FCCCCc1ccccc1;FALSE\nd;ClCCCCC1CC1;\ne;FC(F)F;FALSE\n"
    )
    cli.evaluate(molecule_run.path, str(path), as_json=True, target="hit", jobs=1)
    scores = json.loads(capsys.readouterr().out)
    cli.predict(molecule_run.path, str(path), jobs=1)
    table = pl.read_csv(io.StringIO(capsys.readouterr().out))
    assert table.height == 5
    assert (scores["graphs"], scores["in_training"]) == (3, 1)
    assert scores["mean"] == metrics.roc_auc_score([1, 0, 0], table["probability_1"][[0, 2, 4]])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"active": [0, 2]}, "'active' holds '2', but the run's classes are 0, 1"),
        ({"potent": [0, 1]}, "no column to predict that matches 'active'"),
        ({"active": [None, None]}, "no labels to score"),
    ],
)
def test_labels_that_the_run_could_not_predict_are_refused(molecule_run, columns, message):
    with pytest.raises(AcglError, match=message):
        acgl.evaluate(molecule_run, pl.DataFrame({"smiles": ["CCO", "CCN"], **columns}), jobs=1)


def test_another_unit_is_refused_and_few_held_out_graphs_give_no_interval(capsys):
    def assay(unit):
        return pl.DataFrame({"smiles": ["C" * n for n in range(1, 9)], "y": [f"{n}.5 {unit}" for n in range(8)]})

    run = acgl.train(assay("nM"), **QUICK | {"encoder": "trees"})
    with pytest.raises(AcglError, match="'y' is in uM, but the run was trained on nM"):
        acgl.evaluate(run, assay("uM"), jobs=1)
    assert "lower" not in acgl.predict(run, ["CCO"], jobs=1).columns
    assert "needs 9 held-out labels" in capsys.readouterr().err
    assert "lower" in acgl.predict(run, ["CCO"], confidence=0.8, jobs=1).columns
    with pytest.raises(AcglError, match="between 0 and 1"):
        acgl.predict(run, ["CCO"], confidence=90)


def test_fewer_groups_than_folds_give_a_fold_to_each():
    graphs = networks()
    for number, graph in enumerate(graphs):
        graph.graph["site"] = "xyz"[number // 8]
    run = acgl.train(graphs, group_column="site", encoder="trees", jobs=1)
    assert [fold["test"] for fold in run.folds()] == np.arange(24).reshape(3, 8).tolist()
    assert run.record["split"] == "3 group folds"
