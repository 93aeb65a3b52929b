from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import linregress

import acgl
from acgl.data.read import read_graphs
from acgl.trainer.models.cohort import DIRECTIONS, cohort_table
from tests.api.conftest import QUICK

PLANTED = [7, 42, 81]


def subject(weights, label):
    graph = nx.from_numpy_array(np.triu(weights, 1))
    graph.graph["y"] = label
    return nx.relabel_nodes(graph, {node: f"area {node}" for node in graph})


def test_importance_is_the_slope_on_the_prediction_and_ignores_offsets_and_noise():
    random = np.random.default_rng(0)
    count = 400
    graphs = read_graphs([nx.path_graph(["constant", "noisy", "rising", "falling"])] * count)
    value = random.normal(size=count)
    noise = random.normal(size=(3, count))
    parts = np.c_[np.full(count, 50), 3 * noise[0], 0.7 * value + noise[1], 0.3 * value]
    degrees = np.c_[np.ones(count), noise[2], value + noise[2], noise[2] - value]
    table = cohort_table(
        graphs, np.outer(parts, [1, -1]), np.outer(value, [1, -1]), DIRECTIONS, {"degree": degrees.ravel()}
    )
    assert table.select("node", "speaks_for").rows()[:2] == [("rising", "higher"), ("falling", "lower")]
    rows = table.rows_by_key("node", named=True, unique=True)
    assert rows["constant"]["importance"] == 0 and rows["constant"]["speaks_for"] is None
    for name, column in {"noisy": 1, "rising": 2}.items():
        line = linregress(value, parts[:, column])
        assert rows[name]["importance"] == pytest.approx(line.slope)
        assert rows[name]["standard_error"] == pytest.approx(line.stderr, rel=0.15)
    assert rows["rising"]["correlation"] == pytest.approx(np.corrcoef(value, degrees[:, 2])[0, 1])


def test_three_planted_regions_of_a_hundred_come_first():
    random = np.random.default_rng(0)
    graphs = []
    for label in ["control", "patient"] * 12:
        weights = random.normal(0.2, 0.1, (100, 100))
        weights[3] += 0.5  # a hub in everyone
        if label == "patient":
            weights[PLANTED] += 0.08
            weights[:, PLANTED] += 0.08
        graphs.append(subject(weights, label))
    run = acgl.train(graphs, measures=["strength", "pagerank"], **QUICK | {"epochs": 20})
    explanation = acgl.explain(run, graphs, graph=0)
    cohort = explanation.cohort
    assert cohort.height == 100 and explanation.cohort_size == 24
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
    run = acgl.train(three_groups, **QUICK | {"epochs": 20})
    cohort = acgl.explain(run, three_groups).cohort
    assert sorted(cohort.select("node", "speaks_for").rows()[:3]) == [(f"area {group}", group) for group in range(3)]
    assert acgl.explain(run, three_groups[:2]).cohort is None
    assert acgl.explain(run, three_groups[:1] * 4).cohort is None


def test_a_quantity_has_directions_and_the_table_is_written_beside_the_picture(three_groups):
    run = acgl.train(three_groups, task="regression", **QUICK | {"epochs": 20})
    cohort = acgl.explain(run, three_groups, graph=0, out="why.svg").cohort
    assert sorted(cohort.select("node", "speaks_for").rows()[:2]) == [("area 0", "lower"), ("area 2", "higher")]
    assert_allclose(pl.read_csv("why.cohort.csv")["importance"], cohort["importance"])
    assert "high strength: higher" in Path("why.svg").read_text(encoding="utf-8")


def test_the_table_does_not_overwrite_the_data():
    Path("why.cohort.csv").write_text("graph_id,source,target\n0,a,b\n")
    with pytest.raises(acgl.AcglError, match=r"why\.cohort\.csv"):
        acgl.explain("no-run", "why.cohort.csv", out="why.png")
