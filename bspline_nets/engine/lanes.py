"""A numba type for a vector of float64 lanes that stays in registers.

Numba's own loop vectoriser writes the accumulator back to memory after every term of a sum.
The width travels as the length of a tuple, so that it is a constant when a kernel is compiled.
"""

import itertools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
_REGISTER_LANES = 8 if "+avx512f" in _FEATURES else 4
# Only x86 has processors without a fused multiply-add. There LLVM would call a library for each lane.
_HAS_FMA = "+fma" in _FEATURES.split(",") or not binding.get_process_triple().startswith("x86")
_LOW_BITS = 27  # a float64 without them has 26 bits, so the product of two such is exact

NARROW = (0,) * _REGISTER_LANES
MEDIUM = (0,) * (
    4 * _REGISTER_LANES
)  # for kernels that keep several vectors alive; LLVM wants a power of two
WIDE = (0,) * (8 * _REGISTER_LANES)


class Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"Lanes({count})")


def _vector(count: int) -> Any:
    return ir.VectorType(ir.DoubleType(), count)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _vector(lanes.count))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, count: int) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _vector(count).as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any, width: Any) -> Any:
    """``array[offset : offset + len(width)]``, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], width.count)
        return builder.load(address, align=8, typ=_vector(width.count))

    return Lanes(width.count)(array, types.intp, width), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], value.count), align=8)

    return types.void(array, types.intp, value), generate


@intrinsic
def splat(_: Any, value: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = ir.Constant(_vector(width.count), ir.Undefined)
        first = builder.insert_element(empty, args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(
            first, empty, ir.Constant(ir.VectorType(ir.IntType(32), width.count), None)
        )

    return Lanes(width.count)(types.float64, width), generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, with one rounding where the processor can, and otherwise with two."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _multiply_add(builder, *args)

    return a(a, b, c), generate


@intrinsic
def product_error(_: Any, a: Any, b: Any, product: Any) -> Any:
    """``a * b - product``, for the rounded product of a and b: the part of it that rounding lost."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        error = builder.fneg(args[2])
        if _HAS_FMA:
            return _multiply_add(builder, args[0], args[1], error)
        # Dekker's method: products of halves are exact, and so are their sums in this order.
        for left, right in itertools.product(_halves(builder, args[0]), _halves(builder, args[1])):
            error = _multiply_add(builder, left, right, error)
        return error

    return a(a, b, product), generate


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    if not _HAS_FMA:
        return builder.fadd(builder.fmul(a, b), c)
    function_type = ir.FunctionType(a.type, [a.type] * 3)
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.fma.v{a.type.count}f64")
    return builder.call(function, [a, b, c])


def _halves(builder: Any, value: Any) -> tuple[Any, Any]:
    """The value rounded to 26 bits, and the rest. Rounding the bit pattern cannot overflow as a scaling would."""
    integers = ir.VectorType(ir.IntType(64), value.type.count)
    half_unit = ir.Constant(integers, [1 << (_LOW_BITS - 1)] * integers.count)
    mask = ir.Constant(integers, [-(1 << _LOW_BITS)] * integers.count)
    rounded = builder.and_(builder.add(builder.bitcast(value, integers), half_unit), mask)
    high = builder.bitcast(rounded, value.type)
    return high, builder.fsub(value, high)


def _selector(comparison: str) -> Any:
    @intrinsic
    def select(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, args[0], args[1]), args[2], args[3])

        return then(left, right, then, otherwise), generate

    return select


if_greater = _selector(">")
if_equal = _selector("==")


@intrinsic
def all_zero(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        non_zero = builder.fcmp_unordered("!=", args[0], ir.Constant(_vector(value.count), None))
        bits = ir.IntType(value.count)
        return builder.icmp_unsigned("==", builder.bitcast(non_zero, bits), bits(0))

    return types.boolean(value), generate


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda context, builder, signature, args: getattr(builder, instruction)(*args)

    @overload(function, inline="always")
    def resolve(a, b):  # type: ignore[no-untyped-def]  # numba wants the lambda's exact signature
        return (lambda a, b: apply(a, b)) if isinstance(a, Lanes) and a == b else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
