"""The functions that densities are made from: callables, formulas, named examples and Besov functions.

Such a function is a *target*. It lives on the cube [-1, 1]^d, is finite and not negative, and may have any mass.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..formulas.notation import names_in
from ..formulas.parsing import parse_formula
from ..formulas.roughness import Bounds, bounds_on_cells
from ..formulas.vectorise import to_numpy
from ..support.arguments import integer, point_array, real, real_array, require_one_argument
from ..support.messages import brief, point_text
from .basis import Box
from .toy_shapes import SHAPES, Board, toy_name

Function = Callable[[np.ndarray], np.ndarray]

# The survey takes 6^d samples in each of at least 2^d cells. That is 3 million at this limit, and 36 million past it.
MOST_AXES = 6
# The cusp and the jump lie at 1/pi, which is a knot of no level.
TARGETS = {
    "uniform": "1",
    "bimodal": "0.1 + exp(-20*(x - 0.5)^2) + 0.6*exp(-30*(x + 0.4)^2)",
    "cusp": "0.5 + sqrt(abs(x - 1/pi))",
    "jump": "1 + 2*(x > 1/pi)",
    "banana": "0.1 + exp(-2*x1^2 - 12*(x2 - x1^2 + 0.4)^2)",
}

_WORD = re.compile(r"[a-zA-Z_]{3,}")  # three letters or more, so that "x" and "pi" stay formulas
_NUMBERED_VARIABLE = re.compile(r"x[1-9]\d?")
_BESOV_WORD = re.compile(r"\s*besov", re.IGNORECASE)
_BESOV_NAME = re.compile(r"\s*besov(?:_target)?\s*\((?P<arguments>[^()]*)\)\s*", re.IGNORECASE)
# A Besov function's waves end at the frequency 2^24, or at the amplitude 2^-43, which is about 1e-13.
_FREQUENCY_BITS = 24
_AMPLITUDE_BITS = 43


@dataclass(frozen=True)
class Target:
    """A function on [-1, 1]^d whose every value is checked.

    Attributes
    ----------
    function
        Maps points (n, d) to values (n,).
    d
        The dimension.
    text
        What reports call the function: the formula or the name that was given.
    bounds
        For a formula, this maps the lower and the upper corners (n, d) of some cells to its bounds on them.
    pieces
        Boxes at whose faces the function jumps, and outside which it is 0, if it is known to have such boxes.
    fills_any_box
        Whether it is a shape that is stretched to fill a user's box, and not a function of the user's coordinates.
    """

    function: Function
    d: int
    text: str
    bounds: Callable[[np.ndarray, np.ndarray], Bounds] | None = None
    pieces: tuple[Box, ...] = ()
    fills_any_box: bool = False

    @classmethod
    def of(cls, f: Function | str, d: int | None = None) -> Target:
        """Read a callable from (n, d) to (n,), a name in `TARGETS` or `TOYS` or of a `BesovTarget`, or a formula.

        A formula is in x, or in x1, x2, and so on. A toy is shrunk to fit the cube.
        """
        if isinstance(f, str) and _BESOV_WORD.match(f):
            f = BesovTarget.named(f, d)
        if isinstance(f, BesovTarget):
            require_dimension(f, d)
            return cls(f, f.d, f.name)
        if isinstance(f, str) and (name := toy_name(f)):
            return cls._of_toy(name, d)
        if isinstance(f, str):
            return cls._of_text(f, d)
        if not callable(f) or d is None:
            raise ValueError("give a formula, a target's name, or a callable together with its dimension d")
        require_one_argument(f)
        return cls(f, integer("d", d, 1, MOST_AXES), getattr(f, "__name__", "a function"))

    @classmethod
    def _of_toy(cls, name: str, d: int | None) -> Target:
        if d not in (None, 2):
            raise ValueError(f"d is {brief(d)}, but the toy {name!r} lies in the plane; leave d out")
        shape = SHAPES[name]()
        pieces = shape.pieces() if isinstance(shape, Board) else ()
        return cls(shape.on_cube, 2, name, pieces=pieces, fills_any_box=True)

    @classmethod
    def _of_text(cls, text: str, d: int | None) -> Target:
        formula = TARGETS.get(text.strip(), text)
        if _WORD.fullmatch(formula.strip()):
            known = ", ".join([*TARGETS, *SHAPES, "besov(s, d, seed)"])
            raise ValueError(f"unknown density {brief(text)}; give a formula or one of {known}")
        names = _variables(formula, d)
        expression = parse_formula(formula, names)
        of_columns = to_numpy(expression, names)

        def bounds(low: np.ndarray, high: np.ndarray) -> Bounds:
            sides = {name: (low[:, a], high[:, a]) for a, name in enumerate(names)}
            return bounds_on_cells(expression, sides)

        return cls(lambda x: of_columns(*x.T), len(names), text, bounds)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the function at the points (n, d). Raise a ValueError if a density cannot have those values."""
        with np.errstate(all="ignore"):
            values = real_array("the function's values", self.function(x))
        if values.shape not in ((len(x),), (len(x), 1), ()):
            raise ValueError(
                f"the function must map shape {x.shape} to ({len(x)},), but it returned {values.shape}"
            )
        values = np.broadcast_to(values.ravel(), len(x))
        bad = np.flatnonzero(~np.isfinite(values) | (values < 0))
        if len(bad):
            raise ValueError(
                f"the function is {values[bad[0]]:.6g} at x = {point_text(x[bad[0]])}, "
                "but a density must be finite and non-negative on the whole box"
            )
        return values


def require_dimension(density: Any, d: int | None) -> None:
    """Refuse a d that contradicts a density which has its own."""
    if d not in (None, density.d):
        raise ValueError(f"d is {d}, but the density is {density}; leave d out, or make the two agree")


def _variables(formula: str, d: int | None) -> list[str]:
    """Name the variable of each axis. Without d, the highest numbered variable in the formula gives the dimension."""
    numbers = [int(name[1:]) for name in names_in(formula) if _NUMBERED_VARIABLE.fullmatch(name)]
    if d is None:
        d = max(numbers, default=1)
    d = integer("d", d, 1, MOST_AXES)
    if d == 1 and not numbers:
        return ["x"]
    return [f"x{a + 1}" for a in range(d)]


class Waves(NamedTuple):
    """The terms ``amplitude cos(<vector, x> + phase)`` of a sum, from the highest to the lowest amplitude."""

    amplitudes: np.ndarray
    vectors: np.ndarray
    phases: np.ndarray


@dataclass(frozen=True, repr=False)
class BesovTarget:
    """The function that `besov_target` describes. Its three fields determine it, so its name can stand for it."""

    s: float
    d: int
    seed: int

    @classmethod
    def named(cls, text: str, d: int | None = None) -> BesovTarget:
        """Read a name such as "besov(1.5)" or "besov(s=1.5, d=2, seed=3)". ``d`` serves if the name has none."""
        try:
            arguments = _besov_arguments(text)
        except ValueError:
            raise ValueError(
                f"cannot read the density {text!r}; write besov(1.5) or besov(s=1.5, d=1, seed=0), "
                "with plain numbers and outside any formula"
            ) from None
        arguments.setdefault("d", 1 if d is None else d)
        return besov_target(**arguments)

    @property
    def name(self) -> str:
        """The text that `named` reads back as an equal target."""
        return f"besov(s={self.s!r}, d={self.d}, seed={self.seed})"

    @cached_property
    def waves(self) -> Waves:
        """The waves that are added to 1."""
        last_k = 2 * min(_FREQUENCY_BITS, _AMPLITUDE_BITS / self.s)
        frequencies = 2 ** (np.arange(last_k + 1) / 2)
        amplitudes = frequencies**-self.s / (2 * np.sum(frequencies**-self.s))

        rng = np.random.default_rng(self.seed)
        directions = rng.normal(size=(len(frequencies), self.d))
        vectors = (
            np.pi * frequencies[:, None] * directions / np.linalg.norm(directions, axis=1, keepdims=True)
        )
        return Waves(amplitudes, vectors, phases=rng.uniform(0, 2 * np.pi, len(frequencies)))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the function at the points (n, d)."""
        x = point_array(x, self.d)
        values = np.ones(len(x))
        for amplitude, vector, phase in zip(*self.waves, strict=True):
            values = values + amplitude * np.cos(x @ vector + phase)
        return values

    def __repr__(self) -> str:
        return self.name


def _besov_arguments(text: str) -> dict[str, Any]:
    """Read the numbers in a Besov target's name, by position or by keyword. No part of the text is run."""
    call = _BESOV_NAME.fullmatch(text)
    if call is None:
        raise ValueError("it is not one call")
    keywords = [field.name for field in fields(BesovTarget)]
    given = call["arguments"].split(",")
    arguments = {}
    for by_position, argument in zip(keywords, given, strict=False):
        keyword, _, number = argument.rpartition("=")
        is_whole = number.strip().isdecimal()  # a float would round a long seed
        arguments[keyword.strip() or by_position] = int(number) if is_whole else float(number)
    if len(arguments) < len(given) or "s" not in arguments or not set(arguments) <= set(keywords):
        raise ValueError("an argument is repeated, missing or unknown")
    return arguments


def besov_target(s: float, d: int = 1, seed: int = 0) -> BesovTarget:
    """Draw a function on R^d, between 1/2 and 3/2, whose Besov smoothness is exactly s for every p.

    It is ``1 + c sum_k 2^(-ks/2) cos(pi 2^(k/2) <u_k, x> + phase_k)``, with random unit vectors u_k and phases, and
    with c such that the amplitudes sum to 1/2. The sum ends at the amplitude 1e-13 or at the frequency 2^24. The
    function is rough everywhere, so no N-term approximation beats N^(-s/d).

    Parameters
    ----------
    s
        The smoothness, which is positive.
    d
        The dimension, from 1 to 6.
    seed
        A whole number from 0 on, which seeds the directions and the phases.

    Returns
    -------
    BesovTarget
        A callable from points (n, d) to values (n,), with the attributes ``s``, ``d``, ``seed`` and ``name``. The name
        can be typed wherever a density's name is taken, and a saved `sweep` holds it in the target's place.

    Raises
    ------
    ValueError
        If s, d or the seed is out of its range.

    Examples
    --------
    >>> from bspline_nets import modulus_of_smoothness
    >>> f = besov_target(1.5)
    >>> coarse, fine = (modulus_of_smoothness(f, 1, r=2, t=t) for t in (2**-4, 2**-12))
    >>> round(float(np.log2(coarse / fine)) / 8, 1)
    1.5
    >>> f.name
    'besov(s=1.5, d=1, seed=0)'
    """
    return BesovTarget(real("s", s, 0), integer("d", d, 1, MOST_AXES), integer("seed", seed, 0))
