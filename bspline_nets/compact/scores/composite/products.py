"""Independent coordinates. Each output is that of its own factor, and the d errors add in squares."""

import math

import numpy as np

from ....diffusion.chain import ChainDensity, states_of
from ....diffusion.chain_states import HiddenStates
from ....diffusion.predictions import Quantity
from ....lemmas.scores.request import ScoreRequest
from ...algebra.expression import Expression, concatenate
from ...algebra.layering import check_build_memory
from ..design import Design, Unsuited
from .checking import checked
from .parts import Designer, on_each_axis, request_for
from .times import bounded, noise_bound

# This is a low estimate, by which a hopeless request is refused before the build starts.
_WEIGHTS_PER_AXIS = 500


def states_for(given: ScoreRequest, method: str) -> HiddenStates:
    """Describe the request's chain, or raise `Unsuited` in the name of a method."""
    if not isinstance(given.density, ChainDensity) or given.d == 1:
        raise Unsuited(f'the method "{method}" needs a ChainDensity with d >= 2, not {given.density!r}')
    check_build_memory(_WEIGHTS_PER_AXIS * given.d)
    return states_of(given.density)


def independent(given: ScoreRequest, design_of: Designer) -> Design:
    """Design the network of a product, with one design for each distinct factor."""
    states = states_for(given, "product")
    if states.groups_with_choices:
        raise Unsuited('the method "product" needs independent coordinates; use "chain"')

    def design_at(slack: float) -> Design:
        design = marginals(given, states, design_of, slack * given.eps / math.sqrt(given.d), given.quantity)
        if slack == 1:
            return design
        # A factor's bound on its output grows as its eps falls, and is now past the product's.
        return design._replace(wire=lambda x, t: bounded(given, t, design.wire(x, t), noise_bound(given)))

    return checked(given, design_at)


def marginals(
    given: ScoreRequest, states: HiddenStates, design_of: Designer, eps: float, quantity: Quantity
) -> Design:
    """Design a quantity of the product of a chain's marginals, to within eps along each axis."""
    groups = states.groups
    factors = [design_of(request_for(given, group.marginal, eps, quantity)) for group in groups]
    place_of_axis = np.argsort(np.concatenate([group.axes for group in groups]))

    def wire(x: Expression, t: Expression) -> Expression:
        outputs = [
            on_each_axis(factor.wire, x[group.axes], t) for factor, group in zip(factors, groups, strict=True)
        ]
        return concatenate(outputs)[place_of_axis, 0]

    return Design("product", wire, sorted({switch for factor in factors for switch in factor.switches}))
