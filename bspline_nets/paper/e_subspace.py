"""Lemmas E.1 and E.3: the score of data on the subspace that the orthonormal columns of A span.

Along the subspace the data diffuses as it would on its own, with a density q_t. Across it there is only noise. So

    grad log p_t(x) = A grad log q_t(A^T x) - (I - A A^T) x / sigma_t^2.

Lemma E.1 builds the first term, and Lemma E.3 the second.
"""

import math

import numpy as np
from gmpy2 import mpq

from ..diffusion.schedule import Schedule
from ..diffusion.subspace import SubspaceDensity
from ..diffusion.times import ScheduleLike
from ..lemmas.construction import Constants, Construction, literal
from ..lemmas.lemma import builds
from ..lemmas.schedules import require_papers_process
from ..lemmas.scores.request import ScoreRequest
from ..lemmas.scores.subspace import ScoreAcross
from ..network import graph
from ..network.graph import Node
from ..network.naming import Block
from ..scores.network import ScoreNetwork
from .b1_scales import phi_sigma
from .constants import round_down, round_up
from .f6_product import phi_mult
from .f7_reciprocal import phi_inverse_power
from .scale_bounds import LARGEST_SCALE, MARGIN, least_sigma

_SHARES = 4  # Lemma E.3 spends its error equally on the tail, on sigma, on sigma^-2 and on the product.


@builds("paper", ScoreAcross)
def across(
    density: SubspaceDensity,
    eps: float,
    t_min: float,
    t_max: float,
    schedule: ScheduleLike,
    constants: Constants,
) -> ScoreNetwork:
    """Build Lemma E.3's network alone, so that `verify` can check it."""
    request = ScoreRequest(density, eps, t_min, t_max, schedule)
    require_papers_process(request.schedule)
    phi = phi_across(
        density.A,
        eps=request.eps,
        schedule=request.schedule,
        t_min=request.t_min,
        t_max=request.t_max,
        printed=literal(constants) is Construction.PRINTED,
    )
    return request.network("paper.across", phi, constants=constants)


def phi_along(phi_score: Node, A: np.ndarray) -> Node:
    """Build ``A phi_score(A^T x, t)`` on (x, t), for A of shape (d, d') (Lemma E.1)."""
    d = len(A)
    keep_t = {d: 1}
    coordinates_and_t = graph.affine(d + 1, [*_rows(A.T), keep_t])
    return Block("along", graph.chain(coordinates_and_t, phi_score, _times(A)), lemma="E.1")


def phi_across(
    A: np.ndarray, *, eps: float, schedule: Schedule, t_min: float, t_max: float, printed: bool
) -> Node:
    """Build ``-(I - A A^T) x / sigma_t^2`` on (x, t), with sigma times the L2(p_t) error at most eps (Lemma E.3).

    An entry of ``(I - A A^T) x`` is normal, with a deviation of at most sigma. The steps are numbered as in the proof.
    """
    d = len(A)
    share = round_down(eps / math.sqrt(d) / _SHARES)  # The errors of the d entries add in squares.
    sigma_lo = least_sigma(schedule, t_min)

    sigma_error = min(share, MARGIN) * sigma_lo / 2  # Squaring sigma doubles its relative error.
    inverse_error = share
    if printed:  # The proof takes min(t_min, eps) eps, and for sigma the fourth power of that.
        inverse_error = round_down(min(t_min, eps) * eps)
        sigma_error = min(sigma_error, inverse_error**4)

    # Steps 1 and 2 give sigma^-2.
    sigma = phi_sigma(schedule, origin=mpq(0), t_min=t_min, t_max=t_max, eps=sigma_error, printed=printed)
    inverse_square = phi_inverse_power(sigma_lo, LARGEST_SCALE, power=2, eps=inverse_error, printed=printed)
    inverse_variance = graph.chain(sigma, inverse_square)

    # Step 3 gives the vector from x to the subspace.
    inward = _times(A @ A.T - np.eye(d))

    # Step 4 multiplies them. It clips at Lemma E.2's radius for sigma = 1, at a squared cost of exp(-radius^2 / 2).
    radius = round_up(math.sqrt(2 * math.log(2 / share**2)))
    product = phi_mult(bounds=[radius, round_up(sigma_lo**-2)], eps=share, printed=printed)
    products = graph.parallel([product] * d, wiring=[(axis, d) for axis in range(d)], n_inputs=d + 1)
    factors = graph.side_by_side([inward, inverse_variance])
    return Block("across", graph.chain(factors, products), lemma="E.3")


def _times(matrix: np.ndarray) -> Node:
    """Build the layer that multiplies by a matrix."""
    return graph.affine(matrix.shape[1], _rows(matrix))


def _rows(matrix: np.ndarray) -> list[dict[int, float]]:
    return [dict(enumerate(row)) for row in matrix.tolist()]
