"""Mixtures of cut normal laws in mpmath, and a user's view of a density.

Only the density is written out. Its derivatives are differences, and x0 is Tweedie's formula, in so many digits that
no cancellation matters. So these share no formula with the package's closed forms.
"""

from typing import NamedTuple

import mpmath as mp
import numpy as np

import bspline_nets as bn
from bspline_nets.diffusion.cut_mixture import Components, CutMixture
from bspline_nets.diffusion.frame import Frame

DIGITS = 220
STEP = mp.mpf(10) ** -45
NO_DATA = mp.mpf(10) ** -60  # stands for m = 0


class UsersClass(bn.Density):
    """A density of which only `d`, `diffuse` and `draw` are known."""

    def __init__(self, hidden):
        self.hidden = hidden
        self.d = hidden.d

    def diffuse(self, x, scales):
        return self.hidden.diffuse(x, scales)

    def draw(self, n, rng):
        return self.hidden.draw(n, rng)


def cut_line(weights, directions, centres, deviations, lower, upper):
    """A `CutMixture` on a line, from a list of each of its components' fields."""
    axes, *columns = (
        np.array(field, float)[:, None] for field in (directions, centres, deviations, lower, upper)
    )
    return CutMixture(Components(np.array(weights, float), axes[:, :, None], *columns))


class Truth(NamedTuple):
    score: np.ndarray
    x0: np.ndarray
    hessian: np.ndarray
    x0_jacobian: np.ndarray


def normal_mass(lo, hi):
    return mp.ncdf(-lo) - mp.ncdf(-hi) if lo > 0 else mp.ncdf(hi) - mp.ncdf(lo)


def cut_density(x, m, sigma, centre, deviation, lower, upper):
    variance = (m * deviation) ** 2 + sigma**2
    uncut = mp.npdf(x, m * centre, mp.sqrt(variance))
    if lower == -mp.inf and upper == mp.inf:
        return uncut
    mean = (m * deviation**2 * x + sigma**2 * centre) / variance
    spread = deviation * sigma / mp.sqrt(variance)
    inside = normal_mass((lower - mean) / spread, (upper - mean) / spread)
    return uncut * inside / normal_mass((lower - centre) / deviation, (upper - centre) / deviation)


def components(density):
    """Each component's weight, axes, and the centre, deviation and ends along each axis."""
    if isinstance(density, bn.GaussianMixture):
        for weight, mean, variance in zip(density.weights, density.means, density.variances, strict=True):
            laws = [(mp.mpf(centre), mp.sqrt(variance), -mp.inf, mp.inf) for centre in mean]
            yield weight, np.eye(density.d), laws
        return
    for weight, (_, axes, *by_axis) in zip(
        density.weights, zip(*density.components, strict=True), strict=True
    ):
        axes = np.array(
            [column / mp.norm(column) for column in axes.T * mp.mpf(1)]
        ).T  # 0.6 and 0.8 are rounded
        yield weight, axes, [tuple(map(mp.mpf, law)) for law in zip(*by_axis, strict=True)]


def exact_scales(scales):
    """The m and sigma of one time. Near m = 1, its fall holds more of m's digits than m does."""
    m, sigma, fall = (mp.mpf(field.item()) for field in scales)
    return (1 - fall if m > 0.5 else m or NO_DATA), sigma


def exact_derivatives(density, point, m, sigma):
    """The `Truth` at one point, in mpmath's numbers."""
    parts = list(components(density))

    def log_p(x):
        return mp.log(
            sum(
                weight
                * mp.fprod(cut_density(u, m, sigma, *law) for u, law in zip(x @ axes, laws, strict=True))
                for weight, axes, laws in parts
            )
        )

    def gradient(f, x):
        return np.array([(f(x + step) - f(x - step)) / (2 * STEP) for step in np.eye(len(x)) * STEP])

    x = np.array([mp.mpf(value) for value in point])
    score = gradient(log_p, x)
    hessian = gradient(lambda y: gradient(log_p, y), x)
    return Truth(score, (x + score * sigma**2) / m, hessian, (np.eye(len(x)) + hessian * sigma**2) / m)


def truth(density, x, scales):
    """The `Truth` at points (n, d) and one time, in float64."""
    with mp.workdps(DIGITS):
        found = [exact_derivatives(density, point, *exact_scales(scales)) for point in x]
        return Truth(*(np.array(field).astype(float) for field in zip(*found, strict=True)))


def normal_tail_masses(mixture, x, scales):
    """The masses below and above points (n,), for a `GaussianMixture` on a line."""
    with mp.workdps(40):
        m, sigma = exact_scales(scales)
        parts = [(weight, *law[:2]) for weight, _, (law,) in components(mixture)]
        return np.array(
            [
                [
                    sum(w * mp.ncdf(side * (mp.mpf(u) - m * c) / mp.hypot(m * s, sigma)) for w, c, s in parts)
                    for u in x
                ]
                for side in (1, -1)
            ],
            float,
        )


def cut_tail_masses(mixture, point, scales):
    """The masses below and above one point, for a `CutMixture` on a line, by integrating over the data."""
    with mp.workdps(25):
        m, sigma = exact_scales(scales)
        masses = [0, 0]
        for weight, axes, (law,) in components(mixture):
            direction = int(axes[0, 0])
            for which, side in enumerate((direction, -direction)):
                masses[which] += weight * _cut_tail(side, direction * mp.mpf(point), m, sigma, *law)
        return np.array(masses, float)


def _cut_tail(side, x, m, sigma, centre, deviation, lower, upper):
    kept = normal_mass((lower - centre) / deviation, (upper - centre) / deviation)
    lower = max(lower, centre - 60 * deviation)
    upper = min(upper, centre + 60 * deviation)

    def integrand(u):
        return mp.npdf(u, centre, deviation) * mp.ncdf(side * (x - m * u) / sigma) / kept

    # The integrand changes fastest at its ends, where the noise crosses x, and around x_0's mean given x.
    variance = (m * deviation) ** 2 + sigma**2
    places = [lower, upper, centre, x / m, (m * deviation**2 * x + sigma**2 * centre) / variance]
    length = deviation * sigma / mp.sqrt(variance)
    steps = [0] + [sign * length * 4.0**k for k in range(-2, 3) for sign in (1, -1)]
    edges = sorted({min(max(place + step, lower), upper) for place in places for step in steps})
    top = max(map(integrand, edges))  # mpmath's tolerance is absolute
    return top * mp.quad(lambda u: integrand(u) / top, edges, method="gauss-legendre")


def skewed_model():
    """A model that is one normal law, in a turned and stretched frame; and its mean and covariance in data's units."""
    turn = np.array([[0.6, -0.8], [0.8, 0.6]])
    frame = Frame(turn, centre=np.array([500.0, -20.0]), half_width=np.array([30.0, 2.0]))
    no_end = np.full((1, 2), np.inf)
    normal = Components(
        np.ones(1), turn.T[None], np.array([[0.2, -0.1]]), np.array([[0.3, 0.1]]), -no_end, no_end
    )
    model = bn.Model(
        [], np.zeros(1), frame, {"columns": ["a", "b"]}, normal, np.tile([-np.inf, np.inf], (2, 1))
    )
    to_data = turn * frame.half_width @ turn.T
    mean = to_data @ normal.centres[0] + turn @ frame.centre
    return model, mean, to_data * normal.deviations**2 @ to_data.T
