"""The diffused density p_t and its gradient, for a p_0 that is a sum of piecewise polynomials.

The paper's ``p_t(x)`` is the integral of ``p_0(y) N(x; m y, sigma^2)`` over y. This module prepares the blocks of p_0,
spreads the points over the cores and estimates the error. `block_kernel` does the integration.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..support.threads import for_chunks, thread_count
from .block_kernel import add_block, pack, rule_for
from .estimate import Estimate
from .piecewise import Block
from .scales import Beta, Transition, transitions

# The counts of Gauss nodes trade time for accuracy. They are not derived; the coarser rule shows what they achieve.
_NODES = 14
_CHECK_NODES = 12
_CHECKED_POINTS = 32  # Only so many points get the coarser rule too, which keeps the check cheap.
# A thread takes this many points at once: enough to repay the call, yet few enough for Ctrl-C to be noticed.
_SMALLEST_CHUNK = 256
_LARGEST_CHUNK = 4096


def diffused_density(blocks: Sequence[Block], x: np.ndarray, t: float, beta: Beta) -> Estimate:
    """Compute p_t and sigma times its gradient, at one time of a schedule.

    Parameters
    ----------
    blocks
        The summands of p_0, from `spline_block` or `function_block`.
    x
        The points, of shape (n, d).
    t
        The time, which must be positive.
    beta
        The schedule, as a vectorised function of time.

    Returns
    -------
    Estimate
        Of shape (n, 1 + d), as from `diffused_density_at`.

    Raises
    ------
    ValueError
        If ``t`` is not positive and finite, or beta is negative, not finite, or zero up to ``t``.

    Examples
    --------
    >>> from bspline_nets.reference import spline_block
    >>> uniform = spline_block(0, 0, [-1], [1], np.array([[-1], [0]]), np.array([0.5, 0.5]))
    >>> diffused_density([uniform], np.array([[1.0]]), 1e-12, np.ones_like).value.round(4)
    array([[ 0.25  , -0.1995]])
    """
    m, sigma, fall = transitions(beta, [t]).best
    return diffused_density_at(blocks, x, m[0], sigma[0], fall[0])


def diffused_density_at(
    blocks: Sequence[Block], x: np.ndarray, m: float, sigma: float, fall: float
) -> Estimate:
    """Compute the density p of ``m Y + sigma Z``, and sigma times its gradient, for Y ~ p_0 and a standard normal Z.

    The scales need not satisfy ``m^2 + sigma^2 = 1``. The density keeps its relative accuracy up to 7 deviations from
    the support of ``m Y``, and is taken for 0 from about 10 on.

    Parameters
    ----------
    blocks
        The summands of p_0, from `spline_block` or `function_block`.
    x
        The points, of shape (n, d).
    m
        The scale of Y, which must not be negative.
    sigma
        The scale of the noise, which must be positive.
    fall
        The difference 1 - m, with the digits that an m near 1 has lost.

    Returns
    -------
    Estimate
        Of shape (n, 1 + d): p, then sigma times its gradient. Every entry has the same error, which is the largest
        change under a coarser rule among the first 32 points.

    Raises
    ------
    ValueError
        If ``m`` or ``sigma`` is out of range, or ``fall`` is not 1 - m.

    Examples
    --------
    >>> from bspline_nets.reference import spline_block
    >>> uniform = spline_block(0, 0, [-1], [1], np.array([[-1], [0]]), np.array([0.5, 0.5]))
    >>> diffused_density_at([uniform], np.array([[1.0]]), m=1, sigma=3, fall=0).value.round(4)
    array([[ 0.1238, -0.0397]])
    """
    if not (0 <= m < math.inf and 0 < sigma < math.inf):
        raise ValueError(f"m and sigma must be finite, with m >= 0 and sigma > 0, but got {m} and {sigma}")
    if not math.isclose(m + fall, 1, abs_tol=math.ulp(m)):
        raise ValueError(f"fall must be 1 - m, but got m = {m} and fall = {fall}")
    scales = Transition(float(m), float(sigma), float(fall))
    x = np.array(x, float, order="C")
    n, d = x.shape

    panel_width = sigma / max(m, sigma)  # This is one deviation in y, but at most 1.
    packed_blocks = [pack(block.coarsened(panel_width)) for block in blocks]

    def add_blocks(out: np.ndarray, node_count: int, rows: slice) -> None:
        for packed in packed_blocks:
            add_block(packed, rule_for(packed, node_count), x[rows], scales, out[rows])

    value = np.zeros((n, 1 + d))
    chunk = int(np.clip(math.ceil(n / thread_count()), _SMALLEST_CHUNK, _LARGEST_CHUNK))
    for_chunks(partial(add_blocks, value, _NODES), n, chunk)

    checked = slice(_CHECKED_POINTS)
    coarse = np.zeros_like(value[checked])
    add_blocks(coarse, _CHECK_NODES, checked)
    error = np.abs(coarse - value[checked]).max(initial=0)
    return Estimate(value, np.broadcast_to(error, value.shape))
