"""Each folder here holds a cache and a run as a release wrote them. They are never written again."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import acgl


@pytest.fixture(params=sorted(Path(__file__).parent.glob("v*")), ids=lambda folder: folder.name)
def released(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "released")


def test_a_released_cache_serves_the_right_values(released):
    stored = acgl.precompute(released / "graphs.jsonl", cache=released / "cache")
    assert stored.reused == 12
    assert_allclose(stored.values, acgl.precompute(released / "graphs.jsonl").values, atol=1e-6)


def test_a_released_run_repeats_its_predictions_and_can_be_reported(released):
    run = acgl.Run.open(released / "run")
    for (fold,), saved in run.table("predictions").group_by("fold"):
        again = acgl.predict(run, released / "graphs.jsonl", fold=fold, cache=released / "cache")[saved["row"]]
        assert_allclose(again["probability_1"], saved["probability_1"], atol=1e-5)
    acgl.report(released / "run", out="scores.csv")
    assert pl.read_csv("scores.csv")["mean"].to_list() == pytest.approx([run.mean])


def test_released_estimates_are_found_through_the_released_index(monkeypatch):
    second = shutil.copytree(Path(__file__).parent / "v2", Path("released"))
    with monkeypatch.context() as patch:
        patch.setattr("acgl.data.cache.catalog.MAX_FILES_WITHOUT_INDEX", 0)
        patch.setattr("acgl.data.cache.files.peek", lambda *_: pytest.fail("the index was not used"))
        stored = acgl.precompute(second / "graphs.jsonl", samples=3, cache=second / "cache")
    assert stored.reused == 12
    assert_allclose(stored.values, acgl.precompute(second / "graphs.jsonl", samples=3, cache="cold").values, atol=1e-6)
