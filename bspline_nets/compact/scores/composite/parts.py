"""Ask for the network of a part of a density, such as one factor, and wire it to many axes."""

from collections.abc import Callable

from ....diffusion.density import Density
from ....diffusion.predictions import Quantity
from ....lemmas.scores.request import ScoreRequest
from ....network.core import Network
from ...algebra.expression import Evidence, Expression, Owner, concatenate
from ..design import Design, Wiring

type Designer = Callable[[ScoreRequest], Design]
"""It finds the design of any request. The chooser passes one in, since it imports this package."""


def request_for(given: ScoreRequest, part: Density, eps: float, quantity: Quantity) -> ScoreRequest:
    """Repeat a request for a part of its density, with another eps and quantity."""
    times = given.t_min, given.t_max
    return ScoreRequest(part, eps, *times, given.schedule, quantity, given.dtype)


def on_each_axis(wiring: Wiring, x: Expression, t: Expression) -> Expression:
    """Apply a wiring of one coordinate to each entry of x (n,). Its results (q,) become the rows of (n, q).

    Whatever depends on the time alone is the same in all copies, and is built only once.
    """
    sharing = _Sharing(x.builder)
    shared_t = _moved(t, sharing)
    rows = [wiring(_moved(x[axis : axis + 1], sharing), shared_t)[None] for axis in range(len(x))]
    return _moved(concatenate(rows), x.builder)


class _Sharing:
    """Stands in for a builder, and answers a repeated call of ``relu`` with the neurons that the first call made."""

    def __init__(self, builder: Owner) -> None:
        self.strict = builder.strict
        self._builder = builder
        self._made: dict[tuple[object, ...], Expression] = {}

    def neurons(self, values: Expression) -> Expression:
        arrays = (*values.terms, values.constant, values.lo, values.hi)
        key = (values.shape, *(array.tobytes() for array in arrays))
        if key not in self._made:
            self._made[key] = _moved(self._builder.neurons(_moved(values, self._builder)), self)
        return self._made[key]

    def apply(self, network: Network, inputs: Expression) -> Expression:
        return _moved(self._builder.apply(network, _moved(inputs, self._builder)), self)

    def record_evidence(self, evidence: Evidence) -> None:
        self._builder.record_evidence(evidence)


def _moved(values: Expression, owner: Owner) -> Expression:
    """Make the same expression, but have another owner make the neurons that read it."""
    return Expression(owner, values.terms, values.constant, values.lo, values.hi)
