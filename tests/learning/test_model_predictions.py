"""A fitted model predicts in its data's own units."""

from dataclasses import replace

import numpy as np
import pytest
from exact_laws import skewed_model
from scipy import stats

import bspline_nets as bn
from bspline_nets.diffusion.cut_mixture import Components
from bspline_nets.diffusion.frame import Frame


def line_model(direction, limits):
    """N(52, 1) or its mirror image, on a cube from 40 to 60."""
    no_end = np.full((1, 1), np.inf)
    normal = Components(np.ones(1), np.ones((1, 1, 1)), np.array([[0.2]]), np.array([[0.1]]), -no_end, no_end)
    frame = Frame(np.array([[direction]]), np.array([50.0]), np.array([10.0]))
    return bn.Model([], np.zeros(1), frame, {"columns": ["x"]}, normal, np.array([limits]))


@pytest.mark.parametrize("t", [1e-6, 0.4, 1])
def test_each_quantity_follows_from_the_process_in_the_datas_units(t):
    model, mean, covariance = skewed_model()
    centre = model.frame.centre @ model.frame.rotation.T
    noise_covariance = model.frame.rotation * model.frame.half_width**2 @ model.frame.rotation.T
    m = 1 - t
    precision = np.linalg.inv(m**2 * covariance + t**2 * noise_covariance)
    x = mean + np.array([[1.0, -2.0], [30.0, 0.5]])

    score = -(x - centre - m * (mean - centre)) @ precision
    x0 = mean - m * score @ covariance
    noise = -t * score @ noise_covariance
    exact = {"score": score, "x0": x0, "noise": noise}
    exact |= {"v": m * noise - t * (x0 - centre), "velocity": noise - (x0 - centre)}
    for quantity, values in exact.items():
        np.testing.assert_allclose(model.predict(x, t, "flow", quantity), values, rtol=1e-9)
    np.testing.assert_allclose(model.divergence(x, t, "flow"), -np.trace(precision), rtol=1e-11)


@pytest.mark.parametrize("direction", [1.0, -1.0])
def test_quantiles_are_in_the_datas_units(direction):
    model = line_model(direction, [-np.inf, np.inf])
    exact = stats.norm(direction * 51, np.hypot(0.5, 5))
    q = np.array([0, 1e-100, 0.3, 1 - 1e-12, 1])
    np.testing.assert_allclose(model.ppf(q, 0.5, "flow"), exact.ppf(q), rtol=1e-13)
    np.testing.assert_allclose(model.cdf(exact.ppf(q), 0.5, "flow"), q, rtol=1e-11)


def test_a_stated_end_holds_though_the_normal_law_is_not_cut():
    model = line_model(1.0, [40, np.inf])
    np.testing.assert_array_equal(model.ppf([0, 1e-100, 1]), [40, 40, np.inf])
    assert model.cdf(39.9) == model.divergence([39.9]) == model.predict([39.9], 0) == 0


def test_each_point_is_served_by_its_own_band():
    splines = [np.array([1.0, 2, 3, 4, 5]), np.array([5.0, 4, 3, 2, 1])]
    frame = Frame(np.eye(1), np.zeros(1), np.ones(1))
    model = replace(
        line_model(1.0, [-1, 1]), coefficients=splines, components=None, frame=frame, starts=[0, 0.5]
    )
    x = np.array([[0.1], [0.2], [0.3]])
    times = [1, 0.1, 1]
    early, late = (bn.SplineDensity(coefficients) for coefficients in splines)
    for ask in (
        lambda law: law.predict(x, times, quantity="x0")[:, 0],
        lambda law: law.divergence(x, times),
        lambda law: law.cdf(x, times),
    ):
        np.testing.assert_allclose(
            ask(model), np.where([False, True, False], ask(early), ask(late)), rtol=1e-9
        )


def test_a_network_lasts_as_long_as_its_schedule():
    assert line_model(1.0, [-np.inf, np.inf]).network(0.05, t_min=0.1, schedule="ddpm").t_max == 1


def test_only_one_column_has_quantiles():
    with pytest.raises(ValueError, match="ppf needs a law on a line"):
        skewed_model()[0].ppf([0.5])
