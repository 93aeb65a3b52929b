"""The profile and the trees on graphs with direction, weights or named nodes."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

import acgl


def trees():
    return acgl.ACGLClassifier(encoder="trees")


def with_weights(graph, weights):
    graph = graph.copy()
    nx.set_edge_attributes(graph, dict(zip(graph.edges, map(float, weights), strict=True)), "weight")
    return graph


def by_direction(random, label):
    """A tree whose edges all point away from its root, or all towards it."""
    tree = nx.bfs_tree(nx.barabasi_albert_graph(12, 1, int(random.integers(10**6))), 0)
    return tree.reverse() if label else tree


def by_place_of_weights(random, label, scale=1.0):
    """A ring with four strong and four weak edges, which alternate or come in two runs."""
    ring = nx.cycle_graph(8)
    strong = np.arange(8) % 2 if label else np.arange(8) < 4
    for node, weight in enumerate((1 + 4 * strong) * random.uniform(0.8, 1.2, 8) * scale):
        ring.edges[node, (node + 1) % 8]["weight"] = weight
    return ring


def by_sign(random, label):
    return with_weights(nx.cycle_graph(8), random.uniform(1, 2, 8) * np.where(np.arange(8) < 2 + 2 * label, -1, 1))


def by_named_node(random, label):
    """A complete graph in which one of two nodes has stronger edges. Only their names tell the classes apart."""
    graph = nx.complete_graph(["left", "right", "front", "back", "top"])
    strong = "left" if label else "right"
    return with_weights(graph, [random.uniform(1, 2) + (strong in edge) for edge in graph.edges])


def sample(make, count=60, **options):
    random = np.random.default_rng(0)
    labels = np.arange(count) % 2
    return [make(random, label, **options) for label in labels], labels


@pytest.mark.parametrize("make", [by_direction, by_place_of_weights, by_sign, by_named_node])
def test_the_trees_learn_a_class_that_plain_graphs_do_not_show(make):
    graphs, labels = sample(make, 80)
    assert trees().fit(graphs[:40], labels[:40]).score(graphs[40:], labels[40:]) >= 0.95


@pytest.mark.parametrize("make", [by_direction, by_place_of_weights])
def test_the_counts_see_direction_and_weights_without_the_measures(make):
    graphs, labels = sample(make, 80)
    model = trees().set_params(measures=["bridge"])
    assert model.fit(graphs[:40], labels[:40]).score(graphs[40:], labels[40:]) >= 0.95


def test_the_scale_of_the_weights_changes_no_prediction():
    noise = np.random.default_rng(1).integers(0, 2, 30)
    answers = []
    for scale in (1, 1e-12, 3e20):
        graphs, _ = sample(by_place_of_weights, 40, scale=scale)
        answers.append(trees().fit(graphs[:30], noise).predict_proba(graphs[30:]))
    assert answers[0].std() > 0.02
    assert_allclose(answers[1:], [answers[0]] * 2, atol=0.005)


def test_directed_pattern_counts_equal_a_count_by_hand():
    graphs = [nx.gnm_random_graph(7, 8, seed, directed=True) for seed in range(30)]
    for graph in graphs:
        nx.set_node_attributes(graph, {node: "ab"[node % 2] for node in graph}, "kind")

    def kinds(nodes):
        return tuple(sorted(node % 2 for node in nodes))

    counts = [
        Counter((node % 2, kinds(graph.pred[node]), kinds(graph.succ[node])) for node in graph) for graph in graphs
    ]
    columns = [[count[pattern] for count in counts] for pattern in set().union(*counts)]
    profile = acgl.profile(graphs)
    assert sorted(profile.select("^wl1=.*$").to_numpy().T.tolist()) == sorted(
        column for column in columns if np.count_nonzero(column) > 1
    )
    assert profile["mutual pairs"].to_list() == [round(nx.reciprocity(graph) * 4) for graph in graphs]


def test_the_profile_of_signed_directed_graphs_does_not_depend_on_node_order():
    random = np.random.default_rng(0)
    graphs = [
        with_weights(nx.gnm_random_graph(8, 14, seed, directed=True), random.choice([-2, 1, 2, 4], 14))
        for seed in range(20)
    ]
    fitted = acgl.ProfileTransformer().fit(graphs)
    reordered = [nx.DiGraph() for _ in graphs]
    for copy, graph in zip(reordered, graphs, strict=True):
        copy.add_nodes_from(random.permutation(8).tolist())
        copy.add_edges_from(graph.edges(data=True))
    assert_allclose(fitted.transform(reordered), fitted.transform(graphs), atol=1e-5)


def test_named_pairs_keep_their_direction_whatever_the_order_of_the_nodes():
    listed = [[("a", "b", 1), ("b", "a", 2), ("c", "a", 3)], [("c", "b", 4), ("b", "a", 5)]]
    graphs = [nx.DiGraph((source, target, {"weight": size}) for source, target, size in edges) for edges in listed]
    assert acgl.profile(graphs).select("^weight from.*$").to_dict(as_series=False) == {
        "weight from a to b": [1, 0],
        "weight from a to c": [0, 0],
        "weight from b to a": [2, 5],
        "weight from b to c": [0, 0],
        "weight from c to a": [3, 0],
        "weight from c to b": [0, 4],
    }


def test_a_dense_profile_has_each_named_node_and_no_patterns():
    random = np.random.default_rng(0)
    complete = nx.complete_graph([f"area {number}" for number in range(40)])
    graphs = [with_weights(complete, random.normal(size=780)) for _ in range(3)]
    profile = acgl.profile(graphs)
    assert not [name for name in profile.columns if "=" in name]
    for graph, row in zip(graphs, profile.iter_rows(named=True), strict=True):
        weights = np.array([weight for *_, weight in graph.edges(data="weight")])
        at_node = np.array([weight for *_, weight in graph.edges("area 7", data="weight")])
        expected = {
            "strength of area 7": at_node[at_node > 0].sum(),
            "weight between area 12 and area 7": graph.edges["area 7", "area 12"]["weight"],
            "weight max": weights.max(),
            "negative weight count": (weights < 0).sum(),
            "negative weight mean": -weights[weights < 0].mean(),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-5)
