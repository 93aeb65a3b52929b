"""GraphCL's four ways to damage a graph. A view's nodes keep the centralities of the original."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from acgl.trainer.inputs.batch import Batch

SHARE = 0.2


def _all_but_last(batch: Batch, keys: Tensor) -> Tensor:
    """Mark each graph's nodes, except for the share with the largest keys."""
    segments = batch.segments
    kept_count = segments.counts - (segments.counts * SHARE).long()
    keep = torch.empty(len(keys), dtype=torch.bool, device=keys.device)
    keep[segments.order_by(keys)] = segments.places < kept_count[segments.index]
    return keep


def _random_share(batch: Batch) -> Tensor:
    return ~_all_but_last(batch, torch.rand(len(batch.x), device=batch.x.device))


def drop_nodes(batch: Batch) -> Batch:
    """Remove a random share of each graph's nodes."""
    return batch.subgraph(~_random_share(batch))


def mask_attributes(batch: Batch) -> Batch:
    """Set the features of a random share of each graph's nodes to zero."""
    return replace(batch, x=batch.x.masked_fill(_random_share(batch)[:, None], 0))


def perturb_edges(batch: Batch) -> Batch:
    """Move some edges, with their features and weights, to two different random nodes of the same graph."""
    segments = batch.segments
    ends = batch.edges[:, 0]
    sizes = segments.counts[segments.index[ends]]
    moved, first, step = torch.rand(3, len(ends), device=ends.device)
    source = (first * sizes).long()
    pairs = torch.stack([source, source + 1 + (step * (sizes - 1)).long()], dim=1) % sizes[:, None]
    return replace(batch, edges=torch.where(moved[:, None] < SHARE, pairs + segments.starts[ends, None], batch.edges))


def grow_subgraph(batch: Batch) -> Batch:
    """Keep a connected part of each graph: the nodes nearest to a random one, when edges have random lengths."""
    from scipy import sparse

    segments = batch.segments
    size = len(batch.x)
    ends = batch.edges.T.cpu().numpy().astype(np.int32)  # before 1.15, SciPy's searches take no other indices
    lengths = sparse.csr_array((torch.rand(len(batch.edges)).numpy() + 0.01, tuple(ends)), (size, size))
    seeds = segments.offsets[:-1] + (torch.rand(len(segments)).numpy() * segments.sizes).astype(np.int64)
    distances = segments.tensor(sparse.csgraph.dijkstra(lengths, directed=False, indices=seeds, min_only=True))
    return batch.subgraph(_all_but_last(batch, distances) & distances.isfinite())


AUGMENTATIONS = (drop_nodes, perturb_edges, mask_attributes, grow_subgraph)


def two_views(batch: Batch) -> list[Batch]:
    """Return the batch under two different augmentations, drawn at random."""
    return [AUGMENTATIONS[choice](batch) for choice in torch.randperm(len(AUGMENTATIONS))[:2].tolist()]
