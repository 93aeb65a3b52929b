"""The product of many node states and a small weight matrix, which is most of a training step."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from acgl.trainer.nn.ops.simd import LANES, array, has_kernel, kernel, load, registers, splat, store

Floats = NDArray[np.float32]

# A tile of the result fills 24 of AVX-512's 32 registers. With fewer registers, torch's own product is faster.
_ROWS, _VECTORS, _DEPTH, _BLOCK = 6, 4, 128, 384
_TILE = _ROWS * _VECTORS
_HAS_REGISTERS = torch.backends.cpu.get_cpu_capability() == "AVX512"


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return x · weightᵀ + bias. torch's BLAS leaves half of an AMD processor's vector width unused."""
    fills_a_tile = x.dim() == 2 and len(weight) >= _VECTORS * LANES and x.numel() > 0
    if _HAS_REGISTERS and fills_a_tile and has_kernel(x) and has_kernel(weight) and torch.get_num_threads() == 1:
        return _FusedLinear.apply(x, weight, bias)
    return torch.nn.functional.linear(x, weight, bias)


class _FusedLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight.T, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        x, weight = ctx.saved_tensors
        for_x, for_weight, for_bias = ctx.needs_input_grad
        grad_x = None
        if for_x:  # in the layout of x, which is where it goes next
            grad_x = _product(grad, weight) if x.is_contiguous() else _product(weight.T, grad.T).T
        return grad_x, _product(x.T, grad).T if for_weight else None, grad.sum(0) if for_bias else None


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    result = left.new_empty(len(left), right.shape[1])
    start = np.zeros(right.shape[1], np.float32) if bias is None else array(bias)
    _multiply(left.detach().numpy(), right.detach().numpy(), start[None], result.numpy())
    return result


@kernel
def _multiply(left: Floats, right: Floats, start: Floats, result: Floats) -> None:
    """Go through the rows in blocks that stay in the processor's cache."""
    for top in range(0, len(left), _BLOCK):
        _multiply_block(left[top : top + _BLOCK], right, start, result[top : top + _BLOCK])


@kernel
def _multiply_block(left: Floats, right: Floats, start: Floats, result: Floats) -> None:
    height, depth = left.shape
    width = right.shape[1]
    sums, strip = registers(_TILE), registers(_VECTORS)
    panel = np.zeros((_DEPTH, _VECTORS * LANES), np.float32)
    for near in range(0, depth, _DEPTH):
        part = left[:, near : near + _DEPTH]
        for column in range(0, width, _VECTORS * LANES):
            _pack(right[near : near + _DEPTH], column, panel)
            for top in range(0, height, _ROWS):
                for r in range(_ROWS):
                    for v in range(_VECTORS):
                        if near:
                            sums[r * _VECTORS + v] = load(result, min(top + r, height - 1), column + v * LANES, width)
                        else:
                            sums[r * _VECTORS + v] = load(start, 0, column + v * LANES, width)
                for k in range(part.shape[1]):
                    for v in range(_VECTORS):
                        strip[v] = load(panel, k, v * LANES, _VECTORS * LANES)
                    for r in range(_ROWS):
                        factor = splat(part[np.uint64(min(top + r, height - 1)), k])
                        for v in range(_VECTORS):
                            sums[r * _VECTORS + v] += factor * strip[v]
                for r in range(_ROWS):
                    for v in range(_VECTORS):
                        store(result, min(top + r, height - 1), column + v * LANES, width, sums[r * _VECTORS + v])


@kernel
def _pack(rows: Floats, column: int, panel: Floats) -> None:
    """Copy the columns from `column` on into the panel, whichever way `rows` lies in memory."""
    if rows.strides[1] == rows.itemsize:
        for k in range(len(rows)):
            for lane in range(0, panel.shape[1], LANES):
                store(panel, k, lane, panel.shape[1], load(rows, k, column + lane, rows.shape[1]))
    else:
        block = rows[:, column : column + panel.shape[1]]
        for lane in range(block.shape[1]):
            for k in range(len(block)):
                panel[k, lane] = block[k, lane]
