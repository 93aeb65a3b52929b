"""The measures of directed, weighted and signed graphs."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import compress, permutations, product

import igraph
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from acgl.data.structure import Structure
from acgl.errors import AcglError
from acgl.measures import DEFAULT_MEASURES, MEASURES, column_names, expand_measures
from acgl.pipeline.centralities import Centralities, centralities, uncached_centralities
from acgl.pipeline.plan import plan_batches
from benchmarks.network_sets import sample
from tests.pipeline.oracles import assert_match_oracles, expected, graphs_of, structure_of

ALL = tuple(MEASURES)
PATHS = ("betweenness", "load", "closeness", "harmonic")
COMMON_MULTIPLE = math.lcm(*range(1, 1001))


def computed(graphs, measures=ALL):
    return uncached_centralities(structure_of(graphs), measures)


def check(graphs, measures=ALL):
    assert_match_oracles(computed(graphs, measures), graphs, measures)


def weighted(graph, orders=1.0, seed=0):
    """Give the edges weights that span some orders of magnitude."""
    weights = 10 ** np.random.default_rng(seed).uniform(-orders / 2, orders / 2, len(graph.edges))
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=True)), "weight")
    return graph


def with_lengths(edges, kind=nx.Graph):
    return kind([(source, target, {"length": length, "weight": float(1 / length)}) for source, target, length in edges])


@st.composite
def networks(draw):
    """A few graphs of one kind, from edgeless to complete. Tenths tie as fractions, but their floats' sums do not."""
    directed = draw(st.booleans())
    kind = draw(st.sampled_from(["tenths", "twelve orders", "signed", *["none"] * directed]))
    graphs = []
    for _ in range(draw(st.integers(1, 3))):
        seed = draw(st.integers(0, 10**6))
        random = np.random.default_rng(seed)
        graph = nx.gnp_random_graph(random.integers(1, 15), random.choice([0.1, 0.2, 0.4, 1]), seed, directed)
        if kind == "twelve orders":
            weighted(graph, 12, seed)
        elif kind != "none":
            for _, _, edge in graph.edges(data=True):
                edge["length"] = Fraction(int(random.integers(1, 5)), 10)
                edge["weight"] = float(1 / edge["length"]) * (-1 if kind == "signed" and random.random() < 0.3 else 1)
        graphs.append(graph)
    return graphs


def test_every_digraph_of_up_to_four_nodes_matches_the_oracles():
    """The oracles see one graph of each shape, and its values are renumbered for all the others."""
    graphs, references, seen = [], [], set()
    for size in range(1, 5):
        pairs = list(permutations(range(size), 2))
        for chosen in product([0, 1], repeat=len(pairs)):
            edges = frozenset(compress(pairs, chosen))
            if (size, edges) in seen:
                continue
            shape = nx.empty_graph(size, nx.DiGraph)
            shape.add_edges_from(edges)
            values = np.hstack([expected(name, shape) * (name != "negative_strength") for name in ALL])
            for numbers in permutations(range(size)):
                renumbered = frozenset((numbers[source], numbers[target]) for source, target in edges)
                if (size, renumbered) not in seen:
                    seen.add((size, renumbered))
                    graphs.append(nx.empty_graph(size, nx.DiGraph))
                    graphs[-1].add_edges_from(renumbered)
                    references.append(values[np.argsort(numbers)])
    assert len(graphs) == 1 + 4 + 64 + 4096
    assert_allclose(computed(graphs), np.concatenate(references), rtol=1e-5, atol=1e-6)


@given(networks())
def test_random_networks_match_the_oracles(graphs):
    check(graphs)


@given(networks(), st.integers(0))
def test_values_follow_their_nodes_when_nodes_are_renumbered(graphs, seed):
    graph = graphs[0]
    order = np.random.default_rng(seed).permutation(len(graph))
    shuffled = nx.empty_graph(order.tolist(), type(graph))
    shuffled.add_edges_from(graph.edges(data=True))
    assert_allclose(computed([shuffled]), computed([graph])[order], rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(("name", "count", "nodes"), [("malnet-tiny", 20, 350), ("abide-aal116", 1, 116)])
def test_samples_of_real_networks_match_the_oracles(dataset, name, count, nodes):
    structure = sample(dataset(name), count)
    graphs = graphs_of(structure.take(np.flatnonzero(structure.node_counts <= nodes)))
    for graph in graphs:  # three decimals tie often, and only exact lengths show the oracles where
        for _, _, edge in graph.edges(data=True):
            if "weight" in edge:
                edge["weight"] = round(edge["weight"], 3)
                edge["length"] = COMMON_MULTIPLE // round(abs(edge["weight"]) * 1000)
    check(graphs, ("betweenness", "load"))
    check(graphs_of(structure_of(graphs)), tuple(name for name in ALL if name not in ("betweenness", "load")))


def test_a_mouse_brain_matches_the_oracles(dataset):
    """NetworkX is too slow for the whole brain's paths and triangles, so it gets a fifth, and igraph the whole."""
    structure = sample(dataset("mice.zip"), 1)
    [brain] = graphs_of(structure)
    check([nx.convert_node_labels_to_integers(brain.subgraph(range(0, len(brain), 5)))])
    check([brain], ("degree", "strength", "pagerank", "hubs", "authorities", "eigenvector", "katz", "random_walk"))
    whole = igraph.Graph(len(brain), structure.edges.tolist())
    lengths = (1 / structure.weights).tolist()
    betweenness, closeness = uncached_centralities(structure, ("betweenness", "closeness")).T
    assert_allclose(betweenness * math.comb(len(brain) - 1, 2), whole.betweenness(weights=lengths), atol=1e-6)
    assert_allclose(closeness, whole.closeness(weights=lengths))


@pytest.mark.parametrize("directed", [False, True])
def test_equal_weights_give_the_values_without_weights(directed):
    graphs = [nx.gnm_random_graph(40, edges, seed=0, directed=directed) for edges in (0, 45, 400)]
    structure = structure_of(graphs)
    with_ones = replace(structure, weights=np.ones(len(structure.edges)))
    assert_allclose(centralities(with_ones, ALL), centralities(structure, ALL), rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("factor", [1e-250, 3, 1e250])
def test_the_unit_of_the_weights_scales_only_strength_closeness_and_harmonic(factor):
    structure = structure_of([weighted(nx.gnm_random_graph(30, 70, seed=0, directed=True), 4)])
    scaled = centralities(replace(structure, weights=structure.weights * factor), ALL)
    scaled[:, np.isin(column_names(ALL), ["strength", "closeness", "harmonic"])] /= factor
    assert_allclose(scaled, centralities(structure, ALL), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("directed", [False, True])
def test_weights_over_sixty_orders_of_magnitude_give_finite_values(directed):
    graphs = [weighted(nx.gnm_random_graph(12, 8 + seed, seed, directed), 60, seed) for seed in range(40)]
    values = computed(graphs)
    assert np.isfinite(values).all()
    assert (values >= 0).all()


@pytest.mark.parametrize(("excess", "shares"), [(1e-11, [1, 1]), (1e-9, [2, 0])])
def test_lengths_tie_within_a_relative_1e_10(excess, shares):
    diamond = with_lengths([(0, 1, 1), (0, 2, 1), (1, 3, 1), (2, 3, 1 + excess)], nx.DiGraph)
    assert_allclose(computed([diamond], ("betweenness",))[1:3, 0] * 12, shares)


def test_detours_among_short_edges_do_not_tie_after_a_long_edge():
    check([with_lengths([(0, 1, 1e6), (1, 2, 1e-6), (1, 3, 2e-6), (2, 3, 3e-6)])], PATHS)


def test_eigenvector_is_what_networkx_finds_where_it_converges():
    graph = weighted(nx.gnm_random_graph(40, 90, seed=0, directed=True))
    assert not nx.is_strongly_connected(graph)
    reference = nx.eigenvector_centrality(graph, 10_000, 1e-12, weight="weight")
    assert_allclose(computed([graph], ("eigenvector",))[:, 0], list(reference.values()), atol=1e-8)


def test_eigenvector_of_a_long_directed_cycle_is_the_product_along_it():
    graph = weighted(nx.cycle_graph(600, nx.DiGraph), 12)
    logs = np.log([weight for _, _, weight in graph.edges(data="weight")])
    values = np.exp(np.roll(np.cumsum(logs - logs.mean()), 1))
    assert_allclose(computed([graph], ("eigenvector",))[:, 0], values / np.linalg.norm(values), rtol=1e-6)


def test_eigenvector_of_a_long_path_from_a_weak_cycle_is_at_its_end():
    graph = with_lengths([(1, 0, 1e6), (0, 1, 1e6), *((node, node + 1, 1e-6) for node in range(1, 99))], nx.DiGraph)
    assert_allclose(computed([graph], ("eigenvector",))[:, 0], np.arange(100) == 99, atol=1e-9)


@pytest.mark.parametrize(("directed", "orders"), [(True, 0), (True, 12), (False, 12)])
def test_networkit_engine_matches_the_oracles(directed, orders):
    graphs = [nx.gnm_random_graph(size, size * 3 // 2, size, directed) for size in range(1, 20)]
    if orders:
        graphs = [weighted(graph, orders) for graph in graphs]
        graphs.append(
            with_lengths([(0, 1, Fraction(1, 10)), (1, 2, Fraction(2, 10)), (0, 2, Fraction(3, 10))], type(graphs[0]))
        )
    assert_match_oracles(Centralities(PATHS, engine="networkit").of(structure_of(graphs)), graphs, PATHS)


def test_a_graph_in_parts_has_the_values_of_one_in_one_piece(monkeypatch):
    structure = structure_of([weighted(nx.gnm_random_graph(400, 900, seed=0, directed=True))])
    whole = centralities(structure, cache="whole")
    monkeypatch.setattr("acgl.pipeline.plan.SHARD_COST", 50_000)
    assert plan_batches(structure, np.array([0]), DEFAULT_MEASURES, cores=1)[0].parts > 2
    in_parts = centralities(structure, cache="parts", jobs=1)
    assert_allclose(in_parts, whole, rtol=1e-12)
    assert_array_equal(centralities(structure, cache="two cores", jobs=2), in_parts)


@pytest.mark.parametrize("directed", [False, True])
def test_values_are_the_same_to_the_bit_whatever_the_cores_and_the_other_graphs(directed):
    graphs = [weighted(nx.gnm_random_graph(60, 30 * seed, seed, directed), seed, seed) for seed in range(1, 9)]
    graphs += [
        weighted(nx.gnm_random_graph(500, 1000, 0, directed)),
        weighted(nx.gnm_random_graph(20, 50, 0, directed)),
    ]
    values = centralities(structure_of(graphs), ALL, jobs=1, cache="one")
    assert_array_equal(centralities(structure_of(graphs), ALL, jobs=2, cache="two"), values)
    assert_array_equal(computed(graphs[-1:]), values[-20:])


@pytest.mark.parametrize("directed", [False, True])
def test_estimates_close_in_on_the_exact_values(directed):
    structure = structure_of([weighted(nx.gnm_random_graph(size, 3 * size, 0, directed)) for size in (600, 12)])
    exact, one, few, many = (centralities(structure, PATHS, samples) for samples in (None, 1, 15, 400))
    errors = [np.abs(estimate - exact).sum(0) / exact.sum(0) for estimate in (few, many)]
    assert (errors[1] < errors[0] / 3).all()
    assert (errors[1] < [0.15, 0.15, 0.03, 0.03]).all()
    assert_array_equal(few[600:], exact[600:])
    assert np.isfinite(one).all()


@pytest.mark.parametrize(
    ("nodes", "edges", "measure", "message"),
    [
        (50_000, 400_001, "closeness", "2e\\+10 for nodes times weighted edges.*--samples 256"),
        (50_000, 200_001, "random_walk", "random_walk stops at"),
        (20_001, 1, "eigenvector", "eigenvector stops at 20,000 nodes"),
    ],
)
def test_a_network_past_a_limit_is_refused(nodes, edges, measure, message):
    pairs = np.stack(np.divmod(np.arange(edges, dtype=np.int32), 1000), axis=1) + np.int32([0, 1000])
    structure = Structure(np.array([0, nodes]), np.array([0, edges]), pairs, True, np.ones(edges))
    with pytest.raises(AcglError, match=message):
        centralities(structure, [measure])


def test_each_kind_of_graph_adds_its_own_default_measures():
    assert expand_measures(["default"], False, False, False) == DEFAULT_MEASURES
    assert expand_measures(["default"], True, False, False) == (*DEFAULT_MEASURES, "in_degree", "out_degree")
    assert expand_measures(["default"], False, True, True) == (*DEFAULT_MEASURES, "strength", "negative_strength")


def test_the_cache_tells_direction_and_weights_apart():
    plain = structure_of([nx.path_graph(3)])
    kinds = [
        replace(plain, directed=directed, weights=weights)
        for directed in (False, True)
        for weights in (None, np.array([1.0, 2.0]), np.array([2.0, 1.0]), np.array([2.0, -1.0]))
    ]
    for reused in (0, 1):
        for structure in kinds:
            with Centralities(ALL) as source:
                assert_array_equal(source.of(structure), uncached_centralities(structure, ALL))
            assert source.reused == reused


def test_a_measure_of_several_columns_joins_cached_ones_in_the_order_asked():
    graphs = [nx.cycle_graph(5), nx.path_graph(3), nx.cycle_graph(5)]
    centralities(structure_of(graphs[:1]), ["random_walk"])
    centralities(structure_of(graphs[1:2]), ["pagerank"])
    measures = ("degree", "random_walk", "pagerank")
    assert_match_oracles(centralities(structure_of(graphs), measures), graphs, measures)
