"""Pooling under a softmax over each graph's nodes, channel by channel."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from acgl.trainer.inputs.segments import Segments
from acgl.trainer.nn.ops.simd import (
    LANES,
    LOG2_E,
    Float32s,
    array,
    exp2,
    has_kernel,
    kernel,
    load,
    maximum,
    splat,
    store,
)


def softmax_pool(scores: Tensor, h: Tensor, segments: Segments) -> Tensor:
    """Pool [nodes, channels] into [graphs, channels]. `scores` has one column, or one per channel."""
    if has_kernel(h) and has_kernel(scores) and scores.shape == h.shape:
        return _FusedPool.apply(scores, h, segments.offsets)
    return segments.sum(segments.softmax(scores) * h)


class _FusedPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, h: Tensor, offsets: NDArray[np.int64]) -> Tensor:
        pooled = h.new_empty(len(offsets) - 1, h.shape[1])
        weights = h.new_empty(h.shape)
        _forward(array(scores), array(h), offsets, array(weights), array(pooled))
        ctx.save_for_backward(weights, h, pooled)
        ctx.offsets = offsets
        return pooled

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_pooled: Tensor) -> tuple[Tensor, Tensor, None]:
        weights, h, pooled = ctx.saved_tensors
        grad_scores = torch.empty_like(weights)
        grad_h = torch.empty_like(weights)
        _backward(*map(array, (weights, h, pooled, grad_pooled)), ctx.offsets, array(grad_scores), array(grad_h))
        return grad_scores, grad_h, None


@kernel
def _forward(scores: Float32s, h: Float32s, offsets: Any, weights: Float32s, pooled: Float32s) -> None:
    """Fill `weights` with the softmax of `scores` within each graph, and `pooled` with the weighted sums of `h`."""
    channels = h.shape[1]
    for graph in range(len(offsets) - 1):
        for c in range(0, channels, LANES):
            peak = splat(-np.inf)
            total = splat(0)
            weighted = splat(0)
            for node in range(offsets[graph], offsets[graph + 1]):
                peak = maximum(peak, load(scores, node, c, channels))
            for node in range(offsets[graph], offsets[graph + 1]):
                weight = exp2((load(scores, node, c, channels) - peak) * splat(LOG2_E))
                store(weights, node, c, channels, weight)
                total += weight
                weighted += weight * load(h, node, c, channels)
            share = splat(1) / maximum(splat(1), total)  # only a graph without nodes has less than 1
            store(pooled, graph, c, channels, weighted * share)
            for node in range(offsets[graph], offsets[graph + 1]):
                store(weights, node, c, channels, load(weights, node, c, channels) * share)


@kernel
def _backward(
    weights: Float32s,
    h: Float32s,
    pooled: Float32s,
    grad_pooled: Float32s,
    offsets: Any,
    grad_scores: Float32s,
    grad_h: Float32s,
) -> None:
    for graph in range(len(offsets) - 1):
        for node in range(offsets[graph], offsets[graph + 1]):
            for c in range(h.shape[1]):
                share = weights[node, c] * grad_pooled[graph, c]
                grad_h[node, c] = share
                grad_scores[node, c] = share * (h[node, c] - pooled[graph, c])
