"""The explicit ReLU network of a fitted model's score, in the data's own units.

A model works in a cube, to which its `Frame` maps the data. The network maps x into the cube, applies a compact network
there, and maps its score or other prediction back.

A model may have a separate density for each of several *bands* of time. These are the model's own, and not the bands
inside a folded network. Each gets a compact network, and a steep switch leads from one to the next.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..compact.algebra.expression import Expression
from ..compact.algebra.piecewise_linear import between, clamp
from ..compact.algebra.too_fine import TooFine
from ..compact.refusal import FLOAT64_RADIUS
from ..compact.scores.choice import design_of
from ..compact.scores.design import Design, network_of
from ..diffusion.density import Density
from ..diffusion.frame import Frame
from ..diffusion.schedule import as_schedule
from ..lemmas.lemma import Domain
from ..lemmas.scores.request import ScoreRequest
from ..scores.adapter import Score
from ..scores.conversion import prediction_from_cube
from ..scores.errors import measure, times_to_check
from ..scores.network import ScoreNetwork
from ..scores.true_scores import OwnScore

# The model's score jumps at a band's start, but a network cannot. It changes over this share of the time just before.
# That is a choice: the stretch is too short to matter, and still far longer than the precision's rounding of t.
_SWITCH_SHARE = {"float64": 1e-9, "float32": 1e-4}

# This is a share of eps. The rest allows for the chance of the draws, and for other orders of summation.
_MOST_MEASURED = 0.95


def model_network(
    given: ScoreRequest, bands: Sequence[Density], starts: np.ndarray, frame: Frame, method: str | None
) -> ScoreNetwork:
    """Build the network of a model whose band i has the density ``bands[i]``, in the cube.

    Band i begins at the noise that beta = 1 has at the time ``starts[i]``. Bands outside the request's times are left
    out.
    """
    start_times = [given.schedule.time_of(log_tau) for log_tau in as_schedule(None).log_tau(starts)]
    edges = np.clip([*start_times, np.inf], given.t_min, given.t_max).tolist()
    requests = [
        ScoreRequest(density, given.eps, first, last, given.schedule, given.quantity, given.dtype)
        for density, (first, last) in zip(bands, pairwise(edges), strict=True)
        if first < last
    ]
    designs = [design_of(request, method) for request in requests]

    def wire(x: Expression, t: Expression) -> Expression:
        on_cube = _joined(requests, designs, frame.to_cube(x), t)
        return prediction_from_cube(frame, given.quantity, on_cube.hold())

    graph = network_of(wire, given.d, given.dtype).graph
    switches = [switch for design in designs for switch in design.switches]
    methods = " and ".join(sorted({design.method for design in designs}))
    about = given.network("compact.score", graph, FLOAT64_RADIUS, switches, frame, method=methods).about
    network = ScoreNetwork.from_graph(graph, about._replace(domain=_domain(given, frame)))
    if given.dtype == "float32":
        for request in requests:
            _require_float32_bound(network, request)
    return network


def _joined(
    requests: Sequence[ScoreRequest], designs: Sequence[Design], z: Expression, t: Expression
) -> Expression:
    """Write each band's design, and switch to it at its first time."""
    joined = designs[0].wire(z, t)
    for request, design in zip(requests[1:], designs[1:], strict=True):
        share = _SWITCH_SHARE[request.dtype]
        # The switch ends a little early, so that no rounding of t can leave it unfinished at the band's start.
        has_begun = clamp((t / request.t_min - 1) / share + 2, 0, 1)
        joined = between(joined, design.wire(z, t), has_begun)
    return joined


def _require_float32_bound(network: ScoreNetwork, band: ScoreRequest) -> None:
    """Measure the network in one band's times. Its design was measured on the cube, where x rounds differently."""
    score = Score.of(network, t_min=band.t_min, t_max=band.t_max, any_units=True)
    times = [t for t in times_to_check(score) if t < band.t_max or t == network.t_max]
    truth = OwnScore(band.density, band.schedule)
    worst = np.max([row.network for row in measure(score, [truth], times, quantity=band.quantity)])
    if not worst <= _MOST_MEASURED * band.eps:
        raise TooFine(
            f"float32 cannot honour eps = {band.eps:g} in this data's units, where the error is {worst:.2g}; "
            "subtract the data's mean before the fit, raise eps or t_min, or use float64"
        )


def _domain(given: ScoreRequest, frame: Frame) -> Domain:
    """Give the box, in the data's units, that encloses the request's box around the cube; and then the times."""
    middle = frame.from_cube(np.zeros(given.d))
    reach = given.reach * np.abs(frame.rotation) @ frame.half_width
    box = zip((middle - reach).tolist(), (middle + reach).tolist(), strict=True)
    return (*box, (given.t_min, given.t_max))
