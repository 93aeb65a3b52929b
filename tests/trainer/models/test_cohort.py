from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import linregress

import acgl
from acgl.data.read import read_graphs
from acgl.trainer.models.cohort import DIRECTIONS, cohort_table, feature_values
from tests.api.conftest import QUICK

PLANTED = [7, 42, 81]


def subject(weights, label):
    graph = nx.from_numpy_array(np.triu(weights, 1))
    graph.graph["y"] = label
    return nx.relabel_nodes(graph, {node: f"area {node}" for node in graph})


def test_importance_ignores_offsets_noise_and_what_a_node_only_relays():
    random = np.random.default_rng(0)
    count = 400
    names = ["constant", "noisy", "relay", "rising", "falling"]
    graphs = read_graphs([nx.path_graph(names)] * count)

    def draw_cohort():
        value, *noise = random.normal(size=(4, count))
        parts = np.c_[np.full(count, 50), 3 * noise[0], 0.6 * value, 0.3 * value + noise[1] / 4, 0.1 * value]
        degrees = np.c_[np.ones(count), noise[1], noise[2], value + noise[2], noise[2] - value]
        return value, parts, degrees

    def fitted_slope(value, parts, degrees):
        return linregress(degrees[:, 3], parts[:, 3]).slope * linregress(value, degrees[:, 3]).slope

    value, parts, degrees = draw_cohort()
    table = cohort_table(
        graphs, np.outer(parts, [1, -1]), np.outer(value, [1, -1]), DIRECTIONS, {"degree": degrees.ravel()}
    )
    assert table.select("node", "speaks_for").rows()[:2] == [("rising", "higher"), ("falling", "lower")]
    rows = table.rows_by_key("node", named=True, unique=True)
    assert rows["constant"]["importance"] == 0 and rows["constant"]["speaks_for"] is None
    assert_allclose([rows[name]["share"] for name in names], np.polyfit(value, parts, 1)[0], atol=1e-9)
    assert rows["rising"]["importance"] == pytest.approx(fitted_slope(value, parts, degrees))
    scatter = np.std([fitted_slope(*draw_cohort()) for _ in range(100)])
    assert rows["rising"]["standard_error"] == pytest.approx(scatter, rel=0.3)
    assert rows["rising"]["correlation"] == pytest.approx(np.corrcoef(value, degrees[:, 3])[0, 1])


def test_features_count_as_properties_with_their_gaps_filled():
    graph = nx.path_graph(["a", "b", "c"])
    nx.set_node_attributes(graph, {"a": 1.5, "b": 2.5}, "volume")
    nx.set_node_attributes(graph, {"a": "on", "b": "off", "c": "on"}, "state")
    values = feature_values(read_graphs([graph, graph]).take(np.array([0])))
    expected = {"node volume": [1.5, 2.5, 2], "node state=on": [1, 0, 1], "node state=off": [0, 1, 0]}
    assert {name: column.tolist() for name, column in values.items()} == expected


def test_three_planted_regions_of_a_hundred_come_first():
    random = np.random.default_rng(0)
    graphs = []
    for label in ["control", "patient"] * 16:
        weights = random.normal(0.2, 0.1, (100, 100))
        weights[3] += 0.1  # a hub in everyone
        if label == "patient":
            weights[PLANTED] += 0.08
            weights[:, PLANTED] += 0.08
        graphs.append(subject(weights, label))
    run = acgl.train(graphs, measures=["strength", "closeness"], **QUICK | {"epochs": 15})
    explanation = acgl.explain(run, graphs)
    cohort = explanation.cohort
    assert cohort.height == 100 and explanation.cohort_size == 32
    assert set(cohort["node"][:3]) == {f"area {node}" for node in PLANTED}
    assert set(cohort.select("speaks_for", "when_high").rows()[:3]) == {("patient", "strength")}


@pytest.fixture(scope="module")
def three_groups():
    """In group k, area k has stronger edges."""
    random = np.random.default_rng(0)
    graphs = []
    for group in [0, 1, 2] * 8:
        weights = random.uniform(1, 2, (8, 8))
        weights[group] += 1
        weights[:, group] += 1
        graphs.append(subject(weights, group))
    return graphs


def test_each_of_several_classes_has_its_node(three_groups):
    run = acgl.train(three_groups, **QUICK | {"epochs": 30, "width": 64})
    cohort = acgl.explain(run, three_groups).cohort
    assert sorted(cohort.select("node", "speaks_for").rows()[:3]) == [(f"area {group}", group) for group in range(3)]
    assert acgl.explain(run, three_groups, graph=[0, 1, 2]).cohort is None
    assert acgl.explain(run, three_groups[:2]).cohort is None
    assert acgl.explain(run, three_groups[:1] * 4).cohort is None


def test_a_quantity_has_directions_and_the_table_is_written_beside_the_picture(three_groups):
    run = acgl.train(three_groups, task="regression", **QUICK | {"epochs": 30, "width": 64})
    cohort = acgl.explain(run, three_groups, out="why.svg").cohort
    assert sorted(cohort.select("node", "speaks_for").rows()[:2]) == [("area 0", "lower"), ("area 2", "higher")]
    assert_allclose(pl.read_csv("why.cohort.csv")["importance"], cohort["importance"])
    assert "high strength: higher" in Path("why.svg").read_text(encoding="utf-8")


def test_the_table_does_not_overwrite_the_data():
    Path("why.cohort.csv").write_text("graph_id,source,target\n0,a,b\n")
    with pytest.raises(acgl.AcglError, match=r"why\.cohort\.csv"):
        acgl.explain("no-run", "why.cohort.csv", out="why.png")
