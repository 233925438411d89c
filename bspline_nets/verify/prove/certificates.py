"""Prove an enclosure of a network's largest error on a box.

There are two methods. `one_input` follows every linear piece of a network with one input. Any other network, or one
with too many pieces, is read as a circuit (`reading`) and bounded cell by cell (`branching`).
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import sympy

from ...costs import TooCostly
from ...formulas.parsing import parse_formula
from ...lemmas.claims import coordinate_names
from ...network.core import Network
from ...support.arguments import interval_ends, real, real_array
from ...support.messages import brief
from .branching import Aim, Search
from .cells.tape import tape_of
from .differences import FormulaForms, difference
from .enclosure import Enclosure
from .frontier import Divider
from .one_input import exact_enclosure
from .pieces import MOST_PIECES, MOST_PIECES_IN_ALL
from .reading import Circuit, Form, nodes
from .reading.reader import Reader
from .rounding import float64_rounding
from .targets.formulas import FormulaTarget
from .targets.target import Target
from .witness import Witness

type Formula = str | sympy.Expr

_NEURONS_PER_TOOTH = 10  # About so many neurons of a sawtooth block have a kink at each of its teeth.
_QUICK_PIECES = 50_000  # So many are followed in about a second.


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
    goal = None if goal is None else real("goal", goal)
    found = _enclosure(network, _checked_target(target, network), ends, goal)
    rounding = float(float64_rounding(network, *ends.T).max())
    at = found.at[0] if network.n_inputs == 1 else found.at
    return Certificate(found.lower, found.upper, at, found.pieces, rounding)


def _enclosure(
    network: Network, target: list[sympy.Expr] | Target, box: np.ndarray, goal: float | None
) -> Enclosure:
    """Follow the linear pieces if they are few enough, and otherwise bound cells."""
    reader = Reader(network)
    circuit, outputs = reader.read(*box.T)
    aim = Aim(_eps(network, goal), only_decide=goal is not None)
    if not isinstance(target, list):
        errors = [difference(output, circuit.known(index)) for index, output in enumerate(outputs)]
        return _by_cells(circuit, errors, target, Witness(network, reader, target, box), aim)

    names = coordinate_names(len(box))
    writer = FormulaForms(circuit, names)
    errors = [difference(output, writer.form(own)) for output, own in zip(outputs, target, strict=True)]

    def by_cells() -> Enclosure:
        known = FormulaTarget(writer.parts, names) if writer.parts else None
        witness = Witness(network, reader, FormulaTarget(target, names), box)
        return _by_cells(circuit, errors, known, witness, aim)

    pieces = _guessed_pieces(circuit) if len(box) == 1 and box[0, 0] < box[0, 1] else math.inf
    if pieces > MOST_PIECES_IN_ALL:
        return by_cells()
    if goal is not None:  # Cells are looser, but they decide most goals sooner.
        by_ranges = max(circuit.range_of(circuit.gathered(error)).magnitude for error in errors)
        if pieces > _QUICK_PIECES or by_ranges <= goal:
            with suppress(TooCostly):
                found = by_cells()
                if not found.lower <= goal < found.upper:
                    return found
    with suppress(TooCostly):
        return exact_enclosure(network, target, *box[0])
    return by_cells()


def _by_cells(
    circuit: Circuit, errors: list[Form], known: Target | None, witness: Witness, aim: Aim
) -> Enclosure:
    divider = Divider(tape_of(circuit, errors, in_pairs=True), known, witness.box)
    witness.search()
    return Search(divider, witness, aim).run()


def _guessed_pieces(circuit: Circuit) -> float:
    """Guess the linear pieces of all neurons together, from the teeth that the blocks' arguments can reach."""
    teeth = [0]
    for node in circuit.nodes:
        if isinstance(node, nodes.Square | nodes.Product) and node.folds is not None:
            spans = [min(hi - lo, 2) for lo, hi in (circuit.ranges[source] for source in nodes.sources(node))]
            teeth.append(sum(spans) * 2**node.folds)
    return _NEURONS_PER_TOOTH * sum(teeth) if max(teeth) <= 2 * MOST_PIECES else math.inf


def _eps(network: Network, goal: float | None) -> float | None:
    """Give the bound that the search should work to decide. A recorded one only says how hard to try."""
    recorded = network.about.parameters.get("eps")
    return float(recorded) if goal is None and isinstance(recorded, Real) else goal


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
