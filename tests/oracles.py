"""Forward passes and counts that use nothing of the package but a network's layers."""

import numpy as np
from gmpy2 import mpq
from hypothesis import strategies as st

import bspline_nets as bn
from bspline_nets.network.matrices import flatten


def forward(layers, x):
    h = np.asarray(x, float).T
    for i, (A, b) in enumerate(layers):
        h = A @ (np.maximum(h, 0) if i else h) + np.asarray(b)[:, None]
    return h.T


def exact_forward(net, x):
    """The value of the exact weights in rational arithmetic, rounded once."""
    layers, results = flatten(net.graph), []
    for point in x:
        h = [mpq(float(value)) for value in point]
        for i, layer in enumerate(layers):
            h = [max(value, 0) for value in h] if i else h
            terms = [mpq(w) * h[column] for w, column in zip(layer.data, layer.indices, strict=True)]
            h = [sum(terms[layer.indptr[r] : layer.indptr[r + 1]], mpq(b)) for r, b in enumerate(layer.bias)]
        results.append([float(value) for value in h])
    return np.array(results)


def recount(net):
    L = W = S = B = 0
    for A, b in net.layers():
        values = np.append(A.data, b)
        L, W, S, B = L + 1, max(W, *A.shape), S + np.count_nonzero(values), max(B, abs(values).max(initial=0))
    return L, W, S, B


def in_domain(net, n, seed=0):
    return np.random.default_rng(seed).uniform(*np.transpose(net.about.domain), (n, net.n_inputs))


@st.composite
def layer_lists(draw, inputs, outputs, weights=(0, 0, 1, -1, 0.5, -2, 0.3)):
    """Few distinct weights, so that equal, opposite and proportional neurons are common."""
    widths = [inputs, *draw(st.lists(st.integers(1, 5), max_size=3)), outputs]
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    return [
        (rng.choice(weights, (m, n)), rng.choice(weights, m) * (rng.random(m) < 0.5))
        for n, m in zip(widths, widths[1:], strict=False)  # noqa: RUF007
    ]


@st.composite
def expressions(draw, inputs=2, outputs=2, depth=3, **options):
    """A random use of the calculus: the network, and the function that it should compute."""

    def part(n_in, n_out):
        return draw(expressions(n_in, n_out, depth - 1, **options))

    kind = draw(
        st.sampled_from(
            ["leaf", "compose", "fuse", "add", "shared", "separate", "identity"] if depth else ["leaf"]
        )
    )
    if kind in ("compose", "fuse"):
        middle = draw(st.integers(1, 3))
        (outer, f), (inner, g) = part(middle, outputs), part(inputs, middle)
        return bn.compose(outer, inner, fuse=kind == "fuse"), lambda x: f(g(x))
    if kind == "add":
        (a, f), (b, g) = part(inputs, outputs), part(inputs, outputs)
        return bn.add(a, b, a), lambda x: 2 * f(x) + g(x)
    if kind == "shared" and outputs > 1:
        (a, f), (b, g) = part(inputs, 1), part(inputs, outputs - 1)
        return bn.parallel(a, b), lambda x: np.hstack([f(x), g(x)])
    if kind == "separate" and min(inputs, outputs) > 1:
        (a, f), (b, g) = part(1, 1), part(inputs - 1, outputs - 1)
        return bn.parallel(a, b, shared=False), lambda x: np.hstack([f(x[:, :1]), g(x[:, 1:])])
    if kind == "identity" and inputs == outputs:
        return bn.identity(inputs, draw(st.integers(1, 5))), lambda x: x
    layers = draw(layer_lists(inputs, outputs, **options))
    return bn.Network(layers), lambda x: forward(layers, x)
