"""Bound an output's miss by substituting each node's equation into it, from the last node to the first.

The miss is kept as a sum of polynomials, the *multipliers*, times the nodes' misses. Substituting for d_i adds s_ij
times its multiplier to that of each source j, and leaves its multiplier times r_i, which is bounded. So a miss that
reaches the output along two paths with opposite signs cancels, as it does in the network.
"""

from typing import NamedTuple

import numpy as np

from ....support.compilation import inlined, subroutine
from .allowances import SLACK, TINY, grown
from .models import CUT, QUADRATIC, Models
from .polynomials import Basis, add_multiple, add_product, norm, widened
from .tape import Tape

NEGLIGIBLE_SHARE = 1e-3  # All the nodes that are not substituted may add this share of a bound. It is tuned.


class Multipliers(NamedTuple):
    """Each node's multiplier on the cell that was last passed.

    Attributes
    ----------
    polynomials, degrees, norms
        The multiplier. Its degree is -1 if the output does not depend on the node.
    masses
        The sum of the norms of all that was added to it, which bounds its rounding.
    neglected
        The part of the bound that comes from bounding the node's whole miss, where terms were dropped.
    """

    polynomials: np.ndarray
    degrees: np.ndarray
    norms: np.ndarray
    masses: np.ndarray
    neglected: np.ndarray


def new_multipliers(models: Models) -> Multipliers:
    """Make room for one thread's passes."""
    vectors = (np.zeros_like(models.norms) for _ in range(3))
    return Multipliers(np.zeros_like(models.polynomials), np.zeros_like(models.degrees), *vectors)


@subroutine(_nrt=False, error_model="numpy")
def backward(
    tape: Tape, basis: Basis, models: Models, multipliers: Multipliers, output: int, enough: float
) -> float:
    """Bound the miss of the node ``output``. A node that adds far less than ``enough`` is not substituted."""
    negligible = NEGLIGIBLE_SHARE * enough / len(tape.kinds)
    for i in range(output + 1):
        multipliers.degrees[i] = -1
        multipliers.norms[i] = multipliers.masses[i] = multipliers.neglected[i] = 0.0
    multipliers.polynomials[output, 0] = 1.0
    multipliers.degrees[output] = 0

    total = 0.0
    for i in range(output, -1, -1):
        if multipliers.degrees[i] < 0:
            continue
        size = norm(basis, multipliers.polynomials[i], multipliers.degrees[i])
        multipliers.neglected[i] += (SLACK * multipliers.masses[i] + TINY) * models.misses[i]
        if size * models.misses[i] <= negligible:
            multipliers.neglected[i] += size * models.misses[i]
        else:
            multipliers.norms[i] = size
            _substitute(tape, basis, models, multipliers, i)
        total += multipliers.norms[i] * models.local[i] + multipliers.neglected[i]
    return grown(total)


@inlined
def _substitute(tape: Tape, basis: Basis, models: Models, multipliers: Multipliers, i: int) -> None:
    if models.dependence[i] == CUT:
        return
    own = multipliers.polynomials[i]
    degree = multipliers.degrees[i]
    first = tape.starts[i]
    end = tape.starts[i + 1]
    for e in range(first, end):
        j = tape.sources[e]
        total = multipliers.polynomials[j]
        if models.dependence[i] == QUADRATIC:
            # A square has one source, which stands for both factors.
            other = tape.sources[end - 1 if e == first else first]
            factor = 2.0 if end - first == 1 else 1.0
            new_degree = min(degree + models.degrees[other], basis.order)
            multipliers.degrees[j] = widened(basis, total, multipliers.degrees[j], new_degree)
            dropped = add_product(
                basis, total, factor, own, degree, models.polynomials[other], models.degrees[other]
            )
            multipliers.neglected[j] += dropped * models.misses[j]
            multipliers.masses[j] += factor * multipliers.norms[i] * models.norms[other]
            continue
        factor = models.slopes[e]
        if factor != 0:
            multipliers.degrees[j] = widened(basis, total, multipliers.degrees[j], degree)
            add_multiple(basis, total, factor, own, degree)
            multipliers.masses[j] += abs(factor) * multipliers.norms[i]
