"""Direction, weights and a user's own measure through whole commands."""

import sys
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import acgl
from acgl.measures import DEFAULT_MEASURES
from tests.api.conftest import QUICK

KATZ = """
import networkx as nx

def katz(graph):
    return nx.katz_centrality_numpy(graph, alpha={alpha})
"""


def transfers(count=24):
    """Stars whose payments go out of the centre or into it, with one pair paid twice."""
    random, rows = np.random.default_rng(0), []
    for graph in range(count):
        for leaf in [1, *range(1, 4 + graph % 5)]:
            ends = (0, leaf) if graph % 2 else (leaf, 0)
            rows.append((graph, *ends, round(random.uniform(1, 9), 2), "out" if graph % 2 else "in"))
    return pl.DataFrame(rows, ["graph_id", "source", "target", "weight", "label"], orient="row")


def test_precompute_states_the_reading_and_adds_the_measures_of_the_edges(capsys):
    table = acgl.precompute(transfers(2), directed=True, jobs=1).table
    assert "Edges: directed, as you asked; weights from 'weight'" in capsys.readouterr().err
    assert table.columns[2:] == [*DEFAULT_MEASURES, "in_degree", "out_degree", "strength"]
    assert_allclose(
        table.filter(node_id=0)["strength"],
        transfers(2).group_by("graph_id", maintain_order=True).agg(pl.sum("weight"))["weight"],
    )
    assert acgl.precompute([nx.path_graph(3)], measures="katz,default", jobs=1).measures == ("katz", *DEFAULT_MEASURES)


def test_datasets_of_several_kinds_share_one_table():
    Path("plain.csv").write_text("source,target\na,b\n")
    Path("weighted.csv").write_text("source,target,weight\na,b,3\n")
    acgl.precompute(["plain.csv", "weighted.csv"], out="nodes.csv", jobs=1)
    assert pl.read_csv("nodes.csv")["strength"].to_list() == [1, 1, 3, 3]


def test_a_run_applies_its_reading_to_new_data_in_any_order():
    run = acgl.train(transfers(), directed=True, **QUICK | {"epochs": 20})
    assert run.mean == 1 and "out_degree" in run.record["settings"]["measures"]
    new = transfers(4).drop("label")
    predicted = acgl.predict(run, new, jobs=1)
    assert predicted["prediction"].to_list() == ["in", "out"] * 2
    assert_allclose(
        acgl.predict(run, new.reverse(), jobs=1)["probability_in"].reverse(), predicted["probability_in"], atol=1e-5
    )


@pytest.mark.parametrize("late_sign", [1, -1])
def test_a_stream_gives_the_results_of_the_whole(monkeypatch, capsys, late_sign):
    rows = transfers().with_columns(
        pl.when(pl.col("graph_id") == 20).then(late_sign).otherwise(1).mul("weight").alias("weight")
    )
    rows.write_csv("edges.csv")

    def results():
        run = acgl.train("edges.csv", directed=True, **QUICK)
        return run.table("predictions")["probability_in"], acgl.precompute("edges.csv", directed=True, jobs=1).values

    whole = results()
    monkeypatch.setattr("acgl.data.formats.tables.edge_tables.LARGE_EDGES", 10)
    monkeypatch.setattr("acgl.data.parsing.chunks.PIECE_ROWS", 25)
    monkeypatch.setattr("acgl.api.prepare.MAX_BYTES_IN_MEMORY", 0)
    for streamed, expected in zip(results(), whole, strict=True):
        assert_allclose(streamed, expected, atol=1e-4)
    notes = capsys.readouterr().err
    assert ("too many for memory" in notes, "again, all at once" in notes) == (late_sign > 0, late_sign < 0)


def test_a_stream_notices_pairs_that_are_listed_both_ways_only_later(monkeypatch):
    rows = transfers().drop("weight").unique(maintain_order=True)
    pl.concat([rows, rows.tail(1).with_columns(source="target", target="source")]).write_csv("edges.csv")
    monkeypatch.setattr("acgl.data.formats.tables.edge_tables.LARGE_EDGES", 10)
    monkeypatch.setattr("acgl.data.parsing.chunks.PIECE_ROWS", 25)
    with pytest.raises(acgl.AcglError, match="--directed or --undirected"):
        acgl.precompute("edges.csv", jobs=1)


def test_an_own_measure_serves_every_command_and_follows_its_code(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_measures.py").write_text(KATZ.format(alpha=0.1))
    transfers().write_csv("edges.csv")
    options = {"directed": True, "measures": "default,my_measures:katz"}
    first = acgl.precompute("edges.csv", jobs=1, **options)
    run = acgl.train("edges.csv", **options, **QUICK)
    assert acgl.predict(run, "edges.csv", allow_import=True, jobs=1).height == 24
    settings = "directed = true\nmeasures = ['my_measures:katz']\nfolds = 2\nepochs = 1\nwidth = 8"
    Path("grid.toml").write_text(f"datasets = ['edges.csv']\n[settings]\n{settings}")
    assert acgl.benchmark("grid.toml", out="grid", jobs=1)["error"].to_list() == [None]

    Path("my_measures.py").write_text(KATZ.format(alpha=0.25))
    edited = acgl.precompute("edges.csv", jobs=1, **options)
    assert edited.reused == 0 and not np.allclose(edited.values[:, -1], first.values[:, -1])
    with pytest.raises(acgl.AcglError, match="has changed"):
        acgl.predict(run, "edges.csv", allow_import=True, jobs=1)
