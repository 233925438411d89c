"""The formulas that stand in for networks too large to run, and Lemma B.6's re-expansion behind one of them."""

import json

import gmpy2
import numpy as np
import pytest
from commands import command
from gmpy2 import mpq
from hypothesis import given, strategies as st
from scipy import integrate, stats
from scipy.interpolate import BSpline

import bspline_nets as bn
from bspline_nets.lemmas.encoded import formula_of
from bspline_nets.paper import b6_grid, theorem_3_1
from bspline_nets.splines import quasi_interpolation
from bspline_nets.splines.basis import Box, Patch
from bspline_nets.splines.cut_off import diffused_sums

STEP = bn.SplineDensity([1, 3], degree=0)


@pytest.mark.thorough
def test_the_formula_is_the_least_score_network_where_neither_is_the_score():
    eps = 0.1
    beta = "0.6 + 0.4*cos(t)"
    net = bn.paper.score(STEP, eps, t_min=0.01, t_max=2, schedule=beta)
    ((start, end),) = net.switches
    t = np.repeat([0.01, (2 * start + end) / 3, 2], 4)
    m, sigma, _ = net.schedule.scales(t)
    x = m + sigma * np.tile([-1, 3, 4.6, 5.2], 3)  # The last lies below the floor.
    points = np.column_stack([x, t])

    found = sigma * net(points)[:, 0]
    assert (
        abs(found - sigma * formula_of(net).function(points)[:, 0]).max() < eps / 4
    )  # the arithmetic's share
    assert abs(found - sigma * STEP.score(x[:, None], t, beta)[:, 0]).max() > 1


def test_the_formula_is_the_least_network_on_a_subspace():
    net = bn.paper.score(STEP.on_subspace([[0.6], [0.8]]), eps=0.1, t_min=0.1, t_max=0.3)
    points = np.array([[0.3, 0.1, 0.1], [-0.5, -1, 0.2], [1.5, 1.5, 0.3]])
    np.testing.assert_allclose(formula_of(net).function(points), net(points), atol=0.02)


def test_the_formula_is_the_least_diffused_bspline():
    net = bn.paper.diffused_bspline(k=(1, 0), j=(-3, 0), l=1, C=1, eps=0.01, t_min=0.01, t_max=0.5)
    points = np.random.default_rng(0).uniform([-1, 0, 0.01], [0, 1, 0.1], (8, 3))
    found = net(points)
    np.testing.assert_allclose(formula_of(net).function(points), found, atol=0.005)
    assert abs(found).max(axis=0).min() > 0.05


def test_the_formula_of_a_power_stops_at_its_networks_cutoff():
    net = bn.paper.diffused_power(k=2, j=0, lo=0, hi=1, l=0, C=2, eps=0.1, t_min=0.01, t_max=0.02)
    m, sigma, _ = bn.Schedule().scales(0.01)
    points = np.array([[m / 4 + z * sigma, sigma, m] for z in (1, 4.5)])
    for function in (net, formula_of(net).function):
        near, far = function(points)[:, 0]
        assert near == pytest.approx(stats.norm.sf(1), abs=0.01) and abs(far) < 1e-12 < stats.norm.sf(4.5)


def test_a_loaded_network_is_not_judged_by_a_formula(tmp_path, monkeypatch):
    built = bn.verify.build("B.2", l=0, eps=0.4, t_min=0.3)
    built.save(tmp_path / "net.npz", "graph")
    monkeypatch.setattr(bn.limits, "work_per_point", 1e3)
    rows = [bn.verify.check_network(net, points=48)[0] for net in (built, bn.load(tmp_path / "net.npz"))]
    assert [(row.status, row.evidence) for row in rows] == [("pass", "formula"), ("counted only", None)]


def test_a_least_network_past_the_limits_is_checked_by_its_formula(monkeypatch):
    monkeypatch.setattr(bn.limits, "work_per_point", 1e3)
    rows = bn.verify.run("3.1", "B.8", construction="least", density="uniform", N=2, l=0, points=64)
    assert [(row.status, row.evidence) for row in rows] == [("pass", "formula")] * 3
    assert rows[0].bound == 0.1 and "too large to run" in rows[0].note


@pytest.mark.thorough
def test_the_score_command_measures_the_printed_formula_against_the_rate():
    options = ["--N", 8, "--degree", 0, "--t-min", 0.01, "--t-max", 0.1, "--points", 256]
    result = command("score", "jump", *options, "--construction", "printed", "--json")
    rows = json.loads(result.stdout)
    assert result.exit_code == 0 and {(row["status"], row["evidence"]) for row in rows} == {
        ("pass", "formula")
    }
    assert rows[0]["bound"] == pytest.approx(1.2552 * np.sqrt(np.log(8)) / 8, rel=1e-3)
    assert max(row["network"] for row in rows) > rows[0]["bound"] / 10


@pytest.mark.parametrize("degree", [0, 3, 39])
def test_sums_with_a_cutoff_match_adaptive_quadrature(degree):
    box = Box(2, (-3,), (5,))
    coefficients = np.random.default_rng(0).normal(size=box.term_count(degree))
    spline = BSpline(np.arange(-3 - degree, 6 + degree) / 4, coefficients, degree)
    x, m, sigma, A = 0.8, 0.9, 0.2, 2.5

    def integral(power):
        def integrand(y):
            return spline(y) * ((m * y - x) / sigma) ** power * stats.norm.pdf(x, m * y, sigma)

        return integrate.quad(integrand, (x - A * sigma) / m, 5 / 4, points=[0.5, 0.75, 1])[0]

    patch = Patch(box, box.shifts(degree), coefficients)
    found = diffused_sums(patch, degree, np.array([[x]]), np.array([m]), np.array([sigma]), A)
    np.testing.assert_allclose(found[0], [integral(0), integral(1)], atol=1e-13)


@given(st.integers(0, 41), st.integers(0, 3))
def test_the_quasi_interpolant_reproduces_the_highest_power_of_its_degree(degree, level):
    half = 2

    def power(axis):
        return np.array([(mpq(x) - mpq(1, 3)) ** degree for x in axis.tolist()])

    with gmpy2.context(precision=600):
        samples = power(quasi_interpolation.sample_points(level, half, degree))
        found = quasi_interpolation.at_midpoints(quasi_interpolation.coefficients(samples, degree), degree)
        assert abs(found - power((np.arange(-half, half) + 0.5) / 2**level)).max() < 1e-60


@pytest.mark.thorough
@pytest.mark.parametrize(
    "parameters",
    [
        {"density": "jump", "N": 24, "l": 0, "s": 3.0, "delta": 0.9, "beta": "0.6 + 0.4*cos(t)"},  # to 5e-20
        {"density": "cusp", "N": 8, "l": 2, "s": 0.5, "delta": 0.3},
        {"density": "1 + (x1 > x2)", "N": 9, "l": 0, "s": 0.1, "delta": 0.9},
    ],
)
def test_the_printed_reexpansion_meets_the_lemmas_bound_with_little_to_spare(parameters):
    (row,) = bn.verify.run("B.6", construction="printed", **parameters)
    d = 2 if "x2" in parameters["density"] else 1
    assert row.bound == parameters["N"] ** (-(3 * parameters["s"] + 5) / d)
    assert row.bound / 100 < row.error <= row.bound


@pytest.mark.thorough
def test_the_printed_reexpansion_is_a_density_with_enough_terms():
    density = bn.SplineDensity.from_function("bimodal", N=16)
    patch, degree, t_star, _ = theorem_3_1.restart(density, 0.1, 0.1, 1, None, "printed", s=1, delta=0.5)
    assert (degree, t_star) == (39, 1 / 64) and len(patch.shifts) >= t_star**-0.5 * 16**0.25
    assert float(patch.masses(degree).sum()) == pytest.approx(1, abs=1e-9)
    assert float(abs(patch.coefficients).max()) < 1.1 * density.peak


def test_a_least_grid_that_misses_is_refined_or_refused(monkeypatch):
    def terms():
        return len(theorem_3_1.restart(STEP, 0.1, 0.8, 2, None, "least", s=1, delta=0.5).patch.shifts)

    usual = terms()
    monkeypatch.setattr(b6_grid, "_QUARTERS", 1e-3)
    attempts = []
    size = b6_grid.least_grid
    monkeypatch.setattr(b6_grid, "least_grid", lambda *given: attempts.append(given) or size(*given))
    assert terms() <= usual and len(attempts) > 1
    monkeypatch.setattr(b6_grid, "_ATTEMPTS", 1)
    with pytest.raises(bn.TooCostly, match="re-expansion is off by"):
        terms()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"delta": 0.01}, "degree 1803"), ({"N": 1, "l": 0, "t_max": 5.0}, "raise N")],
)
def test_printed_constants_that_make_no_sense_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        bn.verify.run("B.6", construction="printed", **parameters)


@pytest.mark.thorough
def test_a_row_by_formula_says_why_it_has_no_proof():
    arguments = ["verify", "B.2", "--construction", "printed", "--l", 0, "--eps", 0.1, "--points", 48]
    assert "note:" not in command(*arguments).stdout
    assert "note:" in command(*arguments, "--certify").stdout
