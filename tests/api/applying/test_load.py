import pickle
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from rdkit import Chem

import acgl
from tests.api.conftest import QUICK, networks

SMILES = ["ClCCc1ccccc1", "C1CC", "[Na+].[O-]C(=O)CF", "F/C=C/Cl"]


@pytest.fixture(scope="module")
def model(molecule_run):
    return acgl.load(molecule_run)


def test_a_model_answers_as_the_functions_do(model, molecule_run, molecules):
    for data in (SMILES, molecules, str(molecules), SMILES[3]):
        assert_frame_equal(model.predict(data), acgl.predict(molecule_run, data, jobs=1), check_exact=True)
    assert_frame_equal(model.predict(SMILES, confidence=0.5), acgl.predict(molecule_run, SMILES, confidence=0.5))
    assert_frame_equal(model.embed(SMILES), acgl.embed(molecule_run, SMILES), check_exact=True)
    assert_frame_equal(model.explain(SMILES[0]).nodes, acgl.explain(molecule_run, SMILES[:1]).nodes, check_exact=True)


def test_every_python_form_of_molecules_gives_one_table(model):
    expected = model.predict(SMILES)
    for data in (tuple(SMILES), iter(SMILES), np.array(SMILES), pl.Series(SMILES), pl.DataFrame({"smiles": SMILES})):
        assert_frame_equal(model.predict(data), expected)
    assert_frame_equal(model.predict(pl.DataFrame({"drawn": SMILES}), smiles_column="drawn"), expected)
    assert_frame_equal(model.predict(SMILES[0]), expected[0], check_exact=False)
    assert_frame_equal(model.predict(Chem.MolFromSmiles(SMILES[0])), model.predict(SMILES[0]))
    assert_frame_equal(model.predict(map(Chem.MolFromSmiles, SMILES)).drop("error"), expected.drop("error"))


@pytest.mark.parametrize("text", ["C1CC", "", "not a molecule", ".", "Xx.Cl", "C(" * 200])
def test_a_lone_unreadable_smiles_gets_a_row_with_its_error(model, text):
    table = model.predict(text)
    assert table.schema == model.predict("CC").schema
    assert table["prediction"].to_list() == [None] and "SMILES" in table["error"][0]


def test_a_missing_file_is_an_error_and_a_folder_does_not_hide_a_molecule(model):
    with pytest.raises(acgl.AcglError, match=r"typo\.csv"):
        model.predict("typo.csv")
    Path("CO").mkdir()
    assert model.predict("CO")["smiles"].to_list() == ["CO"]


def test_an_empty_batch_gives_the_columns_without_rows(model):
    for method in (model.predict, model.embed):
        for empty in ([], iter([]), {}.values(), pl.DataFrame(schema={"smiles": pl.String})):
            assert_frame_equal(method(empty), method("CC").clear())


def test_a_model_needs_no_folder_writes_nothing_and_prints_nothing(molecule_run, monkeypatch, capfd):
    model = acgl.load(shutil.copytree(molecule_run.path, "run"))
    shutil.rmtree("run")
    monkeypatch.setenv("ACGL_CACHE", str(Path("cache").absolute()))
    capfd.readouterr()
    data = [*SMILES, "[U]"]
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(Path("absent").absolute()))  # so a temporary file would fail
        assert model.predict(data).height == model.embed(data).height == 5
        assert model.explain(data).predictions.height == 4
    assert not list(Path().iterdir())
    assert capfd.readouterr() == ("", "")


def test_a_pickled_model_answers_alike_and_says_what_it_is(model):
    copy = pickle.loads(pickle.dumps(model))
    assert_frame_equal(copy.predict(SMILES), model.predict(SMILES), check_exact=True)
    assert all(words in repr(copy) for words in ("molecules", "active", "3 folds"))


def test_threads_get_the_answers_of_one_thread(molecule_run, model, capfd):
    expected = [model.predict(text) for text in SMILES] * 8
    fresh = acgl.load(molecule_run)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(8) as pool:
            tables = list(pool.map(fresh.predict, SMILES * 8))
    finally:
        sys.setswitchinterval(interval)
    assert_frame_equal(pl.concat(tables), pl.concat(expected), check_exact=True)
    assert capfd.readouterr() == ("", "")


def test_an_ensemble_of_directed_weighted_named_networks_takes_one_graph_or_many():
    random = np.random.default_rng(0)
    graphs = [nx.DiGraph(y=number % 2) for number in range(12)]
    for graph in graphs:
        graph.add_weighted_edges_from((a, b, random.uniform(1, 9)) for a, b in ("ab", "bc", "cd", "da", "ac", "db"))
    run = acgl.train(graphs, preset="best", **QUICK | {"epochs": 1})
    model = pickle.loads(pickle.dumps(acgl.load(run)))
    expected = acgl.predict(run, graphs, jobs=1)
    assert_frame_equal(model.predict(graph for graph in graphs), expected)
    assert_frame_equal(model.predict(graphs[0]), expected[0], check_exact=False)


def test_trees_with_a_measure_of_ones_own_take_a_network_in_any_form(monkeypatch):
    from torch_geometric.utils import from_networkx

    Path("loaded_measure.py").write_text("def squares(graph):\n    return {v: d * d for v, d in graph.degree}\n")
    monkeypatch.syspath_prepend(Path.cwd())
    graphs = [nx.Graph(graph.edges, **graph.graph) for graph in networks(12)]
    run = acgl.train(graphs, encoder="trees", measures=["degree", "loaded_measure:squares"], folds=2, jobs=1)
    model = pickle.loads(pickle.dumps(acgl.load(run, allow_import=True)))
    ring = nx.cycle_graph(7)
    expected = acgl.predict(run, [ring], allow_import=True, jobs=1)
    for form in (ring, from_networkx(ring), nx.to_numpy_array(ring), nx.to_scipy_sparse_array(ring)):
        assert_frame_equal(model.predict(form), expected, check_exact=True)
    with pytest.raises(acgl.AcglError, match="only trees"):
        model.embed(ring)


def test_a_run_without_labels_embeds_and_refuses_to_predict():
    run = acgl.cluster(networks(), epochs=1, width=8, jobs=1)
    model = acgl.load(run)
    assert_frame_equal(model.embed(networks(3)), acgl.embed(run, networks(3), jobs=1))
    with pytest.raises(acgl.AcglError, match="without labels"):
        model.predict(networks(3))
    assert "embeds" in repr(model)


@pytest.mark.parametrize("release", ["v1", "v2"])
def test_runs_of_earlier_releases_load(release):
    folder = Path(__file__).parents[2] / "released" / release
    expected = acgl.predict(folder / "run", folder / "graphs.jsonl", jobs=1)
    assert_frame_equal(acgl.load(folder / "run").predict(folder / "graphs.jsonl"), expected)
