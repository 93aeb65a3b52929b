"""Where a graph's nodes go in a picture, so that distances on the page follow distances in the graph."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee, shortest_path

from acgl.data.structure import Floats, Indices, Structure

Edges = NDArray[np.signedinteger]
"""[edges, 2] positions of nodes."""

_FEWEST_NODES_IN_A_MATRIX = 12
_EDGES_PER_NODE = 4
_FILLED_SHARE = 0.04
_PIVOTS = 50
# Each step of refining looks at all pairs of nodes.
_MOST_REFINED_NODES = 700
_MOST_STEPS = 150
_SETTLED = 0.002


def is_dense(structure: Structure) -> NDArray[np.bool_]:
    """Say for each graph whether it has so many edges that lines would hide each other."""
    nodes = structure.node_counts
    return (nodes >= _FEWEST_NODES_IN_A_MATRIX) & (
        structure.edge_counts >= nodes * np.maximum(_EDGES_PER_NODE, _FILLED_SHARE * nodes)
    )


def _adjacency(size: int, edges: Edges) -> csr_array:
    return csr_array((np.ones(len(edges)), tuple(edges.T.astype(np.int32))), shape=(size, size))


def order_by_neighbours(size: int, edges: Edges) -> Indices:
    """Return the nodes in an order that keeps the edges near a matrix's diagonal."""
    return reverse_cuthill_mckee(_adjacency(size, edges))


def place_nodes(size: int, edges: Edges) -> Floats:
    """Return [nodes, 2] places, in units of a typical edge. Components lie in rows, the largest first."""
    adjacency = _adjacency(size, edges)
    _, component_of = connected_components(adjacency, directed=False)
    components = np.split(np.argsort(component_of, kind="stable"), np.bincount(component_of).cumsum()[:-1])
    parts = [(nodes, _place_component(adjacency, nodes)) for nodes in sorted(components, key=len, reverse=True)]
    row_width = np.sqrt(sum((np.ptp(spots, axis=0) + 1).prod() for _, spots in parts)) * 1.3
    places = np.zeros((size, 2))
    left = top = row_height = 0.0
    for nodes, spots in parts:
        width, height = np.ptp(spots, axis=0) + 1
        if left and left + width > row_width:
            top -= row_height
            left = row_height = 0.0
        places[nodes] = spots - (spots[:, 0].min() - left, spots[:, 1].max() - top)
        left += width
        row_height = max(row_height, height)
    return places


def _place_component(adjacency: csr_array, nodes: Indices) -> Floats:
    if len(nodes) == 1:
        return np.zeros((1, 2))
    component = adjacency[nodes][:, nodes]
    places = _by_pivots(component)
    if len(nodes) <= _MOST_REFINED_NODES:
        places = _with_less_stress(places, shortest_path(component, directed=False, unweighted=True))
    sources, targets = component.nonzero()
    typical = np.median(np.linalg.norm(places[sources] - places[targets], axis=1))
    # Dense graphs have long edges, and need more room than those suggest.
    return places * max(1 / typical, np.sqrt(len(nodes)) / np.ptp(places, axis=0).max())


def _by_pivots(component: csr_array) -> Floats:
    """Place nodes in linear time, along the main axes of their distances to a few of them (Brandes and Pich, 2006)."""
    random = np.random.default_rng(0)
    pivots = random.permutation(component.shape[0])[:_PIVOTS]
    distances = shortest_path(component, directed=False, unweighted=True, indices=pivots).T
    squares = distances**2
    squares = squares - squares.mean(0) - squares.mean(1, keepdims=True) + squares.mean()
    axes, spread, _ = np.linalg.svd(squares, full_matrices=False)
    places = axes[:, :2] * np.sqrt(spread[:2])
    # The noise parts nodes that have the same neighbours.
    return places * distances.max() / np.ptp(places, axis=0).max() + random.normal(0, 0.15, places.shape)


def _with_less_stress(places: Floats, distances: Floats) -> Floats:
    """Move nodes until their distances are nearly those given, by stress majorisation (Gansner et al., 2004)."""
    closeness = 1 / np.where(distances > 0, distances, np.inf)
    weights = closeness**2
    # The added constant keeps the centre at the origin, without which there is no inverse.
    inverse = np.linalg.inv(np.diag(weights.sum(1)) - weights + 1 / len(places))
    for _ in range(_MOST_STEPS):
        x, y = places.T
        pushes = closeness / np.sqrt((x - x[:, None]) ** 2 + (y - y[:, None]) ** 2 + 1e-18)
        moved = inverse @ (pushes.sum(1, keepdims=True) * places - pushes @ places)
        if np.abs(moved - places).max() < _SETTLED:
            break
        places = moved
    return places
