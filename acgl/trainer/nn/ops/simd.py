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
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray
from torch import Tensor

from acgl.runtime import jit

Float32s = NDArray[np.float32]

LANES = 16
LOG2_E = np.float32(math.log2(math.e))

# Not `fastmath=True`: NaN and infinity must still come through, so that a diverged run is noticed.
_FAST = ("contract", "nsz", "arcp")
kernel = partial(jit.kernel, fastmath=set(_FAST))
inlined: Callable[[Callable[..., Any]], Any] = njit(inline="always")


def has_kernel(tensor: Tensor) -> bool:
    """Tell whether the CPU kernels can take this tensor. If not, callers use plain torch."""
    return tensor.is_cpu and tensor.dtype == torch.float32


def array(tensor: Tensor) -> NDArray[Any]:
    """Return a tensor's numbers as a contiguous NumPy array, without a copy if they already lie that way."""
    return tensor.detach().contiguous().numpy()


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


def _lanes_at(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, start: Any, end: Any) -> tuple[Any, Any]:
    """Return the address of matrix[row, start], and which lanes from there lie before column `end`."""
    address = cgutils.get_item_pointer(
        context, builder, kind, context.make_array(kind)(context, builder, matrix), [row, start]
    )
    left = _broadcast(builder, builder.trunc(builder.sub(end, start), _INT))
    return builder.bitcast(address, _FLOATS.as_pointer()), builder.icmp_signed("<", _INTS(list(range(LANES))), left)


@intrinsic
def load(typing: Any, matrix: Any, row: Any, start: Any, end: Any) -> Any:
    """Return the first lanes of matrix[row, start:end], filled up with zeros."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, mask = _lanes_at(context, builder, matrix, *values)
        return _call(builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, address, _INT(4), mask, _FLOATS(None))

    return _VECTOR(matrix, types.intp, types.intp, types.intp), generate


@intrinsic
def store(typing: Any, matrix: Any, row: Any, start: Any, end: Any, vector: Any) -> Any:
    """Write as many lanes as fit into matrix[row, start:end]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, mask = _lanes_at(context, builder, matrix, *values[:4])
        _call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), values[4], address, _INT(4), mask)

    return types.void(matrix, types.intp, types.intp, types.intp, vector), generate


@intrinsic
def exp2(typing: Any, vector: Any) -> Any:
    """Return 2**x to float32 precision, for x below 127. It is never less than 2**-60, so products stay normal."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x = _larger(builder, _FLOATS(-60.0), values[0])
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
