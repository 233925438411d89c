"""Proofs of a score network's error, against the trapezoid rule on the package's closed forms."""

import json
import math
from functools import cache

import numpy as np
import pytest
from flint import arb
from typer.testing import CliRunner

import bspline_nets as bn
from bspline_nets.cli import app
from bspline_nets.formulas.balls import LEAST_BITS, working_precision
from bspline_nets.verify.prove.scores import certificate, strips
from bspline_nets.verify.prove.scores.slabs import PATCH_ORDER, Slab
from bspline_nets.verify.prove.targets.diffused import PredictionTarget

JUMP = bn.SplineDensity([1, 3], degree=0)
KINKED = bn.Schedule.from_scales("1", "t + abs(t - 0.5)/2", 1)
EPS = 0.05
QUADRATURE = 1e-3  # the trapezoid rule's relative error here is under this


@cache
def small_network():
    return bn.compact.score(JUMP, EPS, t_min=0.4, t_max=0.8)


def with_layers(network, layers):
    return bn.ScoreNetwork.from_graph(bn.Network(layers).graph, network.about)


def squared_errors(network, density, x, t):
    weight = network.schedule.noise_scale(t) if network.quantity == "score" else 1
    values = network(np.column_stack([x, np.full(len(x), t)]), "float64")
    errors = values - density.predict(x[:, None], t, network.schedule, network.quantity)
    return density.pdf(x[:, None], t, network.schedule) * (weight * errors[:, 0]) ** 2


def error_at(network, density, t, nodes=20_001):
    m, sigma, _ = network.schedule.scales(t)
    lo, hi = m * density.ppf([1e-12, 1 - 1e-12]).ravel() + 9 * sigma * np.array([-1, 1])
    x = np.linspace(lo, hi, nodes)
    return math.sqrt(np.trapezoid(squared_errors(network, density, x, t), x))


def assert_encloses(found, network, density, times=12, nodes=20_001):
    errors = [
        error_at(network, density, t, nodes)
        for t in [found.at, *np.geomspace(found.t_min, found.t_max, times)]
    ]
    assert found.t_min <= found.at <= found.t_max
    assert found.lower <= errors[0] * (1 + QUADRATURE)
    assert max(errors) <= found.upper * (1 + QUADRATURE)


@pytest.mark.thorough
def test_a_loaded_network_is_enclosed_to_a_tenth(tmp_path):
    small_network().save(tmp_path / "net.npz")
    network = bn.load(tmp_path / "net.npz")
    found = bn.certify_score(network, JUMP)
    assert_encloses(found, network, JUMP)
    assert found.upper <= min(EPS, 1.1 * found.lower)
    assert (found.t_min, found.t_max, found.schedule, found.quantity) == (0.4, 0.8, bn.Schedule(), "score")

    points = np.column_stack([np.linspace(-2, 2, 50), np.full(50, 0.8)])
    rounding = np.sqrt(np.mean((network(points, "float64") - network(points, 200)) ** 2))
    assert 0 < rounding < found.rounding < 1e-9


def test_a_wrong_density_is_disproved():
    mirrored = bn.SplineDensity([3, 1], degree=0)
    found = bn.certify_score(small_network(), mirrored, goal=EPS)
    assert_encloses(found, small_network(), mirrored)
    assert EPS < found.lower <= found.upper <= 1.1 * found.lower


@pytest.mark.slow
def test_the_record_proves_nothing():
    about = small_network().about
    boastful = about._replace(parameters=about.parameters | {"eps": 1e-6})
    network = bn.ScoreNetwork.from_graph(small_network().graph, boastful)
    found = bn.certify_score(network, JUMP, t_min=0.5, t_max=0.5)
    assert_encloses(found, network, JUMP, times=1)
    assert found.lower > 0.01


def spiked(network, axis, centre, width, height):
    """Add a triangle in one input to the output."""
    hinges = np.outer(np.ones(3), np.eye(2)[axis])
    spike = bn.Network(
        [(hinges, -centre + width * np.arange(-1, 2)), ([[height / width * w for w in (1, -2, 1)]], [0])]
    )
    return with_layers(network, bn.add(network, spike).layers())


@pytest.mark.slow
def test_a_spike_between_the_measured_times_is_found():
    network = spiked(small_network(), axis=1, centre=0.6137, width=2.0**-27, height=0.5)
    found = bn.certify_score(network, JUMP)
    assert found.upper >= error_at(network, JUMP, 0.6137) > 0.3
    assert found.lower > 0.3
    assert abs(found.at - 0.6137) < 1e-8


def test_a_spike_between_the_nodes_of_a_quadrature_is_found():
    network = spiked(small_network(), axis=0, centre=0.3125, width=2.0**-24, height=2.0**13)
    found = bn.certify_score(network, JUMP, t_min=0.8)
    x = 0.3125 + np.linspace(-1, 1, 2001) * 2.0**-24
    of_spike = math.sqrt(np.trapezoid(squared_errors(network, JUMP, x, 0.8), x))
    assert 0.5 < 0.9 * of_spike < found.lower <= 1.01 * of_spike
    assert of_spike <= found.upper


def test_an_error_far_in_the_tail_counts():
    # At 8 deviations the density is 1e-14, which is past the bulk of the network as it was built.
    network = spiked(small_network(), axis=0, centre=8.0, width=0.25, height=2.0**26)
    found = bn.certify_score(network, JUMP, t_min=0.8)
    assert_encloses(found, network, JUMP, times=1)
    assert found.lower > 2 * EPS


def test_the_bound_outside_the_bulk_holds():
    network = small_network()
    slab = Slab(0.4, 0.45)
    target = PredictionTarget(JUMP, None)
    prover = strips.Prover(network, target, [slab])
    bulk = prover.bulk(slab, aim=10)
    ((lo, hi),) = bulk.intervals
    sides = [np.linspace(lo - 10, lo, 2001), np.linspace(hi, hi + 10, 2001)]
    for t in slab:
        outside = sum(np.trapezoid(squared_errors(network, JUMP, x, t), x) for x in sides)
        mass = sum(np.trapezoid(JUMP.pdf(x[:, None], t), x) for x in sides)
        assert 0 < math.sqrt(outside) < bulk.outside < 1
        assert arb(mass) < bulk.mass
    with working_precision(LEAST_BITS):
        assert target.clock.span(*slab, PATCH_ORDER).sigma_range.high * 10 < prover.horizon.distance


def mutated(network, rng):
    """Change one weight or bias, by a share of itself from 1e-4 to 2."""
    layers = list(network.layers())
    A, b = layers[rng.integers(len(layers))]
    values = b if b.any() and rng.random() < 0.3 else A.data
    values[rng.choice(np.flatnonzero(values))] *= 1 + rng.choice([-1, 1]) * 10 ** rng.uniform(-4, 0.3)
    return with_layers(network, layers)


@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 202), marks=pytest.mark.slow)], ids=len)
def test_no_changed_weight_gets_a_bound_that_is_too_small(seeds):
    for seed in seeds:
        network = mutated(small_network(), np.random.default_rng(seed))
        found = bn.certify_score(network, JUMP, t_min=0.5, t_max=0.6)
        assert_encloses(found, network, JUMP, times=6)


CURVE = bn.SplineDensity([1, 4, 2, 5, 1, 3], degree=3)
UNFRIENDLY = {
    "jump": (bn.SplineDensity.from_function("jump", N=64), {"t_min": 1e-5, "t_max": 1e-4}),
    "gap": (bn.SplineDensity([3, 0, 0, 0, 1], degree=0), {"t_max": 0.02}),
    "narrow": (bn.SplineDensity([1, 3], degree=0, box=(0, 1e-4)), {}),
    "far away": (bn.SplineDensity([1, 3], degree=0, box=(30, 32)), {"t_min": 0.1}),
    "wide": (bn.GaussianMixture([1], [0], 1e4), {}),
    "rare mode": (bn.GaussianMixture([0.96, 0.04], [0, 10], [0.1, 1e-4]), {"t_min": 0.1}),
    "late": (CURVE, {"t_min": 1, "t_max": 1000}),
    "float32": (CURVE, {"dtype": "float32", "t_min": 0.05}),
    "edm": (CURVE, {"schedule": "edm", "t_min": 0.2, "t_max": 20}),
    "velocity": (CURVE, {"schedule": "flow", "quantity": "velocity", "t_min": 0.2, "t_max": 1}),
    "v": (CURVE, {"schedule": "cosine", "quantity": "v", "t_min": 0.1, "t_max": 1}),
    "x0": (CURVE, {"schedule": "ddpm", "quantity": "x0", "t_min": 0.05, "t_max": 1}),
    "noise": (CURVE, {"schedule": "1 + sin(3*t)/2", "quantity": "noise", "t_min": 0.05}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", UNFRIENDLY)
def test_unfriendly_densities_and_other_quantities(name):
    density, options = UNFRIENDLY[name]
    network = bn.compact.score(density, 0.03, **{"t_min": 1e-3, "t_max": 5} | options)
    found = bn.certify_score(network, density)
    assert_encloses(found, network, density, times=30, nodes=100_001)
    assert found.upper <= min(0.03, 1.1 * found.lower)


@pytest.mark.slow
def test_a_fitted_density_is_proved_but_not_the_network_in_its_units():
    model = bn.fit(np.random.default_rng(0).normal(size=500))
    network = bn.compact.score(model.density, 0.03, t_min=0.2, t_max=0.25)
    found = bn.certify_score(network, model.density)
    assert_encloses(found, network, model.density, times=4, nodes=200_001)
    assert found.upper <= 0.03
    with pytest.raises(ValueError, match="own units"):
        bn.certify_score(model.network(), model.density)


@pytest.mark.slow
def test_a_folded_network_is_proved_to_a_goal():
    network = bn.compact.score(JUMP, EPS, t_min=0.1, t_max=1, method="folded")
    found = bn.certify_score(network, JUMP, goal=EPS)
    assert_encloses(found, network, JUMP)
    assert found.upper <= EPS


@pytest.mark.slow
def test_the_readme_example_is_proved():
    arguments = ["score", "2 + sin(5*x)", "--N", "64", "--eps", "1e-3", "--certify", "--json"]
    result = CliRunner().invoke(app, arguments)
    rows = json.loads(result.stdout)
    assert (result.exit_code, rows[0]["proof"]) == (0, "proved")
    assert max(row["network"] for row in rows) <= rows[0]["proof_upper"] <= 1e-3


COMMAND = ["score", "2 + x", "--N", "8", "--eps", "0.05", "--t-min", "0.5", "--t-max", "0.6", "--certify"]


@pytest.mark.slow
def test_the_command_says_what_it_proved():
    result = CliRunner().invoke(app, COMMAND)
    text = " ".join(result.stdout.split())
    assert result.exit_code == 0
    assert "proved against eps = 0.05" in text
    assert "not proved" not in text
    assert "at every t in [0.5, 0.6] under Schedule('1')" in text
    assert "the proof is against the spline" in text


@pytest.mark.slow
def test_a_proof_past_the_limit_fails_the_command_but_keeps_the_network(monkeypatch, tmp_path):
    monkeypatch.setattr(certificate, "_MOST_WORK", 1e3)
    result = CliRunner().invoke(app, [*COMMAND, "--json", "--out", str(tmp_path / "net.npz")])
    row = json.loads(result.stdout)[0]
    assert (result.exit_code, row["status"], row["proof"], row["proof_upper"]) == (
        1,
        "pass",
        "not proved",
        None,
    )
    assert "cells" in row["proof_refusal"]
    assert bn.load(tmp_path / "net.npz").t_max == 0.6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["banana"], "in one dimension"), (["jump", "--construction", "paper"], "too large for a proof")],
)
def test_the_command_refuses_before_it_builds(arguments, message):
    result = CliRunner().invoke(app, ["score", *arguments, "--certify"])
    assert result.exit_code == 2
    assert message in " ".join(result.output.split())


def test_what_cannot_be_proved_is_refused():
    network = small_network()
    with pytest.raises(ValueError, match="needs a ScoreNetwork"):
        bn.certify_score(bn.identity(2, 1), JUMP)
    with pytest.raises(ValueError, match="needs a Density"):
        bn.certify_score(network, "jump")
    with pytest.raises(ValueError, match="within the network's range"):
        bn.certify_score(network, JUMP, t_max=2)
    with pytest.raises(ValueError, match="goal"):
        bn.certify_score(network, JUMP, goal=math.nan)
    singular = bn.ScoreNetwork.assemble(
        network.graph,
        bn.Network.from_graph(network.graph).about._replace(domain=network.about.domain),
        KINKED,
    )
    with pytest.raises(ValueError, match=r"may not be at t = 0\.5"):
        bn.certify_score(singular, JUMP)
    with pytest.raises(bn.TooCostly, match="centre the density"):
        bn.certify_score(network, JUMP.on_box((1e6, 1e6 + 2)))
