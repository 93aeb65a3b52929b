"""A stored result belongs to the code and the files that made it."""

import json
import os
import shutil
import sys
from pathlib import Path

import psutil
import pytest
from numpy.testing import assert_allclose

import acgl
from acgl.measures import MEASURE_VERSIONS
from tests.api.conftest import QUICK, networks

GRID = 'datasets = ["demo"]\nreadouts = ["{}"]\n[settings]\nepochs = 1\nwidth = 8\nfolds = 2\n'
READOUT = """
from torch import nn
from shaping import shape

class Own(nn.Module):
    def forward(self, h, batch):
        return batch.segments.sum(shape(h))
"""
JOBS = [1, pytest.param(2, marks=pytest.mark.skipif(psutil.cpu_count() < 2, reason="needs two cores"))]
RELEASED = Path(__file__).parents[1] / "released" / "v2"


@pytest.fixture(autouse=True)
def forget_own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    yield
    for module in ("own_readout", "shaping"):
        sys.modules.pop(module, None)


def write_own(function):
    """Each version has the same size and time, as after a quick edit, so that Python's bytecode looks valid."""
    Path("own_readout.py").write_text(READOUT)
    Path("shaping.py").write_text(f"def shape(h):\n    return h.{function}()\n")
    os.utime("shaping.py", (1e9, 1e9))


def benchmark(readout="sum", out="out", jobs=1):
    Path("grid.toml").write_text(GRID.format(readout))
    table = acgl.benchmark("grid.toml", out=out, jobs=jobs, device="cpu")
    assert table["error"].to_list() == [None]
    (cell,) = Path(out, "cells").iterdir()
    return acgl.Run.open(cell), table


def losses(run):
    return run.table("curves")["train_loss"].to_list()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda patch: patch.setitem(MEASURE_VERSIONS, "load", 99), "a measure's version"),
        (
            lambda patch: patch.setattr("acgl.trainer.training.recipe.default_batch_size", lambda _: 4),
            "the training recipe",
        ),
        (lambda patch: patch.setattr("acgl.api.prepare.release", lambda: "99.0"), "the release of acgl"),
    ],
)
def test_a_resumed_benchmark_recomputes_a_stale_cell_and_says_why(change, reason, monkeypatch, capsys):
    old, _ = benchmark()
    with monkeypatch.context() as patch:
        change(patch)
        new, table = benchmark()
    assert new.path != old.path and f"earlier results: {reason}." in capsys.readouterr().err
    assert table["baseline"].item() == new.record["baseline"]
    for folder in ("out", "out/cells"):
        assert acgl.report(folder)["scores"]["mean"].to_list() == pytest.approx([new.mean])
    assert benchmark()[0].record == old.record


def test_a_cell_of_an_earlier_release_is_recomputed_and_never_averaged_with_a_new_one(capsys):
    new, _ = benchmark()
    record = {key: value for key, value in new.record.items() if key not in ("provenance", "seal")}
    old = shutil.copytree(new.path, f"old/cells/{new.path.name[:-12]}{'0' * 12}", ignore=shutil.ignore_patterns(".*"))
    Path(old, "run.json").write_text(json.dumps(record | {"format_version": 2, "scores": [0.25, 0.5]}))
    with pytest.raises(acgl.AcglError, match="differ in the release of acgl"):
        acgl.report([old, new.path])
    assert benchmark(out="old")[0].scores == new.scores
    assert "earlier results: the release of acgl." in capsys.readouterr().err


@pytest.mark.parametrize("jobs", JOBS)
def test_an_edit_to_an_imported_module_takes_effect_within_one_process(jobs, capsys):
    write_own("sin")
    before = losses(benchmark("own_readout:Own", jobs=jobs)[0])
    write_own("cos")
    after = losses(benchmark("own_readout:Own", jobs=jobs)[0])
    assert "the code of your own class" in capsys.readouterr().err
    Path("plain_cos.py").write_text(READOUT.replace("from shaping import shape", "").replace("shape(h)", "h.cos()"))
    assert after != before
    assert_allclose(after, losses(benchmark("plain_cos:Own", out="fresh")[0]), rtol=1e-5)


@pytest.mark.parametrize("jobs", JOBS)
def test_a_notebooks_class_is_known_by_what_it_uses(jobs, monkeypatch):
    notebook = {"__name__": "__main__", "power": 1}
    exec(READOUT.replace("from shaping import shape", "def shape(h):\n    return h**power"), notebook)
    monkeypatch.setattr(sys.modules["__main__"], "Own", notebook["Own"], raising=False)
    first, _ = benchmark("__main__:Own", jobs=jobs)
    before = losses(first)
    assert acgl.predict(first, "demo", fold=0)["prediction"].null_count() == 0
    notebook["power"] = 2
    with pytest.raises(acgl.AcglError, match="has changed since"):
        acgl.predict(first, "demo")
    assert losses(benchmark("__main__:Own", jobs=jobs)[0]) != before


def test_predict_notices_a_changed_class_but_not_a_comment_or_another_class():
    write_own("sin")
    run = acgl.train(networks(), readout="own_readout:Own", **QUICK)
    expected = acgl.predict(run, networks(4))
    Path("own_readout.py").write_text(f"# Mine.\n{READOUT}\nclass Next(Own):\n    pass\n")
    assert acgl.predict(run, networks(4)).equals(expected)
    write_own("cos")
    with pytest.raises(acgl.AcglError, match=r"has changed since .* \(in shaping\)"):
        acgl.predict(run, networks(4))
    write_own("sin")
    assert acgl.predict(run, networks(4)).equals(expected)


@pytest.mark.parametrize("workflow", [acgl.predict, acgl.embed, acgl.explain])
def test_a_runs_module_is_imported_only_when_allowed(workflow):
    write_own("sin")
    run = acgl.train(networks(), readout="own_readout:Own", **QUICK)
    del sys.modules["own_readout"]
    with pytest.raises(acgl.AcglError, match=r"module own_readout .* --allow-import"):
        workflow(run, networks(2))
    assert "own_readout" not in sys.modules
    workflow(run, networks(2), allow_import=True)
    assert "own_readout" in sys.modules


def test_a_member_of_an_old_run_cannot_import_a_module_unasked():
    Path("own_readout.py").write_text("open('imported', 'w').close()")
    sys.path.append(str(Path.cwd()))
    model = shutil.copytree(RELEASED.with_name("v1") / "run", Path("run")) / "fold-1" / "model.json"
    saved = json.loads(model.read_text())
    model.write_text(json.dumps(saved | {"settings": saved["settings"] | {"encoder": "own_readout:Own"}}))
    with pytest.raises(acgl.AcglError, match="--allow-import"):
        acgl.predict("run", RELEASED / "graphs.jsonl")
    assert not Path("imported").exists()


@pytest.mark.parametrize("is_released", [False, True])
def test_edited_weights_of_members_are_refused(is_released):
    data = RELEASED / "graphs.jsonl"
    if is_released:
        shutil.copytree(RELEASED / "run", "run")
    else:
        acgl.train(data, with_trees=True, out="run", **QUICK)
    members = Path("run/fold-1/members.json")
    members.write_text(json.dumps(dict.fromkeys(json.loads(members.read_text()), 0) | {"trees": 1}))
    with pytest.raises(acgl.AcglError, match=r"members\.json"):
        acgl.predict("run", data)
