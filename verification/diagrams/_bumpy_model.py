"""The fitted model that the diagrams of time bands share."""

import numpy as np

import bspline_nets as bn


def bumpy_model():
    """Fit a spline with bands to rows from a rough density on [-1, 1]."""
    truth = bn.SplineDensity(np.random.default_rng(1).uniform(0.1, 2, 35))
    return bn.fit(truth.sample(100_000, rng=0), support=(-1, 1), N=67, bands=True)
