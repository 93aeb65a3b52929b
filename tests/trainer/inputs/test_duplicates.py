import networkx as nx
import numpy as np
import pytest

from acgl.data.read import read_graphs
from acgl.trainer.inputs.duplicates import fingerprint, graph_hashes


def weighted(kind, *edges):
    graph = kind()
    graph.add_weighted_edges_from(edges)
    return graph


def hashes(graphs):
    read = read_graphs(graphs)
    return graph_hashes(read, np.zeros((read.structure.num_nodes, 1)))


def test_the_fingerprint_follows_direction_and_weights():
    path = [(0, 1), (1, 2)]
    graphs = [nx.Graph(path), nx.DiGraph(path), *(weighted(nx.Graph, (0, 1, 2), (1, 2, last)) for last in (3, 4, -4))]
    assert len({fingerprint(read_graphs([graph])) for graph in graphs}) == len(graphs)


def test_graphs_that_differ_only_in_direction_are_not_identical():
    fan_out, renumbered, fan_in = hashes(
        [nx.DiGraph([(0, 1), (0, 2)]), nx.DiGraph([(2, 1), (2, 0)]), nx.DiGraph([(1, 0), (2, 0)])]
    )
    assert fan_out == renumbered != fan_in


@pytest.mark.parametrize("scale", [1e-15, 1, 1e18])
def test_graphs_that_differ_only_in_weights_are_not_identical_at_any_scale(scale):
    orders = [(1, 2, 3), (3, 2, 1), (2, 1, 3), (-1, 2, 3), (2, 4, 6)]
    paths = [
        weighted(nx.Graph, *((node, node + 1, weight * scale) for node, weight in enumerate(order))) for order in orders
    ]
    found = hashes(paths)
    assert found[0] == found[1] and len(set(found)) == 4
