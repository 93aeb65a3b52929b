import random

import igraph
import networkx as nx
import pytest

from acgl.config.read_options import ReadOptions
from acgl.data.formats.graph_files import networks as graphfiles
from acgl.data.formats.graph_files.gml import parse_gml
from acgl.data.formats.graph_files.graphml import parse_graphml
from acgl.data.read import read_graphs
from acgl.errors import AcglError
from tests.data.samples import edge_lists, write

NAMESPACES = 'xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml"'
NAMES = ["Zoë", 'a "b" & <c>', "东京", "007", "7", "[x] # y"]
SIZES = [1e-05, -2.5e20, 3.0, 0.125, 7e-300, 41.5]


def graphml(body, keys="", default="undirected"):
    return f'<graphml {NAMESPACES}>{keys}<graph edgedefault="{default}">{body}</graph></graphml>'


def key(name, domain="node", kind="string", default=None):
    inner = "" if default is None else f"<default>{default}</default>"
    return f'<key id="{name}" for="{domain}" attr.name="{name}" attr.type="{kind}">{inner}</key>'


def data(**values):
    return "".join(f'<data key="{name}">{value}</data>' for name, value in values.items())


def read(folder, text, suffix="graphml", **options):
    return read_graphs(write(folder / f"g.{suffix}", text), ReadOptions(**options))


def parse(path):
    return parse_gml(path.read_text("utf-8")) if path.suffix == ".gml" else parse_graphml(path.read_bytes())


@pytest.mark.parametrize("suffix", ["gml", "graphml"])
@pytest.mark.parametrize("directed", [False, True])
def test_igraph_files_keep_their_names_numbers_and_direction(tmp_path, suffix, directed):
    graph = igraph.Graph([(0, 1), (1, 2), (1, 2), (3, 4), (2, 5)], directed=directed)
    graph.vs["name"] = NAMES
    graph.vs["mass"] = SIZES
    path = tmp_path / f"g.{suffix}"
    graph.write(str(path))
    network = parse(path).network
    assert [node["mass"] for node in network.nodes] == SIZES
    assert sorted(map(sorted, network.pairs.tolist())) == sorted(map(sorted, graph.get_edgelist()))
    assert network.arrows.tolist() == [directed] * 5
    graphs = read_graphs(path)
    assert graphs.node_ids.to_list() == NAMES
    assert graphs.node_features.columns == ["mass"]


@pytest.mark.parametrize("suffix", ["gml", "graphml"])
@pytest.mark.parametrize("seed", range(4))
def test_networkx_files_give_back_the_graph_that_was_written(tmp_path, suffix, seed):
    draw = random.Random(seed)
    graph = (nx.MultiDiGraph if seed % 2 else nx.MultiGraph)(outcome=seed)
    graph.add_nodes_from((name, {"text": draw.choice(NAMES), "count": draw.randrange(-9, 9)}) for name in NAMES)
    for _ in range(12):
        graph.add_edge(*draw.choices(NAMES, k=2), flow=draw.choice([*SIZES, float("inf")]))
    path = tmp_path / f"g.{suffix}"
    getattr(nx, f"write_{suffix}")(graph, path)
    network = parse(path).network
    names = [node.pop("label") for node in network.nodes] if suffix == "gml" else network.ids
    assert list(zip(names, network.nodes, strict=True)) == list(graph.nodes(data=True))
    edges = [(names[one], names[other], edge) for (one, other), edge in zip(network.pairs, network.edges, strict=True)]
    assert edges == list(graph.edges(data=True))
    assert network.attributes == {"outcome": seed}
    assert (network.arrows == graph.is_directed()).all()


def test_gml_exponents_infinities_lists_and_comments(tmp_path):
    values = ["2e-03", "4E2", "NaN", "-Inf", "+INF"]
    nodes = [f"node [ id {place} mass {value} at {place % 2} at .5 ]" for place, value in enumerate(values)]
    graphs = read(tmp_path, "# made [by hand\ngraph [\n" + "\n".join(nodes) + "]", "gml")
    assert graphs.node_features["mass"].to_list() == pytest.approx([0.002, 400, None, None, None])
    assert graphs.node_features.columns == ["mass", "at_0", "at_1"]


def test_gephi_gml_has_words_for_ids_and_marks_each_edge():
    text = 'graph [ Creator Gephi node [ id ann ] node [ id "bo b" ] edge [ source "ann" target "bo b" directed 1 ] ]'
    network = parse_gml(text).network
    assert (network.ids, network.pairs.tolist(), network.edges) == (["ann", "bo b"], [[0, 1]], [{}])
    assert network.arrows.any()


def test_nested_graphs_keep_their_nodes_and_edges(tmp_path):
    deepest = '<node id="d"><graph><node id="e"/><edge source="e" target="a"/></graph></node>'
    inner = f'<graph edgedefault="directed"><node id="c"/>{deepest}<edge source="c" target="d"/></graph>'
    text = graphml(f'<edge source="a" target="b"/><node id="a"/><node id="b">{inner}</node>')
    graphs = read(tmp_path, text, directed=False)
    assert graphs.node_ids.to_list() == list("abcde")
    assert edge_lists(graphs) == [[(0, 1), (0, 4), (2, 3)]]
    assert parse(tmp_path / "g.graphml").network.arrows.any()


def test_graphml_values_may_be_padded_and_keys_may_serve_all():
    keys = key("open", kind="boolean", default=" FALSE ") + key("cost", "all", "double", 2)
    nodes = f'<node id="a">{data(open=" True  ", cost=" 1e-3 ")}</node><node id="b"/>'
    network = parse_graphml(graphml(nodes + '<edge source="a" target="b"/>', keys).encode()).network
    assert network.nodes == [{"open": True, "cost": 0.001}, {"open": False, "cost": 2}]
    assert network.edges == [{"cost": 2}]


def test_node_column_names_the_nodes(tmp_path):
    nodes = [("p", "Ines", "x"), ("q", "Olu", "x")]
    body = "".join(f'<node id="{node}">{data(who=who, team=team)}</node>' for node, who, team in nodes)
    text = graphml(body, key("who") + key("team"))
    graphs = read(tmp_path, text, node_column="Who")
    assert graphs.node_ids.to_list() == ["Ines", "Olu"]
    assert "who" not in graphs.node_features.columns
    with pytest.raises(AcglError, match=r"g.graphml: several nodes have the team 'x'"):
        read(tmp_path, text, node_column="team")
    with pytest.raises(AcglError, match=r"no column 'whom' \(found: who, team"):
        read(tmp_path, text, node_column="whom")


def drawn_by(program):
    """Three nodes with a name, a mass and what the program adds to them."""
    rows = [(0, "Ines", 1.5), (1, "Olu", 0.25), (2, "Wen", 9.5)]
    keys = key("mass", kind="double")
    nodes = ""
    for place, name, mass in rows:
        if program == "yEd":
            shape = f'<y:Geometry x="{mass * 7}" y="{mass}"/><y:NodeLabel>{name}<y:LabelModel/></y:NodeLabel>'
            values = data(art=f'<y:ShapeNode>{shape}<y:Shape type="star{place % 2}"/></y:ShapeNode>')
        elif program == "Gephi":
            values = data(label=name, r=place, g=3, b=4, size=mass, x=mass * 7, y=mass)
        else:
            values = data(SUID=place * 7, name=name, selected=place == 1, **{"shared name": name})
        nodes += f'<node id="n{place}">{values}{data(mass=mass)}</node>'
    if program == "yEd":
        keys += '<key id="art" for="node" yfiles.type="nodegraphics"/>'
    elif program == "Gephi":
        keys += key("label") + "".join(key(name, kind="float") for name in ("r", "g", "b", "size", "x", "y"))
    else:
        names = ("SUID", "name", "selected", "shared name")
        keys += "".join(key(name, domain) for domain in ("node", "edge") for name in names)
    return graphml(nodes, keys)


@pytest.mark.parametrize("program", ["yEd", "Gephi", "Cytoscape"])
def test_what_a_drawing_program_adds_is_no_feature(tmp_path, program):
    graphs = read(tmp_path, drawn_by(program))
    assert graphs.node_ids.to_list() == ["Ines", "Olu", "Wen"]
    assert graphs.node_features.to_dict(as_series=False) == {"mass": [1.5, 0.25, 9.5]}


def test_options_may_name_parts_of_a_drawing(tmp_path):
    graphs = read(tmp_path, drawn_by("yEd"), feature="x", ignore=("y", "label"))
    assert graphs.node_features["x"].to_list() == [10.5, 1.75, 66.5]
    assert not any("applies to no column" in note for note in graphs.notes)


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("graphml", graphml('<node id="a"/><edge source="a" target="ghost"/>'), "node 'ghost', which the file does"),
        ("graphml", graphml('<node id="a"/><node id="a"/>'), "two nodes have the id 'a'"),
        ("graphml", graphml("<node/>"), "node number 1 has no id"),
        ("graphml", graphml('<node id="a"/><hyperedge><endpoint node="a"/></hyperedge>'), "hyperedges. Replace"),
        ("graphml", graphml(f'<node id="a">{data(odd=1)}</node>'), "the key 'odd'"),
        ("gml", "graph [ node [ id 1 ] edge [ source 1 target 8 ] ]", "names node '8'"),
        ("gml", "graph [ node [ id 1 ] edge [ source 1 ] ]", "edge number 1 lacks"),
        ("gml", "graph [\nnode [ id 1\nmass ] ]", "line 3, 'mass' has no value"),
        ("gml", 'graph [\nnode [ id 1 label "a ] ]', "line 2, a double quote"),
        ("gml", "graph [ node [ id 1 ] ] graph [ ]", "holds 2 graphs"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, suffix, text, message):
    with pytest.raises(AcglError, match=f"g.{suffix} as .*{message}"):
        read(tmp_path, text, suffix)


def test_a_bad_file_stops_the_reading_before_later_files_are_opened(tmp_path, monkeypatch):
    monkeypatch.setattr(graphfiles, "_BLOCK", 1)
    write(tmp_path / "a.gml", "graph [")
    write(tmp_path / "b.gml.gz", "not gzipped")
    with pytest.raises(AcglError, match=r"a\.gml as GML"):
        read_graphs(tmp_path)
