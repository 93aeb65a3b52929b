"""With tiny limits, small inputs take the paths of large ones, and must give the same results."""

import gzip
import json
import random
import tempfile
import zipfile
from pathlib import Path

import networkx as nx
import polars as pl
import pytest

import acgl
from acgl.data.read import Pieces, read_graphs
from tests.api.conftest import QUICK
from tests.data import samples
from tests.data.samples import FORMATS, Sample, lines, write
from tests.scale.limits import LIMITS

GRAPHS = [nx.connected_watts_strogatz_graph(5 + seed % 7, 2 + seed % 3, 0.4, seed=seed % 30) for seed in range(40)]
SAMPLE = Sample(GRAPHS, [0] * 20 + [1] * 20)
STREAMING = ["tu", "tu-zip", "ogb", "ogb-zip", "csv", "parquet", "jsonl", "parquet-rows"]


@pytest.fixture
def shrink(monkeypatch, tmp_path):
    def apply():
        for name, value in LIMITS.items():
            monkeypatch.setattr(f"acgl.{name}", value)

    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    return apply


def written(name):
    Path("data").mkdir()
    return FORMATS[name](Path("data"), SAMPLE)


def results(data, cache, **options):
    summary = acgl.precompute(data, out=f"{cache}.parquet", cache=cache, keep=False).summary() | {"compute_seconds": 0}
    run = acgl.train(data, cache=cache, **QUICK | {"batch_size": 4} | options)
    tables = pl.read_parquet(f"{cache}.parquet"), run.table("predictions"), run.table("rejected")
    facts = {key: run.record[key] for key in ("task", "metric", "twins", "split")}
    return summary, facts, [table.rows() for table in tables], acgl.predict(run, data).to_dict(as_series=False)


def assert_same_in_pieces(data, shrink, **options):
    *whole, predicted = results(data, "whole", **options)
    shrink()
    *pieces, again = results(data, "pieces", **options)
    assert pieces == whole
    assert again == {name: pytest.approx(column, abs=1e-5) for name, column in predicted.items()}


@pytest.mark.parametrize("name", STREAMING)
def test_pieces_give_the_values_scores_and_predictions_of_the_whole(name, shrink, capsys):
    assert_same_in_pieces(data := written(name), shrink)
    notes = capsys.readouterr().err
    assert len(list(Pieces(data))) > 4 and "too many for memory" in notes and "again" not in notes
    assert not list(Path("temporary").glob("acgl-spill-*"))


def test_molecules_with_features_rejects_scaffolds_and_an_ensemble(shrink):
    rings = ["c1ccccc1", "C1CCCC1", "c1ccsc1", "C1CC1"]
    rows = [(f"{'C' * size}{end}{ring}", size % 2, size / 2) for ring in rings for size in range(4) for end in "NO"]
    rows[7:7] = [("C1C", 1, 0.5)] * 8
    write(Path("molecules.csv"), lines([("smiles", "y", "dose"), *rows]))
    assert_same_in_pieces("molecules.csv", shrink, feature="dose", split="scaffold", preset="best")


def test_what_a_column_holds_is_judged_on_all_pieces(shrink):
    """The first pieces have no labels, and ids that are numbers."""
    records = [
        {"id": number if number < 30 else f"g{number}", "edge_index": [[0] * number, [*range(1, number + 1)]]}
        | {"x": [[node % 3, None if node == 2 else 0.5] for node in range(number + 1)]}
        | ({"y": number if number < 20 else number + 0.5} if number > 15 else {})
        for number in range(1, 41)
    ]
    write(Path("rows.jsonl"), lines(map(json.dumps, records)))
    assert_same_in_pieces("rows.jsonl", shrink)


def test_tu_features_stay_with_their_nodes_and_edges(shrink):
    folder = written("tu")
    nodes, edges = sum(map(len, GRAPHS)), 2 * sum(graph.number_of_edges() for graph in GRAPHS)
    write(folder / "TOY_node_labels.txt", lines(node % 5 for node in range(nodes)))
    write(folder / "TOY_node_attributes.txt", lines((node % 7, node % 11 / 8) for node in range(nodes)), "utf-16")
    write(folder / "TOY_edge_labels.txt", lines(edge % 3 for edge in range(edges)).replace("\n", "\r\n"))
    assert_same_in_pieces(folder, shrink)


@pytest.mark.parametrize(
    ("name", "file"), [("tu", "TOY_A.txt"), ("csv", "edges.csv"), ("csv", "nodes.csv"), ("csv", "graphs.csv")]
)
@pytest.mark.parametrize("disorder", ["shuffled", "one row late"])
def test_rows_out_of_order_are_read_whole_instead(name, file, disorder, shrink, capsys):
    data = written(name)
    first, *rest = (data / file).read_text().splitlines(keepends=True)
    rest = random.Random(0).sample(rest, len(rest)) if disorder == "shuffled" else rest[1:] + rest[:1]
    (data / file).write_text("".join([first, *rest]))
    whole = acgl.precompute(data).table
    shrink()
    acgl.precompute(data, out="out.csv", keep=False)
    assert pl.read_csv("out.csv", schema=whole.schema).equals(whole)
    assert "again, all at once" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("TOY_A.txt", lambda text: text + "1, 1000000000000\n", r"line \d{3}: the edge \(1, 1000000000000\)"),
        ("TOY_A.txt", lambda text: text + "x, 2\n", r"line \d{3}: found 'x'"),
        ("TOY_graph_labels.txt", lambda text: text[2:], "cut short"),
        ("TOY_graph_labels.txt", lambda text: text + "1\n", "cut short"),
    ],
)
def test_a_fault_in_a_late_piece_is_named_and_leaves_no_output(file, change, message, shrink):
    data = written("tu")
    (data / file).write_text(change((data / file).read_text()))
    with pytest.raises(acgl.AcglError, match=message) as whole:
        read_graphs(data)
    shrink()
    with pytest.raises(acgl.AcglError, match=message) as pieces:
        acgl.precompute(data, out="out.parquet")
    assert not list(Path().glob("*out.parquet*")) and ("cut" in message or str(pieces.value) == str(whole.value))


def test_the_files_of_a_killed_run_go_when_the_next_starts(shrink):
    write(Path("temporary/acgl-spill-old/lock"), "")
    shrink()
    acgl.cluster(samples.as_json_lines(Path(), SAMPLE), epochs=1, width=8, jobs=1)
    assert not list(Path("temporary").glob("acgl-spill-*"))


@pytest.mark.parametrize("name", ["bomb.csv.gz", "bomb.zip"])
def test_a_bomb_is_refused_unparsed(name, monkeypatch):
    monkeypatch.setattr("acgl.data.parsing.input_files.FREE_EXPANDED_BYTES", 1 << 20)
    Path("bomb.csv.gz").write_bytes(gzip.compress(b"\n" * (8 << 20)))
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(8):
            archive.writestr(f"{number}.gml", b" " * (1 << 19))
    with pytest.raises(acgl.AcglError, match="expands to more than 200 times"):
        read_graphs(name)
