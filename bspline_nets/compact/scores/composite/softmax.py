"""Average some constants, with weights in proportion to the exponentials of a network's values."""

import numpy as np

from ....network.parts import part
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import largest
from .tables import fading, of_positive, product

_LEAST_TOTAL = 0.8  # The largest weight is 1, less the error of its table.
# A small weight belongs to a row that is far off, so its error counts more. Its tolerance falls as its cube root, down
# to this share. Both are tuned.
_TIGHTEST = 0.1


@part("softmax")
def averaged(
    logits: Expression,
    values: np.ndarray,
    *,
    weight_error: float,
    least_weight: float,
    relative_error: float,
    errors: np.ndarray,
) -> Expression:
    """Average the rows of ``values`` (k, q) with weights in proportion to ``exp(logits)`` (k,).

    The weights are scaled so that the largest is 1. Each is then off by at most ``weight_error`` times the larger of
    itself and ``least_weight``. The result (q,) is still an average, so this moves it only among rows that have weight.
    Dividing by the weights' total adds ``relative_error``, and the absolute ``errors`` (q,).
    """

    def tolerance(y: np.ndarray) -> np.ndarray:
        weight = np.exp(y)
        tightening = np.clip(np.cbrt(weight / least_weight), _TIGHTEST, 1)
        return weight_error * np.maximum(weight, least_weight) * tightening

    below_largest = (logits - largest(logits)).hold()
    weights = fading(np.exp, below_largest, 0, tolerance).hold()
    total = weights.sum()
    inverse = of_positive(np.reciprocal, total, _LEAST_TOTAL, float(total.hi), lambda z: relative_error / z)
    average = product(weights @ (values / errors), inverse, 1) * errors

    spare = errors + relative_error * np.abs(values).max(axis=0)
    return average.within(values.min(axis=0) - spare, values.max(axis=0) + spare)
