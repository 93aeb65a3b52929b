import networkx as nx
import numpy as np
import polars as pl
import pytest
from matplotlib.collections import EllipseCollection, LineCollection, PathCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

from acgl.data.read import read_graphs
from acgl.reporting.drawing.cohort import draw_cohort
from acgl.reporting.drawing.colours import BLUE_TO_RED, GREENS, Colouring, Scale
from acgl.reporting.drawing.layout import is_dense, place_nodes
from acgl.reporting.drawing.matrices import draw_matrix
from acgl.reporting.drawing.molecules import formula_of
from acgl.reporting.drawing.networks import Diagram
from acgl.reporting.drawing.sketch import sketch
from acgl.reporting.pages import plot_style, render
from tests.api.applying.test_explain import texts


def blank(size):
    return Colouring(Scale("Title", GREENS, 0, 1), np.zeros(size))


def test_arrows_point_at_their_targets_and_lines_show_size_and_sign():
    graph = nx.DiGraph()
    graph.add_weighted_edges_from([(0, 1, 1.0), (2, 1, -4.0), (2, 3, 2.0)])
    read = read_graphs([graph])
    drawing = Diagram.of(list("abcd"), read.structure.edges, True, read.structure.weights)
    axes = Figure().subplots()
    drawing.draw(axes, blank(4), 200)
    drawn = {type(collection): collection for collection in axes.collections}
    for head, (source, target) in zip(drawn[PolyCollection].get_paths(), read.structure.edges, strict=True):
        tip, corner = np.linalg.norm(head.vertices[:2] - drawing.places[target], axis=1)
        assert tip < corner and tip < np.linalg.norm(head.vertices[0] - drawing.places[source])
    lines = drawn[LineCollection]
    assert_array_equal(np.argsort(lines.get_linewidths()), np.argsort(np.abs(read.structure.weights)))
    assert_array_equal([dashes is not None for _, dashes in lines.get_linestyles()], read.structure.weights < 0)


def test_a_matrix_has_sources_as_rows_and_the_same_order_in_every_graph():
    names = [rf"$\x$ <{number}>" for number in range(12)]
    weights = np.random.default_rng(0).normal(size=(12, 12)) * (1 - np.eye(12))
    graph = nx.relabel_nodes(nx.DiGraph(weights), dict(enumerate(names)))
    backwards = nx.DiGraph()
    backwards.add_nodes_from(names[::-1])
    backwards.add_edges_from(graph.edges(data=True))
    read = read_graphs([graph, backwards])
    assert is_dense(read.structure).all()
    assert not is_dense(read_graphs([nx.complete_graph(6), nx.grid_graph([9, 9])]).structure).any()
    with plot_style():
        figure = Figure()
        draw_matrix(figure, read.take(np.array([1])), [blank(12)], 2 * read.structure.weights)
        assert [text for text in texts(render(figure, "svg")) if text in names] == names * 2
    assert_array_equal(figure.axes[0].images[0].get_array().filled(0), weights)
    assert figure.axes[0].images[0].norm.vmax == pytest.approx(2 * np.abs(weights).max())


def test_the_cohort_names_a_side_only_where_it_is_clear():
    cohort = pl.DataFrame(
        {
            "node": [r"$\x$", "<b>"],
            "importance": [0.9, 0.1],
            "standard_error": [0.1, 0.1],
            "speaks_for": ["_ill", "well"],
            "when_high": ["strength", "strength"],
            "correlation": [0.8, 0.1],
        }
    )
    with plot_style():
        figure = Figure(layout="constrained")
        draw_cohort(figure, cohort, 60)
        shown = set(texts(render(figure, "svg")))
    assert {r"$\x$", "<b>", "speaks for _ill", "no clear side"} <= shown and "speaks for well" not in shown


@pytest.mark.parametrize("side", [8, 30])
def test_distances_on_the_page_follow_those_in_a_grid(side):
    grid = nx.grid_graph([side, side])
    places = place_nodes(len(grid), np.array(nx.convert_node_labels_to_integers(grid).edges))
    assert np.corrcoef(pdist(places), pdist(np.array(grid.nodes)))[0, 1] > 0.97


@pytest.mark.parametrize(
    "graph",
    [nx.empty_graph(5), nx.complete_graph(9), nx.star_graph(30), nx.disjoint_union_all([nx.path_graph(2)] * 4)],
)
def test_no_node_hides_another(graph):
    assert pdist(place_nodes(len(graph), np.array(graph.edges, int).reshape(-1, 2))).min() > 0.3


def test_a_large_network_names_its_leading_nodes():
    values = np.zeros(200)
    values[[17, 150]] = 1, -1
    axes = Figure().subplots()
    diagram = Diagram.of([f"function {node}" for node in range(200)], np.array(nx.cycle_graph(200).edges))
    diagram.draw(axes, Colouring(Scale("Title", BLUE_TO_RED, -1, 1), values), 200)
    pointed = {text.get_text(): text.xy for text in axes.texts}
    assert len(pointed) < 10
    assert_allclose([pointed["function 17"], pointed["function 150"]], diagram.places[[17, 150]])


def test_the_colour_lies_under_the_letter_of_its_atom():
    graph = read_graphs(["[Na+].[O-]c1ccccc1"])
    formula = formula_of(graph.annotations["smiles"][0], graph.structure.num_nodes, graph.structure.edges)
    is_oxygen = (graph.node_ids == 1).to_numpy()
    assert_array_equal(np.array(formula.elements) == "O", is_oxygen)
    axes = Figure().subplots()
    formula.draw(axes, Colouring(Scale("Title", BLUE_TO_RED, -1, 1), is_oxygen * 1.0), 200)
    drawn = {type(collection): collection for collection in axes.collections}
    discs, ink = drawn[EllipseCollection], drawn[PathCollection]
    (red,) = discs.get_offsets()[discs.get_facecolor()[:, 2] < 0.5]
    # The only curves in a phenol are those of its letter O.
    (letter,) = [path for path in ink.get_paths() if path.CURVE3 in path.codes]
    assert letter.get_extents().contains(*red)


def test_a_smiles_in_another_order_than_its_graph_is_not_trusted():
    path = np.array([[0, 1], [1, 2]])
    assert formula_of("CCO", 3, path).elements == ["C", "C", "O"]
    assert formula_of("C(C)O", 3, path) is None and formula_of("CCO.O", 3, path) is None


def test_a_sketch_shows_the_molecule_or_else_the_network():
    assert [type(drawn) for drawn in sketch("CCO").axes[0].collections] == [PathCollection]
    network = sketch("C1CC", 2, [[0, 1]], ["<a>", "$b$"])
    assert [text.get_text() for text in network.axes[0].texts] == ["<a>", "$b$"]
    assert sketch("C1CC") is None
