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
    """Return the kept nodes, joined wherever they were at most two steps apart, so that graphs stay connected."""
    from scipy import sparse

    size = len(keep)
    sources, targets = batch.edge_index.cpu().numpy()
    step = sparse.csr_array((np.ones(len(sources), bool), (sources, targets)), shape=(size, size))
    from_kept = (step + sparse.eye_array(size, dtype=bool, format="csr"))[keep.cpu().numpy()]
    reach = (from_kept @ from_kept.T).tocoo()
    edges = np.stack(reach.coords, axis=1)[reach.row < reach.col].astype(np.int64)
    without_edges = replace(batch, edges=batch.edges[:0], edge_x=None)
    return replace(without_edges.subgraph(keep), edges=torch.from_numpy(edges).to(keep.device))
