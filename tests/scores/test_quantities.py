"""Conversions between predicted quantities, and their errors against the quadrature."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import bspline_nets as bn
from bspline_nets.diffusion.predictions import QUANTITIES
from bspline_nets.lemmas.scores.request import ScoreRequest
from bspline_nets.scores.adapter import Score
from bspline_nets.scores.conversion import Conversion

MIXTURE = bn.GaussianMixture([1, 3], [[-2, 1], [2, 0]], variances=0.3)
STEPS = bn.SplineDensity([1, 3], degree=0)

# Under the flow schedule, N(3, 1) data has these means given x at t = 1/2, as (slope, offset): x0 = x + 3/2, and
# noise = x - 3/2.
AT_HALF = {"score": (-2, 3), "noise": (1, -1.5), "x0": (1, 1.5), "v": (0, -1.5), "velocity": (0, -3)}
NORMAL = bn.GaussianMixture([1], [3])


def right_at_half(quantity, eps=1e-3, offset_error=0.0, dtype="float64"):
    """Make an affine network that gives a quantity of `NORMAL` at t = 1/2."""
    slope, offset = AT_HALF[quantity]
    graph = bn.Network([([[slope, 0]], [offset + offset_error])]).graph
    request = ScoreRequest(NORMAL, eps, 1e-4, 1, "flow", quantity, dtype)
    return request.network("compact.score", graph, method="by hand")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(QUANTITIES),
    st.sampled_from(QUANTITIES),
    st.sampled_from(["1", "ddpm", "cosine", "edm", "flow"]),
    st.floats(1e-3, 0.95),
)
def test_a_conversion_agrees_with_the_density_s_own_predictions(first, second, name, t):
    schedule = bn.Schedule(name)
    x = MIXTURE.sample(5, t, schedule, rng=0)
    conversion = Conversion.between(first, second, schedule, np.array([t]))
    converted = conversion.applied_to(MIXTURE.predict(x, t, schedule, first), x)
    np.testing.assert_allclose(converted, MIXTURE.predict(x, t, schedule, second), rtol=1e-8, atol=1e-8)


def test_once_no_data_is_left_the_noise_gives_the_score_but_not_x0():
    at_the_end = bn.Schedule("flow"), np.array([1.0])
    assert Conversion.between("noise", "score", *at_the_end).of_given == -1
    assert Conversion.between("velocity", "score", *at_the_end).of_x == -1
    with pytest.raises(ValueError, match="'noise' does not determine 'x0' at t = 1"):
        Conversion.between("noise", "x0", *at_the_end)


def test_the_velocity_gives_no_score_while_the_process_stands_still():
    pausing = bn.Schedule.from_scales(1, "1 + (t - 1)^3", 2)
    with pytest.raises(ValueError, match="singular"):
        Conversion.between("velocity", "score", pausing, np.array([0.5, 1.0]))


@pytest.mark.parametrize("quantity", QUANTITIES)
def test_a_network_keeps_its_quantity_and_gives_the_score_on_request(quantity, tmp_path):
    right_at_half(quantity, dtype="float32").save(tmp_path / "net.npz")
    net = bn.load(tmp_path / "net.npz")
    x = np.array([[0.0], [2.0]])
    assert (net.quantity, net.dtype, net.method) == (quantity, "float32", "by hand")
    assert (f"of {quantity}" in repr(net)) == (quantity != "score")
    np.testing.assert_allclose(net.predict(x, 0.5), NORMAL.predict(x, 0.5, "flow", quantity))
    for score in (net.score, Score.of(net), Score.of(net.predict), Score.of(net.score)):
        np.testing.assert_allclose(score(x, 0.5), [[3], [-1]])


def test_a_record_with_an_unknown_quantity_or_dtype_is_refused():
    net = right_at_half("x0")
    for field in ("quantity", "dtype"):
        about = net.about._replace(parameters=net.about.parameters | {field: "other"})
        with pytest.raises(ValueError, match=f"{field} must be"):
            bn.ScoreNetwork.from_graph(net.graph, about)


def test_a_score_that_the_error_of_x0_would_swamp_is_refused():
    with pytest.raises(ValueError, match=r"could swamp the score at t = 0\.001"):
        right_at_half("x0", eps=0.01).score([[3.0], [3.0]], [0.5, 1e-3])


def test_the_error_is_by_default_that_of_the_network_s_own_quantity():
    net = right_at_half("velocity", offset_error=0.1)

    def error(score, **options):
        return bn.score_error(score, NORMAL, 0.5, points=64, **options).value

    assert error(net) == pytest.approx(0.1)
    # The noise is x + (1 - t) velocity, and x0 is x - t velocity.
    assert error(net.score) == error(net, quantity="score") == pytest.approx(0.05)
    assert error(net, quantity="x0") == pytest.approx(0.05)
    assert error(lambda x, t: net.predict(x, t), schedule="flow", quantity="velocity") == pytest.approx(0.1)


def test_a_float32_network_is_measured_in_float32():
    # In float32 the large bias rounds x to a multiple of 1/8, which is an error of deviation 1 / (8 sqrt(12)).
    graph = bn.Network([([[1, 0]], [1.5 * 2**20]), ([[1]], [1.5 - 1.5 * 2**20])]).graph
    for dtype, expected in [("float64", 0), ("float32", 1 / 8 / np.sqrt(12))]:
        net = ScoreRequest(NORMAL, 0.1, 0.1, 1, "flow", "x0", dtype).network("compact.score", graph)
        assert bn.score_error(net, NORMAL, 0.5).value == pytest.approx(expected, rel=0.05, abs=1e-8)


@pytest.mark.parametrize(
    ("density", "schedule", "times"),
    [
        (STEPS, "flow", [1e-6, 0.5, 1 - 1e-4, 1 - 1e-7, 1]),
        (STEPS, None, [1e-8, 1, 10, 15, 100]),
        (STEPS, "edm", [1e-3, 1e3, 1e8]),
        (MIXTURE, "cosine", [1e-3, 0.5, 1 - 1e-6, 1]),
        (bn.SubspaceDensity(STEPS, [[0.6], [0.8]]), "flow", [0.01, 1 - 1e-6, 1]),
    ],
)
def test_the_quadrature_finds_x0_even_where_no_data_is_left(density, schedule, times):
    assert bn.score_error(density, density, times, schedule, quantity="x0", points=64).value.max() < 1e-7

    def wrong(x, t):
        return density.predict(x, t, schedule, "x0") + np.eye(density.d)[0] / 1000

    found = bn.score_error(wrong, density, times, schedule, quantity="x0", points=64)
    np.testing.assert_allclose(found.value, 1e-3, rtol=1e-4)


@pytest.mark.parametrize("quantity", QUANTITIES)
def test_a_model_s_predictions_are_compared_on_its_cube(quantity):
    model = bn.fit(np.random.default_rng(0).normal(50, 4, 200))

    def predict(x, t):
        return model.predict(x, t, "flow", quantity)

    assert bn.score_error(predict, model, [0.1, 1], "flow", quantity=quantity, points=64).value.max() < 1e-7


@pytest.mark.extras
@pytest.mark.parametrize("trainable", [False, True])
def test_a_module_of_another_quantity_is_not_taken_for_a_score(trainable):
    pytest.importorskip("torch")
    module = bn.to_torch(right_at_half("x0", offset_error=0.1), trainable=trainable)
    for score in (module, module.forward):
        np.testing.assert_allclose(Score.of(score)(np.array([[0.0]]), 0.5), [[3.2]])
        assert bn.score_error(score, NORMAL, 0.5, points=64).value == pytest.approx(0.1)
