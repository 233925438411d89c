"""Time every feature through Python and through the command, at three sizes, with peak memory.

Arguments choose the features whose names contain them. Every figure comes from a process of its own.
"""

import os
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

import bspline_nets as bn

LINE, PLANE = "1.2 + cos(7*x) * (x > -0.37) + abs(x - 0.61)^1.5", "1 + exp(-9*(x1 - x2^2)^2) + x1*x2/2"
README_EXAMPLE = 'score "2 + sin(5*x)" --N 64 --eps 1e-3 --out score.npz'


class Feature(NamedTuple):
    """``prepare(size)`` writes any files that the command reads, and returns the Python call to time."""

    sizes: tuple[Any, Any, Any]
    prepare: Callable[[Any], Callable[[], Any]]
    command: str = ""


def spline(formula: str = LINE, N: int = 200):
    return bn.SplineDensity.from_function(formula, N=N)


def network(N: int = 200, formula: str = LINE):
    net = bn.compact.score(spline(formula, N), 1e-2, 1e-5, 5)
    net.save("net.npz")
    return net


def lemma(*names: str, **options: Any) -> Callable[[], Any]:
    return partial(bn.verify.run, *names, **options)


def build_and_measure(formula: str, N: int):
    density = spline(formula, N)
    return bn.verify.ScoreReport.measure(bn.compact.score(density, 1e-3, 1e-4, 10), density)


def scores(score: Any, density: Any, n: int, mixed: bool = False) -> Callable[[], Any]:
    t = np.geomspace(1e-5, 5, n) if mixed else 0.05
    return partial(score.score, density.sample(n, t, rng=0), t)


def save_and_load(net: Any) -> None:
    net.save("copy.npz")
    bn.load("copy.npz")


def picture(net: Any) -> None:
    from bspline_nets.verify import figures

    figures.of_network(net).savefig("net.png")


def data(formula: str, n: int, name: str) -> np.ndarray:
    x = 70 + 13 * spline(formula, 500).sample(n, rng=0)
    np.save(name, x) if name.endswith(".npy") else np.savetxt(name, x, "%.8g", ",")
    return x


def model(formula: str):
    fitted = bn.fit(data(formula, 5000, "data.npy"))
    fitted.save("model.npz")
    return fitted


def mixture(theta: np.ndarray):
    return bn.GaussianMixture([1, 2], [theta[0], theta[1]])


def euler(velocity: Any, x: np.ndarray, times: np.ndarray) -> np.ndarray:
    for t, end in pairwise(times):
        x = x + (end - t) * velocity(x, t)
    return x


def sweep(n: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bn.sweep(dict, {"n": range(n)}, f"{folder}/rows.jsonl")


SOLID = "1 + exp(-4*(x1 - x2*x3)^2)"
FLOW = {"schedule": "flow", "quantity": "velocity"}
FEATURES = {
    "Count a literal score, N": Feature(
        (16, 200, 2000),
        lambda N: partial(bn.verify.count, "score", "N", [N], ["least"], l=3),
        "count score --sweep N --values {} --kinds least --l 3",
    ),
    "Verify F.8, points": Feature(
        (100, 5000, 50_000), lambda n: lemma("F.8", points=n), "verify F.8 --points {}"
    ),
    "Verify B.3 in multiprecision, points": Feature(
        (10, 100, 1000),
        lambda n: lemma("B.3", d=1, constants="least", points=n),
        "verify B.3 --d 1 --constants least --points {}",
    ),
    "Approximate sin(kx), k": Feature(
        (3, 300, 3000),
        lambda k: partial(bn.compact.approximate, f"sin({k}*x)", (0, 1), 1e-6),
        'build approximate --f "sin({}*x)" --out net.npz',
    ),
    "Certify sin(kx) to 1e-4, k": Feature(
        (1, 10, 100),
        lambda k: lemma("approximate", f=f"sin({k}*x)", eps=1e-4, prove=True),
        'verify approximate --f "sin({}*x)" --eps 1e-4 --certify',
    ),
    "Spline of a formula, d = 2, N": Feature((50, 2000, 20_000), lambda N: partial(spline, PLANE, N)),
    "Spline of a normal peak, d = 2, no N, 1 / deviation": Feature(
        (10, 1000, 100_000),
        lambda k: partial(spline, f"0.1 + {k}^2*exp(-{k}^2*((x1 - 0.3)^2 + x2^2)/2)", None),
    ),
    "Build and measure a score, d = 1, N": Feature(
        (10, 300, 3000), lambda N: partial(build_and_measure, LINE, N), f'score "{LINE}" --N {{}}'
    ),
    "Build and measure a score, d = 2, N": Feature(
        (25, 100, 1000), lambda N: partial(build_and_measure, PLANE, N), f'score "{PLANE}" --N {{}}'
    ),
    "Run a score network, points": Feature((1, 10**5, 10**6), lambda n: scores(network(), spline(), n)),
    "Exact score, d = 1, points": Feature((1, 10**6, 10**7), lambda n: scores(spline(), spline(), n)),
    "Exact score, a time for each, points": Feature(
        (1, 10**5, 10**6), lambda n: scores(spline(), spline(), n, mixed=True)
    ),
    "Exact score, d = 2, N = 2,000, points": Feature(
        (1, 10**4, 10**5), lambda n: scores(*[spline(PLANE, 2000)] * 2, n)
    ),
    "Exact score, d = 3, N = 7,000, points": Feature(
        (1, 10**4, 10**5), lambda n: scores(*[spline(SOLID, 7000)] * 2, n)
    ),
    "Save and load a score, d = 2, N": Feature(
        (30, 2000, 20_000), lambda N: partial(save_and_load, network(N, PLANE)), "show net.npz"
    ),
    "Export to ONNX, d = 2, N": Feature(
        (30, 2000, 20_000),
        lambda N: partial(bn.export, network(N, PLANE), "net.onnx"),
        "export net.npz net.onnx",
    ),
    "Export to torch, d = 2, N": Feature(
        (30, 2000, 20_000), lambda N: partial(bn.export, network(N, PLANE), "net.pt"), "export net.npz net.pt"
    ),
    "Plot a score network, N": Feature(
        (10, 300, 3000), lambda N: partial(picture, network(N)), "show net.npz --plot net.png"
    ),
    "Fit, d = 1, CSV rows": Feature(
        (300, 10**5, 10**6),
        lambda n: partial(bn.fit, data(LINE, n, "data.csv")),
        "fit data.csv --out model.npz",
    ),
    "Fit, d = 2, .npy rows": Feature(
        (300, 10**5, 10**6),
        lambda n: partial(bn.fit, data(PLANE, n, "data.npy")),
        "fit data.npy --out model.npz",
    ),
    "Fit, d = 3, .npy rows": Feature(
        (300, 10**5, 10**6),
        lambda n: partial(bn.fit, data(SOLID, n, "data.npy")),
        "fit data.npy --out model.npz",
    ),
    "Sample a model, d = 2, points": Feature(
        (10, 10**5, 10**6), lambda n: partial(model(PLANE).sample, n), "sample model.npz -n {} --out x.csv"
    ),
    "Sample a score network, points": Feature(
        (10, 1000, 10_000), lambda n: partial(bn.sample, network(), n), "sample net.npz -n {} --out x.csv"
    ),
    "Sample through an exact score, d = 2, points": Feature(
        (10, 2000, 20_000), lambda n: partial(bn.sample, spline(PLANE, 1000), n, rng=0)
    ),
    "Test a sampler's order, d": Feature(
        (1, 2, 3), lambda d: partial(bn.convergence, euler, spline((LINE, PLANE, SOLID)[d - 1]), **FLOW)
    ),
    "Push a sampler's law, steps": Feature(
        (32, 256, 2560), lambda n: partial(bn.sampler_errors, spline(), spline(), n, t_min=1e-4)
    ),
    "TV and W1 of samples, d = 2, points": Feature(
        (100, 10**5, 10**6), lambda n: partial(bn.sample_errors, spline(PLANE).sample(n), spline(PLANE))
    ),
    "Likelihood from a score, points": Feature(
        (1, 300, 3000), lambda n: partial(bn.log_likelihood, spline(), spline().sample(n))
    ),
    "Score matching loss, rows": Feature(
        (1, 1000, 10_000), lambda n: partial(bn.score_matching_loss, spline(), spline().sample(n), 1e-4, 5)
    ),
    "DDPM parameter estimate, rows": Feature(
        (30, 1000, 10_000),
        lambda n: partial(bn.estimate_parameters, mixture, mixture([-1, 2]).sample(n, rng=0), [0, 1]),
    ),
    "A saved sweep, cases": Feature((10, 1000, 10_000), lambda n: partial(sweep, n)),
}


def in_python(name: str, size: Any) -> tuple[float, float]:
    feature = FEATURES[name]
    feature.prepare(feature.sizes[0])()  # imports, and loads the kernels
    call = feature.prepare(size)
    start = time.perf_counter()
    call()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def in_shell(arguments: str, module: str = "-m bspline_nets", **environment: str) -> tuple[float, float]:
    start = time.perf_counter()
    command = [sys.executable, *shlex.split(f"{module} {arguments}")]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def cells(results: list[tuple[float, float]]) -> str:
    if not results:
        return " | "
    seconds = " / ".join(f"{seconds:.2g}" if seconds < 10 else f"{seconds:.0f}" for seconds, _ in results)
    return f"{seconds} | {max(peak for _, peak in results):.2f}"


def features(words: list[str]) -> None:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name, (sizes, _, command) in FEATURES.items():
            if not words or any(word in name for word in words):
                python, shell = [], []
                for size in sizes:
                    python.append(pool.submit(in_python, name, size).result())
                    shell += [in_shell(command.format(size))] if command else []
                print(
                    f"| {name} | {' / '.join(map('{:,}'.format, sizes))} | {cells(python)} | {cells(shell)} |",
                    flush=True,
                )


def starts() -> None:
    print(f"| `import bspline_nets` | | {cells([in_shell('', '-c ' + repr('import bspline_nets'))])} | | |")
    for arguments in ("--help", "verify F.6", "verify", README_EXAMPLE, "score banana --eps 1e-2"):
        best = min(in_shell(arguments) for _ in range(1 if arguments == "verify" else 3))
        print(f"| `{arguments}` | | | | {cells([best])} |", flush=True)
    cold = in_shell(README_EXAMPLE, NUMBA_CACHE_DIR="cold")
    print(f"| The README's example, with nothing compiled | | | | {cells([cold])} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        print("| Feature | Sizes | Python, s | GB | Command, s | GB |\n" + "|---" * 6 + "|")
        if sys.argv[1:] in ([], ["start"]):
            starts()
        features(sys.argv[1:])
