"""Prediction hands back the columns and the labels that it is asked for, row by row."""

import networkx as nx
import polars as pl
import pytest

from acgl.config.read_options import ReadOptions
from acgl.data.parsing.raw_table import CHUNK_ROWS
from acgl.data.read import Pieces, Purpose, RunTargets, read_graphs
from acgl.errors import AcglError
from tests.data.samples import FORMATS, LABELS, write

ASSAY = "id,smiles,batch,ic50,note\n007,CCO.Cl,01,>10 nM,=1+1\n8,nonsense,02,2.5 nM,\n9,OCC,1.50,3.5 nM,x\n"


def predicted(source, options=None, trained_on=None, **asked):
    options = ReadOptions(**options or {})
    schema = read_graphs(trained_on or source, options, jobs=1).schema
    return read_graphs(source, options, Purpose.FEATURES, known=schema, jobs=1, **asked)


def test_kept_columns_are_as_written_and_include_rejected_rows(tmp_path):
    path = write(tmp_path / "assay.csv", ASSAY)
    kept = predicted(path, {"target": "ic50", "ignore": "note"}, keep=["*"]).kept
    assert kept.equals(pl.read_csv(path, infer_schema=False))
    assert predicted(path, keep=["IC50", "id", "i*"]).kept.columns == ["ic50", "id"]
    with pytest.raises(AcglError, match=r"--keep 'lot' names no column of assay \(found: id, smiles, batch"):
        predicted(path, keep=["lot"])


@pytest.mark.parametrize("name", sorted(set(FORMATS) - {"pyg"}))
def test_every_format_gives_its_labels_and_keeps_its_columns(tmp_path, name):
    source = FORMATS[name](tmp_path)
    (target,) = read_graphs(source).targets.columns
    graphs = predicted(source, keep=[target], targets=RunTargets([target], [False]))
    assert graphs.targets[target].to_list() == graphs.kept[target].reshape((-1,)).cast(int).to_list() == LABELS


def test_attributes_of_graphs_keep_their_types():
    graphs = [nx.Graph([(0, 1)], id="a", age=30), nx.Graph(id="b", age=41)]
    assert predicted(graphs, keep=["age", "id"]).kept.rows() == [(30, "a"), (41, "b")]


def test_labels_come_under_the_runs_names_with_their_bounds(tmp_path):
    path = write(tmp_path / "assay.csv", ASSAY)
    graphs = predicted(path, targets=RunTargets(["potency", "lot"], [False, True], ["ic50", "batch"]))
    assert graphs.targets.to_dict(as_series=False) == {"potency": [10, 3.5], "lot": ["01", "1.50"]}
    assert graphs.bounds(["potency", "lot"]).tolist() == [[1, 0], [0, 0]]


def test_labels_in_another_unit_or_in_words_are_refused(tmp_path):
    trained_on = write(tmp_path / "assay.csv", ASSAY)
    for cell, message in ((">1 uM", "is in uM, but the run was trained on nM"), ("low", "line 2: the run predicts a")):
        path = write(tmp_path / "new.csv", f"smiles,ic50\nCC,{cell}\n")
        with pytest.raises(AcglError, match=message):
            predicted(path, {"target": "ic50"}, trained_on, targets=RunTargets(["ic50"], [False]))


def test_a_column_that_a_later_piece_lacks_is_empty_there():
    bare = {"edge_index": [[0], [1]]}
    records = [bare | {"name": "first", "y": 1.5}] + [bare] * CHUNK_ROWS
    schema = read_graphs(records[:1]).schema
    _, last = Pieces(records, None, Purpose.FEATURES, known=schema, keep=["name"], targets=RunTargets(["y"], [False]))
    assert last.kept["name"].equals(pl.Series([None], dtype=pl.String), check_dtypes=True)
    assert last.targets.rows() == [(None,)]
