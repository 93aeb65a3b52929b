from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import acgl
from acgl.data.read import read_graphs
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.rings import ring_sizes
from acgl.trainer.trees.forest import MAX_TREES, Forest
from tests.api.conftest import networks


@given(st.integers(2, 30), st.floats(0.8, 2.5), st.integers(0, 1000))
def test_ring_sizes_are_the_shortest_detours(size, density, seed):
    graph = nx.gnm_random_graph(size, int(size * density), seed)
    structure = read_graphs([graph]).structure
    for (one, other), found in zip(structure.edges.tolist(), ring_sizes(structure), strict=True):
        detours = nx.single_source_shortest_path_length(nx.restricted_view(graph, [], [(one, other)]), one, cutoff=7)
        assert found == detours.get(other, -1) + 1


def test_the_ring_search_gives_up_beside_a_hub_and_nowhere_else():
    graph = nx.disjoint_union(nx.wheel_graph(2000), nx.cycle_graph(8))
    assert Counter(ring_sizes(read_graphs([graph]).structure)) == {0: 1999, 3: 1999, 8: 8}


def test_the_profile_holds_what_its_names_say():
    graphs = networks(6)
    for graph, row in zip(graphs, acgl.profile(graphs).iter_rows(named=True), strict=True):
        closeness = list(nx.closeness_centrality(graph).values())
        expected = {
            "closeness mean": np.mean(closeness),
            "closeness deviation": np.std(closeness),
            "closeness max": max(closeness),
            "node weight sum": len(graph) ** 2 / 2,
            "node kind=b": len(graph) // 2,
            "share of node kind=b": len(graph) // 2 / len(graph),
            "neighbours=1": 2 * (graph.graph["y"] == "path"),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-6)
        assert sum(row[f"closeness bin {number}"] for number in range(5)) == pytest.approx(1)


def test_pattern_counts_equal_those_of_networkx():
    graphs = [nx.gnm_random_graph(9, 10, seed) for seed in range(30)]
    for graph in graphs:
        nx.set_node_attributes(graph, {node: "ab"[node % 2] for node in graph}, "kind")
    hashes = [nx.weisfeiler_lehman_subgraph_hashes(graph, node_attr="kind", iterations=1) for graph in graphs]
    counts = [Counter(own[0] for own in each.values()) for each in hashes]
    columns = [[each[pattern] for each in counts] for pattern in set().union(*counts)]
    ours = acgl.profile(graphs).select("^wl1=.*$").to_numpy().T.tolist()
    assert sorted(ours) == sorted(column for column in columns if np.count_nonzero(column) > 1)


def test_a_profile_depends_neither_on_node_order_nor_on_the_other_graphs():
    graphs = [nx.gnm_random_graph(12, 15, seed) for seed in range(20)]
    fitted = acgl.ProfileTransformer().fit(graphs)
    reordered = nx.Graph()
    reordered.add_nodes_from(reversed(list(graphs[3])))
    reordered.add_edges_from(graphs[3].edges)
    assert_allclose(fitted.transform([reordered, nx.empty_graph(1)])[0], fitted.transform(graphs)[3], atol=1e-6)
    assert len(set(fitted.get_feature_names_out())) == fitted.transform(graphs).shape[1]


def test_the_profile_is_a_step_of_a_pipeline():
    graphs = networks()
    pipeline = make_pipeline(acgl.ProfileTransformer(), LogisticRegression(max_iter=1000))
    assert cross_val_score(pipeline, graphs, [graph.graph["y"] for graph in graphs], cv=2).mean() > 0.9


def test_the_stored_forest_predicts_as_scikit_learn_does():
    random = np.random.default_rng(0)
    matrix = random.integers(0, 5, (300, 16)).astype(np.float32)
    labels, task = (matrix[:, :1] + random.normal(size=(300, 1)) > 2).astype(float), Task(["y"], [[0, 1]])
    forest = Forest.fit(sparse.csr_array(matrix[:200]), task, labels[:200], np.ones((200, 1)), None, 1, 7)
    reloaded = Forest.of_arrays(forest.arrays(), task, 16)
    stock = ExtraTreesRegressor(MAX_TREES, min_samples_split=5, max_features=4, random_state=7)
    expected = stock.fit(matrix[:200], labels[:200, 0]).predict(matrix[200:])
    assert_allclose(reloaded.outputs(sparse.csr_array(matrix[200:]), task, 0)[:, 0, 1], expected, atol=1e-6)


@pytest.mark.parametrize(("classes", "targets"), [(None, 2), (2, 40), (3, 2), (40, 1)])
def test_one_forest_learns_every_target_and_ignores_blanks(classes, targets):
    random = np.random.default_rng(0)
    truth = random.integers(0, classes or 5, (800, 1)).repeat(targets, 1).astype(float)
    matrix = sparse.csr_array(np.c_[truth[:, 0], truth[:, 0] % 7, random.random(800)].astype(np.float32))
    labels = np.where(random.random(truth.shape) < 0.3, np.nan, truth)
    task = Task(list(map(str, range(targets))), classes and [list(range(classes))] * targets)
    forest = Forest.fit(matrix[:700], task, labels[:700], 1.0 - np.isnan(labels[:700]), None, 1, 0)
    outputs = forest.outputs(matrix[700:], task, 0)
    assert ((outputs.argmax(2) if classes else outputs[..., 0].round()) == truth[700:]).mean() > 0.9
