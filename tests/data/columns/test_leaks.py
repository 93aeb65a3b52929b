"""In every format, what describes whole graphs or counts rows stays out of the features, or stops the run."""

import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import acgl
from acgl.config.read_options import ReadOptions
from acgl.data.columns.leaks import check_leaks, graphs_to_check
from acgl.data.formats.downloads import TU_NAMES
from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError
from tests.data.samples import lines, ogb_folder, tables_folder, tu_folder, write

GRAPHS, SIZE = 40, 8
LABELS = np.repeat([0, 1], GRAPHS // 2)
ROW_LABELS = np.repeat(LABELS, SIZE)
RING = [(node, (node + 1) % SIZE) for node in range(SIZE)]
ROWS = [(graph, *edge) for graph in range(GRAPHS) for edge in RING]


def as_tables(folder, level, cells):
    columns = {"nodes": [("graph_id", "node_id"), *(row[:2] for row in ROWS)]}
    columns["edges"] = [("graph_id", "source", "target"), *ROWS]
    columns[f"{level}s"] = [(*row, cell) for row, cell in zip(columns[f"{level}s"], ["f", *cells], strict=True)]
    graphs = lines([("graph_id", "label"), *enumerate(LABELS)])
    return tables_folder(folder, graphs=graphs, **{name: lines(rows) for name, rows in columns.items()})


def as_networkx(folder, level, cells):
    graphs = [nx.Graph(RING, y=int(label)) for label in LABELS]
    for (graph, node, other), cell in zip(ROWS, cells, strict=True):
        (graphs[graph].nodes[node] if level == "node" else graphs[graph].edges[node, other])["f"] = cell
    return graphs


def as_graphml(folder, level, cells):
    for number, graph in enumerate(as_networkx(folder, level, cells)):
        nx.write_graphml(graph, folder / f"{number:02}.graphml")
    return folder


def as_records(folder, level, cells):
    key, pairs = "node_feat" if level == "node" else "edge_attr", np.array(RING).T.tolist()
    rows = np.reshape(cells, (GRAPHS, SIZE, 1)).tolist()
    records = [{"edge_index": pairs, key: own, "y": int(y)} for own, y in zip(rows, LABELS, strict=True)]
    return write(folder / "graphs.jsonl", lines(map(json.dumps, records)))


def as_tu(folder, level, cells):
    pairs = [(graph * SIZE + one + 1, graph * SIZE + other + 1) for graph, one, other in ROWS]
    files = {"A": pairs, "graph_indicator": [row[0] + 1 for row in ROWS], "graph_labels": LABELS}
    return tu_folder(folder, **files, **{f"{level}_attributes": cells})


def as_ogb(folder, level, cells):
    files = {"edge": RING * GRAPHS, "graph-label": LABELS, f"{level}-feat": cells}
    files |= {"num-node-list": [SIZE] * GRAPHS, "num-edge-list": [SIZE] * GRAPHS}
    return ogb_folder(folder, **{f"raw/{name}": rows for name, rows in files.items()})


def features(graphs):
    return graphs.node_features.columns + graphs.edge_features.columns + graphs.graph_features.columns


def leaking_cells(kind, random):
    if kind == "constant":
        return ROW_LABELS * random.integers(1, 50) + random.integers(9)
    if kind == "per graph":
        return np.repeat(LABELS + random.random(GRAPHS).round(3), SIZE)
    if kind == "stray":
        return np.where(np.arange(len(ROWS)) == random.integers(len(ROWS)), 7, ROW_LABELS)
    steps = random.integers(1, 4 if kind == "counter" else 2, len(ROWS))
    return random.integers(10**6) + steps.cumsum()


@pytest.mark.parametrize("saved", [as_tables, as_networkx, as_graphml, as_records, as_tu, as_ogb])
@settings(max_examples=8)
@given(
    level=st.sampled_from(["node", "edge"]),
    kind=st.sampled_from(["constant", "per graph", "stray", "counter", "row number"]),
    seed=st.integers(0, 1000),
)
def test_graph_constants_and_counters_are_no_features(tmp_path_factory, saved, level, kind, seed):
    random = np.random.default_rng(seed)
    leaky = read_graphs(saved(tmp_path_factory.mktemp("a"), level, leaking_cells(kind, random).tolist()))
    assert (features(leaky), leaky.targets.to_series().to_list()) == ([], LABELS.tolist())
    measured = (random.normal(size=len(ROWS)) + ROW_LABELS).round(3).tolist()
    assert len(features(read_graphs(saved(tmp_path_factory.mktemp("b"), level, measured)))) == 1


def test_identical_graphs_score_at_chance_with_the_label_on_their_edges(tmp_path):
    folder = as_tables(tmp_path / "data", "edge", np.array(["well", "ill"])[ROW_LABELS])
    quick = {"folds": 2, "epochs": 20, "width": 16, "jobs": 1}
    assert acgl.train(folder, **quick).mean == 0.5
    assert acgl.train(folder, feature="f", **quick).mean == 1


def test_a_label_written_only_where_it_holds_is_no_feature_but_a_rare_mark_is(tmp_path):
    assert features(read_graphs(as_tables(tmp_path / "a", "edge", np.array(["", "ill"])[ROW_LABELS]))) == []
    marks = ["hub" if row[:2] in ((3, 1), (25, 2), (30, 0)) else "" for row in ROWS]
    assert features(read_graphs(as_tables(tmp_path / "b", "node", marks))) == ["f"]


def test_a_drawing_is_no_feature_but_a_size_alone_is():
    def read(**attributes):
        graph = nx.path_graph(3)
        for name, values in attributes.items():
            nx.set_node_attributes(graph, dict(enumerate(values)), name)
        return features(read_graphs(graph))

    assert read(size=[1, 2, 3], colour=["red", "blue", "red"]) == ["size", "colour"]
    assert read(size=[1, 2, 3], fill=["#ff0000", "#00FF00", "#ff0000"], mass=[1, 5, 2]) == ["mass"]
    assert read(**{name: [1, 9, 3] for name in ("r", "g", "b", "size", "x", "y")}) == []


def test_a_benchmarks_own_answers_are_left_out(tmp_path):
    tu_folder(tmp_path, node_attributes=[(1, 1, 0), (0, 0, 1), (1, 1, 0), (0, 0, 1), (1, 1, 0)])
    for path in tmp_path.glob("TOY_*"):
        path.rename(path.with_name(path.name.replace("TOY", "COLORS-3")))
    assert features(read_graphs(tmp_path)) == ["node_attribute_1", "node_attribute_2"]
    assert not [name for name in TU_NAMES if "_ct" in name]


def noisy(scale):
    return np.random.default_rng(0).normal(0, scale, len(ROWS))


def flipped(share):
    return ROW_LABELS ^ (np.random.default_rng(0).random(len(ROWS)) < share)


@pytest.mark.parametrize(
    ("cells", "looks"),
    [
        ((ROW_LABELS + noisy(0.05)).round(3), "a copy"),
        (np.array(["well", "ill"])[flipped(0.07)], "a copy"),
        (flipped(0.07) * 5, "a copy"),
        ([f"{label}-{row % 2}x" for row, label in enumerate(ROW_LABELS)], "a copy"),
        ((np.arange(len(ROWS)) + noisy(5)).round(2), "a counter"),
    ],
)
def test_a_copy_or_counter_that_is_left_stops_the_run(tmp_path, cells, looks):
    folder = as_tables(tmp_path / "data", "node", cells)
    with pytest.raises(AcglError, match=f"node feature 'f' .*{looks}.*--ignore 'f'.*--feature 'f'"):
        acgl.train(folder)
    kept = read_graphs(folder, ReadOptions(feature="f"))
    assert features(kept) == ["f"]
    check_leaks(kept, ReadOptions(feature="f"))


def test_a_quantity_in_other_units_stops_an_estimator():
    random = np.random.default_rng(0)
    masses = random.random(GRAPHS)
    graphs = as_networkx(None, "node", (1000 * np.repeat(masses, SIZE) + noisy(5)).tolist())
    with pytest.raises(AcglError, match="a copy"):
        acgl.ACGLRegressor().fit(graphs, masses)


@pytest.mark.parametrize(
    "cells",
    [np.exp(3 * ROW_LABELS + noisy(0.3)).round(2), np.array(["a", "b"])[flipped(0.2)], 4 * ROW_LABELS + noisy(0.1)],
)
def test_an_informative_feature_passes(tmp_path, cells):
    graphs = read_graphs(as_tables(tmp_path, "edge", cells))
    assert features(graphs) == ["f"]
    check_leaks(graphs, ReadOptions())


@pytest.mark.parametrize("name", ["MUTAG.zip", "PROTEINS.zip", "Mutagenicity.zip", "NCI1.zip", "enas"])
def test_benchmarks_keep_their_features(dataset, name):
    graphs = read_graphs(dataset(name), purpose=Purpose.TRAIN)
    assert graphs.node_features.width and not [note for note in graphs.notes if "one value per graph" in note]
    check_leaks(graphs.take(graphs_to_check(graphs.structure)), ReadOptions())


def test_a_sorted_stream_does_not_hide_a_graph_constant(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("acgl.data.formats.tables.edge_tables.LARGE_EDGES", 10)
    monkeypatch.setattr("acgl.data.parsing.chunks.PIECE_ROWS", 5 * SIZE)
    folder = as_tables(tmp_path / "data", "edge", np.array(["well", "ill"])[ROW_LABELS])
    run = acgl.train(folder, folds=2, epochs=1, width=8, jobs=1)
    assert run.record["schema"]["features"]["edge"] == {}
    assert "again, all at once" in capsys.readouterr().err
