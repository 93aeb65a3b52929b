import tracemalloc
import zipfile

import numpy as np
import pytest

from acgl.config.read_options import ReadOptions
from acgl.data.parsing import input_files as members
from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError
from tests.data.samples import edge_lists, tu_folder, write, zipped

CLEAN = [[(0, 1), (1, 2)], [(0, 1)]]


def test_ids_are_the_files_own_numbers(tmp_path):
    graphs = read_graphs(tu_folder(tmp_path))
    assert graphs.graph_ids.to_list() == [1, 2]
    assert graphs.node_ids.to_list() == [1, 2, 3, 4, 5]
    assert graphs.task == "classification"


def test_trailing_isolated_nodes_and_an_edgeless_last_graph_are_kept(tmp_path):
    graphs = read_graphs(tu_folder(tmp_path, A=[(1, 2)]))
    assert graphs.structure.node_counts.tolist() == [3, 2]
    assert edge_lists(graphs) == [[(0, 1)], []]


def test_a_set_with_no_edges_at_all_reads(tmp_path):
    graphs = read_graphs(tu_folder(tmp_path, A="", edge_labels=""))
    assert (edge_lists(graphs), graphs.notes) == ([[], []], ("No graph has an edge.",))


def test_an_extension_in_capitals_hides_no_file(tmp_path):
    for file in tu_folder(tmp_path).glob("*.txt"):
        file.rename(file.with_suffix(".TXT"))
    assert read_graphs(tmp_path).targets.height == 2


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: (text + "\n \n\n").encode(),
        lambda text: text.replace("\n", " \n\n").encode(),
        lambda text: text.replace(", ", ",").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_line_ends_padding_and_encodings_change_nothing(tmp_path, resave):
    folder = tu_folder(tmp_path, node_labels=[5, 6, 7, 8, 9], edge_attributes=[(0.5, 1), (1.5, 2), (2.5, 3)])
    for file in folder.glob("*.txt"):
        file.write_bytes(resave(file.read_text()))
    graphs = read_graphs(folder)
    assert edge_lists(graphs) == CLEAN
    assert graphs.targets["graph_label"].to_list() == [1, -1]
    assert graphs.node_features["node_label"].to_list() == [5, 6, 7, 8, 9]
    assert graphs.edge_features.rows() == [(0.5, 1), (1.5, 2), (2.5, 3)]


@pytest.mark.parametrize(("both_ways", "times"), [(False, 1), (True, 1), (True, 2)])
def test_edges_listed_more_than_once_give_one_edge_and_unsummed_features(tmp_path, both_ways, times):
    rows = [(4, 5, 3.5), (3, 2, 2.5), (1, 2, 1.5)]
    rows = (rows + [(v, u, value) for u, v, value in rows if both_ways]) * times
    graphs = read_graphs(tu_folder(tmp_path, A=[row[:2] for row in rows], edge_attributes=[row[2] for row in rows]))
    assert edge_lists(graphs) == CLEAN
    assert graphs.edge_features["edge_attribute"].to_list() == [1.5, 2.5, 3.5]


def test_loops_and_mixed_directions_are_reported(tmp_path):
    graphs = read_graphs(tu_folder(tmp_path, A=[(1, 2), (2, 1), (2, 3), (4, 5), (5, 5), (5, 5)]))
    assert edge_lists(graphs) == CLEAN
    assert graphs.notes == ("Ignored 2 self-loops.",) and graphs.edge_reading.startswith("undirected")


def test_nodes_of_a_graph_need_not_be_consecutive(tmp_path):
    folder = tu_folder(tmp_path, A=[(1, 3), (3, 5), (2, 4)], graph_indicator=[1, 2, 1, 2, 1], node_labels=range(5))
    graphs = read_graphs(folder)
    assert edge_lists(graphs) == CLEAN
    assert graphs.node_ids.to_list() == [1, 3, 5, 2, 4]
    assert graphs.node_features["node_label"].to_list() == [0, 2, 4, 1, 3]


def test_a_graph_without_nodes_is_reported_by_id(tmp_path):
    graphs = read_graphs(tu_folder(tmp_path, graph_indicator=[1, 1, 1, 3, 3], graph_labels=[7, 8, 9]))
    assert graphs.rejected.rows() == [(1, "2", "the graph has no nodes")]
    assert graphs.rows.tolist() == [0, 2]
    assert graphs.targets["graph_label"].to_list() == [7, 9]


@pytest.mark.parametrize("labels", [[-1, 1], [1, 2], ["toxic", "safe"], ["007", "7"]])
def test_labels_stay_as_typed(tmp_path, labels):
    assert read_graphs(tu_folder(tmp_path, graph_labels=labels)).targets["graph_label"].to_list() == labels


def test_options_pick_between_labels_and_attributes(tmp_path):
    folder = tu_folder(tmp_path, graph_attributes=[0.5, 2], node_labels=[0] * 5, node_attributes=[(1, 2)] * 5)
    default = read_graphs(folder, purpose=Purpose.TRAIN)
    assert (default.targets.columns, default.task) == (["graph_label"], "classification")
    assert default.node_features.columns == ["node_label", "node_attribute_0", "node_attribute_1"]
    assert default.graph_features.width == 0
    assert "Not used: graph_attribute" in " ".join(default.notes)
    assert "both node labels and attributes" in " ".join(default.notes)

    picked = read_graphs(folder, ReadOptions(target="graph_attribute", ignore="node_attribute"), purpose=Purpose.TRAIN)
    assert (picked.targets.rows(), picked.task) == ([(0.5,), (2.0,)], "regression")
    assert picked.node_features.columns == ["node_label"]


def test_labels_are_optional_except_for_training(tmp_path):
    folder = tu_folder(tmp_path, graph_labels=None)
    assert read_graphs(folder).targets.width == 0
    with pytest.raises(AcglError, match="no labels"):
        read_graphs(folder, purpose=Purpose.TRAIN)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"A": [(1, 2), (3, 4)]}, r"TOY_A.txt, line 2: .* joins two graphs, 1 and 2"),
        ({"A": "\n1, 2\n\n5, 6\n"}, r"TOY_A.txt, line 4: .* out of range"),
        ({"A": [(0, 1)]}, r"TOY_A.txt, line 1: .* out of range"),
        ({"A": [(1, 10**12)]}, r"TOY_A.txt, line 1: .* out of range"),
        ({"A": [(1, 10**30)]}, r"TOY_A.txt, line 1: .* whole number"),
        ({"A": "1, 2\n2,"}, r"TOY_A.txt, line 2: .* whole number"),
        ({"A": "1, 2\n2, 3, 1\n"}, r"TOY_A.txt, line 2: found 3 values where 2"),
        ({"A": "1, 2\n2, x\n"}, r"TOY_A.txt, line 2: found 'x'"),
        ({"A": None}, r"needs TOY_A.txt"),
        ({"graph_indicator": None}, r"needs TOY_graph_indicator.txt"),
        ({"graph_indicator": ""}, r"TOY_graph_indicator.txt is empty"),
        ({"graph_indicator": [1, 1, 1, 2, 10**12]}, r"TOY_graph_indicator.txt, line 5: .* out of range"),
        ({"graph_labels": [1]}, r"TOY_graph_labels.txt: the file has 1 line .* 2 graphs"),
        ({"graph_labels": [1, 1, 1]}, r"TOY_graph_labels.txt, line 3: .* 2 graphs"),
        ({"node_labels": [1, 1]}, r"TOY_node_labels.txt: .* 5 nodes"),
        ({"edge_attributes": [1, 2]}, r"TOY_edge_attributes.txt: .* 3 edges"),
        ({"node_attributes": "1, 2\n1\n"}, r"TOY_node_attributes.txt, line 2: found 1 value where 2"),
    ],
)
def test_an_inconsistent_set_is_refused_by_file_line_and_cause(tmp_path, files, message):
    tracemalloc.start()
    try:
        with pytest.raises(AcglError, match=message):
            read_graphs(tu_folder(tmp_path, **files))
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_odd_and_stray_zip_members_do_no_harm(tmp_path):
    path = zipped(tu_folder(tmp_path / "in" / "TOY"), tmp_path / "in" / "TOY.zip", "TOY//")
    with zipfile.ZipFile(path, "a") as archive:
        for name in ["TOY//README.txt~", "__MACOSX/TOY/._TOY_A.txt", "../escaped.txt", f"{tmp_path}/absolute.txt"]:
            archive.writestr(name, "x")
    before = set(tmp_path.rglob("*"))
    assert edge_lists(read_graphs(path)) == CLEAN
    assert set(tmp_path.rglob("*")) == before


def test_a_truncated_or_damaged_zip_is_refused(tmp_path):
    path = zipped(tu_folder(tmp_path / "TOY"), tmp_path / "TOY.zip")
    content = path.read_bytes()
    for damaged in [content[: len(content) // 2], content[:42] + b"\xff\xff" + content[44:]]:
        path.write_bytes(damaged)
        with pytest.raises(AcglError, match=r"TOY.zip: it is .*cut short"):
            read_graphs(path)


def test_a_zip_member_may_expand_only_so_far(tmp_path, monkeypatch):
    monkeypatch.setattr(members, "FREE_EXPANDED_BYTES", 1000)
    monkeypatch.setattr(members, "MAX_EXPANSION", 2)
    folder = tu_folder(tmp_path / "TOY", A=[(1, 2)] * 1000)
    with pytest.raises(AcglError, match=r"TOY.zip expands to more than"):
        read_graphs(zipped(folder, tmp_path / "TOY.zip"))
    assert len(read_graphs(folder)) == 2


def test_two_sets_in_one_folder_are_refused(tmp_path):
    write(tu_folder(tmp_path) / "OTHER_A.txt", "1, 2\n")
    with pytest.raises(AcglError, match="2 datasets"):
        read_graphs(tmp_path)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("MUTAG", (188, 3371, 3721)), ("Mutagenicity", (4337, 131488, 133447)), ("IMDB-MULTI", (1500, 19502, 98903))],
)
def test_benchmarks_have_their_published_sizes(dataset, name, sizes):
    graphs = read_graphs(dataset(f"{name}.zip"), purpose=Purpose.TRAIN)
    assert (len(graphs), graphs.structure.num_nodes, len(graphs.structure.edges)) == sizes


def test_mutag_equals_pygs_reading(dataset, tmp_path):
    from torch_geometric.datasets import TUDataset

    with zipfile.ZipFile(dataset("MUTAG.zip")) as archive:
        for name in archive.namelist():
            write(tmp_path / "MUTAG" / "raw" / name.rpartition("/")[2], archive.read(name).decode("latin-1"))
    theirs, ours = read_graphs(TUDataset(tmp_path, "MUTAG")), read_graphs(tmp_path / "MUTAG")
    assert edge_lists(theirs) == edge_lists(ours)
    assert np.array_equal(theirs.node_features.to_numpy().argmax(1), ours.node_features["node_label"])
    assert np.array_equal(theirs.edge_features.to_numpy().argmax(1), ours.edge_features["edge_label"])
