"""Time `net(x)` beside the best of SciPy, torch and onnxruntime, and time Lemma B.3.

Needs the benchmark extra. Each peer gets its best tile size. All run on one thread, and ours then on two.
"""

import resource
import time
import warnings

import numba
import numpy as np
from peers import PEERS, tiled
from timing import best_seconds

import bspline_nets as bn

POINTS = 100_000
NETWORKS = {
    "F.6, d = 2, 1e-6, printed": lambda: bn.paper.product(2, 1, 1e-6, "printed"),
    "F.6, d = 8, 1e-6": lambda: bn.paper.product(8, 2, 1e-6),
    "B.1, m, 1e-2": lambda: bn.paper.mean_scale(1e-2),
    "F.7, 0.1, printed": lambda: bn.paper.reciprocal(0.1, constants="printed"),
    "B.1, sigma, 1e-3": lambda: bn.paper.noise_scale(1e-3),
    "B.1, m, 1e-3, printed": lambda: bn.paper.mean_scale(1e-3, constants="printed"),
}


def points_in_domain(net: bn.Network, n: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(*np.transpose(net.about.domain), (n, net.n_inputs))


def ours(net: bn.Network, x: np.ndarray, threads: int) -> float:
    numba.config.NUMBA_NUM_THREADS = threads
    net(x[:64])
    return best_seconds(net, x, budget=2)


def compare(name: str, net: bn.Network) -> None:
    x, layers = points_in_domain(net, POINTS), list(net.layers())
    forwards = {peer: prepare(layers) for peer, prepare in PEERS.items()}
    for forward in forwards.values():
        np.testing.assert_allclose(tiled(forward, 8)(x[:16]), net(x[:16]), atol=1e-8)
    trials = {
        (peer, tile): best_seconds(forward, x[:tile].T.copy(), budget=0.2) / tile
        for peer, forward in forwards.items()
        for tile in (4**i * half for i in range(1, 7) for half in (1, 2))
        if tile * net.size.W < 2e7
    }
    peer, tile = min(trials, key=trials.get)
    batch = best_seconds(tiled(forwards[peer], tile), x, budget=2)
    single = min(best_seconds(forward, x[:1].T.copy()) for forward in forwards.values())
    one, two, point = ours(net, x, 1), ours(net, x, 2), ours(net, x[:1], 1)
    print(
        f"| {name} | {net.size.S:,} | {net.size.W:,} | {net.precision(x)} | {one:.3g} s | {peer} | {batch / one:.1f}x "
        f"| {1e6 * point:.3g} us | {single / point:.1f}x | {one / two:.2f}x |",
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
    diffused_bspline()
    print(
        "| Network | S | W | Precision | 100,000 points | Best peer | Gain | One point | Gain | Second core |"
    )
    print("|---" * 10 + "|")
    for name, build in NETWORKS.items():
        compare(name, build())
