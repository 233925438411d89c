"""A new sampler takes one small piece of code."""

import numpy as np
import pytest
from scipy import stats

import bspline_nets as bn
from bspline_nets.sampling.methods import METHODS
from bspline_nets.sampling.spacings import step_times
from bspline_nets.sampling.steps import Plan, ancestral_factors

EXPLODING = bn.Schedule("edm")
STEP = bn.SplineDensity([1, 3], degree=0)


def step_cdf(x):
    return np.interp(x, [-1, 0, 1], [0, 0.25, 1])


def pilot_s_times(score, pilot, steps, spacing):
    ranged = score._replace(t_min=score.time_of(pilot.least_log_tau), t_max=score.time_of(pilot.most_log_tau))
    return step_times(ranged, pilot, steps, spacing or "adaptive")


def ddpm_plan(score, pilot, steps, spacing):
    """DDPM's own steps, which take x_0 as known."""
    times = pilot_s_times(score, pilot, steps, spacing)
    return Plan.through(times, ancestral_factors(score.schedule, score.schedule.log_tau(times), responses=0))


def partly_random_plan(score, pilot, steps, spacing):
    """DDPM's steps, of which the last adds no noise."""
    plan = ddpm_plan(score, pilot, steps, spacing)
    return plan._replace(steps=[*plan.steps[:-1], plan.steps[-1]._replace(noise=0)])


@pytest.mark.thorough
@pytest.mark.parametrize("schedule", [None, EXPLODING])
def test_a_method_is_one_function_and_one_entry(monkeypatch, schedule):
    monkeypatch.setitem(METHODS, "ddpm", ddpm_plan)
    x = bn.sample(STEP, 2000, schedule=schedule, rng=0, method="ddpm")
    assert stats.kstest(x[:, 0], step_cdf).pvalue > 0.01
    assert bn.sampler_errors(STEP, STEP, 128, schedule=schedule, method="ddpm").total.tv < 0.05

    monkeypatch.setitem(METHODS, "partly", partly_random_plan)
    with pytest.raises(ValueError, match="only if no step adds noise"):
        bn.sampler_errors(STEP, STEP, schedule=schedule, method="partly")
