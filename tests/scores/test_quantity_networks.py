"""Built networks of other quantities and of float32, in the tools and the commands that take a score."""

import json

import numpy as np
import pytest
from commands import command
from matplotlib.figure import Figure

import bspline_nets as bn
from bspline_nets.reports import scores as plots

STEPS = bn.SplineDensity([1, 3], degree=0)


@pytest.fixture(scope="module")
def velocity():
    return bn.compact.score(STEPS, 0.02, 3e-3, 1, "flow", "velocity")


@pytest.mark.thorough
def test_a_network_of_the_velocity_is_sampled_and_gives_likelihoods(velocity):
    x = bn.sample(velocity, 2000, steps=50, rng=0)
    assert np.mean(x > 0) == pytest.approx(0.75, abs=0.03)
    assert np.exp(bn.log_likelihood(velocity, [-0.5, 0.5])) == pytest.approx([0.25, 0.75], rel=0.05)


def test_the_pictures_show_the_score_and_the_error_that_eps_bounds(velocity):
    def drawn(draw, *arguments, **known):
        ax = Figure().subplots()
        draw(ax, *arguments, **known)
        return ax.collections[0].get_array().data

    exact = drawn(plots.score, STEPS, schedule="flow", t_min=3e-3, t_max=1)
    converted = drawn(plots.score, velocity, density=STEPS)
    assert np.median(abs(converted - exact)) < 0.02
    assert 0.002 < np.sqrt(np.mean(drawn(plots.score_error, velocity, STEPS) ** 2)) < 0.02


def test_a_network_of_x0_is_sampled_down_to_its_error_and_gives_no_likelihood():
    net = bn.compact.score(STEPS, 0.01, 1e-8, 8, quantity="x0")
    errors = bn.sampler_errors(net, STEPS, steps=24)
    assert errors.total.w1 < 0.05
    assert errors.early_stopping.tv == pytest.approx(0.01 * 0.4 * 1.5, rel=0.1)  # tau phi(0) times the jumps
    with pytest.raises(ValueError, match="this network gives 'x0'"):
        bn.log_likelihood(net, [0.5])


@pytest.mark.thorough
@pytest.mark.parametrize(("quantity", "dtype"), [("x0", "float32"), ("v", "float64")])
def test_a_model_s_network_predicts_in_the_data_s_units(quantity, dtype):
    model = bn.fit(np.random.default_rng(0).normal(4000, 800, 200))
    net = model.network(0.02, 0.05, schedule="flow", quantity=quantity, dtype=dtype)
    x = model.sample(500, t=0.4, schedule="flow", rng=0)
    unit = model.frame.half_width.item()
    assert (net.quantity, net.dtype) == (quantity, dtype)
    assert np.std(net.predict(x, 0.4) - model.predict(x, 0.4, "flow", quantity)) < 0.02 * unit
    assert np.mean(abs(net.score(x, 0.4) - model.score(x, 0.4, "flow"))) < 0.1 / unit
    assert bn.score_error(net, model, [0.05, 0.4, 1], points=1024).value.max() <= 0.02


def test_data_that_float32_cannot_resolve_is_refused():
    model = bn.fit(np.random.default_rng(0).normal(1e8, 1, 200))
    with pytest.raises(bn.compact.TooFine, match="subtract the data's mean"):
        model.network(0.05, 0.1, 1, dtype="float32")


@pytest.mark.extras
def test_a_model_s_module_is_sampled_in_the_data_s_units():
    pytest.importorskip("torch")
    data = np.random.default_rng(0).normal(4000, 800, 200)
    module = bn.to_torch(bn.fit(data).network(0.05, 1e-4, quantity="noise"))
    x = bn.sample(module, 2000, steps=30, rng=0)
    assert (x.mean(), x.std()) == pytest.approx((data.mean(), data.std()), abs=80)


def test_the_command_builds_and_measures_the_quantity_that_it_is_asked_for(tmp_path):
    options = "--quantity v --dtype float32 --method separated --eps 0.03 --t-min 0.01 --points 256 --json"
    result = command("score", "2 + sin(3*x)", *options.split(), "--out", tmp_path / "v.npz")
    rows = json.loads(result.stdout)
    net = bn.load(tmp_path / "v.npz")
    assert result.exit_code == 0
    assert (rows[0]["method"], rows[0]["quantity"], rows[0]["dtype"]) == ("separated", "v", "float32")
    assert "float32 forward pass" in rows[0]["note"]

    target = bn.SplineDensity.from_function("2 + sin(3*x)", N=64)
    found = bn.score_error(net, target, [row["t"] for row in rows]).value
    assert [row["total"] for row in rows] == pytest.approx(found, rel=0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--quantity eps", "quantity must be one of"),
        ("--dtype float16", "dtype must be"),
        ("--method best", "method must be"),
        ("--quantity x0 --construction paper", "only the compact network takes --quantity"),
        ("--method folded --eps 1e-13", "float64 cannot honour"),
    ],
)
def test_the_command_refuses_bad_options_before_it_fits_a_spline(options, message, monkeypatch):
    monkeypatch.setattr(bn.verify, "spline_for_score", None)
    result = command("score", "jump", *options.split())
    assert result.exit_code == 2
    assert message in result.output
