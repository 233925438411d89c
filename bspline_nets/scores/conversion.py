"""Turn one predicted quantity into another, and carry each between a model's cube and its data's units.

Every quantity is a combination ``A x0 + B noise`` of the two means given x_t, and so is the point itself::

    x = m x0 + sigma noise

So any quantity and x together give any other, unless the two combinations are parallel. There the conversion is
*singular*: the noise says nothing of x0 once m is 0, nor x0 of the noise while sigma is 0. Near such a time the
conversion magnifies an error.
"""

from typing import Any, NamedTuple

import numpy as np

from ..diffusion.frame import Frame
from ..diffusion.predictions import Quantity, Recipe
from ..diffusion.schedule import Schedule

# A conversion counts as singular if it magnifies errors by more, since it then costs half of float64's digits.
_MOST_MAGNIFICATION = 1e8


def error_weight(quantity: Quantity, sigma: Any) -> Any:
    """Give the factor by which eps weighs a quantity's error. It is sigma for the score, and 1 for the others."""
    return sigma if quantity == "score" else 1.0


class Conversion(NamedTuple):
    """The factors in ``wanted = of_given * given + of_x * x``, each of shape (1,) for all points or (n,) for each.

    Attributes
    ----------
    magnification
        The wanted quantity's error over the given one's, each weighed as eps weighs it.
    """

    of_given: np.ndarray
    of_x: np.ndarray
    magnification: np.ndarray

    @classmethod
    def between(cls, given: Quantity, wanted: Quantity, schedule: Schedule, times: np.ndarray) -> Conversion:
        """Find the factors at positive times, or raise a ValueError if the conversion is singular at one of them."""
        scales = schedule.scales(times)
        m, sigma, _ = scales
        # Each quantity is a score + b x0. Cramer's rule solves that together with x = m x0 - sigma^2 score.
        a, b = Recipe.of(given, schedule, times, scales)
        wanted_a, wanted_b = Recipe.of(wanted, schedule, times, scales)
        determinant = a * m + b * sigma**2
        with np.errstate(all="ignore"):
            if b.any() or wanted_b.any():
                of_given = (wanted_a * m + wanted_b * sigma**2) / determinant
                of_x = (a * wanted_b - wanted_a * b) / determinant
            else:  # Two multiples of the score convert even where m is 0.
                of_given = wanted_a / a
                of_x = np.zeros_like(of_given)
            magnification = np.abs(of_given) * error_weight(wanted, sigma) / error_weight(given, sigma)

        is_singular = ~((magnification <= _MOST_MAGNIFICATION) & np.isfinite(of_x))
        if is_singular.any():
            raise ValueError(
                f"{given!r} does not determine {wanted!r} at t = {times[is_singular][0]:g}, where the conversion is "
                f"singular; keep away from that time, or build a network with quantity={wanted!r}"
            )
        return cls(of_given, of_x, magnification)

    def applied_to(self, given: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Convert values (n, d) at the points x (n, d)."""
        with np.errstate(invalid="ignore"):  # an infinite point gives NaN
            return self.of_given[:, None] * given + self.of_x[:, None] * x


def prediction_to_cube(frame: Frame, quantity: Quantity, values: np.ndarray) -> np.ndarray:
    """Map a quantity (n, d) from the data's units to the cube. The score is a gradient, and x0 is a point."""
    if quantity == "score":
        return frame.gradient_to_cube(values)
    return frame.to_cube(values) if quantity == "x0" else frame.vector_to_cube(values)


def prediction_from_cube(frame: Frame, quantity: Quantity, values: Any) -> Any:
    """Map a quantity from the cube to the data's units. It may be an array, or a builder's expression."""
    if quantity == "score":
        return frame.gradient_from_cube(values)
    return frame.from_cube(values) if quantity == "x0" else frame.vector_from_cube(values)
