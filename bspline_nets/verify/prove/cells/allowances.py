"""What float64's rounding may cost. Only IEEE arithmetic, rounded to nearest, is assumed."""

from ....support.compilation import inlined

# One operation is off by at most half this share of its result, unless it underflows.
UNIT = 2.0**-52

# This covers all the underflows in one step of a proof, each of which loses at most 2^-1075.
TINY = 2.0**-700

# No weight and no value may pass this, so that no product of two overflows.
HUGE = 2.0**500

# A bound is a sum of products of non-negative numbers. This share covers 2^20 roundings on the way to it, and no sum
# has more than MOST_SUMMANDS terms.
SLACK = 2.0**-32
MOST_SUMMANDS = 2**18


@inlined
def grown(bound: float) -> float:
    """Enlarge a computed bound so that it is at least its exact value."""
    return bound * (1 + SLACK) + TINY


@inlined
def above(value: float) -> float:
    """Give a float that is at least the exact result of the one operation that gave this value."""
    return value + (2 * UNIT * abs(value) + TINY)


@inlined
def below(value: float) -> float:
    """Give a float that is at most the exact result of the one operation that gave this value."""
    return value - (2 * UNIT * abs(value) + TINY)
