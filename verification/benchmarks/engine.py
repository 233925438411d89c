"""Time `net(x)` beside the best of SciPy, torch and onnxruntime, and time Lemma B.3.

Needs the benchmark extra. Each peer gets its best tile size. All run on one thread, and ours then on two.
Arguments choose the networks whose names contain them.
"""

import resource
import sys
import time
import warnings

import numba
import numpy as np
from compact_scores import random_spline
from peers import peers_for, tiled
from timing import best_seconds

import bspline_nets as bn
from bspline_nets.engine.lanes import WIDE, aligned_empty, load, splat, store
from bspline_nets.engine.tape import instruction_starts

POINTS = 100_000
TILES = [2**k for k in range(2, 14)]
# How near a peer must come to our result, to show that it runs the same network.
AGREEMENT = {"float64": {"rtol": 1e-5, "atol": 1e-6}, "float32": {"rtol": 1e-2, "atol": 1e-2}}
NETWORKS = {
    "F.6, d = 2, 1e-6, printed": lambda: bn.paper.product(2, 1, 1e-6, "printed"),
    "F.6, d = 8, 1e-6": lambda: bn.paper.product(8, 2, 1e-6),
    "B.1, m, 1e-2": lambda: bn.paper.mean_scale(1e-2),
    "F.7, 0.1, printed": lambda: bn.paper.reciprocal(0.1, constants="printed"),
    "B.1, sigma, 1e-3": lambda: bn.paper.noise_scale(1e-3),
    "B.1, m, 1e-3, printed": lambda: bn.paper.mean_scale(1e-3, constants="printed"),
    "Folded score, d = 1": lambda: bn.compact.score(random_spline(1, 1024), 1e-4, 1e-8, 10),
    "Folded score, d = 2": lambda: bn.compact.score(random_spline(2, 64), 1e-3, 1e-6, 10),
    "Separated score, d = 1": lambda: separated_score("bimodal", 64, 1e-3, "float64"),
    "Separated score, d = 2": lambda: separated_score("banana", 1000, 1e-2, "float64"),
    "Separated score, d = 1, for float32": lambda: separated_score("bimodal", 64, 1e-3, "float32"),
    "Separated score, d = 2, for float32": lambda: separated_score("banana", 1000, 1e-2, "float32"),
}


def separated_score(name: str, N: int, eps: float, dtype: str) -> bn.Network:
    density = bn.SplineDensity.from_function(name, N=N)
    return bn.compact.score(density, eps, 1e-4, 10, dtype=dtype, method="separated")


def points_in_domain(net: bn.Network, n: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(*np.transpose(net.about.domain), (n, net.n_inputs))


def ours(net: bn.Network, x: np.ndarray, threads: int) -> float:
    numba.config.NUMBA_NUM_THREADS = threads
    precision = "float32" if net.about.dtype == "float32" else None
    net(x[:64], precision)
    return best_seconds(net, x, precision, budget=2)


@numba.njit
def stream(places: np.ndarray, storing: bool) -> float:
    """Nothing but vector loads, or stores, within the first-level cache."""
    slots = aligned_empty(64 * len(WIDE))
    slots[:], total = 0, splat(1.0, WIDE)
    for _ in range(1000):
        for place in places:
            if storing:
                store(slots, place, total)
            else:
                total = total + load(slots, place, WIDE)
    store(slots, 0, total)
    return slots.sum()


def least_seconds(net: bn.Network, points: int) -> float:
    """If the loads, or the stores, of the engine's plan ran at the machine's limit and all else were free."""
    program, places = net._evaluator.program, np.arange(512) % 64 * len(WIDE)
    stores = sum(
        len(instruction_starts(program.tapes[step.tape].code)) * len(step.reads) for step in program.steps
    )
    stream(places, True)
    each = [
        best_seconds(stream, places, storing) / (1000 * len(places) * len(WIDE)) for storing in (False, True)
    ]
    return points * max((program.multiply_adds() - stores) * each[0], stores * each[1])


def best_peer(net: bn.Network, x: np.ndarray) -> tuple[str, float, float]:
    """Return the fastest peer on the batch, its seconds, and the least seconds that any peer takes for one point."""
    dtype = net.about.dtype
    forwards = peers_for([(A.astype(dtype), b.astype(dtype)) for A, b in net.layers()])
    expected = net(x[:16])
    x = x.astype(dtype)
    for forward in forwards.values():
        np.testing.assert_allclose(tiled(forward, 8)(x[:16]), expected, **AGREEMENT[dtype])
    trials = {
        (peer, tile): best_seconds(forward, x[:tile].T.copy(), budget=0.1) / tile
        for peer, forward in forwards.items()
        for tile in TILES
        if tile * net.size.W < 2e7
    }
    peer, tile = min(trials, key=trials.get)
    batch = best_seconds(tiled(forwards[peer], tile), x[: POINTS // 10], budget=2) * 10
    single = min(best_seconds(forward, x[:1].T.copy()) for forward in forwards.values())
    return peer, batch, single


def compare(name: str, net: bn.Network) -> None:
    x = points_in_domain(net, POINTS)
    peer, batch, single = best_peer(net, x)
    one = ours(net, x, threads=1)
    two = ours(net, x, threads=2)
    point = ours(net, x[:1], threads=1)
    precision = "float32" if net.about.dtype == "float32" else net.precision(x)
    share = f"{least_seconds(net, POINTS) / one:.0%}" if precision == "float64" else ""
    print(
        f"| {name} | {net.size.S:,} | {precision} | {one:.3g} s | {peer} | {batch / one:.1f}x "
        f"| {1e6 * point:.3g} us | {single / point:.1f}x | {one / two:.2f}x | {share} |",
        flush=True,
    )


def diffused_bspline() -> None:
    for constants in ("least", "printed"):
        start = time.perf_counter()
        net = bn.paper.diffused_bspline(2, (0,), 2, 1, 1e-3, 1e-3, 1, constants=constants)
        print(f"B.3, {constants}: {net.size}, built and counted in {time.perf_counter() - start:.2f} s")
        if constants == "least":
            x = points_in_domain(net, 2000)
            rate = len(x) / ours(net, x, 2)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            print(
                f"  {rate:.0f} points a second at {net.precision(x)} bits on two threads; peak {peak:.2f} GB"
            )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    bn.paper.product(2, 1, 0.1)  # imports are not part of any figure
    words = sys.argv[1:]
    if not words:
        diffused_bspline()
    print(
        "| Network | S | Precision | 100,000 points | Best peer | Gain | One point | Gain | Second core "
        "| Of the limit |"
    )
    print("|---" * 10 + "|")
    for name, build in NETWORKS.items():
        if not words or any(word in name for word in words):
            compare(name, build())
