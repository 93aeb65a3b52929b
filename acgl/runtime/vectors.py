"""Vectors of floats for kernels, with `+`, `-`, `*` and `/` lane by lane.

The compiler does not reliably vectorise short loops by itself. LLVM maps these vectors onto whatever registers the
processor has, so nothing here is tied to one instruction set. A vector has 64 bytes: 16 float32 or 8 float64.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

VECTOR_BYTES = 64
# Not all of `fastmath`: NaN and infinity must still come through.
FAST = ("contract", "nsz", "arcp")
INT = ir.IntType(32)


class Vector(types.Type):
    """numba's type for floats that are computed on together."""

    def __init__(self, number: Any) -> None:
        super().__init__(f"Vector({number})")
        self.number = number

    @property
    def in_llvm(self) -> Any:
        scalar = ir.DoubleType() if self.number == types.float64 else ir.FloatType()
        return ir.VectorType(scalar, 8 * VECTOR_BYTES // self.number.bitwidth)


register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.in_llvm))


def zero_vectors(count: int) -> NDArray[np.float64]:
    """Return zeros with a float64 vector in each row. No row straddles two lines of the processor's cache."""
    lanes = VECTOR_BYTES // 8
    room = np.zeros((count + 1) * lanes)
    skipped = -room.ctypes.data % VECTOR_BYTES // 8
    return room[skipped : skipped - lanes].reshape(count, lanes)


def broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    """Emit a vector with one value in every lane."""
    first = builder.insert_element(ir.VectorType(scalar.type, lanes)(ir.Undefined), scalar, INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT, lanes)(None))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    """Emit a call to the LLVM intrinsic with this name."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **options)


def _define(operation: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    """Make a Python operator, such as `+`, work on two vectors."""

    def result_type(left: Any, right: Any) -> Any:
        return left if isinstance(left, Vector) and left == right else None

    type_callable(operation)(lambda context: result_type)
    lower_builtin(operation, Vector, Vector)(
        lambda context, builder, signature, values: instruction(builder, *values, flags=FAST)
    )


for _name, _instruction in {"add": "fadd", "iadd": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), getattr(ir.IRBuilder, _instruction))


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """Return a vector with one number in every lane."""
    kind = Vector(number)
    return kind(number), lambda context, builder, signature, values: broadcast(builder, values[0], kind.in_llvm.count)


def _row_address(context: Any, builder: Any, kind: Any, matrix: Any, row: Any) -> Any:
    numbers = context.make_array(kind)(context, builder, matrix).data
    return builder.gep(builder.bitcast(numbers, Vector(kind.dtype).in_llvm.as_pointer()), [row])


@intrinsic
def get_row(typing: Any, matrix: Any, row: Any) -> Any:
    """Return a row of a contiguous matrix that is one vector wide."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row_address(context, builder, matrix, *values), align=matrix.dtype.bitwidth // 8)

    return Vector(matrix.dtype)(matrix, types.intp), generate


@intrinsic
def set_row(typing: Any, matrix: Any, row: Any, vector: Any) -> Any:
    """Write a row of a contiguous matrix that is one vector wide."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row_address(context, builder, matrix, *values[:2]), align=matrix.dtype.bitwidth // 8)

    return types.void(matrix, types.intp, Vector(matrix.dtype)), generate


@intrinsic
def masked(typing: Any, bits: Any, vector: Any) -> Any:
    """Return the vector with 0 in the lanes whose bit is not set."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = vector.in_llvm.count
        mask = builder.bitcast(builder.trunc(values[0], ir.IntType(lanes)), ir.VectorType(ir.IntType(1), lanes))
        return builder.select(mask, values[1], vector.in_llvm(None))

    return vector(types.intp, vector), generate


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    """Return the sum of a vector's lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scalar = vector.in_llvm.element
        name = f"llvm.vector.reduce.fadd.v{vector.in_llvm.count}f{vector.number.bitwidth}"
        return call_llvm(builder, name, scalar, scalar(0), values[0], fastmath=("reassoc", *FAST))

    return vector.number(vector), generate
