import networkx as nx
import polars as pl
import pytest
from numpy.testing import assert_allclose

from acgl.api.precompute import precompute
from acgl.errors import AcglError
from acgl.measures import DEFAULT_MEASURES
from tests.conftest import stored_folder


def write_tu_path(folder, size):
    folder.mkdir()
    (folder / f"{folder.name}_A.txt").write_text("".join(f"{n}, {n + 1}\n{n + 1}, {n}\n" for n in range(1, size)))
    (folder / f"{folder.name}_graph_indicator.txt").write_text("1\n" * size)
    (folder / f"{folder.name}_graph_labels.txt").write_text("1\n")
    return folder


@pytest.mark.parametrize(("name", "read"), [("out.parquet", pl.read_parquet), ("out.csv", pl.read_csv)])
def test_out_has_a_row_per_node_under_the_users_ids(name, read):
    result = precompute([nx.path_graph("cab"), nx.star_graph("wxyz")], out=name)
    table = read(name)
    assert table.columns == ["graph_id", "node_id", *DEFAULT_MEASURES]
    assert table["graph_id"].to_list() == [0] * 3 + [1] * 4
    assert "".join(table["node_id"]) == "cabwxyz"
    assert_allclose(table["degree"], [1 / 2, 1, 1 / 2, 1, 1 / 3, 1 / 3, 1 / 3])
    summary = result.summary()
    assert [summary[key] for key in ["graphs", "nodes", "computed", "reused"]] == [2, 7, 2, 0]
    assert summary["compute_seconds"] > 0


def test_several_datasets_share_one_output_and_one_cache(tmp_path):
    folders = [write_tu_path(tmp_path / name, size) for name, size in [("A", 2), ("B", 3), ("copy", 2)]]
    results = precompute(folders, out="out.parquet", measures=["degree"])
    assert [result.reused for result in results] == [0, 0, 1]
    table = pl.read_parquet("out.parquet")
    assert table.columns == ["dataset", "graph_id", "node_id", "degree"]
    assert table["dataset"].to_list() == ["A", "A", "B", "B", "B", "copy", "copy"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "out.xlsx"}, "out.xlsx"),
        ({"engine": "igraph"}, "Unknown engine 'igraph'"),
        ({"measures": ["degre"]}, "Unknown measure 'degre'"),
        ({"jobs": 0}, "jobs must be at least 1"),
        ({"measure": "degree"}, "Unknown option 'measure'"),
    ],
)
def test_bad_options_are_refused_before_any_work(options, message):
    with pytest.raises(AcglError, match=message):
        precompute([nx.path_graph(3)], **options)
    assert not stored_folder().exists()


def test_an_input_is_never_overwritten(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target\n1,2\n")
    with pytest.raises(AcglError, match="also an input"):
        precompute(tmp_path / "edges.csv", out="edges.csv")
