"""The walk-throughs for directed and weighted graphs run as they are printed."""

from pathlib import Path

import polars as pl

from acgl import Run
from tests.docs.pages import ROOT, follow

WALKTHROUGHS = ROOT / "docs" / "walkthroughs"


def test_connectomes(capsys):
    follow(WALKTHROUGHS / "connectomes.md")
    assert Run.open("runs/study").mean > 0.85
    coupled = {"Amygdala_L", "Insula_R", "Thalamus_L"}
    leading = pl.read_csv("why.cohort.csv").head(3)
    assert set(leading["node"]) == coupled and set(leading["speaks_for"]) == {"patient"}
    printed = capsys.readouterr().out.split("The first 10 of 24 nodes, over 40 graphs:\n")[1]
    assert {line.split()[0] for line in printed.splitlines()[1:4]} == coupled
    assert "Which nodes matter for diagnosis" in Path("why.html").read_text(encoding="utf-8")
    assert pl.read_csv("predictions.csv")["prediction"].to_list() == ["patient", "control"]


def test_call_graphs():
    follow(WALKTHROUGHS / "call_graphs.md")
    assert Run.open("runs/programs").mean >= 0.95
    assert pl.read_csv("predictions.csv")["prediction"].to_list() == ["dispatcher", "library"]
    assert {"in_degree", "out_degree"} <= set(pl.read_csv("why.nodes.csv").columns)
    assert not Path("why.cohort.csv").exists()
