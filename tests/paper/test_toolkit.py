"""The literal parts meet eps on any range, or refuse, and so do their compact twins."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from commands import command
from hypothesis import given, strategies as st
from oracles import exact_forward, in_domain

import bspline_nets as bn
from bspline_nets import compact, paper
from bspline_nets.network.graph import leaf
from bspline_nets.network.layer import Layer
from bspline_nets.network.matrices import flatten
from bspline_nets.verify import Axis, Check, assert_holds

UNFRIENDLY = [
    ("exp", (-1e6, 0), 1e-3),
    ("exp", (-1e300, -1e200), 1e-3),
    ("exp", (20, 20.001), 1e-3),
    ("exp", (0, 1e-300), 1e-9),
    ("exp", (600, 601), 1e257),
    ("exp", (-42, -40), 1e-20),
    ("sqrt", (0, 1), 1e-2),
    ("sqrt", (1e12, 1e12 + 1), 1e-3),
    ("sqrt", (1e-200, 1e-190), 1e-97),
    ("sqrt", (1e298, 1e300), 1e147),
    ("sqrt", (0, 1e-20), 1e-2),
    ("reciprocal_on", (-1e3, -0.1), 1e-2),
    ("reciprocal_on", (1e9, 1e9 + 1), 1e-13),
    ("reciprocal_on", (1e-30, 2e-30), 1e27),
    ("reciprocal_on", (1, 1e30), 1e-2),
    ("polynomial", [3], (0, 1), 1e-6),
    ("polynomial", [0, 0, 1e200], (0, 1e-100), 1e-4),
    ("polynomial", [1, "1/3", 0, 0, 1, 0], (-100, 100), 1e-3),
    ("bounded_product", [1e100, 1e-100], 1e-6),
    ("bounded_product", [1e200, 1e200, 1e-300], 1e95),
    ("bounded_product", [1e-140, 1e-140], 1e100),
]


@pytest.mark.thorough
@pytest.mark.parametrize("family", [paper, compact], ids=["paper", "compact"])
@pytest.mark.parametrize("case", UNFRIENDLY, ids=str)
def test_unfriendly_ranges(family, case):
    name, *arguments = case
    assert_holds(getattr(family, name)(*arguments), points=200)


def test_the_printed_constants_hold_and_cost_more():
    printed = assert_holds("toolkit", construction="printed", eps=0.05, points=60)
    least = assert_holds("toolkit", construction="least", eps=0.05, points=60)
    assert [a.size.S > b.size.S for a, b in zip(printed, least, strict=True)] == [False] + [True] * 5


@pytest.mark.parametrize(
    ("build", "target", "interval"),
    [
        (paper.exp, mpmath.exp, (50, 50.5)),
        (paper.sqrt, mpmath.sqrt, (1e40, 3e40)),
        (paper.reciprocal_on, lambda x: 1 / x, (-2e-20, -1e-20)),
    ],
)
def test_eps_is_met_far_below_float64s_resolution(build, target, interval):
    net = build(interval, 1e-3)
    for x in in_domain(net, 2)[:, 0].tolist():
        with mpmath.workdps(60):
            true = Fraction(str(target(mpmath.mpf(x))))
        error = bn.compose(paper.affine(1, -true), net)
        assert abs(error([[x]])) <= 1e-3


@given(st.lists(st.fractions(-9, 9, max_denominator=7), min_size=1, max_size=5), st.floats(-1e3, 1e3))
def test_a_polynomial_far_from_zero(coefficients, lo):
    net = paper.polynomial(coefficients, (lo, lo + 1), 1e-2)
    x = in_domain(net, 20)
    true = [float(sum(a * Fraction(point) ** n for n, a in enumerate(coefficients))) for point in x[:, 0]]
    assert abs(net(x)[:, 0] - true).max() <= 1e-2 + np.spacing(np.abs(true)).max()


def test_a_small_factor_pays_for_a_large_one():
    assert paper.bounded_product([128, 1 / 128], 1e-4).size.S == paper.product(2, 1, 1e-4).size.S


def test_affine_weights_stay_exact_through_a_file(tmp_path):
    paper.affine([[Fraction(1, 3), "-0.1"], [0, 0.1]], [0, "1e-3"]).save(tmp_path / "map.npz")
    loaded = bn.load(tmp_path / "map.npz")
    (layer,) = flatten(loaded.graph)
    assert [*layer.data, *layer.bias] == [
        Fraction(1, 3),
        Fraction(-1, 10),
        Fraction(0.1),
        0,
        Fraction(1, 1000),
    ]
    assert exact_forward(loaded, [[3, 10]])[0, 0] == 0
    assert_holds(loaded, points=50)


@pytest.mark.thorough
@pytest.mark.parametrize("claim", bn.verify.select(["toolkit"]), ids=lambda claim: claim.network_name)
def test_a_saved_part_passes_and_fails_with_one_broken_weight(claim, tmp_path):
    path = tmp_path / "net.npz"
    options = ["--construction", claim.construction, *["--eps", 0.02] * claim.accepts("eps")]
    assert command("build", claim.name, *options, "--out", path).exit_code == 0
    assert command("verify", "--file", path, "--points", 100).exit_code == 0

    net = bn.load(path)
    *layers, last = flatten(net.graph)
    weights = last.data.copy()
    weights[[weights.argmin(), weights.argmax()]] *= 1.25  # One of a pair relu(y), relu(-y) may be idle.
    broken = Layer.from_csr(last.n_inputs, (last.indptr, last.indices, weights, last.bias))
    (row,) = bn.verify.check_network(bn.Network.from_graph(leaf(*layers, broken), net.about), 100)
    assert row.status == "fail"


@pytest.mark.parametrize("name", ["polynomial", "exp", "sqrt", "reciprocal_on"])
def test_the_functions_of_one_variable_are_proved(name):
    rows = assert_holds(name, interval=(0.5, 1.5), eps=0.05, points=50, prove=True)
    assert [row.evidence for row in rows] == ["proved", "proved"]


def test_a_joined_network_is_checked_at_the_precision_of_its_bound():
    """A float64 pass is within the default tolerance here, but it misses this bound."""
    through_100 = bn.compose(paper.affine(1, -100), paper.affine(1, 100))
    assert through_100.precision([[1.0]]) == "float64" and through_100([[0.1]]) != 0.1
    (row,) = assert_holds(through_100, Check([Axis("x", 0, 0.25)], lambda x: x, 1e-15), points=100)
    assert row.precision == "double-double"
    assert paper.with_domain(through_100, (0, 0.25), 1e-15)([[0.1]]) == 0.1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: paper.exp((0, 800), 0.1), "end the interval by 690"),
        (lambda: paper.exp((1, 0), 0.1), "lo < hi"),
        (lambda: paper.exp((0, 1), 0), "eps must lie"),
        (lambda: paper.exp((0, 1), 0.1, "best"), "constants must be"),
        (lambda: paper.sqrt((-1, 1), 0.1), "starts at 0 or above"),
        (lambda: paper.reciprocal_on((-1, 1), 0.1), "one side of 0"),
        (lambda: paper.reciprocal_on((0, 1), 0.1), "one side of 0"),
        (lambda: paper.polynomial([], (0, 1), 0.1), "at least one entry"),
        (lambda: paper.polynomial([1, np.nan], (0, 1), 0.1), "finite number"),
        (lambda: paper.polynomial([0, 0, 1], (0, 1e200), 0.1), "scale it down"),
        (lambda: paper.bounded_product([2], 0.1), "at least 2"),
        (lambda: paper.bounded_product([2, 0], 0.1), "each bound"),
        (lambda: paper.bounded_product([1e200, 1e200], 0.1), "scale a factor"),
        (lambda: paper.affine([[1, 2], [3]]), "equal length"),
        (lambda: paper.affine("1/0"), "fraction such as"),
        (lambda: paper.affine("1e999999999"), "fraction such as"),
        (lambda: paper.affine([1, 2], [1, 2]), r"\(outputs, inputs\)"),
        (lambda: paper.with_domain(bn.identity(2, 1), (0, 1), 0.1), "for each input"),
        (lambda: compact.reciprocal_on((1e200, 2e200), 1e-204), "float64"),
        (lambda: compact.reciprocal_on((1e-200, 2e-200), 1e196), "float64"),
        (lambda: compact.exp((0, 40), 1e-3), "float64"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
