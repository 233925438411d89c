"""Choose between the two methods of proof.

`one_input` follows every linear piece of a network with one input. Its enclosure is always tight, but a sawtooth has
very many pieces. The other method reads any network as a circuit, and bounds that cell by cell.
"""

import math
from contextlib import suppress
from numbers import Real

import numpy as np
import sympy

from ...costs import TooCostly
from ...lemmas.claims import coordinate_names
from ...network.core import Network
from .branching import Aim, Search
from .cells.tape import tape_of
from .differences import FormulaForms, difference
from .enclosure import Enclosure
from .frontier import Divider
from .one_input import GAP, exact_enclosure
from .pieces import MOST_PIECES_IN_ALL, TooManyPieces
from .reading import nodes
from .reading.reader import Reader
from .targets.formulas import FormulaTarget
from .targets.target import Target
from .witness import Witness

# So many are followed in a few seconds, which is less than the cells' kernel takes to compile.
_QUICK_PIECES = 1_000_000
_NEURONS_PER_TOOTH = 20  # About so many neurons of a sawtooth block have a kink at each of its teeth.
_MOST_FOLDS_COUNTED = 100  # More would only overflow the guess.


def enclosure(
    network: Network, target: list[sympy.Expr] | Target, box: np.ndarray, goal: float | None
) -> Enclosure:
    """Follow the pieces if they are few. Otherwise bound cells, and turn to the pieces only if that leaves a gap."""
    cells = _Cells(network, target, box, goal)
    if not (isinstance(target, list) and len(box) == 1 and box[0, 0] < box[0, 1]):
        return cells.enclosure()

    lo, hi = box[0].tolist()
    pieces = cells.guessed_pieces()
    # An error that cancels exactly is seen at once in the circuit, where the pieces would leave a ball's radius.
    if pieces <= _QUICK_PIECES and not cells.is_decided_by_ranges():
        try:
            return exact_enclosure(network, target, lo, hi, _QUICK_PIECES)
        except TooManyPieces:
            pass
        except TooCostly:  # The enclosure did not close, and would not at a second try.
            return cells.enclosure()
    if pieces > MOST_PIECES_IN_ALL:
        return cells.enclosure()
    try:
        found = cells.enclosure()
    except TooCostly:
        return exact_enclosure(network, target, lo, hi)
    has_gap = found.upper > GAP * found.lower if goal is None else found.lower <= goal < found.upper
    if has_gap:
        with suppress(TooCostly):
            return exact_enclosure(network, target, lo, hi)
    return found


class _Cells:
    """A network's errors as forms of a circuit."""

    def __init__(
        self, network: Network, target: list[sympy.Expr] | Target, box: np.ndarray, goal: float | None
    ) -> None:
        self._network = network
        self._box = box
        self._goal = goal
        self._reader = Reader(network)
        self._circuit, outputs = self._reader.read(*box.T)
        self._known: Target | None
        self._target: Target
        if isinstance(target, list):
            names = coordinate_names(len(box))
            writer = FormulaForms(self._circuit, names)
            true_values = [writer.form(formula) for formula in target]
            self._known = FormulaTarget(writer.parts, names) if writer.parts else None
            self._target = FormulaTarget(target, names)
        else:
            true_values = [self._circuit.known(index) for index in range(target.count)]
            self._known = self._target = target
        self._errors = [
            self._circuit.gathered(error) for error in map(difference, outputs, true_values, strict=True)
        ]

    def enclosure(self) -> Enclosure:
        divider = Divider(tape_of(self._circuit, self._errors, in_pairs=True), self._known, self._box)
        witness = Witness(self._network, self._reader, self._target, self._box)
        witness.search()

        # A recorded eps only says how hard to try.
        recorded = self._network.about.parameters.get("eps")
        eps = float(recorded) if self._goal is None and isinstance(recorded, Real) else self._goal
        return Search(divider, witness, Aim(eps, only_decide=self._goal is not None)).run()

    def is_decided_by_ranges(self) -> bool:
        largest = max(self._circuit.range_of(error).magnitude for error in self._errors)
        return self._goal is not None and self._known is None and largest <= self._goal

    def guessed_pieces(self) -> float:
        """Guess from below the linear pieces of all neurons together, by the teeth that the blocks' arguments reach."""
        teeth = 0.0
        for node in self._circuit.nodes:
            if isinstance(node, nodes.Square | nodes.Product) and node.folds is not None:
                ranges = [self._circuit.ranges[source] for source in nodes.sources(node)]
                span = sum(float(min(hi - lo, 2)) for lo, hi in ranges)
                teeth += math.ldexp(span * len(ranges), min(node.folds, _MOST_FOLDS_COUNTED))
        return _NEURONS_PER_TOOTH * teeth
