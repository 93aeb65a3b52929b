"""A generated dataset whose classes are planted motifs, so that acgl runs with no download."""

import random
from functools import cache
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.assembly.listed import Arrows, Listed
from acgl.data.parsing.raw_table import RawTable
from acgl.data.structure import offsets_of, owners, positions_within

MOTIFS = {
    "house": [(0, 1), (1, 2), (2, 3), (3, 0), (0, 4), (1, 4)],
    "ring": [(node, (node + 1) % 6) for node in range(6)],
    "clique": list(combinations(range(4), 2)),
}
_GRAPHS = 300
_FEWEST_NODES, _MOST_NODES = 15, 30


@cache
def _generate() -> tuple[Listed, NDArray[np.bool_]]:
    # random() is the one generator whose stream Python promises to keep across versions.
    draw = random.Random(0).random
    labels = [list(MOTIFS)[index % len(MOTIFS)] for index in range(_GRAPHS)]
    sizes = np.array([_FEWEST_NODES + int(draw() * (_MOST_NODES - _FEWEST_NODES + 1)) for _ in labels])
    pairs, planted = [], []
    for label, size, start in zip(labels, sizes, offsets_of(sizes)[:-1], strict=True):
        motif_size = 1 + max(map(max, MOTIFS[label]))
        tree = [(node, motif_size + int(draw() * (node - motif_size))) for node in range(motif_size + 1, size)]
        link = (int(draw() * motif_size), motif_size + int(draw() * (size - motif_size)))
        order = np.argsort([draw() for _ in range(size)])
        pairs.append(start + np.argsort(order)[np.array([*MOTIFS[label], *tree, link])])
        planted.append(order < motif_size)
    sources, destinations = np.concatenate(pairs).T
    listed = Listed(
        graph_ids=pl.Series(np.arange(_GRAPHS)),
        node_ids=pl.Series(positions_within(sizes)),
        node_graphs=owners(sizes),
        sources=sources,
        destinations=destinations,
        arrows=Arrows.NEVER,
        graphs=RawTable("demo", pl.DataFrame({"motif": labels})),
    )
    return listed, np.concatenate(planted)


def demo_graphs() -> Listed:
    """Return random trees of 15 to 30 shuffled nodes in all, each joined by one edge to the motif of its class."""
    return _generate()[0]


def motif_nodes() -> NDArray[np.bool_]:
    """Return, for each node of `demo`, whether it belongs to the planted motif."""
    return _generate()[1].copy()
