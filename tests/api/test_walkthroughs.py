"""The code in the walk-throughs runs as it is printed."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest

from acgl import Run
from acgl.cli import app

DOCS = Path(__file__).parents[2] / "docs"


def follow(page):
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                program, *arguments = shlex.split(line)
                assert program == "acgl" and not app(arguments, standalone_mode=False)
    return names


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


def test_edge_tables():
    follow("walkthroughs/tables.md")
    assert Run.open("runs/networks").mean > 0.9
    assert pl.read_csv("predictions.csv")["prediction"].to_list() == ["hubs", "ring"]
    assert "Graph net0: predicted label = hubs" in Path("why.html").read_text(encoding="utf-8")


def test_smiles():
    follow("walkthroughs/smiles.md")
    run = Run.open("runs/logp")
    assert run.mean < run.record["baseline"]
    assert pl.read_csv("predictions.csv")["error"].is_null().to_list() == [True, False, True]
    assert pl.read_parquet("embeddings.parquet").height == 3 and Path("why.png").stat().st_size


def test_own_pyg_model():
    names = follow("walkthroughs/pyg.md")
    assert all(names["model"](graph).argmax() == graph.y for graph in names["dataset"])


def test_links_between_pages_lead_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.rglob("*.md")]:
        for target in re.findall(r"\]\(([^):#]+)[)#]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
