"""Copies of molecules and mixed targets, through whole runs."""

import polars as pl
import pytest

import acgl
from acgl.api.prepare import Dataset
from acgl.config.read_options import ReadOptions
from acgl.trainer.evaluation.groups import groups_of
from tests.api.conftest import QUICK


def test_a_compound_listed_as_its_acid_and_as_its_salt_is_one_compound(tmp_path):
    acids = [f"{'C' * size}C(=O)O" for size in range(1, 9)]
    salts = [f"[Na+].[O-]C(=O){'C' * size}" for size in range(1, 9)]
    labels = [0, 1] * 4 + [1] + [1, 0] * 3 + [1]
    table = pl.DataFrame({"id": [f"lot-{row}" for row in range(16)], "smiles": acids + salts, "label": labels})
    run = acgl.train(table, **QUICK)
    assert run.summary()["copies"] == {
        "molecules": 8,
        "graphs": 16,
        "conflicting": 1,
        "conflicts": [["lot-0", "lot-8"]],
    }
    assert all({row % 8 for row in fold["train"]}.isdisjoint(row % 8 for row in fold["test"]) for fold in run.folds())
    plan = Dataset.read(table, ReadOptions(), True, 1, None).plan(acgl.Settings(folds=2))
    assert list(groups_of(plan.experiment(tmp_path).problem.graphs)) == [*range(8)] * 2


def test_each_of_mixed_targets_is_predicted_summarised_and_explained(molecules):
    run = acgl.train(molecules, target=["size", "active"], validation=0.4, **QUICK)
    assert [facts["metric"] for facts in run.summary()["targets"].values()] == ["rmse", "roc_auc"]
    predicted = acgl.predict(run, molecules).drop_nulls("size_prediction")
    for target in ("size", "active"):
        explained = acgl.explain(run, molecules, target=target).predictions
        assert explained["prediction"].to_list() == pytest.approx(predicted[f"{target}_prediction"].to_list())
        assert ("probability" in explained.columns) == (target == "active")
