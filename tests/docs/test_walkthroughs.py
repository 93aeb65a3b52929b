"""The code in the walk-throughs runs as it is printed."""

from pathlib import Path

import polars as pl

from acgl import Run
from tests.docs.pages import ROOT, follow

WALKTHROUGHS = ROOT / "docs" / "walkthroughs"


def test_every_walkthrough_has_a_test():
    tests = "".join(path.read_text(encoding="utf-8") for path in Path(__file__).parent.glob("test_*walkthroughs.py"))
    assert all(f"def test_{page.stem}(" in tests for page in WALKTHROUGHS.iterdir())


def test_tables():
    follow(WALKTHROUGHS / "tables.md")
    assert Run.open("runs/networks").mean > 0.9
    assert pl.read_csv("predictions.csv")["prediction"].to_list() == ["hubs", "ring"]
    assert "Graph net0: predicted label = hubs" in Path("why.html").read_text(encoding="utf-8")


def test_smiles():
    follow(WALKTHROUGHS / "smiles.md")
    assert Run.open("runs/logp").mean < pl.read_csv("measured.csv")["logp"].std()
    assert pl.read_csv("predictions.csv")["error"].is_null().to_list() == [True, False, True]
    assert pl.read_parquet("embeddings.parquet").height == 3 and Path("why.png").stat().st_size
    forms = pl.read_csv("forms-predicted.csv")["prediction"]
    assert forms.count() == 3 and forms.max() - forms.min() < 1e-5


def test_pyg():
    names = follow(WALKTHROUGHS / "pyg.md")
    assert all(names["model"](graph).argmax() == graph.y for graph in names["dataset"])
