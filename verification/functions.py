"""Approximate functions of several inputs, and print the sizes, errors and build times as a Markdown table.

Each error is measured here against NumPy, by the search of `bn.verify`, which shares no code with the builder's own.
"""

import time

import numpy as np

import bspline_nets as bn
from bspline_nets.verify import Axis, Check

POINTS = 1_000_000


def franke(points: np.ndarray) -> np.ndarray:
    """Evaluate Franke's test function, which has two hills, a slope and a dip on the unit square."""
    x, y = 9 * points.T
    return (
        0.75 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def spike(x: np.ndarray) -> np.ndarray:
    """Evaluate a product with a spike that is 1e-4 wide."""
    return x.prod(axis=1) + np.exp(-1e8 * ((x - [0.6, 0.3]) ** 2).sum(axis=1))


UNIT = (0, 1)
CENTRED = (-1, 1)
# Each case has what is typed, its reference, its box and its values of eps. Franke's is given as a callable.
CASES = [
    (None, franke, [UNIT] * 2, [1e-2, 1e-4, 1e-6, 1e-8, 1e-10]),
    ("exp(-x1*x2)", lambda x: np.exp(-x.prod(axis=1)), [CENTRED] * 2, [1e-4]),
    ("sqrt(x1 + x2)", lambda x: np.sqrt(x.sum(axis=1)), [UNIT] * 2, [1e-4]),
    ("sin(30*x1*x2)", lambda x: np.sin(30 * x.prod(axis=1)), [UNIT] * 2, [1e-4]),
    ("x1*x2 + exp(-1e8*((x1 - 0.6)^2 + (x2 - 0.3)^2))", spike, [UNIT] * 2, [1e-4]),
    ("abs(x1 - x2)", lambda x: abs(x[:, 0] - x[:, 1]), [UNIT] * 2, [3e-2]),
    ("exp(-x1*x2*x3)", lambda x: np.exp(-x.prod(axis=1)), [CENTRED] * 3, [1e-4, 1e-8]),
    ("1/(1 + 25*(x1^2 + x2^2 + x3^2))", lambda x: 1 / (1 + 25 * (x**2).sum(axis=1)), [CENTRED] * 3, [1e-4]),
]
LANDMARKS = [0.3, 0.6]  # The search must look near the spike.


def main() -> int:
    """Print a row for each case, and return the exit status."""
    bn.compact.approximate(franke, [UNIT] * 2, 0.1)  # This loads the kernels, which should not be timed.
    print("| Function | Box | eps | Measured | L | S | CPU seconds |\n|---|---|---|---|---|---|---|")
    rows = []
    for formula, reference, box, bounds in CASES:
        axes = [Axis(f"x{a + 1}", *ends, LANDMARKS) for a, ends in enumerate(box)]
        for eps in bounds:
            start = time.process_time()
            net = bn.compact.approximate(formula or reference, box, eps)
            seconds = time.process_time() - start
            row = bn.verify.check(net, Check(axes, lambda x, f=reference: f(x)[:, None], eps), POINTS)
            rows.append(row)
            name = f"`{formula}`" if formula else "Franke's"
            where = f"{list(box[0])}^{len(box)}"
            print(
                f"| {name} | {where} | {eps:.0e} | {row.error:.1e} | {net.size.L} | {net.size.S:,} | {seconds:.1f} |"
            )
    status = bn.verify.report.exit_status(rows)
    print("fail" if status else "pass")
    return status


if __name__ == "__main__":
    raise SystemExit(main())
