"""Weisfeiler-Lehman colour refinement, with 64-bit hashes for colours. Saved tree models depend on these values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from acgl.data.structure import Indices
from acgl.runtime.jit import helper, kernel
from acgl.trainer.inputs.columns import Column, categories_of

Hashes = NDArray[np.uint64]


def category_hashes(column: Column) -> tuple[Hashes, dict[int, str]]:
    """Hash each category's text, which no library version changes, and 0 if it is missing. Also return the texts."""
    words, places = categories_of(column)
    hashes = [0 if word is None else xxh3_64_intdigest(word.encode()) for word in words]
    texts = {hashed: word for hashed, word in zip(hashes, words, strict=True) if word is not None}
    return np.array(hashes, np.uint64).take(places), texts


@helper
def mix(values: Any) -> Any:
    """Scramble 64-bit numbers, so that sums of different ones rarely collide."""
    values = (values ^ (values >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return values ^ (values >> np.uint64(29))


def refine(colours: Hashes, edges: Indices, edge_colours: Hashes, directed: bool) -> Hashes:
    """Give each node a hash of its colour and of the multiset of its neighbours' and their edges' colours.

    If `directed`, an edge that arrives counts differently from one that leaves.
    """
    around = colours.copy()
    _add_neighbours(colours, edges, edge_colours, directed, around)
    return mix(around)


@kernel
def _add_neighbours(colours: Hashes, edges: Indices, edge_colours: Hashes, directed: bool, around: Hashes) -> None:
    for edge in range(len(edges)):
        for end in range(2):
            way = np.uint64(1 + end * directed)
            around[edges[edge, end]] += mix(colours[edges[edge, 1 - end]] + edge_colours[edge] + way)
