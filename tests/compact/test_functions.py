"""`approximate` with several inputs or outputs. Each reference is written in NumPy, and shares no code with the fit."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import bspline_nets as bn
from bspline_nets.compact import Builder, TooFine, approximate, square
from bspline_nets.compact.functions import sampling

SQUARE = [(0, 1), (0, 1)]
CUBE = [(0, 1), (0, 1), (0, 1)]


def franke(points):
    x, y = 9 * points.T
    return (
        0.75 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def largest_error(net, f, near=None, count=100_000):
    """Measure on the box and its faces, and at all distances from a point, which by default is the lowest corner."""
    rng = np.random.default_rng(1)
    lo, hi = np.transpose(net.about.domain)
    shape = (count, len(lo))
    spread = lo + (hi - lo) * rng.uniform(-0.05, 1.05, shape)
    offsets = (hi - lo) * rng.normal(size=shape) * 10 ** rng.uniform(-10, -1, (count, 1))
    x = np.clip(np.vstack([spread, (lo if near is None else near) + offsets]), lo, hi)
    return abs(net(x) - f(x).reshape(len(x), -1)).max()


@pytest.fixture(scope="module")
def polar():
    return approximate(["x1 cos(x2)", "x1 sin(x2)"], [(0, 2), (0, 3)], 1e-3)


@pytest.mark.parametrize(
    ("eps", "most_weights"), [(1e-4, 3000), pytest.param(1e-8, 9000, marks=pytest.mark.slow)]
)
def test_frankes_function(eps, most_weights):
    net = approximate(franke, SQUARE, eps)
    error = largest_error(net, franke)
    assert most_weights >= net.size.S
    assert eps / 4 < error <= eps
    assert net.about.parameters["evidence"] == "sampled"
    assert net.about.parameters["measured_error"] == pytest.approx(error, rel=0.3)


@pytest.mark.thorough
@settings(max_examples=3)
@given(st.integers(0, 2**32), st.integers(2, 3), st.integers(1, 3), st.floats(1, 4))
def test_random_waves_are_within_eps_in_each_output(seed, n_inputs, n_outputs, digits):
    rng = np.random.default_rng(seed)
    frequencies = rng.normal(size=(n_inputs, n_outputs))
    box = np.sort(rng.uniform(-2, 2, (n_inputs, 2)))

    def waves(x):
        return np.sin(x @ frequencies) * x[:, :1]

    net = approximate(waves, box, 10**-digits)
    assert (net.n_inputs, net.n_outputs) == (n_inputs, n_outputs)
    assert largest_error(net, waves, count=20_000) <= 10**-digits


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("formula", "reference", "most_weights"),
    [
        ("3", lambda x: np.full(len(x), 3.0), 1),
        ("x1 + x2", lambda x: x.sum(axis=1), 15),
        ("x1 x2", lambda x: x.prod(axis=1), 220),
        ("exp(x2)", lambda x: np.exp(x[:, 1]), 500),
        ("abs(x1 - 0.3) x2", lambda x: abs(x[:, 0] - 0.3) * x[:, 1], 250),
    ],
)
def test_a_simple_function_gets_a_small_network(formula, reference, most_weights):
    net = approximate(formula, SQUARE, 1e-8)
    assert most_weights >= net.size.S
    assert largest_error(net, reference, near=[0.3, 0.5]) <= 1e-8


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("f", "box", "eps"),
    [
        (lambda x: np.sin(x[:, 0] - 1e9) * x[:, 1], [(1e9, 1e9 + 3), (0, 1)], 1e-4),
        (lambda x: np.sin(1e200 * x[:, 0]) * np.cos(1e-200 * x[:, 1]), [(0, 3e-200), (0, 1e200)], 1e-3),
        (lambda x: 1e200 * np.exp(x.prod(axis=1)), SQUARE, 1e197),
        (lambda x: np.column_stack([1e9 + 1e3 * x.prod(axis=1), 1e-6 * x[:, 0]]), SQUARE, 1e-3),
        (lambda x: np.sqrt(x.sum(axis=1)), SQUARE, 1e-2),
        (lambda x: x.prod(axis=1) + 8e-4 * (x[:, 0] > 0.3), SQUARE, 1e-3),  # The jump is less than eps.
        pytest.param(lambda x: np.sin(16 * np.pi * x).prod(axis=1), SQUARE, 1e-3, marks=pytest.mark.slow),
        pytest.param(lambda x: np.sqrt(x.sum(axis=1)), SQUARE, 1e-4, marks=pytest.mark.slow),
        pytest.param(lambda x: np.exp(x.prod(axis=1)), CUBE, 1e-8, marks=pytest.mark.slow),
    ],
)
def test_unfriendly_functions(f, box, eps):
    assert largest_error(approximate(f, box, eps), f) <= eps


def test_a_formulas_narrow_ridge_is_found():
    net = approximate("x1 x2 + x2 exp(-1e14 (x1 - 0.6137)^2)", SQUARE, 1e-2)

    def ridge(x):
        return x.prod(axis=1) + x[:, 1] * np.exp(-1e14 * (x[:, 0] - 0.6137) ** 2)

    assert largest_error(net, ridge, near=[0.6137, 0.9]) <= 1e-2


@pytest.mark.thorough
@pytest.mark.parametrize("n_inputs", [2, pytest.param(3, marks=pytest.mark.slow)])
@settings(max_examples=2)
@given(st.integers(0, 2**32), st.floats(3, 5), st.sampled_from([-1, 0.015]))
def test_a_formulas_narrow_spike_is_found(n_inputs, seed, decades, height):
    centre = np.random.default_rng(seed).random(n_inputs)
    steepness = 100**decades
    distance = " + ".join(f"(x{a + 1} - {c!r})^2" for a, c in enumerate(centre.tolist()))
    net = approximate(f"x1 x2 + {height}*exp(-{steepness!r}*({distance}))", CUBE[:n_inputs], 1e-2)

    def spike(x):
        return x[:, 0] * x[:, 1] + height * np.exp(-steepness * ((x - centre) ** 2).sum(axis=1))

    assert largest_error(net, spike, near=centre) <= 1e-2


@pytest.mark.slow
def test_a_root_that_is_singular_on_three_faces():
    net = approximate("(x1 x2 x3)^(1/3)", CUBE, 1e-2)
    assert largest_error(net, lambda x: np.cbrt(x.prod(axis=1)), near=[1, 1, 0]) <= 1e-2


def test_a_bump_that_only_the_search_finds_goes_back_into_the_grid(monkeypatch):
    def bump(x):
        return np.exp(-2e4 * ((x - [0.3137, 0.6812]) ** 2).sum(axis=1))

    monkeypatch.setattr(sampling, "_spread_points", lambda function, rng: function.lo[None])
    assert largest_error(approximate(bump, SQUARE, 1e-2), bump, near=[0.3137, 0.6812]) <= 1e-2


@pytest.mark.parametrize(
    ("f", "interval", "evidence"),
    [
        (["sin(x)", "x1^2"], (0, 2), "enclosed"),
        ("sin(x1); x1^2", [(0, 2)], "enclosed"),
        (lambda x: np.column_stack([np.sin(x), x**2]), (0, 2), "sampled"),
        (lambda x: np.column_stack([np.sin(x[:, 0]), x[:, 0] ** 2]), [(0, 2)], "sampled"),
    ],
)
def test_one_input_with_several_outputs(f, interval, evidence):
    net = approximate(f, interval, 1e-5)
    assert largest_error(net, lambda x: np.hstack([np.sin(x), x**2]), count=10_000) <= 1e-5
    assert net.about.parameters["evidence"] == evidence


@pytest.mark.parametrize(
    ("f", "box", "eps", "kind", "message"),
    [
        ("x2 (x1 > 0.3)", SQUARE, 1e-3, TooFine, r"jumps by .* near x = \[0\.(3|29999)"),
        ("x1 x2", SQUARE, 1e-15, TooFine, "ask for more than 1e-12"),
        (lambda x: abs(x[:, 0] - x[:, 1]), SQUARE, 1e-5, bn.TooCostly, "write f in a Builder"),
        ("exp(-1e12 (x1 - x2)^2)", SQUARE, 1e-3, bn.TooCostly, "a spike could hide"),
        ("log(x1 + x2)", SQUARE, 1e-3, ValueError, r"not finite at x = \[0.0, 0.0\]"),
        ("x1", SQUARE * 2, 1e-3, ValueError, "at most 3 inputs"),
        ("x3", SQUARE, 1e-3, ValueError, "3 inputs, but got 2 intervals"),
        ("x1 x2", (0, 1), 1e-3, ValueError, r"2 inputs, but got 1 interval;.*\[\(0, 1\), \(0, 1\)\]"),
        ("x y", (0, 1), 1e-3, ValueError, "one for each input.*call the inputs x1, x2"),
        ("x1", [(0, 0, 0), (1, 1, 1)], 1e-3, ValueError, "one for each input"),
        ("x1", [(0, 1), (1, 0)], 1e-3, ValueError, "lo < hi"),
        ("x1", [(1e15, 1e15 + 1), (0, 1)], 1e-3, ValueError, "shift or scale x1"),
        (lambda x: x[0] * x[1], SQUARE, 1e-3, ValueError, r"x1 is x\[:, 0\]"),
        (
            lambda x, y: x * y,
            SQUARE,
            1e-3,
            TypeError,
            r"^f is given one NumPy array.*g\(x\[:, 0\], x\[:, 1\]\)",
        ),
        (lambda x, y: x * y, (0, 1), 1e-3, TypeError, "^f is given one NumPy array"),
        (np.hypot, SQUARE, 1e-3, TypeError, "^f is given one NumPy array"),
        (lambda x: np.tile(x, 40), SQUARE, 1e-3, ValueError, "80 outputs"),
        ([np.sin, np.cos], SQUARE, 1e-3, ValueError, "one callable"),
        (None, SQUARE, 1e-3, ValueError, "one callable"),
    ],
)
def test_a_refusal_names_its_cause(f, box, eps, kind, message):
    with pytest.raises(kind, match=message):
        approximate(f, box, eps)


def test_a_density_of_two_arguments_is_refused_in_the_same_words():
    with pytest.raises(TypeError, match=r"^f is given one NumPy array"):
        bn.SplineDensity.from_function(lambda x, y: 2 + x * y, 2)


def test_a_saved_network_is_checked_against_its_formulas(polar, tmp_path):
    polar.save(tmp_path / "polar.npz")
    loaded = bn.load(tmp_path / "polar.npz")
    assert loaded.about == polar.about
    assert [row.status for row in bn.verify.check_network(loaded)] == ["pass"]

    swapped = polar.about.parameters | {"f": ["x1 cos(x2)", "x1 sin(1.001 x2)"]}
    wrong = bn.Network.from_graph(polar.graph, polar.about._replace(parameters=swapped))
    assert [row.status for row in bn.verify.check_network(wrong)] == ["fail"]


def test_the_commands_flat_parameters_build_the_same_network(polar):
    built = bn.verify.build("approximate", f="x1 cos(x2); x1 sin(x2)", interval=[0, 2, 0, 3], eps=1e-3)
    assert (built.size, built.about) == (polar.size, polar.about)


def test_a_builder_can_go_on_from_its_outputs(polar):
    builder = Builder((0, 2), (0, 3))
    point = polar(builder.inputs)
    assert point.bound < 2.5
    squared_radius = builder.network(square(point, 1e-4).sum())
    x = np.random.default_rng(0).uniform(0, [2, 3], (1000, 2))
    assert abs(squared_radius(x) - x[:, :1] ** 2).max() < 6e-3
    assert squared_radius.about.parameters["evidence"] == "sampled"
