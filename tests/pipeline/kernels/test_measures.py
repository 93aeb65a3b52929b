import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from acgl.api.precompute import precompute
from acgl.data.read import read_graphs
from acgl.errors import AcglError
from acgl.measures import DEFAULT_MEASURES, MEASURES, check_measures
from acgl.pipeline.centralities import centralities, uncached_centralities
from acgl.pipeline.compute import compute
from acgl.pipeline.plan import MAX_EXACT_NODES, PlannedBatch, Request, plan_batches
from tests.pipeline.oracles import assert_match_oracles, graphs_of, structure_of

ALL = tuple(MEASURES)
PATHS = ("betweenness", "load", "closeness", "harmonic")
HITS = ("hubs", "authorities")
ATLAS = nx.graph_atlas_g()[1:]


def check(graphs, measures=ALL):
    assert_match_oracles(centralities(structure_of(graphs), measures), graphs, measures)


def with_tail(graph, length):
    nx.add_path(graph, range(len(graph) - 1, len(graph) + length))
    return graph


@st.composite
def sparse_graphs(draw):
    """A forest with a few more edges: cycles, hanging trees, several components and isolated nodes."""
    size = draw(st.integers(1, 40))
    graph = nx.empty_graph(size)
    graph.add_edges_from((node, node - draw(st.integers(0, min(node, 4)))) for node in range(size))
    graph.add_edges_from(draw(st.lists(st.tuples(*[st.integers(0, size - 1)] * 2), max_size=size)))
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    return graph


random_graphs = sparse_graphs() | st.builds(nx.gnp_random_graph, st.integers(1, 16), st.floats(0, 1), st.integers(0))


def test_every_graph_of_the_atlas_matches_the_oracles():
    check(ATLAS)


@given(st.lists(random_graphs, min_size=1, max_size=3))
def test_random_graphs_match_the_oracles(graphs):
    check(graphs)


@given(random_graphs, st.integers(0))
def test_values_follow_their_nodes_when_nodes_are_renumbered(graph, seed):
    order = np.random.default_rng(seed).permutation(len(graph))
    shuffled = nx.empty_graph(order.tolist())
    shuffled.add_edges_from(graph.edges)
    values = centralities(structure_of([graph]), ALL)
    assert_allclose(centralities(structure_of([shuffled]), ALL), values[order], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "name",
    [
        *(f"{name}.zip" for name in ["MUTAG", "PROTEINS", "NCI1", "Mutagenicity", "DD", "REDDIT-BINARY", "hiv"]),
        *("IMDB-BINARY.zip", "IMDB-MULTI.zip"),
    ],
)
def test_samples_of_benchmarks_match_the_oracles(dataset, name):
    structure = read_graphs(dataset(name)).structure
    candidates = np.random.default_rng(0).permutation(np.flatnonzero(structure.node_counts <= 300))
    check(graphs_of(structure.take(candidates[np.cumsum(structure.node_counts[candidates]) <= 700])))


@pytest.mark.parametrize("name", ["delaney-processed.csv", "tox21.csv", "BBBP.csv"])
def test_samples_of_molecule_tables_match_the_oracles(dataset, name, tmp_path):
    pytest.importorskip("rdkit")
    header, *rows = dataset(name).read_text().splitlines()
    (tmp_path / name).write_text("\n".join([header, *rows[:: len(rows) // 40]]))
    check(graphs_of(read_graphs(tmp_path / name).structure))


def test_pagerank_matches_networkx_beside_a_large_graph():
    graphs = [nx.star_graph(1500), nx.disjoint_union(nx.path_graph(3), nx.empty_graph(2))]
    expected = [value for graph in graphs for value in nx.pagerank(graph, tol=1e-12, max_iter=1000).values()]
    assert_allclose(centralities(structure_of(graphs), ["pagerank"])[:, 0], expected, rtol=1e-6)


def test_networkit_engine_matches_the_oracles():
    graphs = [*ATLAS[:210], nx.gnm_random_graph(60, 70, seed=0)]
    result = precompute(graphs, engine="networkit")
    assert_match_oracles(result.values, graphs, DEFAULT_MEASURES)


def test_trees_taller_than_the_folding_match_the_oracles():
    trees = [nx.random_labeled_tree(70, seed=seed) for seed in range(3)]
    check([*trees, *(nx.path_graph(size) for size in range(13, 19))], PATHS)
    check([with_tail(nx.circular_ladder_graph(5), length) for length in (6, 7, 8, 20)], PATHS)


def test_path_counts_beyond_the_float_range_do_not_overflow():
    width, layers = 3, 700  # 3^698 shortest paths join the two ends
    graph = nx.lexicographic_product(nx.path_graph(layers), nx.empty_graph(width))
    values = centralities(structure_of([graph]), ["betweenness", "load"])

    # A node carries 1 / width of the pairs across its layer, and shares each adjacent layer's own pairs.
    layer = np.array([layer for layer, _ in graph])
    across = 2 * width * layer * (layers - 1 - layer)
    adjacent = np.convolve((width - 1) / np.array([1, *[2] * (layers - 2), 1]), [1, 0, 1], "same")[layer]
    expected = (across + adjacent) / ((len(graph) - 1) * (len(graph) - 2))
    assert_allclose(values, np.stack([expected, expected], axis=1), rtol=1e-8)


def test_a_graph_split_between_workers_matches_networkit():
    graph = nx.gnm_random_graph(4200, 5600, seed=0)
    assert plan_batches(structure_of([graph]), np.array([0]), PATHS, cores=1)[0].parts > 1
    measures = ["degree", "betweenness", "closeness", "harmonic"]
    ours = precompute([graph], measures=measures, cache="ours").values
    assert_allclose(ours, precompute([graph], measures=measures, engine="networkit", cache="theirs").values, rtol=1e-9)


def test_values_are_the_same_to_the_bit_whatever_the_cores_and_the_other_graphs():
    graphs = [nx.gnm_random_graph(3000, 9500, seed=0), *(nx.gnm_random_graph(90, 100, seed) for seed in range(200))]
    structure = structure_of(graphs)
    values = centralities(structure, ALL, jobs=1, cache="one")
    assert_array_equal(centralities(structure, ALL, jobs=2, cache="two"), values)
    assert_array_equal(centralities(structure_of(graphs[-1:]), ALL, cache="alone"), values[-90:])


def test_hits_of_a_star():
    values = centralities(structure_of([nx.star_graph(4)]), HITS)
    assert_allclose(values.T, [[0.2] * 5, [0.5, 0.125, 0.125, 0.125, 0.125]])


def test_hits_with_tied_and_nearly_tied_eigenvalues():
    graphs = [nx.disjoint_union_all([nx.cycle_graph(5), nx.star_graph(4), nx.cycle_graph(4), nx.path_graph(9)])]
    for length in [0, 2, 4, 6, 9, 12, 22, 30]:  # the gaps fall from 1e-1 to below rounding
        lopsided = nx.barbell_graph(5, length)
        lopsided.add_edge(5 + length // 3, "leaf")
        nearly_bipartite = with_tail(nx.complete_bipartite_graph(3, 5), length + 2)
        nearly_bipartite.add_edge(7 + length, 9 + length)
        near_twins = nx.disjoint_union(nx.lollipop_graph(5, length), nx.lollipop_graph(5, length + 1))
        graphs += [lopsided, nearly_bipartite, near_twins]
    check(graphs, HITS)


def test_hits_of_a_long_path_is_a_sine():
    size = 4000
    sine = np.sin(np.pi * np.arange(1, size + 1) / (size + 1))
    values = centralities(structure_of([nx.path_graph(size)]), HITS)
    assert_allclose(values.T, [sine / sine.sum()] * 2, rtol=1e-6)


def test_a_graph_past_the_limit_is_refused_only_for_shortest_paths():
    structure = structure_of([nx.path_graph(2), nx.empty_graph(MAX_EXACT_NODES + 1)])
    with pytest.raises(AcglError, match=r"position 1 has 50,001 nodes.*leave betweenness, closeness, load, harmonic"):
        centralities(structure)
    assert centralities(structure, ["pagerank", "hubs"]).sum(axis=0) == pytest.approx([2, 2])


def test_no_graphs_give_no_rows():
    centralities(structure_of([nx.path_graph(2)]))
    assert centralities(structure_of([nx.path_graph(2)]).take(np.arange(0))).shape == (0, 9)


def test_the_default_measures_are_the_nine_of_the_paper():
    assert check_measures("degree,betweenness,closeness,pagerank,hubs,authorities, load,harmonic,bridge") == (
        DEFAULT_MEASURES
    )


@pytest.mark.parametrize(
    ("names", "message"),
    [([], "No measure"), (["fame"], "Unknown measure 'fame'"), (["load", "load"], "more than once"), (3, "Unknown")],
)
def test_bad_measures_are_refused(names, message):
    with pytest.raises(AcglError, match=message):
        check_measures(names)


def test_a_few_graphs_computed_at_once_equal_the_cached_values_to_the_bit():
    structure = structure_of([nx.petersen_graph(), nx.empty_graph(1), with_tail(nx.wheel_graph(20), 9)])
    assert_array_equal(uncached_centralities(structure, DEFAULT_MEASURES), centralities(structure))


@pytest.mark.parametrize("directed", [False, True])
def test_an_estimate_in_parts_reports_its_progress_and_keeps_its_values(directed):
    structure = structure_of([nx.gnm_random_graph(300, 420, seed=0, directed=directed)])
    results = []
    for parts in (1, 4):
        reports = []
        request = Request(structure, [PlannedBatch(np.array([0]), PATHS, 100, parts)], "auto", 1, samples=32)
        reports.append(*compute(request, reports.append))
        results.append(reports[-1].values)
    assert [report.cost for report in reports] == [25, 25, 25, 25, 0]
    assert_allclose(*results, rtol=1e-12)
