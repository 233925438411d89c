"""The engine's float32 arithmetic, for networks that were built for it."""

import numpy as np
import pytest

import bspline_nets as bn

EPS = 1e-2
DENSITY = bn.SplineDensity([1, 0.2, 3], degree=0)


@pytest.fixture(scope="module")
def net():
    return bn.compact.score(DENSITY, EPS, 1e-4, 5, dtype="float32")


@pytest.mark.parametrize("t", [1e-4, 0.03, 5])
def test_the_bound_holds_in_float32(net, t):
    error = bn.score_error(lambda x, t: net.score(x, t, "float32"), DENSITY, t)
    assert error.value <= EPS


def test_results_are_float32_values_whatever_the_batch(net):
    x = np.random.default_rng(0).uniform(-1.5, 1.5, (333, 1))
    found = net.predict(x, 0.1, "float32")
    assert (found == found.astype(np.float32)).all()
    assert 0 < abs(found - net.predict(x, 0.1)).max() < EPS
    for count in (0, 1, 7, 65):
        np.testing.assert_array_equal(net.predict(x[:count], 0.1, "float32"), found[:count])


def test_a_point_that_is_not_finite_gives_nan(net):
    assert np.isnan(net([[np.nan, 1], [0.1, 1]], "float32")).tolist() == [[True], [False]]


def test_other_networks_are_refused():
    with pytest.raises(ValueError, match="not built for float32"):
        bn.compact.product(2, 1, 1e-3)([[0.5, 0.5]], "float32")
