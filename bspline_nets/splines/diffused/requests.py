"""What a kernel is asked, and what it answers."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...support.arguments import kernel_array
from ...support.threads import for_chunks, thread_count

# Each thread gets about four chunks, to even out their loads. A chunk's multiply-adds are at least enough to repay its
# overhead, and at most so many that an interrupt is soon seen. All are rough choices.
_CHUNKS_A_THREAD = 4
_LEAST_CUT_SHARE = 2000  # A thread takes so many points whole, as a chunk costs as much as a hundred of them.
_LEAST_CHUNK_WORK = 4 * 10**6
_MOST_CHUNK_WORK = 10**9


class Request(NamedTuple):
    """Points at which to evaluate the law of ``m y + sigma z``.

    Attributes
    ----------
    x
        The points, of shape (n, d).
    m, sigma, fall
        The fields of a `Scales`, of shape (1,) for all points or (n,) for each. ``fall`` is 1 - m.
    v
        A direction for each point, of shape (n, d), if second derivatives are wanted. Otherwise it has no rows.
    """

    x: np.ndarray
    m: np.ndarray
    sigma: np.ndarray
    fall: np.ndarray
    v: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, scales: tuple[np.ndarray, ...], v: np.ndarray | None = None) -> Request:
        """Give every array the one type for which the kernels are compiled."""
        fields = x, *scales, x[:0] if v is None else v
        return cls._make(map(kernel_array, fields))

    @classmethod
    def with_noise(cls, x: np.ndarray, sigma: float) -> Request:
        """Ask for the law of ``y + sigma z``."""
        return cls.of(x, (np.ones(1), np.full(1, sigma), np.zeros(1)))


class Answer(NamedTuple):
    """What is known of the law at n points. The last three fields have no rows unless the request had directions.

    Attributes
    ----------
    log_p
        Of shape (n,).
    score, x0
        The gradient of ``log_p``, and the mean of y given x. Both are (n, d).
    score_slope, x0_slope
        The derivatives of those two along the request's directions.
    laplacian
        That of ``log_p``, of shape (n,).
    """

    log_p: np.ndarray
    score: np.ndarray
    x0: np.ndarray
    score_slope: np.ndarray
    x0_slope: np.ndarray
    laplacian: np.ndarray

    @classmethod
    def empty(cls, request: Request) -> Answer:
        """Allocate the arrays that a kernel will fill."""
        return cls(
            log_p=np.empty(len(request.x)),
            score=np.empty_like(request.x),
            x0=np.empty_like(request.x),
            score_slope=np.empty_like(request.v),
            x0_slope=np.empty_like(request.v),
            laplacian=np.empty(len(request.v)),
        )


def on_all_cores(work: Callable[[slice], None], n: int, cost: int) -> None:
    """Call ``work`` on slices of n points, each of which takes about ``cost`` multiply-adds."""
    share = math.ceil(n / thread_count())
    even_chunk = max(math.ceil(share / _CHUNKS_A_THREAD), min(share, _LEAST_CUT_SHARE))
    chunk = min(max(even_chunk, _LEAST_CHUNK_WORK // cost), _MOST_CHUNK_WORK // cost) + 1
    if n <= chunk:
        work(slice(None))
    else:
        for_chunks(work, n, chunk)
