"""What follows each layer, h + relu(norm(x)), in few passes over memory."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from acgl.runtime.jit import kernel
from acgl.runtime.vectors import splat
from acgl.trainer.inputs.segments import Segments
from acgl.trainer.nn.layers import BatchNorm
from acgl.trainer.nn.ops.simd import (
    LANES,
    ZERO,
    Float32s,
    array,
    empty,
    has_kernel,
    load,
    maximum,
    store,
    where_positive,
)

# The rows of the kernels' table, which has a column per channel. The last two are sums of the backward pass.
_MEAN, _VARIANCE, _SCALE, _BIAS, _TOTAL, _ALONG = range(6)


def add_activated(h: Tensor, x: Tensor, norm: BatchNorm, segments: Segments) -> Tensor:
    """Return h + relu(norm(x)), for [nodes, channels]."""
    if norm.learns_from(x, segments.repeats) and has_kernel(x):
        return _FusedResidual.apply(h, x, norm.weight, norm.bias, norm, array(segments.repeats_or_ones))
    return h + norm(x, segments.repeats).relu_()


class _FusedResidual(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, x: Tensor, weight: Tensor, bias: Tensor, norm: Any, repeats: Float32s) -> Tensor:
        ctx.save_for_backward(x)
        ctx.repeats = repeats
        ctx.count = float(repeats.sum())
        ctx.table = np.zeros((6, x.shape[1]), np.float32)
        ctx.table[_SCALE] = array(weight)
        ctx.table[_BIAS] = array(bias)
        result = empty(*x.shape)
        running = array(norm.running_mean), array(norm.running_var)
        _forward(array(h), array(x), repeats, ctx.count, norm.eps, norm.momentum, *running, ctx.table, result)
        return torch.from_numpy(result)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, None, None]:
        (x,) = ctx.saved_tensors
        table = ctx.table.copy()
        grad_x = empty(*x.shape)
        _backward(array(grad), array(x), ctx.repeats, ctx.count, table, grad_x)
        with np.errstate(invalid="ignore"):  # the loop reports a training that diverges
            grad_weight = table[_ALONG] * np.sqrt(table[_VARIANCE])
        return (
            grad,
            torch.from_numpy(grad_x),
            torch.from_numpy(grad_weight),
            torch.from_numpy(table[_TOTAL]),
            None,
            None,
        )


@kernel
def _forward(
    h: Float32s,
    x: Float32s,
    repeats: Float32s,
    count: float,
    eps: float,
    momentum: float,
    running_mean: Float32s,
    running_var: Float32s,
    table: Float32s,
    result: Float32s,
) -> None:
    """Fill `result`, move the running statistics, and leave the variance plus `eps` and the scale in the table."""
    nodes, channels = x.shape
    for node in range(nodes):
        share = splat(np.float32(repeats[node] / count))
        for c in range(0, channels, LANES):
            store(table, _MEAN, c, channels, load(table, _MEAN, c, channels) + share * load(x, node, c, channels))
    for node in range(nodes):
        share = splat(np.float32(repeats[node] / count))
        for c in range(0, channels, LANES):
            centred = load(x, node, c, channels) - load(table, _MEAN, c, channels)
            store(table, _VARIANCE, c, channels, load(table, _VARIANCE, c, channels) + share * centred * centred)
    for c in range(channels):
        running_mean[c] += momentum * (table[_MEAN, c] - running_mean[c])
        running_var[c] += momentum * (table[_VARIANCE, c] * count / (count - 1) - running_var[c])
        table[_VARIANCE, c] += eps
        table[_SCALE, c] /= math.sqrt(table[_VARIANCE, c])
    for node in range(nodes):
        for c in range(0, channels, LANES):
            centred = load(x, node, c, channels) - load(table, _MEAN, c, channels)
            normalised = centred * load(table, _SCALE, c, channels) + load(table, _BIAS, c, channels)
            store(result, node, c, channels, load(h, node, c, channels) + maximum(splat(ZERO), normalised))


@kernel
def _backward(grad: Float32s, x: Float32s, repeats: Float32s, count: float, table: Float32s, grad_x: Float32s) -> None:
    """Fill `grad_x`. The table gets the sum of the gradient, and of its product with (x - mean) / variance."""
    nodes, channels = x.shape
    for node in range(nodes):
        for c in range(0, channels, LANES):
            centred = load(x, node, c, channels) - load(table, _MEAN, c, channels)
            normalised = centred * load(table, _SCALE, c, channels) + load(table, _BIAS, c, channels)
            passed = where_positive(normalised, load(grad, node, c, channels))
            store(grad_x, node, c, channels, passed)
            store(table, _TOTAL, c, channels, load(table, _TOTAL, c, channels) + passed)
            store(table, _ALONG, c, channels, load(table, _ALONG, c, channels) + passed * centred)
    for c in range(channels):
        table[_ALONG, c] /= table[_VARIANCE, c]
    for node in range(nodes):
        share = splat(np.float32(repeats[node] / count))
        for c in range(0, channels, LANES):
            centred = load(x, node, c, channels) - load(table, _MEAN, c, channels)
            common = load(table, _TOTAL, c, channels) + centred * load(table, _ALONG, c, channels)
            slope = load(grad_x, node, c, channels) - share * common
            store(grad_x, node, c, channels, load(table, _SCALE, c, channels) * slope)
