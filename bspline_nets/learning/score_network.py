"""The explicit ReLU network of a fitted model's score, in the data's own units.

A model works in a cube, to which its `Frame` maps the data. The network maps x into the cube, applies the compact score
there, and maps that gradient back.

A model may have a separate density for each of several *bands* of time. These are the model's own, and not the bands
inside a compact score network. Each gets a compact score, and a steep switch leads from one to the next.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..compact.algebra.builder import ANYWHERE, Builder
from ..compact.algebra.piecewise_linear import between, clamp
from ..compact.refusal import FLOAT64_RADIUS
from ..compact.scores.folded import folded
from ..diffusion.density import Density
from ..diffusion.frame import Frame
from ..diffusion.schedule import as_schedule
from ..lemmas.lemma import Domain
from ..lemmas.scores.request import ScoreRequest
from ..scores.network import ScoreNetwork

# The model's score jumps at a band's start, but a network cannot. It changes over this share of the time just before.
# That is a choice: the stretch is too short to matter, and still far longer than float64's rounding of t.
_SWITCH_SHARE = 1e-9


def model_network(
    given: ScoreRequest, bands: Sequence[Density], starts: np.ndarray, frame: Frame
) -> ScoreNetwork:
    """Build the network of a model whose band i has the density ``bands[i]``, in the cube.

    Band i begins at the noise that beta = 1 has at the time ``starts[i]``. Bands outside the request's times are left
    out.
    """
    builder = Builder(*[ANYWHERE] * (given.d + 1), strict=False)
    x, t = builder.inputs[:-1], builder.inputs[-1]
    in_cube = frame.to_cube(x)

    start_times = [given.schedule.time_of(log_tau) for log_tau in as_schedule(None).log_tau(starts)]
    edges = np.clip([*start_times, np.inf], given.t_min, given.t_max).tolist()
    score = None
    switches = []
    for density, (first, last) in zip(bands, pairwise(edges), strict=True):
        if first >= last:
            continue
        band = folded(ScoreRequest(density, given.eps, first, last, given.schedule))
        switches += band.switches
        if score is None:
            score = band.wire(in_cube, t)
        else:
            has_begun = clamp((t / first - 1) / _SWITCH_SHARE + 1, 0, 1)
            score = between(score, band.wire(in_cube, t), has_begun)
    assert score is not None  # The bands cover all times.

    graph = builder.network(frame.gradient_from_cube(score.hold())).graph
    network = given.network("compact.score", graph, FLOAT64_RADIUS, switches=switches, frame=frame)
    return ScoreNetwork.from_graph(graph, network.about._replace(domain=_domain(given, frame)))


def _domain(given: ScoreRequest, frame: Frame) -> Domain:
    """Give the box, in the data's units, that encloses the request's box around the cube; and then the times."""
    middle = frame.from_cube(np.zeros(given.d))
    reach = given.reach * np.abs(frame.rotation) @ frame.half_width
    box = zip((middle - reach).tolist(), (middle + reach).tolist(), strict=True)
    return (*box, (given.t_min, given.t_max))
