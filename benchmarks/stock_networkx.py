"""The nine centralities from NetworkX, a graph at a time."""

import networkx as nx
import numpy as np


def build(size: int, edges: np.ndarray) -> nx.Graph:
    graph = nx.empty_graph(size)
    graph.add_edges_from(edges.tolist())
    return graph


def measures(graph: nx.Graph) -> np.ndarray:
    """Return [nodes, 9]."""
    columns = [
        nx.degree_centrality(graph),
        nx.betweenness_centrality(graph),
        nx.closeness_centrality(graph),
        nx.pagerank(graph),
        *(nx.hits(graph) if graph.number_of_edges() else ({}, {})),
        nx.load_centrality(graph),
        nx.harmonic_centrality(graph),
        {node: 1.0 for edge in nx.bridges(graph) for node in edge},
    ]
    return np.array([[column.get(node, 0.0) for column in columns] for node in graph])
