"""The shapes of the usual toy densities in the plane, and their names.

A shape is plain data: the squares of a `Board`, or the normal laws of some `Blobs`. `diffusion.toys` makes an exact
density of it, at its customary size. Its method ``on_cube`` is the same shape as a function on the cube.
"""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from ..support.arguments import integer, real
from .basis import Box

_MOST_SQUARES = 1024  # along a side; the spline then has a million coefficients
_MOST_BLOBS = 20_000  # a point costs an exponential for each
_LENGTHS = 1e-100, 1e100  # their squares must stay within float64's range
# Deviations between the outermost centres and the cube's faces, past which a blob has 3e-5 of its mass.
_MARGIN = 4
_SPARE_NODES = 16  # a curve that is short beside the noise still needs some nodes for its bends
_SPARE_NODES_A_TURN = 8


class Board(NamedTuple):
    """Equal squares that fill ``[-radius, radius]^2``. ``heights[i, j]`` is the i-th along x1 and the j-th along x2."""

    heights: np.ndarray
    radius: float

    def on_cube(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the heights at points (n, 2), with the board scaled to fill the cube."""
        squares = len(self.heights)
        indices = np.clip(np.floor((x + 1) / 2 * squares), 0, squares - 1).astype(int)
        return self.heights[indices[:, 0], indices[:, 1]]

    def pieces(self) -> tuple[Box, ...]:
        """List the filled squares on the cube. Their number along a side must be a power of two."""
        half = len(self.heights) // 2
        level = half.bit_length() - 1
        corners = (np.argwhere(self.heights) - half).tolist()
        return tuple(Box(level, lo=(i, j), hi=(i + 1, j + 1)) for i, j in corners)


class Blobs(NamedTuple):
    """Round normal laws of one deviation, with their weights (K,) and their centres (K, 2)."""

    weights: np.ndarray
    centres: np.ndarray
    deviation: float

    def on_cube(self, x: np.ndarray) -> np.ndarray:
        """Evaluate their weighted sum at points (n, 2), with the shape centred and scaled to fit the cube."""
        middle = (self.centres.min(axis=0) + self.centres.max(axis=0)) / 2
        half_width = np.abs(self.centres - middle).max() + _MARGIN * self.deviation
        x1, x2 = (middle + half_width * x).T / self.deviation
        values = np.zeros(len(x))
        for weight, (c1, c2) in zip(self.weights, self.centres / self.deviation, strict=True):
            values += weight * np.exp(-((x1 - c1) ** 2 + (x2 - c2) ** 2) / 2)
        return values


def checkerboard(squares: int = 4, radius: float = 4.0) -> Board:
    """Fill every other square of a board, beginning at the lower left."""
    squares = integer("squares", squares, 2, _MOST_SQUARES)
    is_filled = np.indices((squares, squares)).sum(axis=0) % 2 == 0
    return Board(is_filled.astype(float), real("radius", radius, *_LENGTHS))


def two_moons(noise: float = 0.1) -> Blobs:
    """Blur two half circles of radius 1: the upper half about (0, 0), and the lower half about (1, 1/2)."""
    noise = real("noise", noise, *_LENGTHS)
    along, weights = _curve_rule(math.pi, noise, turns=1 / 2, copies=2)
    upper = _on_circle(math.pi * along)
    lower = np.array([1, 1 / 2]) - upper
    return Blobs(np.tile(weights, 2), np.vstack([upper, lower]), noise)


def ring(modes: int = 8, radius: float = 2.0, noise: float = 0.1) -> Blobs:
    """Space normal laws evenly on a circle, with the first on the positive x1 axis."""
    modes = integer("modes", modes, 1, _MOST_BLOBS)
    centres = real("radius", radius, *_LENGTHS) * _on_circle(2 * math.pi * np.arange(modes) / modes)
    return Blobs(np.ones(modes), centres, real("noise", noise, *_LENGTHS))


def spiral(turns: float = 2.0, arms: int = 1, radius: float = 2.0, noise: float = 0.1) -> Blobs:
    """Blur Archimedes' spiral, whose distance from 0 grows evenly with its angle. Equal lengths hold equal mass."""
    turns = real("turns", turns, 0, _MOST_BLOBS)
    arms = integer("arms", arms, 1, _MOST_BLOBS)
    radius = real("radius", radius, *_LENGTHS)
    noise = real("noise", noise, *_LENGTHS)
    last_angle = 2 * math.pi * turns

    def speed(along: np.ndarray) -> np.ndarray:
        return radius * np.hypot(1, last_angle * along)

    # The rule's gaps are sqrt(4 u (1 - u)) times its widest. With this speed, the product is greatest near u = 3/4.
    along, weights = _curve_rule(math.sqrt(3) / 2 * speed(np.array(3 / 4)).item(), noise, turns, copies=arms)
    first_angles = 2 * math.pi * np.arange(arms) / arms
    centres = [radius * along[:, None] * _on_circle(first + last_angle * along) for first in first_angles]
    return Blobs(np.tile(weights * speed(along), arms), np.vstack(centres), noise)


def _on_circle(angles: np.ndarray) -> np.ndarray:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _curve_rule(speed: float, noise: float, turns: float, copies: int) -> tuple[np.ndarray, np.ndarray]:
    """Return Gauss nodes u in (0, 1) and their weights, for a curve that has this speed in u at their widest gap.

    A blurred curve is an integral of normal laws over u, and the mixture is this rule for it. Normal laws that are one
    deviation apart leave a ripple of 2 exp(-2 pi^2) = 5e-9, and n nodes leave gaps of at most pi / (2 n). Equal gaps
    would do as well along the curve, but not at its ends.
    """
    count = math.pi / 2 * speed / noise + _SPARE_NODES + _SPARE_NODES_A_TURN * turns
    if count * copies > _MOST_BLOBS:
        raise ValueError(
            f"a smooth curve this long and thin takes {count * copies:.2g} normal laws, and the most is "
            f"{_MOST_BLOBS:,}; raise the noise, or shorten the curve"
        )
    nodes, weights = special.roots_legendre(math.ceil(count))
    return (nodes + 1) / 2, weights / 2


SHAPES: dict[str, Callable[..., Board | Blobs]] = {
    "checkerboard": checkerboard,
    "two moons": two_moons,
    "ring": ring,
    "spiral": spiral,
}

# These match a name in small letters, without its spaces, hyphens and underscores.
_SPELLINGS = {
    "checkerboard": r"(checker|chequer)(s|s?board)?|chessboard",
    "two moons": r"(two|2|make)?(half)?moons",
    "ring": r"ring(of(eight|8)?gaussians)?|gaussianring|(eight|8)gaussians",
    "spiral": r"spiral",
}


def toy_name(text: str) -> str | None:
    """Find the toy that a text names, whatever its case, spaces, hyphens and underscores.

    >>> toy_name("Two_Moons"), toy_name("8gaussians"), toy_name("x + 1")
    ('two moons', 'ring', None)
    """
    letters = re.sub(r"[\s_-]", "", text.lower())
    return next((name for name, pattern in _SPELLINGS.items() if re.fullmatch(pattern, letters)), None)
