"""The toy densities on which samplers are usually tried, with exact scores and exact draws."""

import inspect
from typing import Any

from ..splines.toy_shapes import SHAPES, Board, toy_name
from ..support.messages import brief
from .density import Density
from .mixture import GaussianMixture
from .spline_density import SplineDensity

TOYS = tuple(SHAPES)
"""The names that `toy` takes."""


def toy(name: str, **options: Any) -> Density:
    """Make one of the usual toy densities in the plane.

    - ``"checkerboard"`` is uniform on every other square of a board on ``[-radius, radius]^2``, beginning at the lower
      left. It has true jumps. Its options are ``squares=4`` along a side, and ``radius=4``.
    - ``"two moons"`` is the law of scikit-learn's ``make_moons``, with ``noise=0.1``.
    - ``"ring"`` is ``modes=8`` normal laws of deviation ``noise=0.1``, on a circle of ``radius=2``.
    - ``"spiral"`` winds ``turns=2`` times from 0 out to ``radius=2``. It has ``arms=1`` and ``noise=0.1``.

    Parameters
    ----------
    name
        A name in `TOYS`. Case, spaces, hyphens and underscores do not matter, and "moons" or "8 gaussians" will do.
    **options
        Those of that toy, as listed above. ``noise`` is the deviation of the normal law that blurs the shape.

    Returns
    -------
    Density
        With d = 2. The checkerboard is a `SplineDensity` of degree 0, and each of the others a `GaussianMixture`.

    Raises
    ------
    ValueError
        If the name or an option is unknown, an option is out of its range, or a curve is so long and thin that it
        needs over 20,000 normal laws.

    Examples
    --------
    >>> toy("checkerboard").pdf([[-3, -3], [-3, -1]])
    array([0.03125, 0.     ])
    >>> toy("two moons", noise=0.05).sample(100, rng=0).shape
    (100, 2)
    """
    known_name = toy_name(name) if isinstance(name, str) else None
    if known_name is None:
        raise ValueError(f"there is no toy named {brief(name)}; give one of {', '.join(TOYS)}")
    known_options = inspect.signature(SHAPES[known_name]).parameters
    unknown = [option for option in options if option not in known_options]
    if unknown:
        raise ValueError(f"{known_name} has no option {unknown[0]}; it takes {', '.join(known_options)}")

    shape = SHAPES[known_name](**options)
    if isinstance(shape, Board):
        return SplineDensity(shape.heights, degree=0, box=(-shape.radius, shape.radius))
    return GaussianMixture(shape.weights, shape.centres, shape.deviation**2)
