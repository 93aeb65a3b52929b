"""Each measure from NetworkX or dense linear algebra, and conversions to compare them with ours."""

from dataclasses import replace
from itertools import pairwise

import networkx as nx
import numpy as np
from numpy.testing import assert_allclose

from acgl.data.structure import Structure, offsets_of
from acgl.measures import column_names


def top_projection(symmetric):
    """Project the ones on the eigenvectors whose eigenvalues tie with the largest."""
    eigenvalues, vectors = np.linalg.eigh(symmetric)
    top = vectors[:, eigenvalues >= eigenvalues.max() * (1 - 1e-9)]
    return top @ top.sum(axis=0)


def dense_hits(graph):
    adjacency = nx.to_numpy_array(graph)
    if not adjacency.any():
        return [np.full(len(graph), 1 / len(graph))] * 2
    hubs = top_projection(adjacency @ adjacency.T)
    return hubs / hubs.sum(), hubs @ adjacency / (hubs @ adjacency).sum()


def step_probabilities(graph):
    adjacency = nx.to_numpy_array(graph)
    totals = adjacency.sum(axis=1, keepdims=True)
    return adjacency / np.where(totals > 0, totals, 1)


def solved_pagerank(graph):
    steps = step_probabilities(graph)
    steps[~steps.any(axis=1)] = 1 / len(graph)
    return np.linalg.solve(np.eye(len(graph)) - 0.85 * steps.T, np.full(len(graph), 0.15 / len(graph)))


def solved_katz(graph):
    adjacency = nx.to_numpy_array(graph)
    damping = 0.85 / (np.linalg.norm(adjacency, 2) or 1)
    values = np.linalg.solve(np.eye(len(graph)) - damping * adjacency.T, np.ones(len(graph)))
    return values / np.linalg.norm(values)


def iterated_eigenvector(graph):
    """Take 2^32 steps of x ← (I + Aᵀ / ρ) x by squaring. Without cycles, take the last power of A that is not 0."""
    adjacency = nx.to_numpy_array(graph)
    values = np.ones(len(graph))
    if not graph.is_directed():
        values = top_projection(adjacency)
    elif nx.is_directed_acyclic_graph(graph):
        while (values @ adjacency).any():
            values = values @ adjacency / (values @ adjacency).max()
    else:
        blocks = (nx.to_numpy_array(graph, nodes) for nodes in nx.strongly_connected_components(graph))
        power = np.eye(len(graph)) + adjacency / max(abs(np.linalg.eigvals(block)).max() for block in blocks)
        for _ in range(32):
            power = power @ power
            power /= power.diagonal().max()
        values = values @ power / power.max()
    return values / np.linalg.norm(values)


def return_probabilities(graph):
    steps = step_probabilities(graph)
    return np.stack([np.linalg.matrix_power(steps, length).diagonal() for length in range(2, 17)], axis=1)


def bridge_ends(graph):
    return np.isin(list(graph), list(nx.bridges(nx.Graph(graph)))).astype(float)


def lengths(graph):
    return "length" if nx.is_weighted(graph) else None


def one_way(directed_measure):
    return lambda graph: directed_measure(graph) if graph.is_directed() else nx.degree_centrality(graph)


ORACLES = {
    "degree": nx.degree_centrality,
    "betweenness": lambda graph: nx.betweenness_centrality(graph, weight=lengths(graph)),
    "closeness": lambda graph: nx.closeness_centrality(graph, distance=lengths(graph)),
    "pagerank": solved_pagerank,
    "hubs": lambda graph: dense_hits(graph)[0],
    "authorities": lambda graph: dense_hits(graph)[1],
    "load": lambda graph: nx.load_centrality(graph, weight=lengths(graph)),
    "harmonic": lambda graph: nx.harmonic_centrality(graph, distance=lengths(graph)),
    "bridge": bridge_ends,
    "in_degree": one_way(nx.in_degree_centrality),
    "out_degree": one_way(nx.out_degree_centrality),
    "strength": lambda graph: dict(graph.degree(weight="weight")),
    "negative_strength": lambda graph: dict(graph.degree(weight="weight")),
    "core": nx.core_number,
    "clustering": lambda graph: nx.clustering(graph, weight=lengths(graph) and "weight"),
    "square_clustering": lambda graph: nx.square_clustering(nx.Graph(graph)),
    "eigenvector": iterated_eigenvector,
    "katz": solved_katz,
    "random_walk": return_probabilities,
}


def with_sign(graph, sign):
    """Return the edges of one sign, with their weights' size, and any lengths that they were given or else 1 / size."""
    if not nx.is_weighted(graph):
        return graph if sign > 0 else nx.create_empty_copy(graph)
    part = nx.create_empty_copy(graph)
    for source, target, edge in graph.edges(data=True):
        if (size := sign * edge["weight"]) > 0:
            part.add_edge(source, target, weight=size, length=edge.get("length", 1 / size))
    return part


def expected(name, graph):
    values = ORACLES[name](graph)
    values = [values[node] for node in graph] if isinstance(values, dict) else values
    return np.array(values, float).reshape(len(graph), -1)


def assert_match_oracles(values, graphs, measures):
    positive = [with_sign(graph, 1) for graph in graphs]
    columns = dict(zip(column_names(measures), values.T, strict=True))
    for name in measures:
        seen = [with_sign(graph, -1) for graph in graphs] if name == "negative_strength" else positive
        reference = np.concatenate([expected(name, graph) for graph in seen])
        found = np.stack([columns[column] for column in column_names([name])], axis=1)
        assert_allclose(found, reference, rtol=1e-5, atol=1e-6, err_msg=name)
    assert (values >= 0).all()


def structure_of(graphs):
    union = nx.disjoint_union_all(graphs)
    pairs = np.array(union.edges, np.int64).reshape(-1, 2)
    offsets = offsets_of([len(graph) for graph in graphs])
    structure, rows = Structure.from_pairs(offsets, *pairs.T, union.is_directed())
    if not nx.is_weighted(union):
        return structure
    return replace(structure, weights=np.array([weight for _, _, weight in union.edges(data="weight")], float)[rows])


def graphs_of(structure):
    graphs = []
    for size, (first, last) in zip(structure.node_counts.tolist(), pairwise(structure.edge_offsets), strict=True):
        graphs.append(nx.empty_graph(size, nx.DiGraph if structure.directed else nx.Graph))
        edges = structure.edges[first:last].T.tolist()
        if structure.weights is None:
            graphs[-1].add_edges_from(zip(*edges, strict=True))
        else:
            graphs[-1].add_weighted_edges_from(zip(*edges, structure.weights[first:last].tolist(), strict=True))
    return graphs
