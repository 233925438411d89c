"""`certify`, which proves an enclosure of a network's largest error on a box, and the checks of its arguments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy

from ...formulas.parsing import parse_formula
from ...lemmas.claims import coordinate_names
from ...network.core import Network
from ...support.arguments import interval_ends, real, real_array
from ...support.messages import brief
from .methods import enclosure
from .rounding import float64_rounding
from .targets.target import Target

type Formula = str | sympy.Expr


class Certificate(NamedTuple):
    """A proved enclosure of the largest error, for the exact value of a network's weights.

    Attributes
    ----------
    lower, upper
        The largest error of any output, at any point of the box, lies between these.
    at
        A point at which the error is at least ``lower``, rounded to float64. It is a number for one input, and
        otherwise a tuple.
    pieces
        The network's linear pieces if all were followed, and otherwise the cells that were bounded.
    rounding
        A float64 forward pass is within this of the exact value. So its error is at most ``upper + rounding``.
    """

    lower: float
    upper: float
    at: Any
    pieces: int
    rounding: float


def certify(
    network: Network,
    target: Formula | Sequence[Formula] | Target,
    box: Sequence[float] | Sequence[Sequence[float]],
    goal: float | None = None,
) -> Certificate:
    """Enclose ``max |network(x) - target(x)|`` over a box, for the exact value of the network's weights.

    Parameters
    ----------
    network
        Any network. It may have been loaded, imported or made by hand.
    target
        A formula for each output, in x for one input and otherwise in x1, x2 and so on. Give several as a list, or
        with ; between them.
    box
        The ends (lo, hi) of each input. One input needs no list around its pair.
    goal
        A bound to decide. The proof then stops as soon as ``upper <= goal`` or ``lower > goal``.

    Returns
    -------
    Certificate
        The largest error lies between ``lower`` and ``upper``, and ``rounding`` bounds what float64 adds to it.

    Raises
    ------
    ValueError
        If the box or the target does not fit the network, or the target is unbounded or undefined in the box.
    TooCostly
        If no useful bound can be proved within `limits`.

    Examples
    --------
    >>> from bspline_nets import compact
    >>> found = certify(compact.monomial([2], 1, 1e-6), "x^2", (-1, 1))
    >>> found.lower <= 4.0**-10 <= found.upper <= 1e-6, found.pieces
    (True, 1024)
    """
    if not isinstance(network, Network):
        raise TypeError(
            f"certify needs a Network, but it was given {brief(network)}; bn.from_torch and bn.load return one"
        )
    ends = _checked_box(box, network.n_inputs)
    if goal is not None and (goal := real("goal", goal)) < 0:
        raise ValueError(f"goal bounds an error, so it must be at least 0, but it is {goal}")
    found = enclosure(network, _checked_target(target, network), ends, goal)
    rounding = float(float64_rounding(network, *ends.T).max())
    at = found.at[0] if network.n_inputs == 1 else found.at
    return Certificate(found.lower, found.upper, at, found.pieces, rounding)


def _checked_box(box: Any, d: int) -> np.ndarray:
    ends = real_array("the box", box)
    if d == 1 and ends.shape == (2,):
        return np.array([interval_ends(box)])
    if ends.shape != (d, 2):
        raise ValueError(
            f"the network has {d} input{'s' * (d > 1)}, so the box must list a pair (lo, hi) for each, "
            f"but it is {brief(box)}"
        )
    if not (np.isfinite(ends).all() and (ends[:, 0] <= ends[:, 1]).all()):
        raise ValueError(f"each pair of the box must be finite, with lo <= hi, but the box is {brief(box)}")
    return ends


def _checked_target(target: Any, network: Network) -> list[sympy.Expr] | Target:
    if hasattr(target, "patch"):
        count = target.count
    else:
        given = target.split(";") if isinstance(target, str) else target
        names = coordinate_names(network.n_inputs)
        target = [_formula(own, names) for own in (given if isinstance(given, list | tuple) else [given])]
        count = len(target)
    if count != network.n_outputs:
        raise ValueError(
            f"the network has {network.n_outputs} output{'s' * (network.n_outputs > 1)}, but the target has {count}; "
            "give a list with a formula for each"
        )
    return target


def _formula(given: Any, names: list[str]) -> sympy.Expr:
    if isinstance(given, str):
        return parse_formula(given, names)
    if not isinstance(given, sympy.Expr):
        raise TypeError(
            f"a proof needs its target as a formula, such as '{'*'.join(names[:2])}', but it was given {brief(given)}; "
            "bn.verify.check measures against a function"
        )
    # A single variable may have any name.
    symbols = sorted(given.free_symbols, key=str)
    if len(names) == len(symbols) == 1:
        return given.xreplace({symbols[0]: sympy.Symbol(names[0])})
    if unknown := [symbol for symbol in symbols if str(symbol) not in names]:
        raise ValueError(f"the target has the symbol {unknown[0]}, but the inputs are {', '.join(names)}")
    return given
