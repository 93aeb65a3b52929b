import json

import networkx as nx
import numpy as np
import pytest

from acgl.config.read_options import ReadOptions
from acgl.data.guard import OutputGuard
from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError
from tests.data.samples import write, zipped


def arcs(graphs):
    """Return each graph's edges as a dictionary from the ids of their ends to their weight."""
    structure = graphs.structure
    found = []
    for graph in range(len(graphs)):
        ids = graphs.node_ids[int(structure.node_offsets[graph]) :].cast(str).to_list()
        found.append({})
        for edge in range(*structure.edge_offsets[graph : graph + 2]):
            ends = [ids[end] for end in structure.edges[edge]]
            weight = None if structure.weights is None else structure.weights[edge]
            found[-1][tuple(ends if structure.directed else sorted(ends))] = weight
    return found


def ring(size, kind=nx.Graph):
    return kind((node, (node + 1) % size, {"weight": node + 0.5}) for node in range(size))


def expected_arcs(graph):
    ends = tuple if graph.is_directed() else lambda pair: tuple(sorted(pair))
    return {ends([str(one), str(other)]): weight for one, other, weight in graph.edges(data="weight")}


def rows(graph, form, header=""):
    return header + "".join(form.format(*edge) + "\n" for edge in graph.edges(data="weight"))


def node_link(key):
    def save(graph, path):
        links = [{"source": one, "target": other, **values} for one, other, values in graph.edges(data=True)]
        write(path, json.dumps({"directed": graph.is_directed(), "nodes": [{"id": n} for n in graph], key: links}))

    return save


STATED = {
    ".gexf": nx.write_gexf,
    ".graphml": nx.write_graphml,
    ".gml": nx.write_gml,
    ".links.json": node_link("links"),
    ".edges.json": node_link("edges"),
}
WRITERS = STATED | {
    ".edgelist": nx.write_edgelist,
    ".txt": nx.write_weighted_edgelist,
    ".edges.gz": nx.write_weighted_edgelist,
    ".csv": lambda graph, path: write(path, rows(graph, "{}, {}, {}", "# a ring\n\n")),
    ".gephi.csv": lambda graph, path: write(path, rows(graph, "{2},{0},{1}", "Weight,Source,Target\n")),
    ".own.tsv": lambda graph, path: write(path, rows(graph, "{}\t{}\t{}", "payer\tpayee\tweight\n")),
    ".de.csv": lambda graph, path: write(path, rows(graph, "{};{};{}").replace(".", ",")),
    ".npy": lambda graph, path: np.save(path, nx.to_numpy_array(graph)),
}


def files(folder, names, suffix=".txt"):
    for size, name in enumerate(names, 4):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        WRITERS[suffix](ring(size), folder / f"{name}{suffix}")
    return folder


def sizes_by_id(graphs):
    return dict(zip(graphs.graph_ids, graphs.structure.node_counts.tolist(), strict=True))


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_kind_reads_from_class_folders_under_a_split(tmp_path, suffix):
    names = ["test/ill/1", "test/well/1", "train/ill/1", "train/ill/2", "train/well/1"]
    source = zipped(files(tmp_path / "set", names, suffix), tmp_path / "set.zip", "wrapper/")
    graphs = read_graphs(source, purpose=Purpose.TRAIN, jobs=1)
    assert arcs(graphs) == [expected_arcs(ring(size)) for size in range(4, 9)]
    assert graphs.targets["label"].to_list() == ["ill", "well", "ill", "ill", "well"]
    assert (graphs.official_split.train.tolist(), graphs.official_split.test.tolist()) == ([2, 3, 4], [0, 1])
    assert graphs.edge_features.width == 0


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_kind_reads_beside_a_table_of_any_name_and_an_atlas(tmp_path, suffix):
    files(tmp_path, ["sub-01_ses-1", "sub-02_ses-1", "sub-11_ses-1"], suffix)
    write(tmp_path / "herd.csv", "animal,strain\n11,c\n1,a\n2,b\n")
    write(tmp_path / "areas.csv", "roi,area\n" + "".join(f"{number},area{number}\n" for number in range(1, 40)))
    graphs = read_graphs(tmp_path, purpose=Purpose.TRAIN, jobs=1)
    assert sizes_by_id(graphs) == {"11": 6, "1": 4, "2": 5}
    assert graphs.targets["strain"].to_list() == [*"cab"]
    assert any("areas.csv" in note for note in graphs.notes)


@pytest.mark.parametrize("suffix", STATED)
def test_a_stated_direction_is_kept(tmp_path, suffix):
    WRITERS[suffix](ring(4, nx.DiGraph), tmp_path / f"g{suffix}")
    assert arcs(read_graphs(tmp_path / f"g{suffix}")) == [expected_arcs(ring(4, nx.DiGraph))]


GEPHI = """<gexf xmlns="http://gexf.net/1.3" xmlns:viz="http://gexf.net/1.3/viz"><graph defaultedgetype="directed">
<attributes class="node"><attribute id="0" title="age" type="double"><default>7.5</default></attribute></attributes>
<nodes><node id="0" label="a"><attvalues><attvalue for="0" value="1.5"/></attvalues><viz:size value="3"/></node>
<node id="1" label="b"/><node id="2" label="c"/></nodes>
<edges><edge id="0" source="0" target="1" weight="2.0"/><edge id="1" source="1" target="2" type="undirected"/></edges>
</graph></gexf>"""
MIXED = {
    "g.gexf": GEPHI,
    "g.graphml": '<graphml><graph edgedefault="directed"><node id="a"/><node id="b"/><node id="c"/>'
    '<edge source="a" target="b"/><edge source="b" target="c" directed="false"/></graph></graphml>',
    "g.gml": "graph [ node [ id a ] node [ id b ] node [ id c ] edge [ source a target b directed 1 ] "
    "edge [ source b target c ] ]",
}


@pytest.mark.parametrize("name", MIXED)
def test_an_undirected_edge_among_directed_ones_goes_both_ways(tmp_path, name):
    assert list(arcs(read_graphs(write(tmp_path / name, MIXED[name])))[0]) == [("a", "b"), ("b", "c"), ("c", "b")]


def test_gexf_has_defaults_and_its_drawing_is_no_feature(tmp_path):
    graphs = read_graphs(write(tmp_path / "g.gexf", GEPHI))
    assert graphs.structure.weights.tolist() == [2, 1, 1]
    assert graphs.node_features.to_dict(as_series=False) == {"age": [1.5, 7.5, 7.5]}


def test_d3_links_count_the_nodes(tmp_path):
    document = {"nodes": [{"name": "a"}, {"name": "b"}, {"name": "c"}], "links": [{"source": 2, "target": 0}]}
    assert arcs(read_graphs(write(tmp_path / "g.json", json.dumps(document, indent=1)))) == [{("a", "c"): None}]


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["sub-1_ses-2", "sub-11_ses-1", "sub-2_ses-1"], ["sub-1", "sub-11", "sub-2"]),
        (["Pitt_0050003_cc200", "UM_1_0050272_cc200", "NYU_0050001_cc200"], ["50003", "50272", "50001"]),
        (["net_A1", "net_A1_b", "net_A11"], ["a1", "a1-b", "a11"]),
        (["sub-a/fc", "sub-b/fc", "sub-c/fc"], ["a", "b", "c"]),
        (["3", "1", "2"], ["sub-03", "sub-01", "sub-02"]),
        (["007", "7", "07"], ["007", "7", "07"]),
        (["ann", "anna", "bo"], ["ann", "anna", "bo"]),
    ],
)
def test_ids_are_found_in_the_names_of_files(tmp_path, names, ids):
    write(files(tmp_path, names) / "who.txt", "code,y\n" + "".join(f"{name},0\n" for name in ids))
    assert sizes_by_id(read_graphs(tmp_path)) == dict(zip(ids, [4, 5, 6], strict=True))


def test_a_file_needs_a_row_except_for_prediction(tmp_path):
    write(files(tmp_path, ["sub-1_v1", "sub-2_v1", "sub-11_v1"]) / "labels.csv", "id,y\n1,a\n2,b\n")
    with pytest.raises(AcglError, match=r"no row for sub-11_v1\.txt"):
        read_graphs(tmp_path, purpose=Purpose.TRAIN)
    assert len(read_graphs(tmp_path, purpose=Purpose.FEATURES)) == 3


def test_rows_without_a_file_and_empty_files_are_rejected_by_id(tmp_path):
    write(files(tmp_path, ["sub-1", "sub-4"]) / "sub-2.txt", "# nothing\n")
    write(tmp_path / "participants.tsv", "participant_id\ty\n" + "".join(f"sub-{n}\t{n * n}\n" for n in range(1, 5)))
    graphs = read_graphs(tmp_path, purpose=Purpose.TRAIN)
    assert graphs.rejected["graph_id"].to_list() == ["sub-2", "sub-3"]
    assert graphs.targets["y"].to_list() == [1, 16]


@pytest.mark.parametrize(
    ("table", "labels"),
    [("subject,y\n1,a\n2,b\n", "aab"), ("subject,session,y\nsub-1,1,a\nsub-1,2,c\nsub-2,1,b\n", "acb")],
)
def test_the_sessions_of_a_subject_are_a_group(tmp_path, table, labels):
    write(files(tmp_path, ["sub-1_ses-1", "sub-1_ses-2", "sub-2_ses-1"]) / "table.csv", table)
    graphs = read_graphs(tmp_path, purpose=Purpose.TRAIN)
    first, second, third = graphs.annotations["group"]
    assert first == second != third
    assert graphs.targets["y"].to_list() == [*labels]
    assert graphs.graph_ids.n_unique() == 3


def test_a_table_outranks_the_folders_unless_those_are_asked_for(tmp_path):
    write(files(tmp_path, ["nyu/s1", "nyu/s2", "ucla/s3"]) / "table.csv", "id,dx\ns1,a\ns2,b\ns3,a\n")
    assert read_graphs(tmp_path, purpose=Purpose.TRAIN).targets.columns == ["dx"]
    assert read_graphs(tmp_path, ReadOptions(target=("label",))).targets["label"].to_list() == ["nyu", "nyu", "ucla"]


def test_a_header_of_unusual_words_is_known_by_being_in_every_file(tmp_path):
    write(tmp_path / "a.csv", "parent,child\nmain,f\nf,g\n")
    write(tmp_path / "b.csv", "parent,child\nmain,f\n")
    assert read_graphs(tmp_path).structure.node_counts.tolist() == [3, 2]


def test_small_files_are_judged_by_the_whole_folder(tmp_path):
    write(tmp_path / "1.txt", "0 1 2\n1 2 5\n0 2 7\n")
    write(tmp_path / "2.txt", "0 1 3\n1 2 4\n2 3 9\n")
    with pytest.raises(AcglError, match="matrices or edge lists"):
        read_graphs(tmp_path)
    write(tmp_path / "3.txt", "0 1 3\n")
    assert read_graphs(tmp_path).structure.edge_counts.tolist() == [3, 3, 1]


@pytest.mark.parametrize(
    ("line", "message"),
    [("7 8", r"b\.txt, line 6: .*no finite 'weight'"), ("7", "line 6: .*two nodes"), ("7 8 1 1", "line 6: found 4")],
)
def test_a_bad_line_of_an_edge_list_is_named(tmp_path, line, message):
    write(files(tmp_path, "abc") / "b.txt", rows(ring(5), "{} {} {}") + line)
    with pytest.raises(AcglError, match=message):
        read_graphs(tmp_path)


@pytest.mark.parametrize("suffix", [".csv", ".npy", ".links.json"])
@pytest.mark.parametrize("output", ["predictions.csv", "ill/more.npy", "more.json"])
def test_no_output_may_land_among_graph_files(tmp_path, suffix, output):
    guard = OutputGuard.of([files(tmp_path, ["ill/1", "well/1"], suffix)])
    guard.check_files(tmp_path / "picture.svg")
    with pytest.raises(AcglError, match="would be read"):
        guard.check_files(tmp_path / output)


def test_no_edge_list_is_taken_for_a_table_because_of_its_first_line(tmp_path):
    starts = {"ant": "start main", "bee": "start main", "cow": "start main", "doe": "init main", "eel": "file main"}
    for name, start in starts.items():
        write(tmp_path / f"{name}.txt", f"{start}\nmain exit\n")
    assert read_graphs(tmp_path).structure.edge_counts.tolist() == [2] * 5


def test_a_table_without_a_header_is_known_by_the_files_that_it_names(tmp_path):
    write(files(tmp_path, ["a1", "a2", "a3"]) / "y.txt", "a1 0\na2 1\na3 0\n")
    assert read_graphs(tmp_path, purpose=Purpose.TRAIN).targets.rows() == [(0,), (1,), (0,)]
