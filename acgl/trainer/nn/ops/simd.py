"""What the CPU kernels share: compiler settings, and a vector of floats for numba.

The compiler does not reliably vectorise attention's loops by itself. LLVM maps these vectors onto whatever registers
the processor has, so nothing here is tied to one instruction set.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray
from torch import Tensor

from acgl.runtime import jit

Float32s = NDArray[np.float32]

LANES = 16
_CACHE_LINE = 64

# Not `fastmath=True`: NaN and infinity must still come through, so that a diverged run is noticed.
_FAST = ("contract", "nsz", "arcp")
kernel = partial(jit.kernel, fastmath=set(_FAST))


def has_kernel(tensor: Tensor) -> bool:
    """Tell whether the CPU kernels can take this tensor. If not, callers use plain torch."""
    return tensor.is_cpu and tensor.dtype == torch.float32


def array(tensor: Tensor) -> NDArray[Any]:
    """Return a tensor's numbers as a contiguous NumPy array, without a copy if they already lie that way."""
    return tensor.contiguous().numpy(force=True)


def empty(*shape: int) -> Float32s:
    """Return room for a kernel's result, starting at a cache line.

    NumPy asks the system for huge pages and torch does not, so a large array of torch's takes far longer to fill.
    """
    room = np.empty(4 * math.prod(shape) + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, np.float32, room, -room.ctypes.data % _CACHE_LINE)


class _Vector(types.Type):
    """numba's type for `LANES` floats that are computed on together."""

    pass


_VECTOR = _Vector("Vector")
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call to the LLVM intrinsic with this name."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _larger(builder: Any, left: Any, right: Any, flags: Any = None) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _where_positive(builder: Any, condition: Any, value: Any, flags: Any = None) -> Any:
    return builder.select(builder.fcmp_ordered(">", condition, _FLOATS(None)), value, _FLOATS(None))


def _lanewise(instruction: Callable[..., Any]) -> Any:
    """Wrap an LLVM instruction as a function of two vectors that kernels can call."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return _VECTOR(left, right), lambda context, builder, signature, values: instruction(
            builder, *values, flags=_FAST
        )

    return apply


def _define(operation: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    """Make a Python operator, such as `+`, work on two vectors inside kernels."""
    apply = _lanewise(instruction)

    @overload(operation)
    def for_vectors(left, right):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda left, right: apply(left, right)) if left == right == _VECTOR else None


for _name, _instruction in {"add": "fadd", "iadd": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), getattr(ir.IRBuilder, _instruction))
maximum = _lanewise(_larger)
"""The larger of two vectors in each lane. Where one is NaN, it is the second."""
where_positive = _lanewise(_where_positive)
"""The second vector in the lanes where the first is positive, and 0 in the others."""


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """Return a vector with one number in every lane."""
    return _VECTOR(types.float32), lambda context, builder, signature, values: _broadcast(builder, values[0])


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
        return _broadcast(builder, builder.load(_address(context, builder, matrix, *values)))

    return _VECTOR(matrix, types.intp, types.intp), generate


def _access(builder: Any, address: Any, count: Any, whole: Callable[..., Any], masked: Callable[..., Any]) -> None:
    """Emit an access to the first `count` lanes at an address. Masks are slow, so whole vectors go without."""
    address = builder.bitcast(address, _FLOATS.as_pointer())
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES)), likely=True) as (fits, sticks_out):
        with fits:
            whole(address)
        with sticks_out:
            counts = _broadcast(builder, builder.trunc(count, _INT))
            masked(address, _INT(4), builder.icmp_signed("<", _INTS(list(range(LANES))), counts))


@intrinsic
def load(typing: Any, matrix: Any, row: Any, start: Any, end: Any) -> Any:
    """Return the first lanes of matrix[row, start:end], filled up with zeros."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = cgutils.alloca_once(builder, _FLOATS)

        def whole(address: Any) -> None:
            builder.store(builder.load(address, align=4), result)

        def masked(*place: Any) -> None:
            builder.store(_call(builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, *place, _FLOATS(None)), result)

        address = _address(context, builder, matrix, *values[:3])
        _access(builder, address, builder.sub(values[3], values[2]), whole, masked)
        return builder.load(result)

    return _VECTOR(matrix, types.intp, types.intp, types.intp), generate


@intrinsic
def store(typing: Any, matrix: Any, row: Any, start: Any, end: Any, vector: Any) -> Any:
    """Write as many lanes as fit into matrix[row, start:end]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        whole = partial(builder.store, values[4], align=4)
        masked = partial(_call, builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), values[4])
        address = _address(context, builder, matrix, *values[:3])
        _access(builder, address, builder.sub(values[3], values[2]), whole, masked)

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
            series = (
                term if series is None else builder.fadd(builder.fmul(series, part, flags=_FAST), term, flags=_FAST)
            )
        return builder.fmul(series, builder.bitcast(builder.shl(builder.bitcast(shifted, _INTS), _INTS(23)), _FLOATS))

    return _VECTOR(vector), generate
