"""Weisfeiler-Lehman colour refinement, with 64-bit hashes for colours. Saved tree models depend on these values."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from acgl.data.structure import Indices
from acgl.runtime.jit import kernel

Hashes = NDArray[np.uint64]


def category_hashes(column: pl.Series) -> tuple[Hashes, dict[int, str]]:
    """Hash each category's text, which no library version changes, and 0 if it is missing. Also return the texts."""
    column = column.cast(pl.String) if column.dtype == pl.Null else column
    distinct = column.drop_nulls().unique()
    words = {xxh3_64_intdigest(word.encode()): word for word in distinct.cast(pl.String)}
    hashes = pl.Series(list(words), dtype=pl.UInt64)
    return column.replace_strict(distinct, hashes, default=0, return_dtype=pl.UInt64).to_numpy(), words


@kernel
def mix(values: Any) -> Any:
    """Scramble 64-bit numbers, so that sums of different ones rarely collide."""
    values = (values ^ (values >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return values ^ (values >> np.uint64(29))


@kernel
def refine(colours: Hashes, edges: Indices, edge_colours: Hashes, directed: bool) -> Hashes:
    """Give each node a hash of its colour and of the multiset of its neighbours' and their edges' colours.

    If `directed`, an edge that arrives counts differently from one that leaves.
    """
    around = colours.copy()
    for edge in range(len(edges)):
        for end in range(2):
            way = np.uint64(1 + end * directed)
            around[edges[edge, end]] += mix(colours[edges[edge, 1 - end]] + edge_colours[edge] + way)
    return mix(around)
