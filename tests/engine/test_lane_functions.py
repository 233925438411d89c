"""The exponential of vectors, against the C library's."""

import numpy as np
from numba import njit

from bspline_nets.engine.lane_functions import LANES, exponential
from bspline_nets.engine.lanes import NARROW, load, store


@njit
def exponentials(x):
    values = np.empty_like(x)
    for start in range(0, len(x), LANES):
        store(values, start, exponential(load(x, start, NARROW)))
    return values


def test_the_exponential_is_right_to_a_few_roundings_and_then_vanishes():
    x = np.random.default_rng(0).uniform(-699, 699, 80_000)
    np.testing.assert_allclose(exponentials(x), np.exp(x), rtol=7e-16)
    assert not exponentials(np.repeat([-701, -1e30, -np.inf], LANES)).any()
