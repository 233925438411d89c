"""Requests past the documented limits, under a 2 GB cap on memory: each must be refused. Prints the slowest."""

import io
import json
import resource
import tempfile
import time
import zipfile
from functools import reduce
from pathlib import Path

import numpy as np
from scipy import sparse

import bspline_nets as bn

SQUARE, LINE = bn.SplineDensity(np.ones((2, 2)), 0), bn.SplineDensity([1, 1], 0)
WIDE = bn.Network([(sparse.csr_array((1, 1_200_000_000)), [1])])
spline = bn.SplineDensity.from_function


def doubled(join, times: int) -> bn.Network:
    return reduce(lambda net, _: join(net, net), range(times), bn.Network([([[2]], [1])]))


def declared(entry: str, change) -> bn.Network:
    """A small file that claims to hold something huge."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "net.npz"
        bn.identity(1, 3).save(path, "graph" if entry == "nodes" else "layers")
        arrays = dict(np.load(path))
        content = change(arrays.pop(entry))
        np.savez(path, **arrays, **({} if isinstance(content, bytes) else {entry: content}))
        if isinstance(content, bytes):
            with zipfile.ZipFile(path, "a") as archive:
                archive.writestr(f"{entry}.npy", content)
        return bn.load(path)


def header_only(_: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)})
    return file.getvalue()


def long_run(_: np.ndarray) -> np.ndarray:
    return np.frombuffer(json.dumps([{"leaf": [[0, 1, 0], [1, 10**15, 1], [2, 1, 0]]}]).encode(), np.uint8)


REQUESTS = {
    "9**9**9": lambda: spline("9**9**9"),
    "deep brackets": lambda: spline("(" * 900 + "x" + ")" * 900),
    "a tower of powers": lambda: bn.Schedule("t^" * 900 + "t"),
    "a schedule that turns too fast": lambda: bn.paper.mean_scale(0.1, "1 + sin(1e9*t)/2"),
    "a declared array of 1e13 entries": lambda: declared("data", header_only),
    "2^31 declared inputs": lambda: bn.parallel(
        declared("shapes", lambda shapes: np.where([[0, 1], [0, 0], [0, 0]], 2**31 - 1, shapes))
    ),
    "1e15 declared layers": lambda: declared("nodes", long_run)([[1.0]]),
    "2^60 networks in a row": lambda: doubled(bn.compose, 60).size,
    "a call of 2^60 networks": lambda: doubled(bn.compose, 60)([[1.0]]),
    "the layers of 2^60 networks": lambda: doubled(bn.parallel, 60).layers(),
    "1.2e9 inputs side by side": lambda: bn.parallel(WIDE, WIDE, shared=False),
    "1.2e9 shared inputs": lambda: bn.add(WIDE, WIDE),
    "an identity on 1e9 inputs": lambda: bn.identity(10**9, 2),
    "a product of 1e9 factors": lambda: bn.paper.product(10**9, 1, 0.1),
    "eps = 1e-320": lambda: bn.paper.reciprocal(1e-320),
    "a compact reciprocal to 1e-300": lambda: bn.compact.reciprocal(1e-300),
    "a compact scale to 1e-300": lambda: bn.compact.noise_scale(1e-300),
    "a compact B-spline to 1e-300": lambda: bn.compact.diffused_bspline(1, [0], 3, 1, 1e-300, 0.1, 1),
    "a compact B-spline of degree 64": lambda: bn.compact.diffused_bspline(1, [0], 64, 1, 0.1, 0.1, 1),
    "a B-spline of degree 1,000": lambda: bn.paper.diffused_bspline(1, [0], 1000, 1, 0.1, 0.1, 1),
    "a B-spline until t = 1e9": lambda: bn.paper.diffused_bspline(1, [0], 1, 1, 0.1, 0.1, 1e9),
    "a fit of sin(1e9 x)": lambda: bn.compact.approximate("sin(1e9*x)", (0, 1), 1e-6),
    "1e9 terms": lambda: spline("1", N=10**9),
    "7 dimensions": lambda: spline("x7"),
    "a peak narrower than any cell": lambda: spline("1 + 1e20*exp(-(x - 0.3)^2/1e-40)"),
    "a compact score in 6 dimensions": lambda: bn.compact.score(
        bn.SplineDensity(np.ones((2,) * 6), 0), 1e-2, 1e-4, 1
    ),
    "a literal score in 6 dimensions": lambda: bn.paper.score(
        bn.SplineDensity(np.ones((2,) * 6), 0), 1e-2, 1e-4, 10
    ),
    "a score from t = 1e-300": lambda: bn.compact.score(LINE, 1e-2, 1e-300, 1),
    "a re-expansion on level 40": lambda: bn.reexpand(SQUARE, 0.1, 40, 3, 2),
    "1e12 draws": lambda: SQUARE.sample(10**12),
    "1e12 steps": lambda: bn.sample(LINE, 1, steps=10**12),
    "the paper's sampler from t = 1e9": lambda: bn.sample(LINE, 1, t_max=1e9, method="paper"),
    "a law followed to t = 1e-30": lambda: bn.sampler_errors(LINE, LINE, t_min=1e-30),
    "a law of two far scales": lambda: bn.sampler_errors(
        *[bn.GaussianMixture([1, 1], [0, 0], [1e-12, 1])] * 2
    ),
    "1e8 draws of the loss": lambda: bn.score_matching_loss(SQUARE, [[0, 0]], 0.1, 1, None, "uniform", 10**8),
    "1e5 points to transport": lambda: bn.wasserstein(np.arange(10**5), np.arange(10**5)),
    "a fit with 1e9 coefficients": lambda: bn.fit(np.arange(100), N=10**9),
    "1e12 points to verify": lambda: bn.verify.run("F.6", points=10**12),
    "a sweep of 1e12 cases": lambda: bn.sweep(dict, {"a": range(10**6), "b": range(10**6)}),
}

bn.compact.score(spline("2 + x"), 0.1, 0.1, 1).score(
    [[0]], 0.5
)  # imports and kernels are not part of the times
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
seconds, accepted = {}, []
for name, request in REQUESTS.items():
    start = time.perf_counter()
    try:
        request()
        accepted.append(name)
    except ValueError:
        seconds[name] = time.perf_counter() - start
slowest = sorted(seconds, key=seconds.get, reverse=True)[:3]
print(f"{len(seconds)} refused; slowest: " + ", ".join(f"{name} ({seconds[name]:.2f} s)" for name in slowest))
raise SystemExit(f"accepted: {accepted}" if accepted else 0)
