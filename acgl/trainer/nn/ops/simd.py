"""What the network's CPU kernels share: passing tensors to them, and more operations on vectors of float32."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import Tensor

from acgl.runtime.vectors import FAST, INT, VECTOR_BYTES, Vector, broadcast, call_llvm

Float32s = NDArray[np.float32]

LANES = VECTOR_BYTES // 4
ZERO = np.float32(0)
ONE = np.float32(1)
LOWEST = np.float32(-np.inf)

_VECTOR = Vector(types.float32)
_FLOATS = _VECTOR.in_llvm
_INTS = ir.VectorType(INT, LANES)


def has_kernel(tensor: Tensor) -> bool:
    """Tell whether the CPU kernels can take this tensor. If not, callers use plain torch."""
    return tensor.is_cpu and tensor.dtype == torch.float32


def array(tensor: Tensor) -> NDArray[Any]:
    """Return a tensor's numbers as a contiguous NumPy array, without a copy if they already lie that way."""
    return tensor.contiguous().numpy(force=True)


def empty(*shape: int) -> Float32s:
    """Return room for a kernel's result. It starts at a cache line, since BLAS may round by its inputs' alignment."""
    room = np.empty(4 * math.prod(shape) + VECTOR_BYTES, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(room.data))  # `room.ctypes` is slower than a small kernel
    return np.ndarray(shape, np.float32, room, -address % VECTOR_BYTES)


class Fused(torch.autograd.Function):
    """An operation that kernels compute."""

    @classmethod
    def run(cls, *inputs: Any) -> Tensor:
        """Apply the operation. Where no gradient is wanted, skip the bookkeeping that outweighs one small graph."""
        return cls.apply(*inputs) if torch.is_grad_enabled() else cls.forward(_NoContext(), *inputs)


class _NoContext:
    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep nothing."""


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _where_positive(builder: Any, condition: Any, value: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", condition, _FLOATS(None)), value, _FLOATS(None))


def _lanewise(instruction: Callable[..., Any]) -> Any:
    """Wrap an LLVM instruction as a function of two vectors that kernels can call."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return _VECTOR(left, right), lambda context, builder, signature, values: instruction(builder, *values)

    return apply


maximum = _lanewise(_larger)
"""The larger of two vectors in each lane. Where one is NaN, it is the second."""
where_positive = _lanewise(_where_positive)
"""The second vector in the lanes where the first is positive, and 0 in the others."""


@intrinsic(prefer_literal=True)
def registers(typing: Any, count: Any) -> Any:
    """Return room for a constant number of vectors. Indexed in loops that unroll, they stay in registers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once(builder, _FLOATS, size=count.literal_value)

    return types.CPointer(_VECTOR)(count), generate


def _address(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, column: Any) -> Any:
    matrix = context.make_array(kind)(context, builder, matrix)
    return cgutils.get_item_pointer(context, builder, kind, matrix, [row, column])


@intrinsic
def splat_at(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Return matrix[row, column] in every lane, without numba's check for negative indices."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return broadcast(builder, builder.load(_address(context, builder, matrix, *values)), LANES)

    return _VECTOR(matrix, types.intp, types.intp), generate


def _fits(builder: Any, count: Any) -> Any:
    """Emit a branch on whether `count` floats fill a vector. All but the end of a row do."""
    return builder.if_else(builder.icmp_signed(">=", count, count.type(LANES)), likely=True)


@intrinsic
def load(typing: Any, matrix: Any, row: Any, start: Any, end: Any) -> Any:
    """Return the first lanes of matrix[row, start:end], filled up with zeros."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, matrix, *values[:3]), _FLOATS.as_pointer())
        count = builder.sub(values[3], values[2])
        result = cgutils.alloca_once(builder, _FLOATS)
        with _fits(builder, count) as (whole, partly):
            with whole:
                builder.store(builder.load(address, align=4), result)
            with partly:
                counts = broadcast(builder, builder.trunc(count, INT), LANES)
                mask = builder.icmp_signed("<", _INTS(list(range(LANES))), counts)
                name = f"llvm.masked.load.v{LANES}f32.p0"
                builder.store(call_llvm(builder, name, _FLOATS, address, INT(4), mask, _FLOATS(None)), result)
        return builder.load(result)

    return _VECTOR(matrix, types.intp, types.intp, types.intp), generate


@intrinsic
def store(typing: Any, matrix: Any, row: Any, start: Any, end: Any, vector: Any) -> Any:
    """Write as many lanes as fit into matrix[row, start:end]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, matrix, *values[:3])
        count = builder.sub(values[3], values[2])
        with _fits(builder, count) as (whole, partly):
            with whole:
                builder.store(values[4], builder.bitcast(address, _FLOATS.as_pointer()), align=4)
            with partly:  # on AMD's processors, a masked store takes several times as long as this copy
                cgutils.raw_memcpy(builder, address, cgutils.alloca_once_value(builder, values[4]), count, 4)

    return types.void(matrix, types.intp, types.intp, types.intp, vector), generate


@intrinsic
def exp(typing: Any, vector: Any) -> Any:
    """Return e**x to float32 precision, for x below 88. It is never less than 2**-60, so products stay normal."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x = _larger(builder, _FLOATS(-60.0), builder.fmul(values[0], _FLOATS(math.log2(math.e))))
        # Adding 1.5 · 2**23 rounds to a whole number, and leaves that number in the lowest bits.
        rounder = _FLOATS(1.5 * 2**23 + 127)
        shifted = builder.fadd(x, rounder)
        part = builder.fsub(x, builder.fsub(shifted, rounder))
        series = None
        for power in range(6, -1, -1):  # the Taylor series of exp(part · ln 2), for |part| <= 0.5
            term = _FLOATS(math.log(2) ** power / math.factorial(power))
            series = term if series is None else builder.fadd(builder.fmul(series, part, flags=FAST), term, flags=FAST)
        return builder.fmul(series, builder.bitcast(builder.shl(builder.bitcast(shifted, _INTS), _INTS(23)), _FLOATS))

    return _VECTOR(vector), generate
