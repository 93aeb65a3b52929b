"""Telling when two graphs, or two datasets, are the same."""

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from acgl.data.graphset import Fold, GraphSet
from acgl.trainer.inputs.wl_hashes import Hashes, mix, refine

_ROUNDS = 6


def fingerprint(graphs: GraphSet) -> str:
    """Hash all that training reads: structure, direction, weights, features, targets and positions in the input."""
    digest = xxhash.xxh3_128()
    structure = graphs.structure
    for array in (structure.node_offsets, structure.edge_offsets, structure.edges, graphs.rows):
        digest.update(np.ascontiguousarray(array, np.int64).tobytes())
    if structure.directed:
        digest.update(b"directed")
    if structure.weights is not None:
        digest.update(structure.weights.tobytes())
    for table in (graphs.node_features, graphs.edge_features, graphs.graph_features, graphs.targets):
        digest.update(table.write_csv().encode())
    return digest.hexdigest()


def graph_hashes(graphs: GraphSet, centrality: NDArray[np.float64]) -> Hashes:
    """Hash each graph whatever its node order, by colour refinement from its features, weights and centralities.

    The centralities separate nearly all graphs that refinement alone cannot, such as regular ones.
    """
    structure = graphs.structure
    # The irrational factor keeps round values away from the boundaries of the rounding. Centralities grow with the
    # weights, so large ones are rounded in proportion to their size.
    rounded = pl.DataFrame(np.rint(np.arcsinh(centrality) * np.pi * 1000).astype(np.int64))
    colours = _row_hashes(graphs.node_features, structure.num_nodes) + mix(_row_hashes(rounded, structure.num_nodes))
    edge_colours = _row_hashes(graphs.edge_features, len(structure.edges))
    if structure.weights is not None:
        edge_colours = edge_colours + mix(structure.weights.view(np.uint64))
    edges = structure.union_edges()
    for _ in range(_ROUNDS):
        colours = refine(colours, edges, edge_colours, structure.directed)
    return np.add.reduceat(colours, structure.node_offsets[:-1]) + _row_hashes(graphs.graph_features, len(graphs))


def twins_across(hashes: Hashes, folds: list[Fold]) -> int:
    """Count the test graphs that have an identical graph among those their model learned from."""
    seen = (fold.train if fold.valid is None else np.concatenate([fold.train, fold.valid]) for fold in folds)
    return sum(int(np.isin(hashes[fold.test], hashes[part]).sum()) for fold, part in zip(folds, seen, strict=True))


def _row_hashes(table: pl.DataFrame, height: int) -> Hashes:
    return table.hash_rows().to_numpy() if table.width else np.zeros(height, np.uint64)
