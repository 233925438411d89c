"""The parameters that many lemmas share, and their checks."""

import math
from typing import Any

import numpy as np

from ..support.arguments import integer, real
from .lemma import parameter

# These limits only keep a mistyped request from running for hours. No network near them can be evaluated.
MOST_FACTORS = 2**14
MOST_DEGREE = 64
MOST_DIMENSION = 16
MOST_LEVEL = 60  # 2^level must fit a 64-bit integer

_LEAST_EPS = 1e-300  # budgets take small shares of eps, which float64 must still hold


def error_bound(example: float, compact: float | None = None) -> Any:
    """Declare the field ``eps``."""
    return parameter("The error bound.", example, compact=compact)


def noise_rate() -> Any:
    """Declare the field ``beta``. A construction may put any schedule in it."""
    return parameter("The schedule: a name such as ddpm, or beta as a number or a formula in t.", "1")


def first_time(example: float, compact: float | None = None) -> Any:
    """Declare the field ``t_min``."""
    return parameter("The first time.", example, compact=compact)


def last_time(example: float, compact: float | None = None) -> Any:
    """Declare the field ``t_max``."""
    return parameter("The last time.", example, compact=compact)


def dimension(example: int) -> Any:
    """Declare the field ``d``."""
    return parameter("The dimension.", example)


def degree(example: int, compact: int | None = None) -> Any:
    """Declare the field ``l``."""
    return parameter("The degree of the B-splines.", example, compact=compact)


def on_interval(example: list[float]) -> Any:
    """Declare the field ``interval``."""
    return parameter("The interval of x, as in 0,1.", example)


def checked_eps(eps: float, below: float = 1) -> float:
    """Return eps as a float, if it lies between 1e-300 and ``below``."""
    if real("eps", eps, 0, below) < _LEAST_EPS:
        raise ValueError(f"eps must be at least {_LEAST_EPS}, but it is {eps}")
    return float(eps)


def checked_integers(
    name: str, values: Any, least: float = -math.inf, most: float = math.inf
) -> tuple[int, ...]:
    """Return an integer for each coordinate. A single one stands for one coordinate."""
    values = [values] if np.ndim(values) == 0 else values
    if len(values) == 0:
        raise ValueError(f"{name} must hold one integer for each coordinate, but it is empty")
    return tuple(integer(f"each entry of {name}", value, least, most) for value in values)
