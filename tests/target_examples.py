"""A density of each kind, for the tests of the tools that must take them all."""

from functools import cache

import numpy as np

import bspline_nets as bn
from bspline_nets.diffusion.cut_mixture import Components, CutMixture


class TwoBumps(bn.Density):
    """Each of d independent coordinates is -1 or 1, plus normal noise of deviation 1/2."""

    VARIANCE = 0.25

    def __init__(self, d):
        self.d = d

    def diffuse(self, x, scales):
        m = scales.m[:, None]
        variance = m**2 * self.VARIANCE + scales.sigma[:, None] ** 2
        pull = m * x / variance
        log_p = np.logaddexp(pull, -pull) - (x**2 + m**2) / (2 * variance) - np.log(8 * np.pi * variance) / 2
        return log_p.sum(axis=1), (m * np.tanh(pull) - x) / variance

    def draw(self, n, rng):
        return rng.normal(rng.choice([-1.0, 1.0], (n, self.d)), self.VARIANCE**0.5)


@cache
def every_kind():
    rng = np.random.default_rng(0)
    Q = np.linalg.qr(rng.normal(size=(12, 12))).Q
    return {
        "spline": bn.SplineDensity([1, 3], 0),
        "checkerboard": bn.toy("checkerboard"),
        "far mixture": bn.GaussianMixture([1, 3], [1000, 1010]),
        "model": bn.fit(rng.normal([0, 5000], [1, 100], (100, 2))),
        "subspace": bn.SubspaceDensity(bn.toy("ring"), Q[:, :2]),
        "line": bn.SplineDensity([1, 3], 0).on_subspace(Q[:, :1]),
        "rotated": TwoBumps(12).rotated(Q),
        "own class": TwoBumps(100),
        "box": bn.SplineDensity(rng.random((7, 4)), 2, box=[(100, 130), (-1, 1)]),
        "chain": bn.ChainDensity(
            [rng.random(shape) ** 3 for shape in [(1, 6, 2), *[(2, 6, 2)] * 6, (2, 6, 1)]]
        ),
    }


KINDS = [
    "spline",
    "checkerboard",
    "far mixture",
    "model",
    "subspace",
    "line",
    "rotated",
    "own class",
    "box",
    "chain",
]


def cut_normal_laws():
    """Two laws on a line. The first is narrow and cut at both ends, and the second is wider than the noise gets."""
    laws = Components(
        weights=np.array([0.7, 0.3]),
        axes=np.ones((2, 1, 1)),
        centres=np.array([[-0.5], [0.6]]),
        deviations=np.array([[0.2], [1.5]]),
        lower=np.array([[-0.7], [-np.inf]]),
        upper=np.array([[0.0], [np.inf]]),
    )
    return CutMixture(laws)
