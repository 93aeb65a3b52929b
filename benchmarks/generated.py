"""Seeded inputs for the benchmarks."""

from collections.abc import Callable

import networkx as nx
import numpy as np
from scipy.spatial import Delaunay


def dense() -> list[nx.Graph]:
    """100 random graphs of 50 to 250 nodes, with 20% to 90% of all possible edges."""
    random = np.random.default_rng(0)
    return [nx.gnp_random_graph(random.integers(50, 251), random.uniform(0.2, 0.9), seed) for seed in range(100)]


def grids() -> list[nx.Graph]:
    """60 lattices with sides of 8 to 50 nodes and one edge in fifty missing, so that no two are equal."""
    random, graphs = np.random.default_rng(0), []
    for _ in range(60):
        graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(*random.integers(8, 51, 2)))
        graph.remove_edges_from([edge for edge in graph.edges if random.random() < 0.02])
        graphs.append(graph)
    return graphs


def meshes() -> list[nx.Graph]:
    """500 triangulations of 80 random points in a square."""
    random = np.random.default_rng(0)
    triangles = (Delaunay(random.random((80, 2))).simplices for _ in range(500))
    return [nx.Graph(np.vstack([corners[:, :2], corners[:, 1:], corners[:, ::2]]).tolist()) for corners in triangles]


def square_meshes() -> list[nx.Graph]:
    """500 lattices of 8 by 10 nodes, each with four random edges missing."""
    random = np.random.default_rng(0)
    lattice = nx.convert_node_labels_to_integers(nx.grid_2d_graph(8, 10))
    edges = list(lattice.edges)
    gaps = (random.choice(len(edges), 4, replace=False) for _ in range(500))
    return [nx.restricted_view(lattice, [], [edges[gap] for gap in chosen]).copy() for chosen in gaps]


def labelled(count: int) -> tuple[list[nx.Graph], list[int]]:
    """Random trees of 10 to 40 nodes with up to five more edges, and whether each has over two of those."""
    random, graphs = np.random.default_rng(0), []
    for seed in range(count):
        graph = nx.random_labeled_tree(size := int(random.integers(10, 41)), seed=seed)
        graph.add_edges_from(random.choice(size, 2, replace=False).tolist() for _ in range(random.integers(6)))
        graphs.append(graph)
    return graphs, [int(graph.number_of_edges() > len(graph) + 1) for graph in graphs]


def smiles(count: int) -> list[str]:
    """Chains of five to ten common fragments."""
    random = np.random.default_rng(0)
    fragments = ["C", "CO", "C(C)", "C(=O)N", "C(F)(F)", "C=C", "c1ccc(cc1)", "c1ncc(s1)", "C1CCN(CC1)", "C(Cl)"]
    return ["".join(random.choice(fragments, random.integers(5, 11))) for _ in range(count)]


GENERATED: dict[str, Callable[[], list[nx.Graph]]] = {
    "meshes": meshes,
    "square-meshes": square_meshes,
    "dense": dense,
    "grids": grids,
}


def circular_skip_links() -> list[nx.Graph]:
    """15 renumbered copies of ten 41-node rings with chords, labelled by chord length (Murphy et al., 2019)."""
    random, graphs = np.random.default_rng(0), []
    for skip in (2, 3, 4, 5, 6, 9, 11, 12, 13, 16):
        for _ in range(15):
            graph = nx.empty_graph(41)
            graph.add_edges_from(random.permutation(41)[np.array(nx.circulant_graph(41, [1, skip]).edges)].tolist())
            graph.graph["y"] = skip
            graphs.append(graph)
    return graphs
