"""Random numbers for a fit, which gives the same model for the same rows."""

import zlib

import numpy as np


def generator(purpose: str) -> np.random.Generator:
    """A stream of its own for each purpose. With a seed such as 0, it could repeat the one that made a user's data."""
    return np.random.default_rng(zlib.crc32(purpose.encode()))
