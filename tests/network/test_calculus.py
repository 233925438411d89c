"""`Network` and Lemmas F.1-F.3, against a recount and a forward pass of the plain layers."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from oracles import expressions, forward, recount
from scipy import sparse

import bspline_nets as bn

X = np.random.default_rng(0).normal(size=(7, 2))


@pytest.mark.thorough
@settings(max_examples=150)
@given(expressions())
def test_the_calculus_computes_and_counts_what_its_layers_do(expression):
    net, function = expression
    assert net.size == recount(net)
    np.testing.assert_allclose(forward(net.layers(), X), function(X), atol=1e-9)
    np.testing.assert_allclose(net(X), function(X), atol=1e-9)


def test_layers_are_canonical_float64_copies():
    net = bn.compose(bn.identity(2, 3), bn.paper.clip([0, 1], [2, 3]))
    before = net(X)
    for A, b in net.layers():
        assert isinstance(A, sparse.csr_array)
        assert A.dtype == b.dtype == float
        assert A.has_canonical_format
        A.data[:] = 7
        b[:] = 7
    np.testing.assert_array_equal(forward(net.layers(), X), before)


def test_a_network_keeps_its_own_copy_of_the_weights():
    A = sparse.csr_array([[2.0]])
    b = np.array([1.0])
    net = bn.Network([(A, b)])
    A.data[0] = b[0] = 0
    assert net([[1]]) == 3


def test_stored_zeros_and_duplicates_are_not_counted():
    A = sparse.coo_array(([0.0, 1.0, -1.0, 2.0, 3.0], ([0, 1, 1, 0, 0], [0, 0, 0, 1, 1])), shape=(2, 2))
    assert bn.Network([(A, [0, 0])]).size == (1, 2, 1, 5)


@pytest.mark.parametrize(
    ("d", "L", "size"), [(3, 1, (1, 3, 3, 1)), (3, 2, (2, 6, 12, 1)), (2, 9, (9, 4, 36, 1))]
)
def test_identity_has_the_size_of_lemma_f2(d, L, size):
    assert bn.identity(d, L).size == recount(bn.identity(d, L)) == size


def test_size_is_exact_far_past_memory_and_float64():
    net = bn.Network([([[2.0**500]], [0]), ([[1]], [0])])
    for _ in range(4):
        net = bn.compose(bn.Network([([[2.0**1000]], [0])]), net)
    S = net.size.S
    for _ in range(40):
        net = bn.parallel(net, net, net)
    assert net.size[:3] == (6, 2 * 3**40, S * 3**40)
    with pytest.raises(bn.TooCostly, match=r"e\+2\d bytes.*size"):
        net.layers()
    with pytest.raises(bn.TooCostly):
        net([[1.0]])


def test_weights_past_float64_are_counted_but_not_rounded():
    net = bn.paper.monomial([400], 10, 0.5)
    assert net.size.log10_B == pytest.approx(400)
    assert net.size.B == 10**400
    for request in (net.layers, lambda: net([[1.0]], "float64"), lambda: net([[1.0]], "double-double")):
        with pytest.raises(ValueError, match="float64's range"):
            request()
    assert net([[1.01]])[0, 0] == pytest.approx(1.01**400, abs=0.5)


def test_deep_graphs_need_no_recursion():
    step = bn.Network([([[1]], [1])])
    net = bn.identity(1, 1)
    for _ in range(3000):
        net = bn.compose(step, net)
    assert net.size.L == 3001
    assert net([[0.5]]) == 3000.5


def test_fusing_exact_weights_keeps_them_exact():
    product = bn.paper.product(2, 3, 1e-3)
    fused = bn.compose(bn.paper.switch(0, 3), product, fuse=True)
    assert fused.size == recount(fused)
    assert fused.size.L == product.size.L + 2
    np.testing.assert_array_equal(fused(X, 300), bn.compose(bn.paper.switch(0, 3), product)(X, 300))


def test_networks_pickle():
    net = bn.paper.reciprocal(0.2)
    net([[1.0]])
    copy = pickle.loads(pickle.dumps(net))
    assert (copy.size, copy.about, copy([[0.3]])) == (net.size, net.about, net([[0.3]]))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: bn.Network([]), "at least one layer"),
        (lambda: bn.Network([([[1, 2]], [0, 0])]), r"layer 1.*\(1, 2\) and \(2,\)"),
        (lambda: bn.Network([([[1]], [0]), ([[1, 2]], [0])]), "layer 2.*takes 2 inputs"),
        (lambda: bn.Network([([[math.nan]], [0])]), "NaN"),
        (lambda: bn.Network([([[1j]], [0])]), "real numbers"),
        (lambda: bn.Network([np.eye(2)]), "pair"),
        (
            lambda: bn.compose(bn.identity(1, 1), bn.identity(2, 1)),
            "inner returns 2 values but outer takes 1",
        ),
        (lambda: bn.parallel(bn.identity(1, 1), bn.identity(2, 1)), "shared=False"),
        (lambda: bn.add(bn.identity(1, 1), bn.paper.switch(0, 1)), "outputs"),
        (lambda: bn.identity(0, 2), "d must be at least 1"),
        (lambda: bn.identity(1, 2.5), "L must be an integer"),
        (lambda: bn.identity(2, 2)([1.0, 2.0]), r"shape \(n, 2\)"),
        (lambda: bn.identity(1, 2)([["a"]]), "real numbers"),
        (lambda: bn.identity(1, 2)([[1.0]], "float16"), "precision must be"),
    ],
)
def test_bad_input_names_its_cause(request_, message):
    with pytest.raises(ValueError, match=message):
        request_()


def test_a_list_of_networks_is_not_a_network():
    with pytest.raises(TypeError, match="separate arguments"):
        bn.add([bn.identity(1, 1)])
