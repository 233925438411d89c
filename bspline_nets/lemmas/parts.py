"""Claims for the parts that compact networks are made from. The paper has no lemma for them."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy

from ..formulas.notation import names_in
from ..formulas.parsing import parse_formula
from ..formulas.vectorise import to_numpy
from ..support.arguments import integer, interval_ends, real, real_array
from ..support.messages import brief
from ..support.printing import counted
from .claims import Axis, Check, PointFunction, coordinate_names
from .expressions import clipped, coordinates, exactly, relu, weighted_sum
from .lemma import Domain, Lemma, claim, parameter
from .parameters import checked_eps, dimension, error_bound
from .proofs import ImpliedBy
from .toolkit.rationals import as_rationals

_MOST_INPUTS = 3  # a function is sampled on a grid, whose size is exponential in this
_USUAL_NAMES = ("x", "y", "z")  # People type these for x1, x2 and x3.
_MOST_PRODUCTS = 1000  # the search has two axes for each

# The table that is checked has 50 uneven knots with random values, nearly all inside this interval.
TABLE_INTERVAL = (-4, 4)
TABLE_KNOTS = np.sort(np.random.default_rng(0).normal(size=50))
TABLE_VALUES = np.random.default_rng(1).normal(size=50)
_TABLE_ROUNDING = 1e-11  # close knots give slopes in the thousands, which magnify float64's rounding


@dataclass
class Approximation(Lemma):
    """A continuous function of up to three inputs is approximated to eps, in each of its outputs.

    Once it is checked, ``f`` has the outputs' formulas with ; between them, or is None if it was a callable. The
    ``interval`` is (lo, hi) for one input, and otherwise has such a pair for each.
    """

    number = "parts"
    name = "approximate"

    f: Any = parameter(
        "A formula in x, or in x1, x2 and x3. Put ; between the formulas of several outputs.", "exp(x)"
    )
    interval: Any = parameter(
        "The interval of x, as in 0,1, or of each input in turn, as in 0,1,-2,2.", [0.0, 1.0]
    )
    eps: float = error_bound(1e-6)

    def __post_init__(self) -> None:
        self._box = _checked_box(self.interval)
        self.interval = self._box if len(self._box) > 1 else self._box[0]
        self._texts = [] if self.f is None else _checked_texts(self.f)
        if self._texts:
            self.f = "; ".join(self._texts)
        self.eps = checked_eps(self.eps, below=math.inf)

    def domain(self) -> Domain:
        """Give the interval of each input."""
        return self._box

    def formulas(self) -> list[sympy.Expr]:
        """Read each output's formula. A single input may be typed as x or as x1, and is then called x."""
        for text in self._texts:
            _require_intervals(text, len(self._box))
        names = coordinate_names(len(self._box))
        if len(names) > 1:
            return [parse_formula(text, names) for text in self._texts]
        return [
            parse_formula(text, ["x1"]).xreplace({sympy.Symbol("x1"): sympy.Symbol("x")})
            if "x1" in names_in(text)
            else parse_formula(text, names)
            for text in self._texts
        ]

    def function(self) -> PointFunction:
        """Turn the formulas into one function, from points (n, inputs) to values (n, outputs)."""
        outputs = [to_numpy(formula, coordinate_names(len(self._box))) for formula in self.formulas()]
        return lambda x: np.column_stack([output(*x.T) for output in outputs])

    @claim("the network is within eps of a formula on an interval or a box")
    def error(self) -> Check:
        """Claim the formulas' values."""
        if self.f is None:
            raise ValueError(
                "the network was built from a callable, which it does not record; use verify.check"
            )
        names = coordinate_names(len(self._box))
        axes = [Axis(name, *ends) for name, ends in zip(names, self._box, strict=True)]
        formulas = self.formulas()
        return Check(axes, self.function(), self.eps, formula=formulas if len(formulas) > 1 else formulas[0])


def _checked_box(interval: Any) -> Domain:
    """Read (lo, hi), or such a pair for each input. The commands give all the ends in one flat list."""
    shape = real_array("the intervals", interval).shape
    is_flat = len(shape) == 1 and shape[0] % 2 == 0
    if 0 in shape or not (is_flat or shape[1:] == (2,)):
        raise ValueError(f"give an interval (lo, hi), or one for each input, but not {brief(interval)}")
    pairs = np.reshape(interval, (-1, 2))
    if len(pairs) > _MOST_INPUTS:
        raise ValueError(
            f"f may have at most {_MOST_INPUTS} inputs, but it has {len(pairs)}; "
            "write it in a Builder, from parts that have fewer"
        )
    return tuple(map(interval_ends, pairs))


def _require_intervals(text: str, intervals: int) -> None:
    """Refuse a formula that uses an input for which there is no interval."""
    used = names_in(text)
    for index in reversed(range(intervals, _MOST_INPUTS)):
        name = coordinate_names(_MOST_INPUTS)[index]
        if name in used or used.issuperset(_USUAL_NAMES[: index + 1]):
            raise ValueError(
                f"the formula {brief(text)} has {index + 1} inputs, but got {counted(intervals, 'interval')}; "
                f"give one for each input, as in {[(0, 1)] * (index + 1)}, "
                f"and call the inputs {', '.join(coordinate_names(index + 1))}"
            )


def _checked_texts(f: Any) -> list[str]:
    """List the formula of each output."""
    texts = f.split(";") if isinstance(f, str) else f
    if not (isinstance(texts, list | tuple) and texts and all(isinstance(text, str) for text in texts)):
        raise ValueError(f"f must be a formula, a list of formulas or one callable, but it is {brief(f)}")
    return [text.strip() for text in texts]


@dataclass
class SumOfProducts(Lemma):
    """`dot` gives a1 b1 + ... + ad bd to eps, from the inputs (a, b)."""

    number = "parts"
    name = "dot"

    d: int = dimension(3)
    C: float = parameter("The bound on |x|.", 2.0)
    eps: float = error_bound(1e-6)

    def __post_init__(self) -> None:
        self.C = real("C", self.C, 0)
        self.d = integer("d", self.d, 1, _MOST_PRODUCTS)

    @claim("the network is within eps of a sum of d products")
    def error(self) -> Check:
        """Claim the sum, in a float64 forward pass."""
        axes = [Axis(f"{name}{i + 1}", -self.C, self.C, [0]) for name in "ab" for i in range(self.d)]

        def reference(points: np.ndarray) -> np.ndarray:
            a, b = np.hsplit(points, 2)
            return (a * b).sum(axis=1, keepdims=True)

        return Check(axes, reference, self.eps, precision="float64", formula=partial(self._formula))

    def _formula(self) -> sympy.Expr:
        x = coordinates(2 * self.d)
        return sympy.Add(*(a * b for a, b in zip(x[: self.d], x[self.d :], strict=True)))


@dataclass
class Quotient(Lemma):
    """`divide` gives a / b to eps, for b in [lo, 1] and a quotient of at most C."""

    number = "parts"
    name = "divide"

    C: float = parameter("The bound on |x|.", 5.0)
    lo: float = parameter("The least denominator.", 1e-9)
    eps: float = error_bound(1e-3)

    def __post_init__(self) -> None:
        self.C = real("C", self.C, 0)
        self.lo = real("lo", self.lo, 0, 1)

    @claim("the network is within eps of a / b, for b in [lo, 1] and |a / b| <= C")
    def error(self) -> Check:
        """Claim the quotient. The search runs over it and the denominator, so that it keeps to its range."""
        axes = [Axis("quotient", -self.C, self.C, [0]), Axis("denominator", self.lo, 1, linear_below=self.lo)]

        def inputs(points: np.ndarray) -> np.ndarray:
            quotient, denominator = points.T
            return np.column_stack([quotient * denominator, denominator])

        # The claim's inputs fill a wedge. A proof takes the box around it, where the network cuts the quotient to C.
        a, b = coordinates(2)
        proof = ImpliedBy(clipped(a / b, -self.C, self.C), [(-self.C, self.C), (self.lo, 1)])
        return Check(axes, lambda points: points[:, :1], self.eps, inputs, precision="float64", proof=proof)


@dataclass
class Interpolation(Lemma):
    """`table` interpolates linearly between its knots."""

    number = "parts"
    name = "table"

    @claim("the network interpolates a table linearly, up to rounding")
    def error(self) -> Check:
        """Claim NumPy's interpolant."""
        axis = Axis("x", *TABLE_INTERVAL, TABLE_KNOTS.tolist())
        return Check(
            [axis],
            lambda x: np.interp(x, TABLE_KNOTS, TABLE_VALUES),
            _TABLE_ROUNDING,
            precision="float64",
            formula=partial(_interpolant),
        )


def _interpolant() -> sympy.Expr:
    """Write the table as its first value plus a hinge at each knot, whose weight is the change of slope there."""
    (x,) = coordinates(1)
    knots = as_rationals(TABLE_KNOTS)
    slopes = np.diff(as_rationals(TABLE_VALUES)) / np.diff(knots)
    hinges = [relu(x - exactly(knot)) for knot in knots]
    return weighted_sum(np.diff([0, *slopes, 0]), hinges, bias=TABLE_VALUES[0])
