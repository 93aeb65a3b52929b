"""The README's commands run as they are printed."""

import shutil
import tomllib
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl

from acgl import Run
from tests.docs.pages import README, ROOT, code_blocks, commands, run_acgl

COMMANDS = [words for _, code in code_blocks(README) for words in commands(code)]
ACGL_COMMANDS = [words for words in COMMANDS if Path(words[0]).name == "acgl"]


def write_tu(folder):
    """Write 18 rings and paths in TU's format, to stand in for a benchmark."""
    graphs = [make(size) for size in range(4, 13) for make in (nx.cycle_graph, nx.path_graph)]
    files = {
        "A": np.array(nx.disjoint_union_all(graphs).to_directed().edges) + 1,
        "graph_indicator": [number for number, graph in enumerate(graphs, 1) for _ in graph],
        "graph_labels": [nx.is_tree(graph) for graph in graphs],
    }
    folder.mkdir(parents=True)
    for name, values in files.items():
        np.savetxt(folder / f"{folder.name}_{name}.txt", values, fmt="%d", delimiter=", ")


def test_acgl_commands(monkeypatch):
    write_tu(Path("datasets", "MUTAG"))
    monkeypatch.setenv("ACGL_DATA", str(Path("datasets").resolve()))
    shutil.copytree(ROOT / "grids", "grids")
    smiles = [end + "C" * length for length in range(1, 11) for end in ("Cl", "O")]
    pl.DataFrame({"smiles": smiles, "active": [1, 0] * 10}).write_csv("assay.csv")
    pl.DataFrame({"smiles": ["CC(C)CCl", "CC(C)CO"]}).write_csv("library.csv")
    pl.DataFrame({"smiles": ["CC(C)CCl", "CC(C)CO"], "active": [1, 0]}).write_csv("external.csv")

    for words in ACGL_COMMANDS:
        run_acgl(words)

    assert Run.open("runs/demo").mean > 0.95
    assert Path("why.png").read_bytes().startswith(b"\x89PNG")
    assert pl.read_csv("nodes.csv")["graph_id"].n_unique() == 300
    assert len(Run.open("runs/MUTAG-ensemble").scores) == 3
    assert pl.read_csv("predictions.csv")["prediction"].to_list() == [1, 0]
    assert "predicting active" in Path("assay.html").read_text(encoding="utf-8")
    assert "ACRead and a sum on the demo graphs" in Path("report.html").read_text(encoding="utf-8")


def test_ci_runs_the_other_commands():
    """CI installs the `dev` extra, which has to include each extra that the README installs."""
    in_ci = [line.split() for line in (ROOT / ".ci" / "run").read_text().replace('"', "").splitlines()]
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    installs = [[".venv/bin/pip", "install", ".[molecules]"], [".venv/bin/pip", "install", "-e", ".[test]"]]

    assert {language for language, _ in code_blocks(README)} == {"sh"}
    assert [words for words in COMMANDS if words not in ACGL_COMMANDS + in_ci] == installs
    assert [".venv/bin/pip", "install", "-q", "-e", ".[dev]"] in in_ci
    assert "acgl[test]" in extras["dev"]
    assert any(name.startswith("acgl[") and "molecules" in name for name in extras["test"])
