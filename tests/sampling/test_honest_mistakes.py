"""What a user meets who tests a sampler with data far from 0, or with an argument slightly wrong."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

import bspline_nets as bn

MODES = bn.GaussianMixture([1, 3], [-2, 2], variances=0.1)
FLOW = {"schedule": "flow", "quantity": "velocity"}


def euler(velocity, x, times):
    for t, end in pairwise(times):
        x = x + (end - t) * velocity(x, t)
    return x


@pytest.fixture(scope="module")
def model():
    return bn.fit(np.random.default_rng(0).normal(1000, 5, 300))


def test_the_default_times_go_on_until_m_has_stopped_moving_far_data():
    far = bn.GaussianMixture([1], [1000], variances=0.01)
    assert bn.convergence(euler, far, [100], **FLOW).stop[0] < 1e-3


def test_a_growing_error_is_called_so():
    assert "grows with the steps" in bn.convergence(euler, MODES, [20, 40, 80], schedule="flow").notes[0]


def test_a_model_draws_at_any_time(model):
    draws = model.sample(2000, rng=0, t=0.3, schedule="flow")
    assert stats.kstest(model.cdf(draws, 0.3, "flow"), "uniform").pvalue > 1e-3
    with pytest.raises(ValueError, match="take no steps"):
        model.sample(5, t=0.3, steps=10)


def test_a_subspace_of_a_model_is_refused_at_once(model):
    with pytest.raises(ValueError, match=r"give model\.density"):
        bn.SubspaceDensity(model, [[0.6], [0.8]])


def test_the_likelihood_names_a_subspace():
    with pytest.raises(ValueError, match="lies on a subspace"):
        bn.log_likelihood(bn.SubspaceDensity(MODES, [[0.6], [0.8]]), [[0.6, 0.8]])


@pytest.mark.parametrize(
    ("sampler", "options", "message"),
    [
        (euler, {"spacing": lambda steps: np.linspace(0, 1, steps + 1)}, "0 is followed by 0.05"),
        (euler, {"spacing": "uniform", "t_min": 0, "t_max": 1}, "spacing=lambda steps"),
        (euler, {"spacing": np.linspace(1, 0, 21)}, "spacing=lambda steps"),
        (lambda model, x, times: [x] * len(times), {}, "returned a list of 21 that holds arrays$"),
    ],
)
def test_a_mistake_gets_its_remedy(sampler, options, message):
    with pytest.raises(ValueError, match=message):
        bn.convergence(sampler, MODES, [20], **FLOW, **options)
