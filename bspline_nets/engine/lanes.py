"""A numba type for a vector of float64 lanes that stays in registers.

Numba's own loop vectoriser writes the accumulator back to memory after every term of a sum.
The width travels as the length of a tuple, so that it is a constant when a kernel is compiled.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
_REGISTER_LANES = 8 if "+avx512f" in _FEATURES else 4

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
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c`` with one rounding."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _vector(a.count)
        function_type = ir.FunctionType(vector, [vector] * 3)
        function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.fma.v{a.count}f64")
        return builder.call(function, args)

    return a(a, b, c), generate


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
