"""How the graph U-Net shrinks a graph."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from acgl.trainer.inputs.batch import Batch
from acgl.trainer.inputs.segments import Segments

# Scores this close are taken for the same score with different rounding.
_TIE = 1e-4


def keep_top_half(scores: Tensor, segments: Segments) -> Tensor:
    """Mark the better half of each graph's nodes, and every node tied with one of them.

    Symmetric nodes tie. Cutting through a tie would make the result depend on node order and on the rest of the batch.
    """
    middle = segments.tensor(segments.offsets[:-1] + segments.sizes // 2)
    threshold = scores[segments.order_by(scores)[middle]][segments.index]
    return ~(scores < threshold - _TIE * (1 + threshold.abs()))


def within_two_hops(batch: Batch, keep: Tensor) -> Batch:
    """Return the kept nodes, joined wherever they were at most two steps apart, so that graphs stay connected.

    Steps follow the edges' direction. A new edge's weight is the mean, over its routes, of the product of their steps'
    weights, compressed again.
    """
    from scipy import sparse

    size = len(keep)
    kept = keep.cpu().numpy()
    sources, targets = batch.edge_index.cpu().numpy()

    def two_steps(values: np.ndarray) -> sparse.csr_array:
        step = sparse.csr_array((values, (sources, targets)), shape=(size, size))
        step = step + sparse.eye_array(size, dtype=values.dtype, format="csr")
        return step[kept] @ step[:, kept]

    routes = two_steps(np.ones(len(sources), np.float32)).tocoo()
    is_edge = routes.row != routes.col if batch.directed else routes.row < routes.col
    edges = np.stack(routes.coords, axis=1)[is_edge].astype(np.int64)
    weights = None
    if batch.edge_weight is not None and len(edges):
        totals = two_steps(batch.edge_weight.cpu().numpy()).sorted_indices()[edges[:, 0], edges[:, 1]]
        weights = torch.from_numpy(np.arcsinh(totals / routes.data[is_edge])).to(batch.edge_weight)
    without_edges = replace(batch, edges=batch.edges[:0], edge_x=None, weights=None)
    return replace(without_edges.subgraph(keep), edges=torch.from_numpy(edges).to(keep.device), weights=weights)
