import gc
import json

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch
from torch_geometric.data import Batch, Data, HeteroData

from acgl.config.read_options import ReadOptions
from acgl.data.parsing.raw_table import CHUNK_ROWS
from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError
from tests.data.samples import as_graph_files, edge_lists, lines, read_chunks, write

RECORDS = [
    {"edge_index": [[1, 0], [0, 1]], "node_feat": [[1, 2], [3, 4], [5, 6]], "edge_attr": [[7], [7]], "y": [1, None]},
    {"edge_index": [[], []], "num_nodes": 2, "y": [0, 1]},
    {"edge_index": [[], []], "num_nodes": 0, "y": [0, 0]},
]


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_a_graph_per_row_with_features_blanks_and_an_empty_graph(tmp_path, suffix):
    path = write(tmp_path / f"rows{suffix}", lines(map(json.dumps, RECORDS)))
    if suffix == ".parquet":
        pl.DataFrame(RECORDS).write_parquet(path)
    graphs = read_graphs(path, ReadOptions(categorical="node_feat_0"), purpose=Purpose.TRAIN)
    assert graphs.structure.node_counts.tolist() == [3, 2]
    assert graphs.node_features.rows() == [(1, 2), (3, 4), (5, 6), (None, None), (None, None)]
    assert graphs.node_features.dtypes == [pl.Int64, pl.Float64]
    assert graphs.edge_features.rows() == [(7,)]
    assert graphs.targets.rows() == [(1, None), (0, 1)]
    assert graphs.rejected["row"].to_list() == [2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"edge_index": [[0], [1', "not valid JSON"),
        ("[1, 2]", "JSON object"),
        ('{"y": 1}', "edge_index is missing"),
        ('{"edge_index": [[0, 1], [1]]}', "equally long"),
        ('{"edge_index": [[0, 1], [1, 2], [2, 3]]}', r"shape \[3, 2\]"),
        ('{"edge_index": [[0], [-1]]}', "whole node numbers"),
        ('{"edge_index": [[0], [0.5]]}', "whole node numbers"),
        ('{"edge_index": [[0], [null]]}', "whole node numbers"),
        ('{"edge_index": [[0], [1000000000000]]}', "whole node numbers"),
        ('{"edge_index": [[0], [1]], "num_nodes": 1000000000000}', "num_nodes should be"),
        ('{"edge_index": [[0], [2]], "num_nodes": 2}', "node 2, out of range for 2 nodes"),
        ('{"edge_index": [[0], [1]], "num_nodes": 3, "node_feat": [[1], [2]]}', "node_feat has shape"),
        ('{"edge_index": [[0], [1]], "edge_attr": [[1], [2]]}', "edge_attr has shape"),
    ],
)
def test_a_bad_line_is_refused_by_number_and_cause(tmp_path, line, message):
    with pytest.raises(AcglError, match=f"rows.jsonl, line 3: .*{message}"):
        read_graphs(write(tmp_path / "rows.jsonl", '{"edge_index": [[0], [1]]}\n\n' + line))


def test_json_lines_stream(tmp_path):
    path = write(tmp_path / "rows.jsonl", '{"edge_index": [[0], [1]]}\n' * (CHUNK_ROWS + 1))
    assert [chunk.rows[-1] for chunk in read_chunks(path)] == [CHUNK_ROWS - 1, CHUNK_ROWS]


def test_pyg_integers_are_categories_and_floats_are_numbers():
    edges = torch.tensor([[0, 1], [1, 0]])
    data = Data(
        torch.tensor([[6], [8], [7]]), edges, torch.ones(2, requires_grad=True), torch.tensor([[0.5, torch.nan]])
    )
    for source, count in [(data, 1), ([data, data], 2), (Batch.from_data_list([data, data]), 2), (iter([data]), 1)]:
        graphs = read_graphs(source)
        assert graphs.structure.node_counts.tolist() == [3] * count
        assert graphs.node_features.dtypes == [pl.Int64] and graphs.edge_features.dtypes == [pl.Float32]
        assert graphs.targets.rows() == [(0.5, None)] * count


def test_pyg_graphs_may_have_no_edges_and_unused_arrays_are_named():
    graphs = read_graphs([Data(pos=torch.zeros(4, 3)), Data(num_nodes=1)])
    assert graphs.structure.node_counts.tolist() == [4, 1]
    assert "pos" in graphs.notes[0]


@pytest.mark.parametrize(
    "source", [None, 3, [], [3], [nx.path_graph(2), "CC"], [HeteroData()], np.ones((3, 2)), {"a": 1}]
)
def test_other_objects_are_refused(source):
    with pytest.raises(AcglError):
        read_graphs(source)


def uneven_graph():
    graph = nx.Graph()
    graph.add_node("007", mass=12, kind="C")
    graph.add_node("7", mass=1.5)
    graph.add_node("NA")
    graph.add_edge("7", "NA", order=2)
    graph.add_edge("007", "7")
    return graph


@pytest.mark.parametrize("kind", [None, "graphml", "gml"])
def test_nodes_with_different_attributes_have_missing_values(tmp_path, kind):
    source = uneven_graph()
    if kind:
        source = tmp_path / f"one.{kind}"
        getattr(nx, f"write_{kind}")(uneven_graph(), source)
    graphs = read_graphs(source)
    assert graphs.node_ids.to_list() == ["007", "7", "NA"]
    assert graphs.node_features.select("mass", "kind").rows() == [(12, "C"), (1.5, None), (None, None)]
    assert graphs.edge_features.rows() == [(None,), (2,)]


def test_networkx_multigraphs_tuples_and_vectors():
    graph = nx.MultiDiGraph([((0, 0), (0, 1)), ((0, 0), (0, 1)), ((0, 1), (0, 1))])
    nx.set_node_attributes(graph, {(0, 0): np.array([1.0, 2.0]), (0, 1): (3, 4)}, "pos")
    graphs = read_graphs([graph, nx.Graph(), nx.empty_graph(1)])
    assert edge_lists(graphs) == [[(0, 1)], []]
    assert graphs.node_ids.to_list() == ["(0, 0)", "(0, 1)", "0"]
    assert graphs.node_features.rows() == [(1, 2), (3, 4), (None, None)]
    assert graphs.rejected["row"].to_list() == [1]
    assert graphs.structure.directed and "1 self-loop" in graphs.notes[0] and "1 repeated row" in graphs.notes[1]


def test_graphml_defaults_apply(tmp_path):
    key = '<key id="k" for="node" attr.name="mass" attr.type="double"><default>5</default></key>'
    nodes = '<node id="a"><data key="k">1</data></node><node id="b"/>'
    path = write(tmp_path / "g.graphml", f'<graphml>{key}<graph edgedefault="undirected">{nodes}</graph></graphml>')
    assert read_graphs(path).node_features["mass"].to_list() == [1, 5]


def test_gml_may_repeat_edges_and_labels(tmp_path):
    edge = "edge [ source 1 target 2 ]"
    nodes = 'node [ id 1 label "C" graphics [ x 1 ] ] node [ id 2 label "C" ]'
    graphs = read_graphs(write(tmp_path / "g.gml", f"graph [ {nodes} {edge} {edge} ]"))
    assert (graphs.node_ids.to_list(), graphs.node_features.rows()) == ([1, 2], [("C",), ("C",)])
    assert edge_lists(graphs) == [[(0, 1)]]


def test_the_table_orders_graph_files_and_may_omit_their_extension(tmp_path):
    write(as_graph_files(tmp_path) / "labels.csv", "File name;Class\ng3;a\ng1.graphml;b\ng0;c\n./g2;d\n")
    graphs = read_graphs(tmp_path, purpose=Purpose.TRAIN)
    assert graphs.structure.node_counts.tolist() == [12, 4, 3, 5]
    assert graphs.targets["Class"].to_list() == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("labels.csv", "file,y\ng0,1\ng9,1\n", "labels.csv, line 3: no graph file is called 'g9'"),
        ("labels.csv", "file,y\ng0,1\ng1,1\ng2,1\n", "labels.csv has no row for g3.graphml"),
        ("g1.graphml", "<graphml>\n<graph>\n<node id=", "g1.graphml .*line 3"),
        ("g1.graphml", '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph/><graph/></graphml>', "2 graphs"),
    ],
)
def test_a_folder_of_graph_files_must_be_consistent(tmp_path, name, text, message):
    write(as_graph_files(tmp_path) / name, text)
    with pytest.raises(AcglError, match=message):
        read_graphs(tmp_path)


@pytest.mark.parametrize("suffix", [".graphml", ".gml"])
def test_graph_files_parsed_by_several_processes_keep_their_order_and_errors(tmp_path, monkeypatch, suffix):
    alone = read_graphs(as_graph_files(tmp_path, suffix=suffix))
    monkeypatch.setattr("acgl.data.formats.graph_files.networks._WORTH_PROCESSES", 1)
    monkeypatch.setattr("acgl.data.formats.graph_files.networks._BLOCK", 1)
    shared = read_graphs(tmp_path, jobs=2)
    assert edge_lists(shared) == edge_lists(alone)
    assert shared.node_features.equals(alone.node_features)
    for name in ("g1", "g3"):
        write(tmp_path / f"{name}{suffix}", "graph [ <")
    with pytest.raises(AcglError, match=f"Cannot read .*g1{suffix}"):
        read_graphs(tmp_path, jobs=2)


def test_graphml_edge_ids_are_no_features(tmp_path):
    content = '<node id="a"/><node id="b"/><edge id="e0" source="a" target="b"/>'
    path = write(tmp_path / "g.graphml", f'<graphml><graph edgedefault="undirected">{content}</graph></graphml>')
    assert read_graphs(path).edge_features.width == 0


def test_reading_leaves_the_garbage_collector_on_even_when_it_fails(tmp_path):
    with pytest.raises(AcglError):
        read_graphs(write(tmp_path / "g.gml", "graph ["))
    assert gc.isenabled()
