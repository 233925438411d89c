"""Vectors of floats that stay in registers, so that a kernel runs one instruction on many points at once.

Each entry of a vector is a *lane*. Numba's own loop vectoriser would write the accumulator back to memory after
every term of a sum, so this module gives numba a type for LLVM's vectors, with ``+``, ``-``, ``*``, ``/`` and a
few functions. They work only inside kernels. A float beside a vector stands for itself in every lane.
The lanes are float64, unless `load` or `splat` is given float32.

A *width* is `NARROW`, `PAIRED`, `MEDIUM` or `WIDE`. It is a tuple whose length is the number of lanes, because a
tuple's length is a constant when a kernel is compiled.

An ``@intrinsic`` below is called with the types of its arguments, after a context that it ignores. It returns
its signature, and a function ``generate`` that writes the LLVM instructions for the values ``args``.
"""

import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
_REGISTER_LANES = 8 if "+avx512f" in FEATURES else 4  # A register is taken to have 512 or 256 bits.
# Only x86 has processors without a fused multiply-add. There LLVM would call a library for each lane.
_HAS_FMA = "+fma" in FEATURES.split(",") or not binding.get_process_triple().startswith("x86")
_LOW_BITS = 27  # A float64 without them has 26 bits, so the product of two such is exact.
_FRACTION_BITS = 52  # of a float64; its exponent lies above them
_LANE_INDEX = ir.IntType(32)
_LANE_AS_INTEGER = ir.IntType(64)
_LANE_BYTES = 8
_CACHE_LINE_BYTES = 64

# A vector of several registers spreads the cost of reading an instruction, and gives the processor independent
# sums to overlap. Each width is a power of two, since LLVM compiles others badly.
NARROW = (0,) * _REGISTER_LANES  # This is for the few pairs of a call and a point that are left over.
PAIRED = (0,) * (2 * _REGISTER_LANES)  # This is for numbers that take several vectors each.
MEDIUM = (0,) * (4 * _REGISTER_LANES)  # This is for kernels that keep several vectors alive.
WIDE = (0,) * (8 * _REGISTER_LANES)
WIDE_FLOAT32 = 2 * WIDE  # This fills as many registers.
WIDE_BYTES = _LANE_BYTES * len(WIDE)


@njit(inline="always")
def aligned_empty(size: int, dtype: Any = np.float64) -> np.ndarray:
    """Allocate at least ``size`` floats that start on a cache line, so that no register straddles two lines."""
    buffer = np.empty(size + _CACHE_LINE_BYTES, dtype)
    bytes_to_next_line = -np.int64(buffer.ctypes.data) % _CACHE_LINE_BYTES
    return buffer[bytes_to_next_line // buffer.itemsize :]


class Lanes(types.Type):
    """Numba's type for a vector of ``count`` floats."""

    def __init__(self, count: int, element: Any = types.float64) -> None:
        self.count = count
        self.element = element
        super().__init__(name=f"Lanes({count}, {element})")

    def vector(self) -> Any:
        """Return LLVM's type for it."""
        return ir.VectorType(ir.FloatType() if self.element == types.float32 else ir.DoubleType(), self.count)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    """The model that tells numba to hold `Lanes` as an LLVM vector."""

    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector())


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, lanes: Lanes) -> Any:
    """Point at the vector that starts at ``array[offset]``."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), lanes.vector().as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any, width: Any) -> Any:
    """Read ``array[offset : offset + len(width)]``, without checking the bounds."""
    lanes = Lanes(width.count, array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        buffer, start, _ = args
        address = _address(context, builder, array, buffer, start, lanes)
        return builder.load(address, align=array.dtype.bitwidth // 8, typ=lanes.vector())

    return lanes(array, types.intp, width), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write a vector into the array from ``offset`` on, without checking the bounds."""
    if value.element != array.dtype:
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        buffer, start, vector = args
        address = _address(context, builder, array, buffer, start, value)
        builder.store(vector, address, align=array.dtype.bitwidth // 8)

    return types.void(array, types.intp, value), generate


def _in_every_lane(builder: Any, value: Any, count: int) -> Any:
    """Write the instructions that make a vector from a float. A vector stays as it is."""
    if isinstance(value.type, ir.VectorType):
        return value
    empty = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    in_first_lane = builder.insert_element(empty, value, _LANE_INDEX(0))
    all_from_first_lane = ir.Constant(ir.VectorType(_LANE_INDEX, count), None)  # None means zeros.
    return builder.shuffle_vector(in_first_lane, empty, all_from_first_lane)


def _common_lanes(*operands: Any) -> Lanes | None:
    """Return the type of the vectors among some operands, if there is just one and all the others are floats."""
    others = set(operands) - {types.float64}
    found = others.pop() if len(others) == 1 else None
    if not isinstance(found, Lanes):
        return None
    # A float64 cannot stand beside float32 lanes.
    return found if set(operands) <= {found, found.element} else None


def _lane_by_lane(write: Callable[..., Any], *operands: Any) -> Any:
    """Give an intrinsic's result for operands of these types. ``write`` gets the builder, and each as a vector."""
    lanes = _common_lanes(*operands)
    if lanes is None:
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return write(builder, *(_in_every_lane(builder, value, lanes.count) for value in args))

    return lanes(*operands), generate


@intrinsic
def splat(_: Any, value: Any, width: Any) -> Any:
    """Make a vector with the same number in every lane."""
    element = types.float32 if value == types.float32 else types.float64

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _in_every_lane(builder, args[0], width.count)

    return Lanes(width.count, element)(element, width), generate


@intrinsic
def copies(_: Any, value: Any, like: Any) -> Any:
    """Make a tuple as long as ``like``, with the same vector in every place."""
    result = types.UniTuple(value, like.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_tuple(builder, result, [args[0]] * like.count)

    return result(value, like), generate


@intrinsic
def counting(_: Any, first: Any, width: Any) -> Any:
    """Make the vector of the numbers first, first + 1, and so on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        steps = ir.Constant(Lanes(width.count).vector(), [float(step) for step in range(width.count)])
        return builder.fadd(_in_every_lane(builder, args[0], width.count), steps)

    return Lanes(width.count)(types.float64, width), generate


@intrinsic
def lane_sum(_: Any, value: Any) -> Any:
    """Add up a vector's lanes, by adding its two halves until one lane is left."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        while vector.type.count > 1:
            half = vector.type.count // 2
            indices = ir.VectorType(_LANE_INDEX, half)
            lower = builder.shuffle_vector(vector, vector, ir.Constant(indices, list(range(half))))
            upper = builder.shuffle_vector(vector, vector, ir.Constant(indices, list(range(half, 2 * half))))
            vector = builder.fadd(lower, upper)
        return builder.extract_element(vector, _LANE_INDEX(0))

    return types.float64(value), generate


@intrinsic
def low_bits_as_exponent(_: Any, value: Any) -> Any:
    """Make the floats whose sign and exponent are the last 12 bits of each lane, and whose fraction is 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers = ir.VectorType(_LANE_AS_INTEGER, value.count)
        distance = ir.Constant(integers, [_FRACTION_BITS] * value.count)
        return builder.bitcast(builder.shl(builder.bitcast(args[0], integers), distance), args[0].type)

    return value(value), generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c``, with one rounding where the processor can, and otherwise with two."""
    return _lane_by_lane(write_multiply_add, a, b, c)


@intrinsic
def product_error(_: Any, a: Any, b: Any, product: Any) -> Any:
    """Return ``a * b - product``, for the rounded product of a and b: the part of it that rounding lost."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right, rounded = args
        error = builder.fneg(rounded)
        if _HAS_FMA:
            return write_multiply_add(builder, left, right, error)
        # Dekker's method: products of halves are exact, and so are their sums in this order.
        for left_half, right_half in itertools.product(_halves(builder, left), _halves(builder, right)):
            error = write_multiply_add(builder, left_half, right_half, error)
        return error

    return a(a, b, product), generate


def write_multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Write the instructions for `multiply_add`."""
    if not _HAS_FMA:
        return builder.fadd(builder.fmul(a, b), c)
    function_type = ir.FunctionType(a.type, [a.type] * 3)
    name = f"llvm.fma.v{a.type.count}{a.type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, [a, b, c])


def _halves(builder: Any, value: Any) -> tuple[Any, Any]:
    """Split a vector into its value rounded to 26 bits, and the rest.

    This rounds the bit pattern, since the usual method scales the value and so can overflow.
    """
    integers = ir.VectorType(_LANE_AS_INTEGER, value.type.count)
    half_unit = ir.Constant(integers, [1 << (_LOW_BITS - 1)] * integers.count)
    mask = ir.Constant(integers, [-(1 << _LOW_BITS)] * integers.count)
    pattern = builder.bitcast(value, integers)
    rounded = builder.and_(builder.add(pattern, half_unit), mask)
    high = builder.bitcast(rounded, value.type)
    return high, builder.fsub(value, high)


def _selector(comparison: str) -> Any:
    """Make the function that gives ``then if left <comparison> right else otherwise`` in each lane."""

    def write(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, left, right), then, otherwise)

    @intrinsic
    def select(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return _lane_by_lane(write, left, right, then, otherwise)

    return select


if_greater = _selector(">")
if_equal = _selector("==")


@intrinsic
def all_zero(_: Any, value: Any) -> Any:
    """Return whether every lane is zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        non_zero = builder.fcmp_unordered("!=", args[0], ir.Constant(value.vector(), None))
        bits = ir.IntType(value.count)  # The lanes' answers are read as one integer, with a bit for each.
        return builder.icmp_unsigned("==", builder.bitcast(non_zero, bits), bits(0))

    return types.boolean(value), generate


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    """Make one of Python's operators apply an LLVM instruction, lane by lane."""
    type_callable(function)(lambda context: lambda a, b: _common_lanes(a, b))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = signature.return_type.count
        return getattr(builder, instruction)(*(_in_every_lane(builder, value, count) for value in args))

    for operands in (Lanes, Lanes), (Lanes, types.Float), (types.Float, Lanes):
        lower_builtin(function, *operands)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
