import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

import acgl
from acgl.trainer.inputs import loader
from tests.api.conftest import QUICK, command, networks


def test_a_copied_fold_reproduces_its_out_of_fold_predictions_in_a_new_process(molecule_run, molecules):
    shutil.copytree(molecule_run.path, "elsewhere")
    assert command("predict", "elsewhere", molecules, "--fold", 1, "--out", "out.parquet").returncode == 0
    expected = molecule_run.table("predictions").filter(fold=1)
    assert_allclose(
        pl.read_parquet("out.parquet")["probability_1"][expected["row"]], expected["probability_1"], atol=1e-5
    )


def test_predictions_are_the_folds_mean_calibrated_with_their_spread(molecule_run):
    smiles = ["ClCCCCc1ccccc1", "FC1CCC1", "O"]
    together = acgl.predict(molecule_run, smiles)
    each = np.array([acgl.predict(molecule_run, smiles, fold=fold)["probability_1"] for fold in range(3)])
    answers = [
        "prediction",
        "probability_0",
        "probability_1",
        "spread",
        "plausible",
        "familiar",
        "nearest",
        "similarity",
    ]
    assert together.columns == ["graph_id", "smiles", *answers, "error"]
    assert_allclose(together["spread"], each.std(0), atol=1e-9)
    # Calibration only stretches the log odds.
    stretch = logit(together["probability_1"].to_numpy()) / logit(each).mean(0)
    assert_allclose(stretch, stretch[0], rtol=0.01)
    assert together["prediction"].to_list()[:2] == [1, 0]


def test_predictions_do_not_depend_on_batch_size_order_or_company(molecule_run, molecules, monkeypatch):
    smiles = ["C", "[Na+].[Cl-]", *pl.read_csv(molecules)["smiles"][4:20]]
    expected = acgl.predict(molecule_run, smiles)["probability_1"]
    assert_allclose(acgl.predict(molecule_run, smiles[::-1])["probability_1"].reverse(), expected, atol=1e-5)
    for position in (0, 1, 7):
        assert_allclose(acgl.predict(molecule_run, [smiles[position]])["probability_1"], expected[position], atol=1e-5)
    monkeypatch.setattr(loader, "_NODES_PER_EVALUATION", 5)
    assert_allclose(acgl.predict(molecule_run, smiles)["probability_1"], expected, atol=1e-5)


@pytest.mark.parametrize("workflow", [acgl.predict, acgl.embed])
@pytest.mark.parametrize("smiles", [["CC", "C1CC", "CO"], ["C1CC"]])
def test_an_invalid_smiles_keeps_its_row_with_an_error(molecule_run, workflow, smiles):
    Path("in.csv").write_text("smiles\n" + "\n".join(smiles))
    workflow(molecule_run, "in.csv", out="out.csv")
    table = pl.read_csv("out.csv")
    assert table["graph_id"].to_list() == list(range(len(smiles)))
    invalid = [each == "C1CC" for each in smiles]
    assert table["error"].is_not_null().to_list() == table[:, 1].is_null().to_list() == invalid


def test_a_long_input_streams_in_order(molecule_run):
    Path("in.csv").write_text("smiles\n" + "C1CC\n" * 10_000 + "CCl\nCF\n" * 5)
    acgl.predict(molecule_run, "in.csv", out="out.parquet", fold=0, jobs=1)
    table = pl.read_parquet("out.parquet")
    assert table["graph_id"].to_list() == list(range(10_010))
    assert_allclose(
        table["probability_1"][-2:], acgl.predict(molecule_run, ["CCl", "CF"], fold=0)["probability_1"], atol=1e-5
    )


def test_columns_are_matched_by_name_and_unseen_categories_are_counted(capsys):
    run, graphs = acgl.train(networks(), **QUICK), networks(4)
    expected = acgl.predict(run, graphs)["probability_ring"]
    for graph in graphs:
        for node, values in graph.nodes(data=True):
            graph.nodes[node]["kind"] = values.pop("kind")
    graphs[0].nodes[0]["kind"] = graphs[0].nodes[1]["kind"] = "new"
    actual = acgl.predict(run, graphs)["probability_ring"]
    assert_allclose(actual[1:], expected[1:], atol=1e-6)
    assert actual[0] != expected[0]
    assert "2 values of the node feature 'kind' were not seen" in capsys.readouterr().err
    with pytest.raises(acgl.AcglError, match="trained with the node features"):
        acgl.predict(run, "demo")


def test_text_that_a_spreadsheet_would_run_is_escaped_in_csv_only(molecule_run):
    table = pl.DataFrame({"id": ["=1+1", "007"], "smiles": ["CC", "CO"]})
    for name in ("out.csv", "out.parquet"):
        acgl.predict(molecule_run, table, out=name)
    assert pl.read_csv("out.csv")["graph_id"].to_list() == ["'=1+1", "007"]
    assert pl.read_parquet("out.parquet")["graph_id"].to_list() == ["=1+1", "007"]


def test_embeddings_come_from_one_named_model(molecule_run, capsys):
    first, again, other = (
        acgl.embed(molecule_run, ["CCl", "ClC"], **each).drop("graph_id", "smiles", "error")
        for each in ({}, {"fold": 0}, {"fold": 2})
    )
    assert first.equals(again) and not first.equals(other)
    assert_allclose(first[0], first[1], atol=1e-5)
    assert "the model of fold 2" in capsys.readouterr().err


def test_the_input_is_never_overwritten(molecule_run):
    Path("in.csv").write_text("smiles\nCC\n")
    with pytest.raises(acgl.AcglError, match="also an input"):
        acgl.predict(molecule_run, "in.csv", out="./in.csv")
    with pytest.raises(acgl.AcglError, match="part of the run"):
        acgl.predict(molecule_run, "in.csv", out=molecule_run.path / "predictions.parquet")


@pytest.mark.parametrize("name", ["run.json", "fold-1/model.json", "fold-2/weights.safetensors"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:100])])
def test_a_damaged_run_is_named(molecule_run, name, damage):
    damage(shutil.copytree(molecule_run.path, Path("run")) / name)
    with pytest.raises(acgl.AcglError, match=Path(name).parts[0]):
        acgl.predict("run", ["CC"])


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "Upgrade acgl"), ({"measure_versions": {"load": 0}}, "version 0 of the measure load")],
)
def test_a_run_from_another_release_is_not_misread(molecule_run, change, message):
    (shutil.copytree(molecule_run.path, Path("run")) / "run.json").write_text(json.dumps(molecule_run.record | change))
    with pytest.raises(acgl.AcglError, match=message):
        acgl.predict("run", ["CC"])


@pytest.mark.parametrize(
    ("name", "target"),
    [("BBBP.csv", "p_np"), ("delaney-processed.csv", "measured log solubility in mols per litre"), ("tox21.csv", ())],
)
def test_moleculenet_files_work_as_they_are(dataset, name, target):
    run = acgl.train(dataset(name), target=target, **QUICK)
    assert (run.mean < run.record["baseline"]) == (run.metric == "rmse")
    rows = pl.read_csv(dataset(name)).height
    for table in (acgl.predict(run, dataset(name)), acgl.embed(run, dataset(name))):
        assert table.height == rows and table["error"].count() == run.record["rejected"]
    assert acgl.explain(run, dataset(name), limit=3).nodes["contribution"].is_finite().all()


def test_kept_columns_stay_as_written_also_in_rejected_rows(molecule_run):
    Path("in.csv").write_text('smiles,well,note 1,note 2\nCC,007,=1+1,1.50\nC1CC,010,"a,b",\nOC,011,-,"-0,77"\n')
    for name in ("out.csv", "out.parquet"):
        acgl.predict(molecule_run, "in.csv", keep=["well", "note*"], out=name)
    kept = pl.read_csv("in.csv", infer_schema=False).drop("smiles")
    assert pl.read_parquet("out.parquet")[:, 1:4].equals(kept)
    written = pl.read_csv("out.csv", infer_schema=False)
    assert written["note 1"].to_list() == ["'=1+1", "a,b", "'-"]
    assert written.select("well", "note 2").equals(kept.drop("note 1"))
    assert written["error"].is_null().to_list() == [True, False, True]
    with pytest.raises(acgl.AcglError, match="plate"):
        acgl.predict(molecule_run, "in.csv", keep="plate")


def test_a_kept_column_never_replaces_a_result(molecule_run, capsys):
    given = pl.DataFrame({"smiles": ["OC"], "error": ["ours"], "input_error": ["theirs"]})
    row = acgl.embed(molecule_run, given, keep="*").row(0, named=True)
    expected = {
        "input_smiles": "OC",
        "smiles": "CO",
        "input_input_error": "ours",
        "input_error": "theirs",
        "error": None,
    }
    assert row.items() >= expected.items()
    assert "kept as 'input_smiles'" in capsys.readouterr().err


def test_kept_lists_are_json_in_csv(molecule_run):
    acgl.predict(molecule_run, pl.DataFrame({"smiles": ["CC"], "tags": [["=a", "é"]]}), keep="tags", out="out.csv")
    assert json.loads(pl.read_csv("out.csv")["tags"][0]) == ["=a", "é"]
