"""The diffusion of B-splines in mpmath, from truncated powers and with enough digits to survive their cancellation."""

import itertools
import math
from functools import cache, partial
from typing import NamedTuple

import mpmath
import numpy as np

import bspline_nets as bn

DIGITS = 260


class Posterior(NamedTuple):
    """log p and its derivatives at one point, and the mean of x_0 there with its Jacobian."""

    log_p: float
    score: np.ndarray
    hessian: np.ndarray
    x0: np.ndarray
    x0_jacobian: np.ndarray


@cache
def _tail(z, count):
    """The integrals of z^n phi(z), outwards from z."""
    moments = [mpmath.ncdf(-abs(z)) * mpmath.sign(z or 1), mpmath.npdf(z)]
    for n in range(2, count):
        moments.append(z ** (n - 1) * mpmath.npdf(z) + (n - 1) * moments[n - 2])
    return moments


@cache
def factor_moments(x, m, sigma, degree, origin, side, shift, lo, hi):
    """Integrate z^q N((y - origin) / side - shift) against the law of x given y, for q < 3 and z = (m y - x) / sigma.

    The B-spline is cut to the cells from lo to hi.
    """
    count = degree + 3
    totals = [0, 0, 0]
    for i in range(degree + 1):
        ends = max(shift + i, lo), min(shift + degree + 1, hi)
        a, b = ((m * (origin + end * side) - x) / sigma for end in ends)
        if ends[0] >= ends[1]:
            continue
        whole = [(a < 0 <= b) * (n % 2 == 0) * mpmath.fac2(n - 1) for n in range(count)]
        moments = [u - v + w for u, v, w in zip(_tail(a, count), _tail(b, count), whole, strict=True)]
        jump = (-1) ** i * math.comb(degree + 1, i) / (math.factorial(degree) * m)
        from_knot = (x / m - origin) / side - shift - i
        for n, q in np.ndindex(degree + 1, 3):
            power = math.comb(degree, n) * (sigma / m / side) ** n * from_knot ** (degree - n)
            totals[q] += jump * power * moments[n + q]
    return totals


def posterior(total, x, m, sigma):
    """Describe the law from ``total(powers)``, its integral with these powers of z along the axes."""
    d = len(x)
    unit = np.eye(d, dtype=int)
    p = total(0 * unit[0])
    mean = np.array([total(unit[a]) / p for a in range(d)])
    second = np.array([[total(unit[a] + unit[b]) / p for b in range(d)] for a in range(d)])
    covariance = second - np.outer(mean, mean)
    return Posterior(
        log_p=float(mpmath.log(p)),
        score=(mean / sigma).astype(float),
        hessian=((covariance - unit) / sigma**2).astype(float),
        x0=((np.array(x) + mean * sigma) / m).astype(float),
        x0_jacobian=(covariance / m).astype(float),
    )


def _exact(x, m, sigma):
    return [mpmath.mpf(value) for value in x], mpmath.mpf(m), mpmath.mpf(sigma)


def _uniform_axis(x, m, sigma, degree, count, ends):
    """The moments (count, 3) of an axis's B-splines, and their masses."""
    cells = count - degree
    lo, hi = map(mpmath.mpf, ends)
    side = (hi - lo) / cells
    moments = [factor_moments(x, m, sigma, degree, lo, side, i - degree, 0, cells) for i in range(count)]

    def below(u):  # the B-spline's mass below u
        terms = [
            (-1) ** i * math.comb(degree + 1, i) * max(u - i, 0) ** (degree + 1) for i in range(degree + 2)
        ]
        return mpmath.mpf(sum(terms)) / math.factorial(degree + 1)

    masses = [side * (below(count - i) - below(degree - i)) for i in range(count)]
    return np.array(moments, object), np.array(masses)


@mpmath.workdps(DIGITS)
def of_patches(density, x, m, sigma):
    """For a spline on the cube, from its terms."""
    x, m, sigma = _exact(x, m, sigma)

    def total(powers):
        return sum(
            coefficient
            * math.prod(
                factor_moments(
                    x[a], m, sigma, density.degree, 0, mpmath.mpf(2) ** -k, shift[a], lo[a], hi[a]
                )[q]
                for a, q in enumerate(powers)
            )
            for (k, lo, hi), shifts, coefficients in density.patches
            for shift, coefficient in zip(shifts.tolist(), coefficients.tolist(), strict=True)
        )

    return posterior(total, x, m, sigma)


@mpmath.workdps(DIGITS)
def of_array(coefficients, degree, box, x, m, sigma):
    """For the spline that has these coefficients on a box."""
    x, m, sigma = _exact(x, m, sigma)
    axes = [
        _uniform_axis(x[a], m, sigma, degree, count, box[a]) for a, count in enumerate(coefficients.shape)
    ]

    def contracted(vectors):
        result = coefficients.astype(object)
        for vector in reversed(vectors):
            result = result @ vector
        return result

    mass = contracted([masses for _, masses in axes])
    return posterior(
        lambda powers: contracted([axes[a][0][:, q] for a, q in enumerate(powers)]) / mass, x, m, sigma
    )


@mpmath.workdps(DIGITS)
def of_cores(cores, degree, box, x, m, sigma):
    """For the tensor train that has these cores on a box."""
    x, m, sigma = _exact(x, m, sigma)
    axes = [_uniform_axis(x[a], m, sigma, degree, core.shape[1], box[a]) for a, core in enumerate(cores)]
    by_spline = [core.astype(object).transpose(0, 2, 1) for core in cores]
    matrices = [core @ moments for core, (moments, _) in zip(by_spline, axes, strict=True)]

    def product(factors):
        *_, last = itertools.accumulate(factors, np.matmul)
        return last[0, 0]

    mass = product([core @ masses for core, (_, masses) in zip(by_spline, axes, strict=True)])
    return posterior(
        lambda powers: product([matrices[a][..., q] for a, q in enumerate(powers)]) / mass, x, m, sigma
    )


def assert_matches(density, truth, x, m, sigma, slack=1.0):
    """Hold all that a density says at one point to 1e-10, in the units of the noise and of the box."""
    point = np.array([x], float)
    scales = bn.Scales.of(m, sigma)
    v = np.linspace(1, -0.7, len(x))
    size = np.abs(density.box).max()
    log_p, score = density.diffuse(point, scales)
    slopes = density.denoise_slopes(point, scales, v[None])
    close = partial(np.testing.assert_allclose, rtol=1e-10 * slack)

    close(log_p[0], truth.log_p, atol=1e-10 * slack, rtol=1e-14 * slack)
    close(sigma * score[0], sigma * truth.score, atol=1e-10 * slack)
    close(density.denoise(point, scales).x0[0], truth.x0, atol=1e-10 * slack * size)
    # A second derivative is a difference of two terms, each as large as the squared score.
    steepness = max(1, sigma * np.abs(truth.score).max()) ** 2
    close(sigma**2 * slopes.score[0], sigma**2 * truth.hessian @ v, atol=1e-10 * slack * steepness)
    close(
        sigma**2 * density.laplacian(point, scales),
        sigma**2 * np.trace(truth.hessian),
        atol=1e-10 * slack * steepness,
    )
    usual_slope = min(1 / m, m * size**2 / sigma**2)
    close(slopes.x0[0], truth.x0_jacobian @ v, atol=1e-10 * slack * steepness * usual_slope)


class Case(NamedTuple):
    """An unfriendly box, time and point, for B-splines on so many cells."""

    box: np.ndarray
    x: list
    m: float
    sigma: float

    @classmethod
    def drawn(cls, cells, rng):
        d = len(cells)
        lo = 3 * rng.normal(size=d)
        box = np.column_stack([lo, lo + 10 ** rng.uniform(-1, 1, d)])
        sides = np.ptp(box, axis=1) / cells
        # The method changes where the noise is one to three cells wide.
        tau = sides[0] * 10 ** rng.choice([rng.uniform(-2, 0), rng.uniform(-0.2, 0.7), rng.uniform(0, 12)])
        m = rng.choice([1, 1 / math.hypot(1, tau)])
        y = lo + sides * rng.choice([rng.integers(0, cells + 1), rng.uniform(0, cells)])
        x = m * (y + tau * rng.choice([0, 1, 4, 30, 300]) * rng.normal(size=d))
        return cls(box, x.tolist(), m, m * tau)


def rough(shape, zeros, rng):
    """Coefficients over eight decades, of which about the given share is 0."""
    return 10 ** rng.uniform(-rng.choice([1, 8]), 0, shape) * (rng.random(shape) >= zeros)
