"""Prediction reads columns as training settled them, and no command stops for a column that it does not use."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import acgl
from acgl.config.read_options import ReadOptions
from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError
from tests.data.samples import edge_lists, lines, ogb_folder, tu_folder, write


def reread(tmp_path, training_cells, new_cells, separator=";", **given):
    def table(name, cells):
        rows = [("source", "target", "km"), *(("a", f"n{place}", cell) for place, cell in enumerate(cells))]
        return write(tmp_path / name, lines(separator.join(row) for row in rows))

    schema = read_graphs(table("train.csv", training_cells)).schema
    new = read_graphs(table("new.csv", new_cells), ReadOptions(**given), Purpose.FEATURES, known=schema)
    return new.edge_features["km"].to_list()


def test_the_decimal_mark_is_that_of_training(tmp_path):
    assert reread(tmp_path, ["0,5", "1.200"], ["2.900"]) == [2900]
    assert reread(tmp_path, ["0,5", "1.200"], ["2.900", "850,5"]) == [2900, 850.5]
    assert reread(tmp_path, ["0.5", "1.200"], ["2.900"]) == [2.9]


def test_the_other_decimal_mark_is_read_unless_a_cell_could_be_either(tmp_path):
    assert reread(tmp_path, ["0.5"], ["0,25", "3"]) == [0.25, 3]
    for cells in (["2,900"], ["2.900", "0,25"]):
        with pytest.raises(AcglError, match=r"line 2: .*--decimal"):
            reread(tmp_path, ["0.5"], cells)
    assert reread(tmp_path, ["0.5"], ["2,900"], decimal="comma") == [2.9]


def test_kinds_and_units_are_those_of_training(tmp_path):
    assert reread(tmp_path, ["x", "y", "1"], ["1", "2.0"]) == ["1", "2"]
    assert reread(tmp_path, ["1.5 km", "2 km", "9 km"], ["3 km", "4"]) == [3, 4]
    with pytest.raises(AcglError, match="line 2: 'km' was numeric in training, but here it holds '3 m'"):
        reread(tmp_path, ["1.5 km", "2 km", "9 km"], ["3 m"])


def edge_table(seed, count):
    """Graphs whose edges have a number, a category and a repeated listing, and which have an age."""
    random, rows = np.random.default_rng(seed), []
    for graph in range(count):
        pairs = [(node, int(random.integers(node))) for node in range(1, random.integers(2, 7))]
        age = int(random.integers(90))
        for source, target in [*pairs, pairs[0]]:
            kind = str(random.choice(["road", "rail", "path", "7"]))
            rows.append((f"{seed}-{graph}", source, target, round(random.random(), 2), kind, age, graph % 2))
    return pl.DataFrame(rows, ["graph_id", "source", "target", "km", "kind", "age", "label"], orient="row")


@pytest.fixture(scope="module")
def edge_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edge-run")
    options = {"feature": "age", "epochs": 2, "width": 16, "folds": 2, "jobs": 1, "cache": folder / "cache"}
    return acgl.train(edge_table(0, 16), out=folder / "run", **options)


@settings(max_examples=10)
@given(seed=st.integers(1, 1000))
def test_neither_the_order_of_rows_nor_other_rows_change_a_prediction(edge_run, tmp_path_factory, seed):
    def predict(table):
        table.write_csv(path := tmp_path_factory.mktemp("new") / "edges.csv")
        rows = acgl.predict(edge_run, path, cache=edge_run.path.parent / "cache", jobs=1)
        return rows.filter(graph_id=f"{seed}-0")["probability_1"]

    alone = edge_table(seed, 1)
    mixed = pl.concat([edge_table(seed + 1, 4), alone]).sample(fraction=1, shuffle=True, seed=seed)
    assert_allclose(predict(mixed.with_columns(remark=pl.lit(">3"))), predict(alone), atol=1e-5)


@pytest.mark.parametrize("spelling", ["{}.0", "{}.00"])
def test_an_id_saved_as_a_float_is_the_same_node(tmp_path, spelling):
    rows = [(spelling.format(7), node, spelling.format((node + 1) % 3)) for node in range(3)]
    graphs = read_graphs(
        write(tmp_path / "e.csv", lines([("graph_id", "source", "target"), *rows, (7, "1e+05", 100000)]))
    )
    assert graphs.node_ids.to_list() == ["0", "1", "2", "100000"]
    assert edge_lists(graphs) == [[(0, 1), (0, 2), (1, 2)]]


def test_precompute_reads_no_column(tmp_path):
    streets = nx.Graph([(0, 1, {"lanes": "2"}), (1, 2, {"lanes": "['3', '2']"}), (2, 3, {"lanes": "1"})])
    records = [{"edge_index": [[0], [1]], "node_feat": [[1], [1, 2], []], "edge_attr": ["x"]}]
    tu = tu_folder(tmp_path / "tu", node_labels="0\n0, 1\n")
    ogb = ogb_folder(tmp_path / "ogb", **{"raw/edge-feat": ["a"]})
    assert [acgl.precompute(data, jobs=1).nodes for data in (streets, records, tu, ogb)] == [4, 3, 5, 6]


def test_a_ragged_column_stops_only_who_uses_it(tmp_path):
    frame = pl.DataFrame({"edge_index": [[[0], [1]]] * 2, "mass": [1.5, 2.5], "per_atom": ["[1, 2]", "[1]"]})
    assert read_graphs(frame, ReadOptions(target="mass"), purpose=Purpose.TRAIN).targets.columns == ["mass"]
    with pytest.raises(AcglError, match="row 1: 'per_atom' has 1 value here but 2"):
        read_graphs(frame, ReadOptions(target="mass", feature="per_atom"), purpose=Purpose.TRAIN)
    ragged = tu_folder(tmp_path, node_labels="0\n0, 1\n")
    assert read_graphs(ragged, ReadOptions(ignore="node_label"), purpose=Purpose.TRAIN).node_features.width == 0
