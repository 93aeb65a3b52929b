"""Telling when two graphs, or two datasets, are the same."""

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from acgl.data.graphset import Fold, GraphSet
from acgl.trainer.evaluation.splits import seen_in
from acgl.trainer.inputs.wl_hashes import Hashes, category_hashes, mix, refine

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
    colours = _row_hashes(graphs.node_features, structure.num_nodes)
    for values in centrality.T:
        colours = mix(colours + np.rint(np.arcsinh(values) * np.pi * 1000).astype(np.int64).view(np.uint64))
    edge_colours = _row_hashes(graphs.edge_features, len(structure.edges))
    if structure.weights is not None:
        edge_colours = edge_colours + mix(structure.weights.view(np.uint64))
    edges = structure.union_edges()
    for _ in range(_ROUNDS):
        colours = refine(colours, edges, edge_colours, structure.directed)
    return np.add.reduceat(colours, structure.node_offsets[:-1]) + _row_hashes(graphs.graph_features, len(graphs))


def count_among(hashes: Hashes, known: Hashes) -> int:
    """Count the hashes that are among the known ones."""
    return int(np.isin(hashes, known, kind="sort").sum())  # NumPy 2.0's other kind overflows on such large numbers


def twins_across(hashes: Hashes, folds: list[Fold]) -> int:
    """Count the test graphs that have an identical graph among those their model learned from."""
    return sum(count_among(hashes[fold.test], hashes[seen_in(fold)]) for fold in folds)


def _row_hashes(table: pl.DataFrame, height: int) -> Hashes:
    """Hash each row. Runs save the result, so neither the columns' order nor a library's version may change it."""
    hashes = np.zeros(height, np.uint64)
    for column in table:
        if column.dtype.is_float():
            numbers = (column.cast(pl.Float32).fill_nan(None).fill_null(np.inf) + 0.0).to_numpy()  # -0.0 becomes 0.0
            cells = numbers.view(np.uint32).astype(np.uint64)
        else:
            cells = category_hashes(column)[0]
        hashes += mix(cells + np.uint64(xxhash.xxh3_64_intdigest(column.name.encode())))
    return hashes
