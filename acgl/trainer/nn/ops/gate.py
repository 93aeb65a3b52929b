"""Pooling under a softmax over each graph's nodes, channel by channel."""

from typing import Any

import torch
from torch import Tensor

from acgl.data.structure import Indices
from acgl.runtime.jit import kernel
from acgl.runtime.vectors import splat
from acgl.trainer.inputs.segments import Segments
from acgl.trainer.nn.ops.simd import (
    LANES,
    LOWEST,
    ONE,
    ZERO,
    Float32s,
    Fused,
    array,
    empty,
    exp,
    has_kernel,
    load,
    maximum,
    store,
)


def softmax_pool(scores: Tensor, h: Tensor, segments: Segments) -> Tensor:
    """Pool [nodes, channels] into [graphs, channels]. `scores` has one column, or one per channel."""
    if has_kernel(h) and has_kernel(scores) and scores.shape == h.shape:
        return _FusedPool.run(scores, h, segments.offsets, array(segments.repeats_or_ones))
    return segments.sum(segments.softmax(scores) * h)


class _FusedPool(Fused):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, h: Tensor, offsets: Indices, repeats: Float32s) -> Tensor:
        shape = len(offsets) - 1, h.shape[1]
        ctx.arrays = offsets, repeats, empty(*shape), empty(*shape)
        pooled = h.new_empty(shape)
        _forward(*ctx.arrays, array(scores), array(h), array(pooled))
        ctx.save_for_backward(scores, h, pooled)
        return pooled

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_pooled: Tensor) -> tuple[Tensor, Tensor, None, None]:
        scores, h, pooled = map(array, ctx.saved_tensors)
        grad_scores = empty(*h.shape)
        grad_h = empty(*h.shape)
        _backward(*ctx.arrays, scores, h, pooled, array(grad_pooled), grad_scores, grad_h)
        return torch.from_numpy(grad_scores), torch.from_numpy(grad_h), None, None


@kernel
def _forward(
    offsets: Indices,
    repeats: Float32s,
    peaks: Float32s,
    shares: Float32s,
    scores: Float32s,
    h: Float32s,
    pooled: Float32s,
) -> None:
    """Fill `pooled`, and for each softmax its largest score and the reciprocal of its denominator."""
    channels = h.shape[1]
    for graph in range(len(offsets) - 1):
        nodes = range(offsets[graph], offsets[graph + 1])
        for c in range(0, channels, LANES):
            peak = splat(LOWEST)
            total = splat(ZERO)
            weighted = splat(ZERO)
            for node in nodes:
                peak = maximum(peak, load(scores, node, c, channels))
            for node in nodes:
                weight = exp(load(scores, node, c, channels) - peak) * splat(repeats[node])
                total += weight
                weighted += weight * load(h, node, c, channels)
            share = splat(ONE) / maximum(splat(ONE), total)  # only a graph without nodes has less than 1
            store(peaks, graph, c, channels, peak)
            store(shares, graph, c, channels, share)
            store(pooled, graph, c, channels, weighted * share)


@kernel
def _backward(
    offsets: Indices,
    repeats: Float32s,
    peaks: Float32s,
    shares: Float32s,
    scores: Float32s,
    h: Float32s,
    pooled: Float32s,
    grad_pooled: Float32s,
    grad_scores: Float32s,
    grad_h: Float32s,
) -> None:
    channels = h.shape[1]
    for graph in range(len(offsets) - 1):
        for node in range(offsets[graph], offsets[graph + 1]):
            for c in range(0, channels, LANES):
                weight = exp(load(scores, node, c, channels) - load(peaks, graph, c, channels)) * splat(repeats[node])
                grad = weight * load(shares, graph, c, channels) * load(grad_pooled, graph, c, channels)
                store(grad_h, node, c, channels, grad)
                difference = load(h, node, c, channels) - load(pooled, graph, c, channels)
                store(grad_scores, node, c, channels, grad * difference)
