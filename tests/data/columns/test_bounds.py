"""Bounds and weights reach the graphs that they were written for, and nothing else."""

import json

import numpy as np
import polars as pl
import pytest

from acgl.config.read_options import ReadOptions
from acgl.data.formats import rows
from acgl.data.read import Pieces, Purpose, read_graphs
from acgl.data.spill import Spill
from acgl.errors import AcglError
from tests.data.columns.test_labels import read
from tests.data.samples import lines, tables_folder, workbook, write


def labels(graphs, target):
    sides = graphs.bounds([target])
    return graphs.targets[target].to_list(), None if sides is None else sides[:, 0].tolist()


@pytest.mark.parametrize(
    ("cells", "numbers", "sides"),
    [
        ([">10", "<0.5", ">=10", "≤ 3", "=4.2", "~3", "NA"], [10, 0.5, 10, 3, 4.2, 3, None], [1, -1, 1, -1, 0, 0, 0]),
        (["> 10 uM", "5 uM", "2uM"], [10, 5, 2], [1, 0, 0]),
        (["<1,5", "2", ">1.000,5"], [1.5, 2, 1000.5], [-1, 0, 1]),
        (["<-2", "1e-3", ">10,000.5"], [-2, 0.001, 10000.5], [-1, 0, 1]),
        (["=1.5", "~2", "3"], [1.5, 2, 3], None),
    ],
)
def test_a_sign_before_a_number_is_a_bound(cells, numbers, sides):
    assert labels(read(ic50=cells), "ic50") == (numbers, sides)


@pytest.mark.parametrize(
    "classes", [["<10", "10-100", ">100"], ["<5", ">=5"], ["0", "1-5", ">5"], ["low", ">3", "mid"]]
)
def test_classes_that_look_like_bounds_stay_classes(classes):
    assert labels(read(band=classes * 4), "band") == (classes * 4, None)


def test_a_unit_on_the_bounds_alone_must_be_the_columns_own():
    cells = ["1.5", "> 10 uM", "2.5"]
    assert labels(read(**{"IC50 (µM)": cells}), "IC50 (µM)") == ([1.5, 10, 2.5], [0, 1, 0])
    with pytest.raises(AcglError, match="row 1: 'IC50 nM' holds '> 10 uM'"):
        read(**{"IC50 nM": cells})


def test_the_cell_at_fault_is_named_and_not_a_bound():
    with pytest.raises(AcglError, match="row 3: 'y' holds 'inactive'"):
        read(y=[">10", "1.5", "2.5", "inactive", "3.5", "4.5"])


def test_bounds_are_read_from_every_kind_of_file(tmp_path):
    cells = [1.5, ">10", "<0.1"]
    table = [("smiles", "y"), *zip(["C", "CC", "CCC"], cells, strict=True)]
    atom = "\n\n\n  1  0  0  0  0  0  0  0  0  0999 V2000\n    0.0000    0.0000    0.0000 C   0  0\nM  END\n"
    sources = [
        write(tmp_path / "a.csv", lines(table)),
        write(tmp_path / "a.smi", "".join(f"CC m{row} {cell}\n" for row, cell in enumerate(cells))),
        workbook(tmp_path / "a.xlsx", {"assay": table}),
        write(tmp_path / "a.sdf", "".join(f"{atom}> <y>\n{cell}\n\n$$$$\n" for cell in cells)),
        write(tmp_path / "a.jsonl", lines(json.dumps({"edge_index": [[0], [1]], "y": [cell]}) for cell in cells)),
        write(tmp_path / "e.csv", lines([("graph", "from", "to", "y"), *((g, 0, 1, y) for g, y in enumerate(cells))])),
    ]
    options = {"e.csv": ReadOptions(target="y")}
    for source in sources:
        graphs = read_graphs(source, options.get(source.name), Purpose.TRAIN, jobs=1)
        assert labels(graphs, graphs.targets.columns[0]) == ([1.5, 10, 0.1], [0, 1, -1]), source


def test_a_vector_of_labels_may_hold_bounds():
    records = [{"edge_index": [[0], [1]], "y": y} for y in ([1.5, ">10"], [None, 2], [3, "<1"])]
    graphs = read_graphs(records, purpose=Purpose.TRAIN)
    assert [labels(graphs, "y_0"), labels(graphs, "y_1")] == [([1.5, None, 3], None), ([10, 2, 1], [1, 0, -1])]


def test_a_column_of_relations_belongs_to_its_own_numbers():
    columns = {"Standard Relation": ["'='", "'>'", "'<='", None], "Standard Value": [1, 9, 3, 4]}
    assert labels(read(**columns), "Standard Value") == ([1, 9, 3, 4], [0, 1, -1, 0])
    columns |= {"pChEMBL Value": [9.0, None, None, 8.4], "mass": [1.5, 2, 3, 4]}
    graphs = read({"target": ("Standard Value", "pChEMBL Value"), "feature": "*"}, **columns)
    assert graphs.bounds(graphs.targets.columns).T.tolist() == [[0, 1, -1, 0], [0, 0, 0, 0]]
    assert graphs.graph_features.columns == ["mass"]
    with pytest.raises(AcglError, match="part of the label"):
        read({"target": "Standard Value", "feature": "Standard Relation"}, **columns)


def test_relations_follow_or_precede_their_numbers():
    first, second = [">", "=", "="], ["=", "=", "<"]
    numbers = [1.5, 2.5, 3.5]
    for columns in (
        {"p": first, "a": numbers, "q": second, "b": numbers},
        {"a": numbers, "p": first, "b": numbers, "q": second},
    ):
        assert read({"target": ("a", "b")}, **columns).bounds(["a", "b"]).T.tolist() == [[1, 0, 0], [0, 0, -1]]


def test_relations_between_two_columns_of_numbers_need_a_name():
    with pytest.raises(AcglError, match="could belong to 'ic50' or to 'year'"):
        read({"target": "ic50"}, ic50=[1.5, 9], relation=["=", ">"], year=[2001, 2002])
    graphs = read({"target": "ic50"}, ic50=[1.5, 9], ic50_relation=["=", ">"], year=[2001, 2002])
    assert labels(graphs, "ic50") == ([1.5, 9], [0, 1])


def test_the_relation_of_a_concentration_is_not_taken_for_that_of_its_logarithm():
    with pytest.raises(AcglError, match="Swap < and >"):
        read(relation=["=", "=", ">"], pIC50=[7.5, 6.5, 5.0])
    assert labels(read(relation=["=", "=", "<"], pIC50=[7.5, 6.5, 5.0]), "pIC50")[1] == [0, 0, -1]


def test_bounds_and_weights_survive_a_stream_and_a_spill(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "LARGE_ROWS", 2)
    table = [("smiles", "y", "w"), ("C", 1.5, 1), ("bad", ">7", 2), ("CC", ">10", 3), ("CCC", "<1", 0.5)]
    pieces = Pieces(write(tmp_path / "a.csv", lines(table)), ReadOptions(sample_weight="w"), Purpose.TRAIN, jobs=1)
    spill, outline = Spill.write(pieces, tmp_path)
    graphs = spill.take(pieces.finished(outline), np.array([2, 0, 1])).take(np.array([2, 0]))
    assert labels(graphs, "y") == ([10, 1], [1, -1])
    assert graphs.annotations["sample_weight"].to_list() == [3, 0.5]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1], "row 1: 'w' holds -1"),
        ([1.0, float("inf"), 1.0], "row 1: 'w' holds inf"),
        (["1", "high", "1"], "row 1: 'w' holds 'high'"),
        ([1, None, 1], "row 1: this graph has a label, but no weight"),
        ([0, 0, 1], "0 for every labelled graph"),
    ],
)
def test_unusable_weights_are_refused(weights, message):
    with pytest.raises(AcglError, match=message):
        read({"sample_weight": "w"}, y=[1.5, 2.5, None], w=weights)


def test_weights_are_neither_features_nor_targets():
    graphs = read({"sample_weight": "w", "feature": "w*"}, score=[1.5, 2.5, None], w=["2", "0,5", None])
    assert graphs.annotations["sample_weight"].equals(pl.Series([2.0, 0.5, 0.0]))
    assert (graphs.targets.columns, graphs.graph_features.columns) == (["score"], [])


def test_the_weights_of_graphs_and_of_edges_stay_apart(tmp_path):
    edges = "graph_id,source,target,weight\na,0,1,5\nb,0,1,7\n"
    both = tables_folder(tmp_path / "both", edges=edges, graphs="graph_id,y,weight\na,0,1\nb,1,2\n")
    alone = tables_folder(tmp_path / "alone", edges=edges, graphs="graph_id,y\na,0\nb,1\n")
    graphs = read_graphs(both, ReadOptions(sample_weight="weight"), Purpose.TRAIN)
    assert (graphs.annotations["sample_weight"].to_list(), graphs.structure.weights.tolist()) == ([1, 2], [5, 7])
    graphs = read_graphs(alone, ReadOptions(sample_weight="weight"), Purpose.TRAIN)
    assert (graphs.annotations["sample_weight"].to_list(), graphs.structure.weights) == ([5, 7], None)
    with pytest.raises(AcglError, match="pass --sample-weight"):
        read({"weight": "w"}, y=[0, 1], w=[1, 2])
