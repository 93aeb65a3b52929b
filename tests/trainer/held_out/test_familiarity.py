"""Sketches and familiarity, on molecules and on networks."""

from collections import Counter

import networkx as nx
import numpy as np
import polars as pl
import pytest

import acgl
from acgl.data.read import Purpose, read_graphs
from acgl.trainer.held_out.sketches import Sketcher, SketchIndex, Tokens
from tests.api.conftest import molecules  # noqa: F401

TREES = {"encoder": "trees", "folds": 3, "jobs": 1}


def test_occurrences_count_within_each_graph():
    random = np.random.default_rng(0)
    counts = np.array([5, 0, 40, 1, 17])
    hashes = random.choice(random.integers(2**64, size=9, dtype=np.uint64), counts.sum())
    expected = []
    for part in np.split(hashes, counts.cumsum()[:-1]):
        expected += [Counter(part[: place + 1])[value] for place, value in enumerate(part)]
    assert Tokens(hashes, counts).occurrences().tolist() == expected


def test_similarity_is_the_share_of_neighbourhoods_in_common():
    def parts(graph):
        nx.set_node_attributes(graph, dict(graph.degree), "degree")
        deeper = nx.weisfeiler_lehman_subgraph_hashes(graph, node_attr="degree", iterations=2)
        return Counter(part for node in graph for part in enumerate([graph.degree[node], *deeper[node]]))

    graphs = [nx.gnm_random_graph(30, 24, seed) for seed in range(40)]
    graphs = [graph for graph in graphs if max(dict(graph.degree).values()) <= 4]  # higher ones are rounded
    read = read_graphs(graphs, acgl.ReadOptions(), Purpose.FEATURES, jobs=1, cache=None)
    sketches, _ = Sketcher.fit(read).sketch(read)
    first, *others = map(parts, graphs)
    exact = np.array([(first & other).total() / (first | other).total() for other in others])
    _, estimated = SketchIndex(sketches[:1]).nearest(sketches[1:])
    assert len(exact) > 10 and np.abs(estimated - exact).mean() < 0.03


def test_metals_and_long_chains_are_unfamiliar_and_a_known_molecule_finds_itself(molecules):  # noqa: F811
    run = acgl.train(molecules, target="active", **TREES)
    asked = ["c1ccccc1CCl", "[U]", "Cl[Pt](Cl)(N)N", "C" * 40]
    table = acgl.predict(run, asked, jobs=1)
    assert table["familiar"].to_list() == [True, False, False, False]
    assert table.select("nearest", "similarity").row(0) == ("m2", 1)


def test_most_new_molecules_are_familiar_and_the_others_have_the_larger_errors(dataset):
    table = pl.read_csv(dataset("delaney-processed.csv")).select(
        "smiles", y="measured log solubility in mols per litre"
    )
    new = table[1::2]
    found = acgl.predict(acgl.train(table[::2], **TREES), new, jobs=1).with_columns(new["y"])
    errors = dict(found.group_by("familiar").agg(missed=(pl.col("prediction") - pl.col("y")).abs().mean()).rows())
    assert 0.85 <= found["familiar"].mean() < 0.99 and errors[False] > errors[True]
    assert 0.86 < found.select(pl.col("y").is_between("lower", "upper").mean()).item() < 0.96


def test_a_rescan_finds_its_subject_and_another_scale_is_unfamiliar():
    random = np.random.default_rng(0)

    def symmetric(values):
        return np.triu(values, 1) + np.triu(values, 1).T

    def subject(matrix, label=0):
        graph = nx.relabel_nodes(nx.from_numpy_array(matrix), lambda node: f"region {node}")
        graph.graph["y"] = label
        return graph

    scans = [symmetric(random.normal(size=(20, 20))) for _ in range(30)]
    model = acgl.load(acgl.train([subject(scan, number % 2) for number, scan in enumerate(scans)], **TREES))
    again = [scan + symmetric(random.normal(scale=0.2, size=(20, 20))) for scan in scans[:5]]
    table = model.predict([subject(scan) for scan in [*again, 100 * scans[0]]])
    assert table["nearest"].to_list()[:5] == [0, 1, 2, 3, 4]
    assert table["familiar"].to_list() == [True] * 5 + [False]


def test_a_graph_feature_far_outside_its_range_is_unfamiliar_in_a_small_set():
    graphs = [nx.gnm_random_graph(8 + number % 5, 12 + 6 * (number % 2), number) for number in range(12)]
    for number, graph in enumerate(graphs):
        graph.graph.update(y=number % 2, dose=1.5 * (number % 3))
    model = acgl.load(acgl.train(graphs, target="y", feature="dose", **TREES))
    graphs[1].graph["dose"] = 1e4
    assert model.predict(graphs[:2])["familiar"].to_list() == [True, False]


@pytest.mark.parametrize("directed", [False, True])
def test_the_order_of_nodes_does_not_change_a_sketch(directed):
    graph = nx.gnm_random_graph(25, 60, 0, directed)
    nx.set_node_attributes(graph, {node: node % 3 * 0.7 for node in graph}, "size")
    nx.set_edge_attributes(graph, {edge: 1 + sum(edge) for edge in graph.edges}, "weight")
    shuffled = type(graph)()
    shuffled.add_nodes_from(reversed(list(graph.nodes(data=True))))
    shuffled.add_edges_from(graph.edges(data=True))
    read = read_graphs([graph, shuffled], acgl.ReadOptions(), Purpose.FEATURES, jobs=1, cache=None)
    assert np.array_equal(*Sketcher.fit(read).sketch(read)[0])
