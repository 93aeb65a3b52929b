import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

import acgl
from acgl.runs import layout
from acgl.runs.record import RunRecord
from tests.api.conftest import QUICK, networks

AUTOMATIC = {"width": 8, "folds": 2, "jobs": 1, "device": "cpu"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("record")
    rows = "".join(f"{'C' * size},{size % 2}\n" for size in range(1, 10))
    (folder / "chains.csv").write_text(f"smiles,y\n{rows}")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return acgl.train("./chains.csv", out=folder / "run", cache=folder / "cache", **AUTOMATIC)


def edited(run, change):
    (shutil.copytree(run.path, Path("run")) / "run.json").write_text(json.dumps(run.record | change))
    return "run"


def test_the_record_says_when_and_from_what_and_has_only_declared_entries(run):
    import rdkit

    assert run.record["data"] == "./chains.csv" and run.record["rdkit"] == rdkit.__version__
    assert datetime.fromisoformat(run.record["date"]) <= datetime.now(UTC)
    assert set(run.record) <= set(RunRecord.__annotations__)


def test_the_resolved_settings_are_those_that_were_used(run):
    resolved = {name: run.record["settings"][name] for name in ("epochs", "batch_size", "weight_decay")}
    assert None not in resolved.values()
    assert run.record["automatic"]["epochs"] == run.table("curves")["fold"].value_counts()["count"].to_list()
    again = acgl.train(run.path.parent / "chains.csv", **AUTOMATIC | resolved)
    assert again.record["automatic"] == {}
    weights = [(found.path / "fold-0/weights.safetensors").read_bytes() for found in (run, again)]
    assert weights[0] == weights[1]


def test_settings_that_follow_the_data_are_one_model_in_a_report(monkeypatch):
    monkeypatch.setattr("acgl.trainer.training.recipe.MIN_EPOCHS", 1)
    monkeypatch.setattr("acgl.trainer.training.recipe._NODE_VISITS", 0)
    monkeypatch.setattr("acgl.trainer.training.recipe._NODE_VISITS_PER_GRAPH", 40)
    small, large = (acgl.train(networks(count), **AUTOMATIC) for count in (8, 40))
    assert small.record["settings"]["epochs"] > large.record["settings"]["epochs"]
    assert small.record["data"] is None
    scores = acgl.report([small, large])["scores"]
    assert scores.height == 2 and "epochs" not in scores.columns


@pytest.mark.parametrize(
    "change",
    [
        {"scores": [0.5]},
        {"mean": "high"},
        {"settings": {}},
        {"train_sizes": [0, 0]},
        {"metric": "joy"},
        {"automatic": 1},
    ],
)
def test_a_record_with_a_wrong_entry_does_not_open(run, change):
    with pytest.raises(acgl.AcglError, match="is damaged, or is not the record"):
        acgl.Run.open(edited(run, change))


@pytest.mark.parametrize("change", [{"schema": None}, {"checksums": {}}, {"read_options": {}}, {"format_version": 1}])
def test_an_edited_record_is_refused(run, change):
    with pytest.raises(acgl.AcglError, match=r"run\.json was edited"):
        acgl.predict(edited(run, change), "demo")


def test_a_file_added_to_the_layout_is_checksummed_published_and_guarded(monkeypatch):
    from acgl.trainer.training import finish

    def write_one_more(table, path):
        write_table(table, path)
        write_table(table, path.with_name("more.parquet"))

    write_table = finish.write_table
    monkeypatch.setattr(finish, "write_table", write_one_more)
    monkeypatch.setattr(layout, "RUN_FILES", (*layout.RUN_FILES, "more.parquet"))
    Path("made").mkdir()
    run = acgl.train(networks(8), out="made", **QUICK)
    assert "more.parquet" in run.record["checksums"] and run.table("more").height == 8
    with pytest.raises(acgl.AcglError, match="part of the run"):
        acgl.predict(run, networks(2), out="made/more.parquet")
