import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import acgl
from tests.api.conftest import QUICK

PATHS = ["betweenness", "closeness", "load", "harmonic"]


def with_trees(size, seed=0):
    """A sparse graph with trees hanging off it and several components."""
    return nx.gnm_random_graph(size, int(1.3 * size), seed)


def test_estimates_close_in_on_the_exact_values():
    graph = with_trees(3000)
    exact = acgl.precompute([graph], measures=PATHS).values
    few, many = (acgl.precompute([graph], measures=PATHS, samples=count).values for count in (30, 1000))
    errors = [np.abs(own - exact).sum(0) / exact.sum(0) for own in (few, many)]
    assert (errors[1] < errors[0] / 3).all() and (errors[1] < [0.15, 0.005, 0.15, 0.01]).all()
    assert_allclose(many.sum(0), exact.sum(0), rtol=0.01)


def test_estimates_on_a_ring_of_equal_trees_have_the_exact_total():
    """Each of the ring's nodes has the same tree, so any draws add up to the same sums."""
    graph = nx.rooted_product(nx.cycle_graph(12), nx.balanced_tree(2, 2), 0)
    graph = nx.convert_node_labels_to_integers(graph)
    exact, estimate = (acgl.precompute([graph], measures=PATHS, samples=count).values for count in (None, 5))
    assert not np.allclose(estimate, exact)
    assert_allclose(estimate[:, [0, 2, 3]].sum(0), exact[:, [0, 2, 3]].sum(0), rtol=0.05)
    assert_allclose(estimate[:, [0, 2]].sum(0), exact[:, [0, 2]].sum(0))


@pytest.mark.parametrize("count", [1, 2, 7])
def test_very_few_samples_still_give_finite_values_in_range(count):
    graphs = [with_trees(40, seed) for seed in range(20)] + [nx.empty_graph(2), nx.path_graph(40)]
    values = acgl.precompute(graphs, measures=PATHS, samples=count).values
    assert np.isfinite(values).all() and (values >= 0).all() and (values[:, 1] <= 1).all()


def test_estimates_repeat_and_never_stand_in_for_exact_values():
    graphs = [with_trees(300), nx.cycle_graph(9)]
    estimate = acgl.precompute(graphs, samples=20)
    assert_array_equal(estimate.values, acgl.precompute(graphs, samples=20, cache="cold", jobs=1).values)
    assert [acgl.precompute(graphs, samples=count).reused for count in (20, 21, None)] == [2, 0, 0]
    exact = acgl.precompute(graphs)
    assert_array_equal(exact.values, acgl.precompute(graphs, cache="exact").values)
    assert_array_equal(estimate.values[300:], exact.values[300:])
    assert acgl.cache("prune").is_empty()


def test_a_model_predicts_with_the_estimates_that_it_learned_from():
    graphs = [nx.Graph(with_trees(60, seed), y=seed % 2) for seed in range(12)]
    run = acgl.train(graphs, samples=4, **QUICK)
    saved = run.table("predictions").filter(fold=0)
    again = acgl.predict(run, graphs, fold=0, cache="cold")[saved["row"]]
    assert_allclose(again["probability_1"], saved["probability_1"], atol=1e-6)
    assert set(acgl.cache(cache="cold").filter(measure="load")["version"]) == {"1~4"}


def test_past_a_limit_the_refusal_names_the_way_forward():
    def record(size, label=0):
        return {"edge_index": [[0], [1]], "num_nodes": size, "y": label}

    with pytest.raises(acgl.AcglError, match="--samples 256"):
        acgl.precompute([record(50_001)])
    assert acgl.precompute([record(50_001)], samples=256).nodes == 50_001
    huge = [record(100_001, label) for label in (0, 1, 0, 1)]
    with pytest.raises(acgl.AcglError, match="--readout sum"):
        acgl.train(huge, samples=256, cache="untouched", **QUICK)
    with pytest.raises(acgl.AcglError, match="--readout sum"):
        acgl.predict(acgl.train([record(3, label) for label in (0, 1, 0, 1)], samples=256, **QUICK), huge)
    with pytest.raises(acgl.AcglError, match="not both"):
        acgl.precompute("demo", samples=5, engine="networkit")
