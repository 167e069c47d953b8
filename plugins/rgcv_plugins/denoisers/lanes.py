"""Rows of float32 held in SIMD registers, for Numba.

The patch filters multiply small matrices. LLVM will not keep a running row sum in registers across
a loop over arrays, so these few operations give it the row as one vector value, on any processor.
Nothing here checks an index.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from ..compiling import compiler

FAST_MATH = {"contract", "nsz", "nnan"}
kernel = compiler(fastmath=FAST_MATH)
#: For a function that only kernels call. Leaving out its Python entry point shortens compilation.
inner = compiler(cache=False, fastmath=FAST_MATH, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        self.vector = ir.VectorType(ir.FloatType(), width)
        super().__init__(f"Lanes({width})")

    def __reduce__(self) -> tuple[Any, ...]:
        return Lanes, (self.width,)


register_model(Lanes)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, lanes.vector))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, lanes: Lanes) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), lanes.vector.as_pointer())


def _spread(context: Any, builder: Any, value: Any, value_type: Any, lanes: Lanes) -> Any:
    if isinstance(value_type, Lanes):
        return value
    scalar = context.cast(builder, value, value_type, types.float32)
    first = builder.insert_element(lanes.vector(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes.width)(None))


def _load(typing: Any, array: Any, index: Any, width: Any) -> Any:
    """`load(array, index, width)`: that many values from a flat index of a contiguous array."""
    lanes = Lanes(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], lanes), align=4)

    return lanes(array, types.intp, width), generate


def _store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`store(array, index, lanes)`: the reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], lanes), align=4)

    return types.none(array, types.intp, lanes), generate


def _full(typing: Any, value: Any, width: Any) -> Any:
    """`full(value, width)`: one value in every lane."""
    lanes = Lanes(width.literal_value)
    return lanes(value, width), lambda context, builder, _, values: _spread(
        context, builder, values[0], value, lanes
    )


def _mirrored(typing: Any, lanes: Any) -> Any:
    """`mirrored(lanes)`: in reverse order."""
    order = ir.VectorType(ir.IntType(32), lanes.width)(list(range(lanes.width))[::-1])
    return lanes(lanes), lambda context, builder, _, values: builder.shuffle_vector(
        values[0], values[0], order
    )


def _below(typing: Any, lanes: Any, limit: Any) -> Any:
    """`below(lanes, limit)`: an integer with one bit set for each lane that is less than the limit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        less = builder.fcmp_ordered("<", values[0], _spread(context, builder, values[1], limit, lanes))
        return builder.zext(builder.bitcast(less, ir.IntType(lanes.width)), ir.IntType(64))

    return types.int64(lanes, limit), generate


def _lowest_bit(typing: Any, bits: Any) -> Any:
    """`lowest_bit(bits)`: the place of the first bit that is set."""
    return bits(bits), lambda context, builder, _, values: builder.cttz(values[0], ir.IntType(1)(0))


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    """Let an arithmetic operator take lanes, and a scalar on either side."""

    def typed(typing: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, Lanes) else right

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first = _spread(context, builder, values[0], left, lanes)
            second = _spread(context, builder, values[1], right, lanes)
            return getattr(builder, instruction)(first, second, flags=("contract",))

        return lanes(left, right), generate

    compiled: Any = intrinsic(typed)

    def choose(left, right):  # type: ignore[no-untyped-def]
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: compiled(left, right)
        return None

    overload(operation)(choose)


load: Callable[..., Any] = intrinsic(prefer_literal=True)(_load)
store: Callable[..., None] = intrinsic(_store)
full: Callable[..., Any] = intrinsic(prefer_literal=True)(_full)
mirrored: Callable[..., Any] = intrinsic(_mirrored)
below: Callable[..., int] = intrinsic(_below)
lowest_bit: Callable[..., int] = intrinsic(_lowest_bit)
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
