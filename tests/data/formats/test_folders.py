import json

import polars as pl
import pytest

from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError
from tests.data.samples import edge_lists, lines, read_chunks, tables_folder, write, zipped

META = """dataset_name: toy
separator: ':'
edge_data:
- file_name: bonds.csv
  graph_id_field: case
  src_id_field: head
  dst_id_field: tail
node_data:
- file_name: parts.csv
  graph_id_field: case
  node_id_field: part
graph_data:
  file_name: cases.csv
  graph_id_field: case
"""
DGL_TABLES = {
    "bonds": "case:head:tail:target\n0:0:1:0.5,1,2\n0:1:2:1.5,0,3\n1:1:0:2.5,4,1\n",
    "parts": "case:part\n0:0\n0:1\n0:2\n1:0\n1:1\n1:2\n",
    "cases": "case:label\n0:ill\n1:well\n",
}


def parts_of(graphs):
    return [getattr(graphs.official_split, part).tolist() for part in ("train", "valid", "test")]


def paths_folder(folder, files):
    """Write to each file paths of the given sizes, each labelled with a tenth of its size."""
    for name, sizes in files.items():
        records = [{"edge_index": [[*range(size - 1)], [*range(1, size)]], "y": [size / 10]} for size in sizes]
        path = write(folder / name, lines(map(json.dumps, records)))
        if path.suffix == ".parquet":
            pl.DataFrame(records).write_parquet(path)
        elif path.suffix == ".csv":
            write(path, lines(["smiles,y", *(("C" * size, size / 10) for size in sizes)]))
    write(folder / "README.md", "# Paths\n")
    write(folder / "dataset_infos.json", "{}")
    return folder


@pytest.mark.parametrize(
    "names",
    [
        [
            f"data/{stem}.parquet"
            for stem in (
                "train-00000-of-00002",
                "train-00001-of-00002",
                "val-00000-of-00001",
                "test-00000-of-00001-ab12",
            )
        ],
        [f"default/{stem}.parquet" for stem in ("train/0000", "train/0001", "validation/0000", "test/0000")],
        ["train_0.jsonl", "train_01.jsonl", "dev.jsonl", "test.jsonl"],
        ["logp_train.csv", "logp_train_val.csv", "logp_valid.csv", "logp_Test.csv"],
    ],
)
def test_files_named_for_the_split_are_one_dataset_with_that_split(tmp_path, names):
    folder = paths_folder(tmp_path / "set", dict(zip(names, [[2, 9], [4], [7], [3]], strict=True)))
    for source in (folder, zipped(folder, tmp_path / "set.zip", "set/")):
        graphs = read_graphs(source, purpose=Purpose.TRAIN, jobs=1)
        assert graphs.structure.node_counts.tolist() == [2, 9, 4, 7, 3]
        assert graphs.targets["y"].to_list() == [0.2, 0.9, 0.4, 0.7, 0.3]
        assert parts_of(graphs) == [[0, 1, 2], [3], [4]]
    assert [row for piece in read_chunks(folder, jobs=1) for row in piece.rows] == [0, 1, 2, 3, 4]


def test_shards_without_a_split_are_joined(tmp_path):
    graphs = read_graphs(paths_folder(tmp_path, {"full-00000-of-00002.jsonl": [2], "full-00001-of-00002.jsonl": [5]}))
    assert graphs.structure.node_counts.tolist() == [2, 5]
    assert graphs.official_split is None


def test_parts_may_order_and_case_their_columns_differently(tmp_path):
    graphs = read_graphs(tables_folder(tmp_path, train="smiles,y\nCC,0.5\n", test="Y,SMILES\n1.5,CCC\n"), jobs=1)
    assert (graphs.structure.node_counts.tolist(), graphs.targets["y"].to_list()) == ([2, 3], [0.5, 1.5])


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"train-00000-of-00002": "smiles\nC\n", "test": "smiles\nC\n"}, "is one of 2 files, but .* holds 1"),
        ({"a_train": "smiles\nC\n", "b_train": "smiles\nC\n"}, "parts of 2 datasets"),
        ({"train": "smiles\nC\n", "test": "formula\nCH4\n"}, r"test\.csv has no column of SMILES"),
        ({"train": "graph,src,dst\n0,a,b\n", "test": "graph,src,dst\n0,a,c\n"}, "lists edges"),
        ({"train": "smiles,y\nC,.5\nN,1.5\nO,2.25\n", "test": "smiles,y\nCC,oops\n"}, r"test\.csv, line 2: .*oops"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(tmp_path, tables, message):
    with pytest.raises(AcglError, match=message):
        read_graphs(tables_folder(tmp_path, **tables), purpose=Purpose.TRAIN, jobs=1)


def test_dgl_tables_are_found_and_named_by_their_description(tmp_path):
    write(tables_folder(tmp_path, **DGL_TABLES) / "meta.yaml", META)
    graphs = read_graphs(tmp_path, purpose=Purpose.TRAIN)
    assert graphs.structure.node_counts.tolist() == [3, 3]
    assert edge_lists(graphs) == [[(0, 1), (1, 2)], [(0, 1)]]
    assert graphs.edge_features.rows() == [(0.5, 1, 2), (1.5, 0, 3), (2.5, 4, 1)]
    assert graphs.targets["label"].to_list() == ["ill", "well"]


@pytest.mark.parametrize("described", [False, True])
def test_dgl_default_names(tmp_path, described):
    tables_folder(tmp_path, edges_0="src_id,dst_id\n0,1\n", nodes_0="node_id\n0\n1\n2\n")
    if described:
        write(tmp_path / "meta.yaml", "edge_data: [{file_name: ./edges_0.csv}]\nnode_data: [{file_name: nodes_0.csv}]")
    graphs = read_graphs(tmp_path)
    assert (graphs.structure.node_counts.tolist(), edge_lists(graphs)) == ([3], [[(0, 1)]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("node_data:", "- file_name: more.csv\nnode_data:", "heterogeneous graphs: edge_data lists bonds.csv, more"),
        ("parts.csv", "../parts.csv", "names '../parts.csv', which is not there"),
        ("head", "start", "no column 'start', which meta.yaml gives as src_id_field"),
        ("':'", "'::'", "the separator should be one character"),
        ("toy", "[toy", "as YAML"),
    ],
)
def test_a_dgl_description_that_cannot_be_followed_is_refused(tmp_path, old, new, message):
    write(tables_folder(tmp_path, **DGL_TABLES) / "meta.yaml", META.replace(old, new))
    with pytest.raises(AcglError, match=message):
        read_graphs(tmp_path)
