"""A chain in any dimension, with a number of weights that grows as d does.

A chain is a hidden Markov model, in which each coordinate is drawn from one of a few laws. Let G_l be the requested
quantity of law l alone, at that coordinate, and G that of their mixture. Let P_l be the probability that the coordinate
came from law l, given all of x. Then the chain's quantity along that axis is

    G + sum_l P_l (G_l - G).

The first term is a design of one dimension. For the second, each law has two functions of one coordinate and the time:

    its *amplitude*   a_l = sqrt(the probability of law l, given that coordinate alone),
    its *departure*   w_l = a_l (G_l - G).

Both are bounded, and both vanish where the law has no mass, so they are easy to fit even if the laws' supports do not
meet. The amplitudes' logarithms go through the recursion of `messages`, which gives log P_l. The second term is then

    sum_l (P_l / a_l) w_l.

The factor P_l / a_l may be large. But the mean of P_l given the coordinate is a_l^2, so the factor's mean square is at
most 1, and it does not magnify the fit's error.
"""

import math
from typing import NamedTuple

from ....diffusion.chain_states import HiddenStates
from ....lemmas.scores.request import ScoreRequest
from ....network.parts import part
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp, limited, magnitude
from ..design import Design, Unsuited
from .checking import checked
from .corrections import corrections, sensitivity
from .evidence import FittedEvidence, fitted_quantity
from .parts import Designer
from .products import marginals, states_for
from .times import noise_level, score_of_noise

# These are tuned shares of one axis's error, eps / sqrt(d), and add in squares. The two fits have most, since they are
# most of the weights, and each keeps a margin of its own.
_MARGINAL_SHARE = 0.6
_EVIDENCE_SHARE = 0.7
_TABLE_SHARE = 0.25
_PRODUCT_SHARE = 0.2

# No amplitude has a larger error, so that the estimates, which are linear, still hold.
_COARSEST_AMPLITUDE = 0.02
_FADING_WIDTH = 0.25  # A correction is switched off over this many deviations of the noise.


def chain(given: ScoreRequest, design_of: Designer) -> Design:
    """Design the network of a chain whose coordinates depend on each other."""
    states = states_for(given, "chain")
    if not states.groups_with_choices:
        raise Unsuited('the method "chain" needs coordinates that depend on each other; use "product"')
    measured_sensitivity = sensitivity(given, states)

    def design_at(slack: float) -> Design:
        each = slack * given.eps / math.sqrt(given.d)
        unit = max(measured_sensitivity, each / _COARSEST_AMPLITUDE)
        evidence = FittedEvidence(given, states.groups_with_choices, unit, _EVIDENCE_SHARE * each)
        alone = marginals(given, states, design_of, _MARGINAL_SHARE * each, fitted_quantity(given))
        return Design("chain", _Chain(given, states, alone, evidence, each, each / unit).wire, alone.switches)

    return checked(given, design_at)


class _Chain(NamedTuple):
    """The fitted parts, the error that each axis may have, and the error of an amplitude that costs as much."""

    given: ScoreRequest
    states: HiddenStates
    marginals: Design
    evidence: FittedEvidence
    each: float
    amplitude_error: float

    def wire(self, x: Expression, t: Expression) -> Expression:
        """Build the requested quantity (d,)."""
        given = self.given
        with part("marginals"):
            alone = self.marginals.wire(x, t).hold()
        evidence = self.evidence.wire(x, t)
        correction = corrections(
            self.states, evidence, _TABLE_SHARE * self.amplitude_error, _PRODUCT_SHARE * self.each
        )
        if fitted_quantity(given) != "noise":
            return alone + correction
        level = noise_level(given)
        noise = alone + _faded(correction, alone, level)
        if given.quantity == "noise":
            return clamp(noise, -level, level)
        return score_of_noise(given, t, noise, self.each * math.sqrt(given.d))


@part("far points")
def _faded(correction: Expression, noise: Expression, level: float) -> Expression:
    """Switch the correction off where the marginal's noise reaches the level at which it is cut.

    There is next to no mass there, so the fits say nothing. The marginal's design, left alone, points back to the data.
    """
    room = (level - magnitude(noise)).relu() * (2 * level / _FADING_WIDTH)
    return limited(correction, room)
