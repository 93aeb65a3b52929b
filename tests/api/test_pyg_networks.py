"""The PyG interface follows the direction and the weights of edges."""

import networkx as nx
import pytest
import torch
from numpy.testing import assert_allclose
from torch_geometric.data import Data

import acgl

ARCS = [(0, 1, 2.0), (1, 2, 0.5), (0, 2, 4.0), (3, 0, 1.0)]


def as_data(graph, weighted):
    arcs = list(graph.to_directed().edges(data="weight"))
    weights = torch.tensor([weight for *_, weight in arcs]) if weighted else None
    return Data(edge_index=torch.tensor([ends for *ends, _ in arcs]).T, edge_weight=weights, num_nodes=len(graph))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("kind", "directed", "read_as"),
    [(nx.DiGraph, None, nx.DiGraph), (nx.Graph, None, nx.Graph), (nx.DiGraph, False, nx.Graph)],
)
def test_the_measures_are_those_of_networkx(kind, directed, read_as, weighted):
    graph = kind()
    graph.add_weighted_edges_from(ARCS)
    data = as_data(graph, weighted)
    expected = nx.pagerank(read_as(graph), weight="weight" if weighted else None, tol=1e-10, max_iter=1000)
    attached = acgl.attach_centralities([data], directed=directed, jobs=1)[0]
    for found in (attached, acgl.AddCentralities(directed=directed)(data)):
        assert found.centrality.shape == (4, 9)
        assert_allclose(found.centrality[:, 3], list(expected.values()), rtol=1e-4)


def test_one_directed_graph_makes_the_dataset_directed():
    both_ways, one_way = (as_data(nx.path_graph(3, kind), weighted=False) for kind in (nx.Graph, nx.DiGraph))
    attached = acgl.attach_centralities([both_ways, one_way], "default", jobs=1)
    assert attached[0].centrality.shape == attached[1].centrality.shape == (3, 11)
    assert attached[0].centrality[:, 0].tolist() == [1, 2, 1]
    transform = acgl.AddCentralities("default", directed=True)
    assert transform(both_ways).centrality.equal(attached[0].centrality[:, :9])
