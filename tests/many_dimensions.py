"""A law in many dimensions that is not normal, written as a user would write it."""

import numpy as np

import bspline_nets as bn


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
