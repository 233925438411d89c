"""Lazy carries against exact rationals."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from oracles import exact_forward

import bspline_nets as bn
from bspline_nets.engine import multiprecision
from bspline_nets.engine.lazy_tape import LazyTape, run_lazily
from bspline_nets.engine.limbs import DIGIT_BITS
from bspline_nets.engine.rounding import RoundingBound
from bspline_nets.network.tracing import trace
from bspline_nets.paper.f6_multiplier import signed_product

FRACTION = 8  # digits, as in the literal score networks
UNIT = Fraction(1, 2 ** (DIGIT_BITS * FRACTION))


def value_of(digits):
    return UNIT * sum(int(digit) << (DIGIT_BITS * k) for k, digit in enumerate(digits))


def rational_pass(layers, values):
    for index, (A, b) in enumerate(layers):
        values = [max(value, 0) for value in values] if index else values
        values = [
            Fraction(bias)
            + sum(Fraction(weight) * value for weight, value in zip(row, values, strict=True) if weight)
            for row, bias in zip(A, b, strict=True)
        ]
    return values


def errors_in_bounds(net, pool):
    """Run each pair of consecutive numbers, and give the errors of the calls that fit, over the rounding bound."""
    program = trace(net.graph)
    (tape,) = program.tapes
    reads = np.arange(len(pool), dtype=np.int32).reshape(-1, 2)
    results = np.zeros((len(reads), net.n_outputs, pool.shape[1]), np.int32)
    left_out = run_lazily(LazyTape.expand(tape, FRACTION), pool, reads, results)

    layers = [(A.toarray(), b) for A, b in net.layers()]
    bound = UNIT * Fraction(2 ** RoundingBound(program).fixed)
    return [
        abs(value_of(found) - exact) / bound
        for call in np.flatnonzero(~left_out)
        for found, exact in zip(
            results[call], rational_pass(layers, [value_of(row) for row in pool[reads[call]]]), strict=True
        )
    ]


def random_numbers(rng, count):
    pool = np.zeros((count, FRACTION + 3), np.int32)
    pool[:, :FRACTION] = rng.integers(-(2**23), 2**23, (count, FRACTION))
    return pool


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_deep_dyadic_layers_are_right_to_the_last_digits(seed):
    rng = np.random.default_rng(seed)
    # The weights' sizes sum to at most 1 in each row, so the values stay small and the rounding bound stays tight.
    weights = [-0.5, -0.25, 0.25, 0.5]
    net = bn.Network([(rng.choice(weights, (2, 2)), rng.uniform(0, 0.1, 2)) for _ in range(30)])
    errors = errors_in_bounds(net, random_numbers(rng, 10))
    assert len(errors) == 10 and max(errors) <= 1


def test_a_sign_that_only_the_last_digits_decide():
    rng = np.random.default_rng(0)
    pool = np.repeat(random_numbers(rng, 12), 2, axis=0)
    pool[::2, 1] += rng.choice([-1, 1], 12)  # The two inputs differ by 2^-168.
    errors = errors_in_bounds(bn.Network([([[1, -1]], [0]), ([[1]], [0])]), pool)
    assert len(errors) == 12 and max(errors) <= 1


def test_the_multiplier_is_right_to_the_last_digits():
    net = bn.Network.from_graph(signed_product(33))
    errors = errors_in_bounds(net, random_numbers(np.random.default_rng(0), 18))
    assert len(errors) == 9 and max(errors) <= 1


def test_calls_with_large_values_are_left_to_the_long_digits(monkeypatch):
    monkeypatch.setattr(multiprecision, "_LAZY_WORK", 0)
    doubling = bn.Network([([[2, 1], [1, -1]], [0, 0])] * 12)
    x = np.array([[1e-9, 1e-9], [0.5, 0.25], [3e7, -1], [1e-7, 0]])  # The second grows too large on the way.
    np.testing.assert_allclose(doubling(x, DIGIT_BITS * FRACTION), exact_forward(doubling, x), rtol=1e-15)
    assert doubling._evaluator._machine(DIGIT_BITS * FRACTION)._lazy_tapes != [None]


@pytest.mark.parametrize("weight", [0.1, 2.0**20, 2.0**-20])
def test_weights_of_many_bits_are_unsuited(weight):
    (tape,) = trace(bn.Network([([[weight, 1]], [0])]).graph).tapes
    assert LazyTape.expand(tape, FRACTION) is None
