import networkx as nx
import numpy as np
import polars as pl
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

from acgl.data.read import read_graphs
from acgl.reporting.cohort_picture import draw_cohort
from acgl.reporting.drawing import Colouring, draw, lay_out
from acgl.reporting.matrices import draw_matrix, is_dense
from acgl.reporting.pages import plot_style, render
from tests.api.test_explain import texts


def blank(size):
    return Colouring("Title", np.zeros(size), "Greens", 0, 1)


def test_arrows_point_at_their_targets_and_lines_show_size_and_sign():
    graph = nx.DiGraph()
    graph.add_weighted_edges_from([(0, 1, 1.0), (2, 1, -4.0), (2, 3, 2.0)])
    read = read_graphs([graph])
    drawing = lay_out(read)
    axes = Figure().subplots()
    draw(axes, drawing, blank(4))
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
        draw_matrix(figure, read.take(np.array([1])), [blank(12)])
        assert [text for text in texts(render(figure, "svg")) if text in names] == names * 2
    assert_array_equal(figure.axes[0].images[0].get_array().filled(0), weights)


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
