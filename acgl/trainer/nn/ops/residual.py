"""What follows each layer in training, h + dropout(relu(batch_norm(x))), in few passes over memory."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from acgl.trainer.nn.ops.simd import Float32s, array, has_kernel, kernel

_LEVELS = 2**16


def add_activated(h: Tensor, x: Tensor, norm: nn.BatchNorm1d, dropout: float) -> Tensor:
    """Return h + dropout(relu(norm(x)))."""
    if norm.training and len(x) > 1 and has_kernel(x):
        return _FusedResidual.apply(h, x, norm.weight, norm.bias, norm, dropout)
    return h + F.dropout(norm(x).relu_(), dropout, norm.training)


def _noise(shape: torch.Size, dropout: float) -> NDArray[np.uint16]:
    """Return 16 random bits per entry, seeded from torch, whose own dropout takes longer than the layer."""
    if not dropout:
        return np.empty((0, 0), np.uint16)
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(shape.numel() // 4 + 1)
    return words.view(np.uint16)[: shape.numel()].reshape(shape)


class _FusedResidual(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, x: Tensor, weight: Tensor, bias: Tensor, norm: Any, dropout: float) -> Tensor:
        mean, variance = _moments(array(x))
        norm.running_mean.lerp_(torch.from_numpy(mean), norm.momentum)
        norm.running_var.lerp_(torch.from_numpy(variance * (len(x) / (len(x) - 1))), norm.momentum)
        threshold = round(dropout * _LEVELS)
        ctx.mean, ctx.inverse = mean, 1 / np.sqrt(variance + np.float32(norm.eps))
        ctx.boost = np.float32(_LEVELS / (_LEVELS - threshold))
        ctx.scale, ctx.passed = array(weight) * ctx.inverse * ctx.boost, np.empty(x.shape, np.bool_)
        result, noise = h.new_empty(h.shape), _noise(x.shape, dropout)
        _forward(
            array(h), array(x), mean, ctx.scale, array(bias) * ctx.boost, noise, threshold, ctx.passed, array(result)
        )
        ctx.save_for_backward(x)
        return result

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, None, None]:
        (x,) = ctx.saved_tensors
        grad_x = x.new_empty(x.shape)
        sums = _backward(array(grad), array(x), ctx.passed, ctx.mean, ctx.inverse, ctx.scale, array(grad_x))
        grad_weight, grad_bias = (torch.from_numpy(each * ctx.boost) for each in sums)
        return grad, grad_x, grad_weight, grad_bias, None, None


@kernel
def _moments(x: Float32s) -> tuple[Float32s, Float32s]:
    """In float64, where one pass over values and squares loses nothing that float32 would show."""
    total, squares = np.zeros(x.shape[1]), np.zeros(x.shape[1])
    for node in range(len(x)):
        for c in range(x.shape[1]):
            value = np.float64(x[node, c])
            total[c] += value
            squares[c] += value * value
    mean = total / len(x)
    return mean.astype(np.float32), np.maximum(squares / len(x) - mean * mean, 0).astype(np.float32)


@kernel
def _forward(
    h: Float32s,
    x: Float32s,
    mean: Float32s,
    scale: Float32s,
    shift: Float32s,
    noise: Any,
    threshold: int,
    passed: Any,
    result: Float32s,
) -> None:
    values = np.empty(x.shape[1], np.float32)
    for node in range(len(x)):
        for c in range(x.shape[1]):
            values[c] = (x[node, c] - mean[c]) * scale[c] + shift[c]
        if len(noise):
            for c in range(x.shape[1]):
                values[c] *= np.float32(noise[node, c] >= np.uint16(threshold))
        for c in range(x.shape[1]):
            passed[node, c] = values[c] > 0
            result[node, c] = h[node, c] + values[c] * np.float32(values[c] > 0)


@kernel
def _backward(
    grad: Float32s, x: Float32s, passed: Any, mean: Float32s, inverse: Float32s, scale: Float32s, grad_x: Float32s
) -> tuple[Float32s, Float32s]:
    along, total = np.zeros(x.shape[1], np.float32), np.zeros(x.shape[1], np.float32)
    for node in range(len(x)):
        for c in range(x.shape[1]):
            share = grad[node, c] * np.float32(passed[node, c])
            total[c] += share
            along[c] += share * (x[node, c] - mean[c])
    along *= inverse
    offset, slope = total / np.float32(len(x)), along * inverse / np.float32(len(x))
    for node in range(len(x)):
        for c in range(x.shape[1]):
            share = grad[node, c] * np.float32(passed[node, c])
            grad_x[node, c] = scale[c] * (share - offset[c] - slope[c] * (x[node, c] - mean[c]))
    return along, total
