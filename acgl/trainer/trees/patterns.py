"""Tokens for the surroundings of each node and edge: degrees, rings and Weisfeiler-Lehman colours."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from acgl.data.structure import Floats, Indices, Structure, owners
from acgl.trainer.inputs.rings import ring_sizes
from acgl.trainer.inputs.wl_hashes import Hashes, mix, refine

HASHED_PATTERNS = ("wl", "ring wl", "weighted wl")
"""How the names of those patterns begin whose tokens are hashes."""
_RING_ROUNDS = 3
_WEIGHTED_ROUNDS = 2
# A weight this close to its graph's typical one, in proportion, is neither strong nor weak.
_SAME_WEIGHT = 1e-9


def patterns(
    structure: Structure, colours: Hashes | None, edge_colours: Hashes | None
) -> Iterator[tuple[str, str, NDArray[np.integer]]]:
    """Yield a name, a level, and a token for each node or edge that stands for its surroundings.

    The colours stand for the nodes' and edges' categories, if they have any.
    """
    edges = structure.union_edges()
    directed = structure.directed
    degrees = structure.degrees()
    rings = ring_sizes(structure)
    yield "neighbours", "node", degrees
    yield "ring", "edge", rings
    if directed:
        outgoing = np.bincount(edges[:, 0], minlength=structure.num_nodes)
        yield "outgoing", "node", outgoing
        yield "incoming", "node", degrees - outgoing
        degrees = degrees + (outgoing << 32)
    colours = _hashed(degrees) if colours is None else colours
    edge_colours = np.zeros(len(edges), np.uint64) if edge_colours is None else edge_colours
    for number, refined in enumerate((colours, refine(colours, edges, edge_colours, directed))):
        yield f"wl{number}", "node", refined
        yield f"wl{number} pair", "edge", _pairs(refined, edges, directed)

    refined = colours.copy()
    np.add.at(refined, edges.ravel(), np.repeat(_hashed(rings), 2))
    for number in range(_RING_ROUNDS + 1):
        refined = refine(refined, edges, edge_colours, directed) if number else mix(refined)
        yield f"ring wl{number}", "node", refined

    # Counted apart, since weights that say nothing would split every pattern above into rare ones.
    if structure.weights is not None:
        edge_colours = edge_colours + _hashed(_weight_grades(structure.weights, structure.edge_counts))
        yield "weighted wl0 pair", "edge", _pairs(colours, edges, directed) + edge_colours
        for number in range(1, _WEIGHTED_ROUNDS + 1):
            colours = refine(colours, edges, edge_colours, directed)
            yield f"weighted wl{number}", "node", colours


def _hashed(numbers: NDArray[np.integer]) -> Hashes:
    return mix(numbers.astype(np.uint64) + np.uint64(1))


def _pairs(colours: Hashes, edges: Indices, directed: bool) -> Hashes:
    """Hash the colours of each edge's two ends, in their order if the edges have a direction."""
    return mix(colours)[edges[:, 0]] + mix(colours + np.uint64(directed))[edges[:, 1]]


def _weight_grades(weights: Floats, edge_counts: Indices) -> Indices:
    """Number each weight by its sign, and by whether its size is under, at or over its graph's geometric mean."""
    graphs = owners(edge_counts)
    sizes = np.log(np.abs(weights))
    excess = sizes - np.bincount(graphs, sizes)[graphs] / edge_counts[graphs]
    return np.searchsorted([-_SAME_WEIGHT, _SAME_WEIGHT], excess) + 3 * (weights < 0)
