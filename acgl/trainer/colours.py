"""Weisfeiler-Lehman colour refinement, with 64-bit hashes for colours. Saved tree models depend on these values."""

import numpy as np
from numpy.typing import NDArray

from acgl.data.structure import Indices

Hashes = NDArray[np.uint64]


def mix(values: Hashes) -> Hashes:
    values = (values ^ (values >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return values ^ (values >> np.uint64(29))


def refine(colours: Hashes, edges: Indices, edge_colours: Hashes) -> Hashes:
    """Give each node a hash of its colour and of the multiset of its neighbours' and their edges' colours."""
    around = colours.copy()
    for source, target in (edges.T, edges.T[::-1]):
        np.add.at(around, target, mix(colours[source] + edge_colours + np.uint64(1)))
    return mix(around)
