"""The folded score network: its tails, its other quantities, splines on any box, and its parts."""

import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from oracles import forward
from scipy import special, stats
from target_examples import cut_normal_laws

import bspline_nets as bn
from bspline_nets import compact
from bspline_nets.compact.scores.folded import least_size
from bspline_nets.compact.scores.folded.folding import FADE, Fold, coefficients
from bspline_nets.compact.scores.folded.softmax import Softmax
from bspline_nets.lemmas.scores.request import ScoreRequest

seeds = st.integers(0, 2**32)


def folded(density, eps, t_min, t_max, schedule=None, quantity="score"):
    return compact.score(density, eps, t_min, t_max, schedule, quantity, method="folded")


def output(net, x, t):
    return net(np.column_stack([x, np.full(len(x), t)]))


def histogram_truth(heights, box, x, m, sigma):
    """The density at x (n,), and the means of z and of x_0 given x, from the normal law's own formulas."""
    edges = np.linspace(*box, len(heights) + 1)
    heights = heights / (heights @ np.diff(edges))
    z = (x[:, None] - m * edges) / sigma
    # Each cell's probability is taken in the nearer tail, where it keeps its digits.
    within = np.where(z[:, 1:] > 0, np.diff(special.ndtr(-z)), -np.diff(special.ndtr(z)))
    p = within @ heights / m
    noise = np.diff(stats.norm.pdf(z)) @ heights / m / np.maximum(p, 1e-300)
    return p, noise, (x - sigma * noise) / m


def histogram_error(net, heights, box, t):
    """Integrate the squared error on a grid that reaches far into every tail, which draws would not."""
    m, sigma, _ = (float(scale) for scale in net.schedule.scales(np.array(t)))
    edges = m * np.linspace(*box, len(heights) + 1)
    near_edges = edges[:, None] + sigma * np.linspace(-8, 8, 65)
    x = np.union1d(near_edges, np.linspace(edges[0], edges[-1], 200))
    p, noise, x0 = histogram_truth(heights, box, x, m, sigma)
    quantity = net.about.parameters["quantity"]
    # The velocity is that of "flow".
    true = {
        "score": -noise / sigma,
        "noise": noise,
        "x0": x0,
        "v": m * noise - sigma * x0,
        "velocity": noise - x0,
    }
    errors = (output(net, x, t)[:, 0] - true[quantity]) * (sigma if quantity == "score" else 1)
    return math.sqrt(np.trapezoid(p * errors**2, x))


@pytest.mark.thorough
def test_gaps_and_a_tall_peak_keep_the_bound_in_their_tails():
    heights = np.array([1, 0, 0, 1e-4, 0, 1e3, 0, 1e-8])
    eps = 1e-3
    net = folded(bn.SplineDensity(heights, degree=0), eps, 1e-6, 10)
    times = [1e-6, 10, *np.ravel(net.about.parameters["switches"])]
    assert max(histogram_error(net, heights, (-1, 1), t) for t in times) <= eps / 2


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("quantity", "schedule", "box", "t_max"),
    [
        ("score", None, (40, 47), 20),
        ("noise", "edm", (-0.003, 0.001), 80),
        ("x0", "flow", (0, 255), 1 - 1e-6),
        pytest.param("v", "cosine", (-1, 1), 1 - 1e-6, marks=pytest.mark.slow),
        ("velocity", "flow", (-3, 1), 1 - 1e-6),
    ],
)
def test_eps_bounds_each_quantity_on_any_box(quantity, schedule, box, t_max):
    heights = np.array([3.0, 0, 1, 2, 0.5])
    eps = 0.02
    net = folded(bn.SplineDensity(heights, degree=0, box=box), eps, 1e-3, t_max, schedule, quantity)
    times = np.append(np.geomspace(1e-3, t_max, 12), t_max * np.array([0.8, 0.95, 0.999]))
    assert max(histogram_error(net, heights, box, t) for t in times) <= eps


@pytest.mark.thorough
@pytest.mark.parametrize(
    "density",
    [
        cut_normal_laws(),
        bn.SplineDensity([1, 5, 2, 0, 1], degree=2).on_subspace([[0.6], [0.8]]),
        pytest.param(
            bn.SplineDensity.from_function("(x > 4) + x/10", N=24, degree=1, box=(2, 7)),
            marks=pytest.mark.slow,
        ),
        pytest.param(bn.SplineDensity.from_image([[1, 0, 4], [2, 3, 0]]), marks=pytest.mark.slow),
    ],
)
def test_the_velocity_holds_up_to_m_equal_to_0(density):
    eps = 0.02
    net = folded(density, eps, 0.01, 1, "flow", "velocity")
    for t in (0.01, 0.03, 0.1, 0.3, 0.6, 0.9, 0.999, 1):
        x = density.sample(200, t, net.schedule, rng=0)
        errors = output(net, x, t) - density.predict(x, t, net.schedule, "velocity")
        assert math.sqrt((errors**2).sum(axis=1).mean()) <= eps


def test_too_fine_an_x0_is_refused_with_an_eps_in_the_data_s_units():
    def smallest(width):
        with pytest.raises(compact.TooFine, match="the smallest is") as refusal:
            folded(bn.SplineDensity([1, 2], degree=0, box=(-width, width)), 1e-9, 0.1, 50, None, "x0")
        return float(str(refusal.value).split()[-1])

    assert smallest(100) == pytest.approx(100 * smallest(1), rel=0.1)


@pytest.mark.thorough
def test_far_from_a_box_with_gaps_every_circuit_points_back():
    density = bn.SplineDensity([0, 0, 1, 0, 0, 0, 0, 0, 3, 0], box=(5, 6))
    net = folded(density, 0.01, 1e-6, 10)
    for t in np.geomspace(1e-6, 10, 15):
        m, sigma, _ = net.schedule.scales(np.array(t))
        away = sigma * np.geomspace(8, 1e6, 9)
        pulls = sigma * output(net, np.append(5 * m - away, 6 * m + away), t)[:, 0]
        assert pulls[:9].min() > 1 and pulls[9:].max() < -1
        assert np.abs(pulls).max() <= 1.02 * math.sqrt(2 * math.log(2 / 0.01**2))


@pytest.mark.slow
@settings(max_examples=10)
@given(seeds)
def test_least_size_is_below_the_size(seed):
    rng = np.random.default_rng(seed)
    degree = int(rng.integers(4))
    values = 1.0 * (rng.random(int(rng.integers(1, 40)) + degree) < rng.random())
    values[len(values) // 2] = 1
    t_min = 10 ** rng.uniform(-8, 0)
    request = (
        bn.SplineDensity(values, degree),
        10 ** rng.uniform(-3, -1),
        t_min,
        t_min * 10 ** rng.uniform(0.1, 4),
    )
    assert 0 < least_size(ScoreRequest(*request, None)) <= folded(*request).size.S


@settings(max_examples=10)
@given(seeds)
def test_groups_read_the_coefficients_of_their_own_members(seed):
    rng = np.random.default_rng(seed)
    group = int(rng.integers(1, 5))
    period = group * int(rng.integers(3, 6))
    dense = rng.random((40, 40)) * (rng.random((40, 40)) < 0.5)
    builder = compact.Builder((0, 60), (0, 60))
    folds = [Fold(u, period, (1 - period) / 2, group) for u in builder.inputs]
    found = coefficients(folds, np.argwhere(dense), dense[dense > 0])
    net = builder.network(found, *(fold.is_running_back for fold in folds))

    u = rng.uniform(0, 60, 2)
    values, is_running_back = np.split(forward(net.layers(), u[None])[0], [period**2])
    first_members = np.arange(0, period, group)
    block, rise = np.divmod(u[:, None] - first_members - (1 - period) / 2, period)
    is_rising = rise <= period - 1
    is_running_back = is_running_back.reshape(2, -1)
    np.testing.assert_allclose(is_running_back[~is_rising], 1)
    np.testing.assert_allclose(is_running_back[(rise > FADE) & (rise < period - 1 - FADE)], 0)

    served = (np.arange(period) + period * block.repeat(group, axis=1)).astype(int)
    true = np.pad(dense, 60)[np.ix_(*served + 60)]
    valid = np.ix_(*is_rising.repeat(group, axis=1))
    np.testing.assert_allclose(values.reshape(period, period)[valid], true[valid], atol=1e-9)


def test_a_softmax_keeps_its_accuracy_however_low_the_logs_are():
    builder = compact.Builder(*[(-500, 0)] * 3, *[(-1, 1)] * 3)
    logs, values = builder.inputs.reshape(2, 3)
    softmax = Softmax(logs, 1e-4, 1e-4)
    net = builder.network(softmax.average(values[:, None]), softmax.log_total())
    rng = np.random.default_rng(0)
    logs = rng.uniform(-480, 0, (500, 1)) - rng.uniform(0, 12, (500, 3))
    values = rng.uniform(-1, 1, (500, 3))
    average, log_total = forward(net.layers(), np.hstack([logs, values])).T
    np.testing.assert_allclose(average, (special.softmax(logs, axis=1) * values).sum(axis=1), atol=5e-4)
    np.testing.assert_allclose(log_total, special.logsumexp(logs, axis=1), atol=5e-4)
