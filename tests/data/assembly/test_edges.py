"""Direction, weights and repeated rows, as every format reads them."""

from collections import defaultdict

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import acgl
from acgl.config.read_options import ReadOptions
from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError
from tests.data.samples import tu_folder


def table(rows, *columns):
    return pl.DataFrame(rows, ["source", "target", *columns], orient="row", strict=False)


def read(source, known=None, **options):
    return read_graphs(source, ReadOptions(**options), Purpose.FEATURES if known else Purpose.DESCRIBE, known=known)


def edges(graphs):
    """Return the weight of each pair of node ids, or None without weights."""
    ends = graphs.node_ids.to_numpy()[graphs.structure.union_edges()].tolist()
    weights = [None] * len(ends) if graphs.structure.weights is None else graphs.structure.weights.tolist()
    return dict(zip(map(tuple, ends), weights, strict=True))


@pytest.mark.parametrize("rows", [[(0, 1, 2), (2, 1, 5)], [(0, 1, 2), (1, 0, 2), (2, 1, 5), (1, 2, 5), (1, 1, None)]])
def test_pairs_listed_all_once_or_all_both_ways_are_undirected(rows):
    graphs = read(table(rows, "weight"))
    assert edges(graphs) == {(0, 1): 2, (1, 2): 5}
    assert "--directed" in graphs.edge_reading and graphs.edge_features.width == 0


@pytest.mark.parametrize(
    ("rows", "column", "doubt"),
    [
        ([(0, 1, 1), (1, 0, 1), (1, 2, 1)], "weight", "from 1 to 2 in graph 0 only one way"),
        ([(0, 1, 1), (1, 0, 3)], "weight", "differs from the edge back"),
        ([(0, 1, "call"), (1, 0, "reply")], "kind", "differs from the edge back"),
    ],
)
def test_any_other_listing_needs_a_decision_but_info_goes_on(rows, column, doubt):
    with pytest.raises(AcglError, match=f"{doubt}.*--directed or --undirected"):
        read(table(rows, column))
    assert doubt in " ".join(acgl.info(table(rows, column))["notes"])
    assert len(edges(read(table(rows, column), directed=True))) == len(rows)
    assert not read(table(rows, column), directed=False).structure.directed


def test_a_format_that_states_its_direction_is_believed_unless_an_option_says_otherwise(tmp_path):
    from torch_geometric.utils import from_networkx

    arrow, line = nx.DiGraph([(1, 0)]), nx.Graph([(1, 0)])
    assert [read(graph).structure.directed for graph in (arrow, line)] == [True, False]
    assert [read([from_networkx(graph)]).structure.directed for graph in (arrow, line)] == [True, False]
    assert read([arrow, line]).structure.edge_counts.tolist() == [1, 2]
    assert set(edges(read(line, directed=True))) == {(0, 1), (1, 0)}
    assert not read(arrow, directed=False).structure.directed
    gephi = read(table([("a", "b", "Directed"), ("b", "c", "Undirected")], "Type"))
    assert (set(edges(gephi)), gephi.edge_features.width) == ({("a", "b"), ("b", "c"), ("c", "b")}, 0)
    doubled = read(tu_folder(tmp_path, A=[(1, 2), (1, 2), (2, 1), (2, 3), (4, 5)]))
    assert (len(doubled.structure.edges), doubled.structure.directed, doubled.edge_features.width) == (3, False, 0)


ROWS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.floats(0.01, 100)), min_size=1, max_size=12)


@given(rows=ROWS, order=st.randoms(use_true_random=False))
def test_repeated_rows_merge_whatever_their_order(rows, order):
    listed = defaultdict(list)
    for source, target, value in rows:
        if source != target:
            listed[source, target].append(value)
    shuffled = table(order.sample(rows, len(rows)), "km")
    strengths = read(shuffled, directed=True, weight="km")
    assert edges(strengths) == pytest.approx({pair: sum(values) for pair, values in listed.items()})
    assert edges(strengths) == edges(read(table(rows, "km"), directed=True, weight="km"))
    assert edges(read(shuffled, directed=True, length="km")) == {pair: 1 / min(km) for pair, km in listed.items()}
    counts = [len(listed[pair]) for pair in edges(strengths)]
    assert strengths.edge_features.rows() == ([(count,) for count in counts] if len(set(counts)) > 1 else [])


def test_the_two_listings_of_an_undirected_edge_are_one_row_and_unequal_ones_add():
    rows = [(0, 1, 2), (1, 0, 2), (1, 2, 1), (2, 1, 3), (2, 3, 0), (0, 3, 1), (0, 3, -1)]
    graphs = read(table(rows, "weight"), directed=False)
    assert (edges(graphs), graphs.structure.num_nodes) == ({(0, 1): 2, (1, 2): 4}, 4)


def test_weights_can_be_named_or_declined():
    rows = table([(0, 1, 2.0, 8.0)], "Weight", "flow")
    assert edges(read(rows, weight="flow")) == {(0, 1): 8}
    assert (edges(read(rows, weight="none")), edges(read(rows, ignore="weight"))) == ({(0, 1): None},) * 2
    assert edges(read([{"edge_index": [[0], [1]], "edge_weight": [3]}])) == {(0, 1): 3}


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (None, {}, "row 1: the edge from 1 to 2 in graph 0 has no finite 'weight'.*--weight none"),
        (0, {"length": "weight"}, "row 1: .* length 0, but"),
        (-1, {"length": "weight"}, "row 1: .* length -1, but"),
        (1e-200, {}, "between 1e-100 and 1e100"),
        (1, {"weight": "flow"}, "no column 'flow'"),
        (1, {"weight": "none", "keep_edges": 0.5}, "needs weights"),
        (1, {"weight": "weight", "length": "weight"}, "not both"),
    ],
)
def test_bad_weights_are_refused(value, options, message):
    with pytest.raises(AcglError, match=message):
        read(table([(0, 1, 1.0), (1, 2, value)], "weight"), **options)


def test_keeping_the_strongest_pairs_keeps_ties_and_counts_absent_pairs():
    rows = [(0, 1, 9), (0, 2, 5), (3, 4, 5), (1, 2, 1), (2, 3, -20)]
    assert set(edges(read(table(rows, "weight"), keep_edges=0.1))) == {(0, 1)}
    assert set(edges(read(table(rows[::-1], "weight"), keep_edges=0.2))) == {(0, 1), (0, 2), (3, 4)}


def test_prediction_reads_edges_as_training_did():
    trained = read(table([(0, 1, 1.0), (0, 1, 2.0), (1, 2, 4.0)], "km"), directed=True, length="km").schema
    new = read(table([(1, 0, 0.5), (0, 1, 2.0)], "KM"), trained, length="km")
    assert (edges(new), new.edge_features.rows()) == ({(0, 1): 0.5, (1, 0): 2}, [(1,), (1,)])
    with pytest.raises(AcglError, match="no column 'km'"):
        read(table([(0, 1)]), trained, length="km")
    with pytest.raises(AcglError, match="trained on directed graphs"):
        read(table([(0, 1, 1.0)], "km"), trained, directed=False)


def test_a_date_is_left_out_or_a_number_of_days_but_never_a_category():
    rows = table([(0, 1, "1970-01-03 12:00"), (1, 2, "1970-01-01"), (2, 3, "1970-01-01")], "when")
    assert read(rows).edge_features.width == 0
    assert read(rows, feature="when").edge_features["when"].to_list() == [2.5, 0, 0]


@pytest.mark.parametrize(
    "day",
    ["2024-05-3{}T12:00Z", "3{}.05.24", "3{} May 2024", "May 3{}, 2024", "Fri May 3{} 12:00:00 2024", "1{}:00:00"],
)
def test_a_date_is_known_however_it_is_written_and_beside_a_stray_word(day):
    rows = table([(0, 1, day.format(0)), (1, 2, day.format(1)), (2, 3, day.format(0)), (3, 4, "pending")], "when")
    assert read(rows).edge_features.width == 0


def rings(names, count=3):
    return [nx.cycle_graph(np.roll(names, shift).tolist()) for shift in range(count)]


def test_nodes_are_named_when_all_graphs_share_text_ids():
    regions = ["V1", "MT", "FEF", "LIP"]
    assert read(rings(regions)).node_names.to_list()[:5] == [*regions, "LIP"]
    assert read(rings(regions), named_nodes=False).node_names is None
    for graphs in (rings([0, 1, 2]), rings(["n0", "n1", "n2"]), [*rings(regions), nx.path_graph("xyz")]):
        assert read(graphs).node_names is None
    assert read(rings([0, 1, 2]), named_nodes=True).node_names.to_list()[:3] == ["0", "1", "2"]


def test_a_model_of_named_nodes_refuses_other_nodes():
    trained = read(rings(["V1", "MT", "FEF", "LIP"])).schema
    assert read([nx.path_graph(["MT", "V1"])], trained).node_names.to_list() == ["MT", "V1"]
    with pytest.raises(AcglError, match=r"knows 4 nodes by name.*other names"):
        read([nx.path_graph(["A1", "S1", "V1"])], trained)
