"""A discrete schedule, as in Ho, Jain and Abbeel, "Denoising diffusion probabilistic models" (2020).

Step k multiplies m^2 by 1 - betas[k], and takes the time from k to k + 1. So it adds -log(1 - betas[k]) / 2 to the
level. Within a step the level is a cubic, whose slopes at whole times are those of Fritsch and Butland, "A method for
constructing local monotone piecewise cubic interpolants" (1984). The rate is then continuous and positive.
"""

import math
from typing import Any

import numpy as np

from ...support.arguments import real_array
from ...support.roots import first_float_where
from .preserving import Preserving


class Discrete(Preserving):
    """The process that has DDPM's ``alphas_cumprod[k]`` for its m^2 at t = k + 1."""

    def __init__(self, betas: Any) -> None:
        checked = _checked(betas)
        self.end = float(len(checked))
        self.key = checked.tobytes()
        self.arguments = {"betas": checked.tolist()}

        # SciPy's PchipInterpolator would take the gains as differences of the levels, which loses a small one.
        gains = np.maximum(-np.log1p(-checked) / 2, math.ulp(0))
        slopes = _slopes(gains)
        first, last = slopes[:-1], slopes[1:]
        self._levels = np.concatenate([[0], np.cumsum(gains)])
        # Row i multiplies u^i, where u runs over [0, 1] in each step.
        self._cubics = np.array(
            [self._levels[:-1], first, 3 * gains - 2 * first - last, first + last - 2 * gains]
        )

    def beta(self, t: np.ndarray) -> np.ndarray:
        """Differentiate the cubics."""
        u, (_, linear, square, cube) = self._locate(t)
        return linear + u * (2 * square + 3 * u * cube)

    def level(self, t: np.ndarray, ceiling: float = math.inf) -> np.ndarray:
        """Evaluate the cubics."""
        return _cubic(*self._locate(t))

    def time_at(self, level: float) -> float:
        """Find the step that reaches the level, and then the time within it."""
        step = max(int(np.searchsorted(self._levels, level)) - 1, 0)
        if step == self.end:
            return self.end
        coefficients = self._cubics[:, step].tolist()
        return first_float_where(lambda t: _cubic(t - step, coefficients) >= level, step, step + 1)

    def _locate(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the share of its step that each time has passed, and that step's four coefficients."""
        step = np.fmin(t, self.end - 1).astype(np.intp)  # fmin sends a NaN to the last step
        return t - step, self._cubics.take(step, axis=1)


def _cubic(u: Any, coefficients: Any) -> Any:
    constant, linear, square, cube = coefficients
    return constant + u * (linear + u * (square + u * cube))


def _slopes(gains: np.ndarray) -> np.ndarray:
    """Choose the rate at each whole time. It stays below twice each neighbouring gain, so no cubic turns back."""
    if len(gains) == 1:
        return np.repeat(gains, 2)
    before, after = gains[:-1], gains[1:]
    harmonic_means = 2 * before * (after / (before + after))
    # These two make the first and the last cubic a parabola.
    first = 2 * gains[0] * (gains[0] / (gains[0] + gains[1]))
    last = 2 * gains[-1] * (gains[-1] / (gains[-1] + gains[-2]))
    return np.concatenate([[first], harmonic_means, [last]])


def _checked(betas: Any) -> np.ndarray:
    """Convert betas to float64, and refuse any outside (0, 1)."""
    is_tensor = hasattr(
        betas, "detach"
    )  # NumPy cannot read one that has a gradient, or is on another device.
    values = real_array("betas", betas.tolist() if is_tensor else betas)
    if values.ndim != 1 or not len(values):
        raise ValueError(
            f"betas must have shape (n,), with one value a step, but it has shape {values.shape}"
        )

    wrong = np.flatnonzero(~((values > 0) & (values < 1)))
    if not len(wrong):
        return values
    k = wrong[0]
    if k == len(values) - 1 and values[k] == 1:
        remedy = "for a schedule that ends at zero signal-to-noise ratio, pass betas.clip(max=0.999999)"
    elif values[k] == 0:
        remedy = "such a step adds no noise, so leave it out"
    else:
        remedy = "each is the share of the variance that its step replaces by noise"
    raise ValueError(f"betas must lie in (0, 1), but betas[{k}] is {values[k]:.9g}; {remedy}")
