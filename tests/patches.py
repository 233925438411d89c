"""Hold a patch against a function that mpmath evaluates."""

from itertools import product

import mpmath
import numpy as np

from bspline_nets.verify.prove.monomials import centre_and_radius, exponents


def largest_miss(patch, lo, hi, order, function, row=0):
    """Find the largest distance between a patch's polynomial and the function, at corners and at points inside."""
    centre, radius = centre_and_radius(lo, hi)
    inside = np.clip(lo + (hi - lo) * np.random.default_rng(0).random((4, len(lo))), lo, hi)
    points = [*product(*zip(lo, hi, strict=True)), np.clip(0, lo, hi), *inside]
    powers = exponents(len(lo), order).tolist()
    misses = []
    with mpmath.workprec(1200):  # This resolves the allowance for underflow.
        for point in points:
            x = [mpmath.mpf(float(value)) for value in point]
            u = [(x[a] - float(centre[a])) / float(radius[a]) for a in range(len(x))]
            terms = zip(patch.coefficients[row].tolist(), powers, strict=True)
            value = mpmath.fsum(c * mpmath.fprod(map(pow, u, power, strict=True)) for c, power in terms if c)
            misses.append(abs(value - function(*x)))
    return max(misses)
