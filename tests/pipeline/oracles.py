"""Each measure from NetworkX or dense linear algebra, and conversions to compare them with ours."""

import networkx as nx
import numpy as np
from numpy.testing import assert_allclose

from acgl.data.structure import Structure, offsets_of


def dense_hits(graph):
    adjacency = nx.to_numpy_array(graph)
    if not adjacency.any():
        return [np.full(len(graph), 1 / len(graph))] * 2
    eigenvalues, vectors = np.linalg.eigh(adjacency)
    top = vectors[:, eigenvalues**2 >= (eigenvalues**2).max() * (1 - 1e-9)]
    hubs = top @ top.sum(axis=0)
    return hubs / hubs.sum(), adjacency @ hubs / (adjacency @ hubs).sum()


def solved_pagerank(graph):
    adjacency = nx.to_numpy_array(graph)
    degrees = adjacency.sum(axis=0)
    walk = np.where(degrees > 0, adjacency / np.maximum(degrees, 1), 1 / len(graph))
    return np.linalg.solve(np.eye(len(graph)) - 0.85 * walk, np.full(len(graph), 0.15 / len(graph)))


def bridge_ends(graph):
    return np.isin(list(graph), list(nx.bridges(graph))).astype(float)


ORACLES = {
    "degree": nx.degree_centrality,
    "betweenness": nx.betweenness_centrality,
    "closeness": nx.closeness_centrality,
    "pagerank": solved_pagerank,
    "hubs": lambda graph: dense_hits(graph)[0],
    "authorities": lambda graph: dense_hits(graph)[1],
    "load": nx.load_centrality,
    "harmonic": nx.harmonic_centrality,
    "bridge": bridge_ends,
    "core": nx.core_number,
    "clustering": nx.clustering,
    "square_clustering": nx.square_clustering,
}


def expected(name, graph):
    values = ORACLES[name](graph)
    return [values[node] for node in graph] if isinstance(values, dict) else values


def assert_match_oracles(values, graphs, measures):
    for column, name in zip(values.T, measures, strict=True):
        reference = np.concatenate([expected(name, graph) for graph in graphs])
        assert_allclose(column, reference, rtol=1e-5, atol=1e-6, err_msg=name)
    assert (values >= 0).all()


def structure_of(graphs):
    union = nx.disjoint_union_all(graphs)
    pairs = np.array(union.edges, np.int64).reshape(-1, 2)
    return Structure.from_pairs(offsets_of([len(graph) for graph in graphs]), *pairs.T)[0]


def graphs_of(structure):
    graphs = [nx.empty_graph(size) for size in structure.node_counts.tolist()]
    for graph, edges in zip(graphs, np.split(structure.edges, structure.edge_offsets[1:-1]), strict=True):
        graph.add_edges_from(edges.tolist())
    return graphs
