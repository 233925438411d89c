"""The forms in which a claim is written down, so that `verify` can measure or prove it."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ..engine.evaluator import Precision
from ..network.core import Network
from ..network.size import Size
from ..reference import Estimate
from .proofs import Proof

PointFunction = Callable[[np.ndarray], np.ndarray]

# How a row's number was found. "formula" is the error of the formula that a network encodes, which stands in for a
# network that is too large to run. "closed form" only evaluates an exact expression.
Evidence = Literal["measured", "proved", "formula", "closed form"]

LARGEST_ERROR = "largest error"  # This is what a row's number is, unless its claim says otherwise.


class Formula(NamedTuple):
    """What a network would compute if its products, reciprocals and scales were exact. `encoded` explains its use.

    Attributes
    ----------
    function
        Maps the network's inputs (n, inputs) to its outputs (n, outputs).
    cost
        Roughly the work for one point, in the units of `Network.cost`.
    """

    function: PointFunction
    cost: int


class Axis(NamedTuple):
    """One coordinate of the box on which a claim is checked.

    Parameters
    ----------
    name
        What reports call it.
    lo, hi
        Its ends.
    landmarks
        Knots, edges and switch points, where an error is likely to peak. The two ends count too.
    linear_below
        The search spreads its points evenly at magnitudes below this, and geometrically above it.

    Examples
    --------
    >>> Axis("t", 1e-6, 10, linear_below=1e-6).hi  # each decade gets as many points
    10
    """

    name: str
    lo: float
    hi: float
    landmarks: Sequence[float] = ()
    linear_below: float = np.inf


class Check(NamedTuple):
    """A claim that on a box a network is within a bound of a reference.

    Parameters
    ----------
    axes
        The box. A *point* has one coordinate for each axis.
    reference
        Maps points (n, axes) to the true outputs (n, outputs), as an array or as an `Estimate`.
    bound
        The largest error that is allowed.
    inputs
        Maps points to the network's inputs, where those differ.
    allowance
        Maps points to what the lemma adds to the bound there, (n,). It is subtracted from the error.
    weight
        Maps points to what the error is multiplied by there, (n,).
    precision
        Overrides the network's own choice of arithmetic, for a claim of exactness.
    size
        The most that the lemma allows, where it states constants.
    subject
        Maps inputs to the values that are checked, for a lemma without a network.
    formula
        The reference as a formula, by which `certify` can prove a claim that has no inputs, allowance or weight. It is
        in x for one axis, and otherwise in x1, x2 and so on, whatever the axes are called. Give a list for several
        outputs. If finding it takes time, give a `functools.partial` that returns it or None.
    proof
        Another way to prove the claim, or the reason why there is none, from ``bspline_nets.lemmas.proofs``.

    Examples
    --------
    >>> Check([Axis("x", -1, 1)], np.square, bound=1e-3, formula="x^2").bound
    0.001
    """

    axes: Sequence[Axis]
    reference: Callable[[np.ndarray], np.ndarray | Estimate]
    bound: float
    inputs: PointFunction = np.asarray
    allowance: PointFunction | None = None
    weight: PointFunction | None = None
    precision: Precision | None = None
    size: Size | None = None
    subject: PointFunction | None = None
    formula: Any = None
    proof: Proof | None = None


class Worst(NamedTuple):
    """The largest error that was found, the point at which it was, and how many points were tried."""

    error: float
    point: np.ndarray
    points: int


class Measurement(NamedTuple):
    """A claim that some measured number, such as an integral, is at most a bound.

    Parameters
    ----------
    find
        ``find(network, points, seed)`` measures it, and returns a named tuple ``(error, point, points)``. The network
        is None if the lemma has none, and ``points`` is None unless the user chose it.
    bound
        The most that the number may be.
    names
        The names of the point's coordinates.
    size
        The most that the lemma allows, where it states constants.
    evidence
        "closed form" if ``find`` only evaluates an exact expression. By default it is "measured".
    find_in_formula
        Does as ``find``, but evaluates the formula that the network encodes. It serves where the network is too large
        to run. By default such a network is only counted.
    proof
        As for a `Check`.

    Examples
    --------
    >>> Measurement.of_number(lambda rng: 0.25, bound=1).find(None, None, 0).error
    0.25
    """

    find: Callable[[Network | None, int | None, int], Worst]
    bound: float
    names: Sequence[str] = ()
    size: Size | None = None
    evidence: Evidence = "measured"
    find_in_formula: Callable[[Network | None, int | None, int], Worst] | None = None
    proof: Proof | None = None

    @classmethod
    def of_number(
        cls, compute: Callable[[np.random.Generator], float], bound: float, points: int = 1
    ) -> Measurement:
        """State a claim about one number that needs no network.

        Parameters
        ----------
        compute
            Returns the number. It is given a generator with the user's seed, which it may ignore.
        bound
            The most that the number may be.
        points
            How many points the computation uses, for the report.

        Returns
        -------
        Measurement
            Nothing is computed until it is checked.
        """

        def find(network: Network | None, wanted_points: int | None, seed: int) -> Worst:
            return Worst(float(compute(np.random.default_rng(seed))), np.empty(0), points)

        return cls(find, bound)


class Orders(NamedTuple):
    """The O(.) sizes as the paper prints them: formulas in the lemma's parameters and in E = log(1/eps)."""

    L: str
    W: str
    S: str
    B: str


def coordinate_names(d: int) -> list[str]:
    """Name the coordinates x in one dimension, and otherwise x1, x2 and so on."""
    return ["x"] if d == 1 else [f"x{axis + 1}" for axis in range(d)]
