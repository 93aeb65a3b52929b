"""Which rows of a flat node tensor belong to which graph."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from acgl.data.structure import Indices, offsets_of, owners

# Padded graphs × length² in one bucket: bounds what an operation that is quadratic in the nodes can allocate.
_PAIRS_PER_BUCKET = 2**24


@dataclass(frozen=True)
class Bucket:
    """Graphs of like size, padded to one length. Padding repeats the last node and is false in `mask`."""

    graphs: Tensor
    nodes: Tensor
    mask: Tensor


class _Sum(torch.autograd.Function):
    """A sum within each graph by `scatter_add`, with a quicker gradient that gathers whole rows."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, index: Tensor, count: int) -> Tensor:
        ctx.save_for_backward(index)
        return _scattered_sum(values, index, count)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return grad.contiguous().index_select(0, *ctx.saved_tensors), None, None


def _scattered_sum(values: Tensor, index: Tensor, count: int) -> Tensor:
    spread = index.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
    return values.new_zeros(count, *values.shape[1:]).scatter_add_(0, spread, values)


class _CountedSum(torch.autograd.Function):
    """A weighted sum of [nodes, channels] within each graph. It and its gradient each take one pass over the nodes."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, segments: "Segments") -> Tensor:
        ctx.segments = segments
        ctx.rows = torch.arange(len(values), device=values.device)
        ctx.repeats = segments.repeats_or_ones.to(values.dtype)
        return _bags(values, ctx.rows, segments.tensor(segments.offsets[:-1]), ctx.repeats)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _bags(grad, ctx.segments.index, ctx.rows, ctx.repeats), None


def _bags(values: Tensor, rows: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    """Return the weighted sum of the listed rows from each start to the next."""
    return F.embedding_bag(rows, values.detach().contiguous(), starts, mode="sum", per_sample_weights=weights)


class Segments:
    """Says which consecutive nodes of a batch form each graph, and sums or normalises within the graphs.

    The sizes stay on the host, so that using them never waits for a GPU. Where nodes that are alike were merged,
    `repeats` says how many nodes each row stands for, and sums, means and softmaxes count it that often.
    """

    def __init__(self, sizes: Indices, device: torch.device, repeats: Tensor | None = None) -> None:
        self.sizes = sizes
        self.repeats = repeats
        self.offsets = offsets_of(sizes)
        self.device = device

    def __len__(self) -> int:
        return len(self.sizes)

    def tensor(self, values: np.ndarray) -> Tensor:
        """Copy an array to the batch's device."""
        on_host = torch.from_numpy(values)
        if self.device.type != "cuda":
            return on_host.to(self.device)
        # Only a copy from pinned memory is sure not to wait for the GPU.
        return on_host.pin_memory().to(self.device, non_blocking=True)

    @cached_property
    def index(self) -> Tensor:
        """[nodes]: the graph of each node."""
        return self.tensor(owners(self.sizes))

    @cached_property
    def counts(self) -> Tensor:
        """[graphs]: the rows of each graph."""
        return self.tensor(self.sizes)

    @cached_property
    def repeats_or_ones(self) -> Tensor:
        """[nodes]: how many nodes each row stands for."""
        if self.repeats is not None:
            return self.repeats
        return torch.ones(int(self.offsets[-1]), dtype=torch.float32, device=self.device)

    @cached_property
    def starts(self) -> Tensor:
        """[nodes]: the first node of each node's graph."""
        return self.tensor(np.repeat(self.offsets[:-1], self.sizes))

    @cached_property
    def places(self) -> Tensor:
        """[nodes]: each node's position within its graph."""
        return torch.arange(int(self.offsets[-1]), device=self.device) - self.starts

    def sum(self, values: Tensor) -> Tensor:
        """Reduce [nodes, ...] to [graphs, ...]."""
        if self.repeats is not None:
            return _CountedSum.apply(values.reshape(len(values), -1), self).view(len(self), *values.shape[1:])
        return (_Sum.apply if values.requires_grad else _scattered_sum)(values, self.index, len(self))

    def mean(self, values: Tensor) -> Tensor:
        """Reduce [nodes, channels] to [graphs, channels]."""
        nodes = self.counts if self.repeats is None else self.sum(torch.ones_like(self.repeats))
        return self.sum(values) / nodes[:, None].clamp(min=1)

    def softmax(self, scores: Tensor) -> Tensor:
        """Normalise each column of [nodes, channels] within each graph."""
        peak = scores.new_zeros(len(self), scores.shape[1])
        peak.scatter_reduce_(0, self.index[:, None].expand_as(scores), scores.detach(), "amax", include_self=False)
        weights = (scores - peak.index_select(0, self.index)).exp()
        return weights / self.sum(weights).index_select(0, self.index)

    def order_by(self, keys: Tensor) -> Tensor:
        """Return the nodes graph after graph, each graph's in ascending order of `keys`."""
        order = keys.argsort(stable=True)
        return order[self.index[order].argsort(stable=True)]

    @cached_property
    def _groups(self) -> list[Indices]:
        """The graphs of each bucket: those whose sizes round up to one power of two, as many as fit."""
        present = np.flatnonzero(self.sizes)
        classes = np.ceil(np.log2(np.maximum(self.sizes[present], 16)))
        groups = []
        for size_class in np.unique(classes):
            graphs = present[classes == size_class]
            step = max(1, _PAIRS_PER_BUCKET // int(self.sizes[graphs].max()) ** 2)
            groups += [graphs[start : start + step] for start in range(0, len(graphs), step)]
        return groups

    @cached_property
    def buckets(self) -> list[Bucket]:
        """The graphs grouped so that padding at most doubles any but the smallest."""
        buckets = []
        for graphs in self._groups:
            sizes = self.sizes[graphs, None]
            places = np.arange(sizes.max())
            nodes = self.offsets[graphs, None] + np.minimum(places, sizes - 1)
            buckets.append(Bucket(self.tensor(graphs), self.tensor(nodes), self.tensor(places < sizes)))
        return buckets

    @cached_property
    def bucket_slots(self) -> Tensor:
        """[nodes]: where each node lies when all buckets are flattened and joined."""
        first = np.zeros(len(self), np.int64)
        taken = 0
        for graphs in self._groups:
            length = self.sizes[graphs].max()
            first[graphs] = taken + length * np.arange(len(graphs))
            taken += length * len(graphs)
        return self.tensor(np.repeat(first, self.sizes)) + self.places

    def join_buckets(self, parts: list[Tensor]) -> Tensor:
        """Put one [graphs, channels] result per bucket back in the graphs' order."""
        return torch.cat(parts)[self.tensor(np.argsort(np.concatenate(self._groups)))]
