"""What the other coordinates of a chain add to each one's output: the sum of (P_l / a_l) w_l in `chains`.

A *choice* is one law of one axis that has several. The choices are numbered as the evidence lists them.
"""

import math

import numpy as np

from ....diffusion.chain_states import HiddenStates
from ....lemmas.scores.request import ScoreRequest
from ....network.parts import part
from ...algebra.builder import Builder
from ...algebra.expression import Expression, concatenate
from .checking import probing_times
from .evidence import Evidence, exact_evidence, largest_departure
from .messages import log_sums, through_links
from .tables import fading, of_positive, summed_products

_COARSEST_RELATIVE = 0.2  # No table has a larger relative error, even where it hardly matters.
# A factor above f has a probability of under 1 / f^2. So its error may grow as a power of it that is under 2.
_GROWTH_OF_ERROR = 1.5

# These are choices, for `sensitivity`.
_PROBING_TIMES = 8  # of each spacing
_PROBING_DRAWS = 128
_PROBING_ERROR = 0.005
_PROBING_FINENESS = 8  # The recursion is this much more accurate than the errors whose effect it shows.
# Axes that share a fit share a part of its error, which is taken to be this large beside the rest.
_COMMON_ERROR = 0.5


@part("corrections")
def corrections(
    states: HiddenStates, evidence: Evidence[Expression], amplitude_error: float, product_error: float
) -> Expression:
    """Build the corrections (d,).

    Each table does about the harm of ``amplitude_error`` in an amplitude. The products of one axis have the root mean
    square error ``product_error``.
    """
    groups = states.groups_with_choices
    axes = np.concatenate([np.repeat(group.axes, len(group.laws)) for group in groups])
    shares = np.concatenate([np.tile(group.shares, len(group.axes)) for group in groups])
    log_error = 2 * amplitude_error  # A probability is the square of an amplitude.

    def log_tolerance(amplitude: np.ndarray) -> np.ndarray:
        return np.minimum(amplitude_error / amplitude, _COARSEST_RELATIVE)

    def factor_tolerance(log_factor: np.ndarray) -> np.ndarray:
        grown = log_error * np.exp(_GROWTH_OF_ERROR * np.maximum(log_factor, 0))
        return np.minimum(grown, log_error + _COARSEST_RELATIVE * np.exp(log_factor))

    # An amplitude below its own error says no more than that error does.
    log_amplitudes = of_positive(np.log, evidence.amplitudes, amplitude_error, 1, log_tolerance)
    log_probabilities = _given_all_axes(states, axes, 2 * log_amplitudes - np.log(shares), log_error)
    log_factors = (log_probabilities - log_amplitudes).hold()
    factors = fading(np.exp, log_factors, -math.log(amplitude_error), factor_tolerance).hold()
    return summed_products(factors, evidence.departures, axes, states.d, product_error)


def _given_all_axes(
    states: HiddenStates, axes: np.ndarray, log_likelihoods: Expression, error: float
) -> Expression:
    """Build log P for each choice, from its axis and its law's log-density, less any term common to that axis."""
    links = states.links
    count = len(axes)
    first_choice = np.full(states.d, count)
    np.minimum.at(first_choice, axes, np.arange(count))
    choices = first_choice[links.axes] + links.laws
    is_choice = choices < count

    # One more entry, which is 0, stands for the only law of any other axis.
    of_laws = concatenate([log_likelihoods, 0 * log_likelihoods[:1]])
    of_paths = through_links(links, of_laws[choices] + np.log(links.probabilities), error)
    of_choices = log_sums(of_paths[is_choice], choices[is_choice], count, error)
    return of_choices - log_sums(of_choices, axes, states.d, error)[axes]


def sensitivity(given: ScoreRequest, states: HiddenStates) -> float:
    """Find how far the output moves, at the worst time, for each unit of error in the amplitudes.

    That depends on how far along the chain one coordinate's evidence is felt. So the corrections are built alone, and
    run on exact evidence with and without errors.
    """
    groups = states.groups_with_choices
    count = sum(len(group.axes) * len(group.laws) for group in groups)
    largest = largest_departure(given)
    builder = Builder(*[(0, 1)] * count, *[(-largest, largest)] * count, strict=False)
    inputs = Evidence(builder.inputs[:count], builder.inputs[count:])
    fine_error = _PROBING_ERROR / _PROBING_FINENESS
    network = builder.network(corrections(states, inputs, fine_error, fine_error**2 * largest))

    rng = np.random.default_rng(0)
    worst = 0.0
    for t in probing_times(given, _PROBING_TIMES):
        x = given.density.sample(_PROBING_DRAWS, t, given.schedule, rng=rng)
        exact = [
            exact_evidence(given, group, x[:, group.axes].reshape(-1, 1), np.array([t])) for group in groups
        ]
        amplitudes = np.hstack([evidence.amplitudes.reshape(len(x), -1) for evidence in exact])
        departures = np.hstack([evidence.departures.reshape(len(x), -1) for evidence in exact])

        common = [
            np.tile(rng.standard_normal((len(x), len(group.laws))), len(group.axes)) for group in groups
        ]
        errors = _PROBING_ERROR * (_COMMON_ERROR * np.hstack(common) + rng.standard_normal(amplitudes.shape))
        moved = network(np.hstack([np.clip(amplitudes + errors, 0, 1), departures]))
        moves = moved - network(np.hstack([amplitudes, departures]))
        worst = max(worst, float(np.linalg.norm(moves) / np.linalg.norm(errors)))
    return worst
