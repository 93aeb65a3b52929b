import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest

from acgl.api.info import info
from acgl.config.read_options import ReadOptions
from acgl.data.formats.demo import MOTIFS, motif_nodes
from acgl.data.read import Purpose, describe, read_graphs
from acgl.errors import AcglError
from tests.data.samples import FORMATS, GRAPHS, LABELS, edge_lists, read_chunks, tu_folder, write


@pytest.fixture(params=FORMATS)
def source(request, tmp_path):
    (tmp_path / "data").mkdir()
    return FORMATS[request.param](tmp_path / "data")


def test_every_format_gives_the_same_graphs_and_labels(source, capsys):
    graphs = read_graphs(source, purpose=Purpose.TRAIN)
    assert graphs.structure.node_counts.tolist() == [len(graph) for graph in GRAPHS]
    assert edge_lists(graphs) == [sorted(graph.edges) for graph in GRAPHS]
    assert graphs.targets.rows() == [(label,) for label in LABELS]
    assert graphs.node_features.width == graphs.edge_features.width == graphs.graph_features.width == 0
    assert capsys.readouterr() == ("", "")


def test_every_format_streams_for_prediction(source):
    (chunk,) = read_chunks(source, ReadOptions(ignore="gone", categorical="absent"))
    assert edge_lists(chunk) == [sorted(graph.edges) for graph in GRAPHS]
    assert chunk.rows.tolist() == [0, 1, 2, 3]
    assert chunk.targets.width == 0


@pytest.mark.parametrize("option", ["target", "ignore", "feature", "categorical", "group_column"])
def test_a_mistyped_column_is_refused_for_training(source, option):
    with pytest.raises(AcglError, match="typo"):
        read_graphs(source, ReadOptions(**{option: "typo"}), purpose=Purpose.TRAIN)


@pytest.mark.parametrize("suffix", ["zip", "csv", "csv.gz", "parquet", "xlsx", "jsonl", "sdf", "graphml", "gml", "pt"])
@pytest.mark.parametrize("content", [b"", bytes(range(256)) * 3])
def test_an_empty_or_foreign_file_gives_a_message_that_names_it(tmp_path, suffix, content):
    path = tmp_path / f"broken.{suffix}"
    path.write_bytes(content)
    with pytest.raises(AcglError, match="broken"):
        read_graphs(path)


def test_a_graph_set_passes_through():
    graphs = read_graphs("demo")
    assert read_graphs(graphs).structure is graphs.structure


def test_reading_tu_imports_nothing_heavy(tmp_path):
    code = "import sys; from acgl.data.read import read_graphs; read_graphs(sys.argv[1]); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code, tu_folder(tmp_path)], capture_output=True, text=True, check=True)
    assert not {"torch", "sklearn", "scipy", "networkx", "rdkit", "pooch", "pyarrow"} & set(run.stdout.split())


def test_demo_plants_each_class_motif_in_a_tree():
    graphs, planted = read_graphs("demo", purpose=Purpose.TRAIN), motif_nodes()
    offsets = graphs.structure.node_offsets
    for index, (edges, label) in enumerate(zip(edge_lists(graphs), graphs.targets["motif"], strict=True)):
        graph = nx.Graph(edges)
        motif = np.flatnonzero(planted[offsets[index] : offsets[index + 1]])
        assert nx.is_isomorphic(graph.subgraph(motif), nx.Graph(MOTIFS[label]))
        assert nx.is_connected(graph)
        assert set(nx.k_core(graph, 2)) == set(motif)
    assert graphs.node_features.width == 0


def test_demo_gives_nothing_away_by_size_or_node_order():
    graphs = read_graphs("demo")
    sizes, labels = graphs.structure.node_counts, graphs.targets["motif"].to_numpy()
    assert np.ptp([sizes[labels == label].mean() for label in MOTIFS]) < 1.5
    relative = graphs.node_ids.to_numpy() / np.repeat(sizes - 1, sizes)
    assert relative[motif_nodes()].mean() == pytest.approx(0.5, abs=0.03)


def test_info_counts_sizes_classes_and_oddities(tmp_path):
    folder = tu_folder(
        tmp_path / "TOY",
        A=[(1, 2), (4, 5), (6, 7), (6, 6)],
        graph_indicator=[1, 1, 1, 2, 2, 3, 3, 4],
        graph_labels=["a", "b", "b", "b"],
        node_attributes=[0.5] * 7 + ["nan"],
    )
    facts = json.loads(json.dumps(info(folder)))
    assert (facts["dataset"], facts["graphs"], facts["nodes"], facts["edges"]) == ("TOY", 4, 8, 3)
    assert facts["nodes_per_graph"] == {"min": 1, "median": 2, "max": 3}
    assert facts["features"]["node"] == {"numeric": ["node_attribute"], "categorical": []}
    assert facts["targets"][0]["classes"] == {"a": 1, "b": 3}
    assert facts["oddities"] == {
        "rejected_graphs": 0,
        "disconnected_graphs": 1,
        "isolated_nodes": 2,
        "graphs_without_edges": 1,
        "complete_graphs": 2,
        "repeated_structures": 1,
        "missing_feature_values": 1,
    }
    assert "1 self-loop" in facts["notes"][0]


def test_info_gives_the_range_of_a_numeric_target_and_refuses_unknown_options(tmp_path):
    path = write(tmp_path / "m.csv", "smiles,logp\nC,0.5\nCC,1.5\nCO,\n")
    assert info(path)["targets"] == [{"name": "logp", "missing": 1, "min": 0.5, "mean": 1.0, "max": 1.5}]
    with pytest.raises(AcglError, match="Unknown option 'targets'"):
        info(path, targets="logp")


def test_describe_names_ids_features_and_targets(tmp_path):
    path = write(tmp_path / "net.csv", "graph,src,dst,km,label\na,1,2,0.5,x\na,2,3,1,x\nb,1,2,2,y\n")
    assert describe(read_graphs(path)) == [
        "net: 2 graphs, 5 nodes, 3 edges; ids: column 'graph'",
        "Edges: undirected, since each pair is listed once (pass --directed if the edges have a direction); no weights",
        "Features: edge numeric (km)",
        "Targets: label",
    ]
