"""The float32 pass rounds exactly as a plain loop over NumPy's float32 numbers does."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import bspline_nets as bn
from bspline_nets.network.float32 import float32_pass


def column_by_column(layers, x):
    h = x.astype(np.float32)
    for i, (A, b) in enumerate(layers):
        if i > 0:
            h = np.maximum(h, 0)
        total = np.zeros((len(x), len(b)), np.float32)
        for j in range(A.shape[1]):
            total += h[:, j, None] * A[:, j].astype(np.float32)
        h = total + b.astype(np.float32)
    return h


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 9), min_size=2, max_size=5), st.integers(0, 200), st.integers(0, 99))
def test_the_pass_has_the_bits_of_a_plain_loop(widths, n, seed):
    rng = np.random.default_rng(seed)
    shapes = zip(widths[1:], widths[:-1], strict=True)
    layers = [
        (rng.normal(size=shape) * (rng.random(shape) < 0.6), rng.normal(size=shape[0])) for shape in shapes
    ]
    x = rng.normal(size=(n, widths[0]))
    found = float32_pass(bn.Network(layers), x)
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found, column_by_column(layers, x))


def test_a_relu_hides_neither_nan_nor_overflow():
    net = bn.Network([([[1e30]], [0]), ([[1.0]], [0])])
    np.testing.assert_array_equal(float32_pass(net, [[np.nan], [1e30], [-1]]), [[np.nan], [np.inf], [0]])


def test_points_of_another_width_are_refused():
    with pytest.raises(ValueError, match="shape"):
        float32_pass(bn.identity(2, 2), np.zeros((4, 3)))
