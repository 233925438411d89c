"""Time `certify` on each one-input compact gadget."""

import time

import bspline_nets as bn
from bspline_nets import compact

CASES = [
    (compact.monomial([2], 1, 1e-6), "x^2"),
    (compact.monomial([4], 1, 1e-6), "x^4"),
    (compact.approximate("exp(x)", (0, 1), 1e-6), "exp(x)"),
    (compact.gaussian(4, 1e-6), "exp(-x^2/2)"),
    (compact.mean_scale(1e-6), "exp(-x)"),
    (compact.noise_scale(1e-6), "sqrt(1 - exp(-2*x))"),
    (compact.reciprocal(1e-3), "1/x"),
]

bn.certify(compact.clip(0, 1), "x", (0, 1))  # loads the kernels
print("| Target | Pieces | Lower | Upper | Time |\n|---|---|---|---|---|")
for net, target in CASES:
    start = time.perf_counter()
    found = bn.certify(net, target, net.about.domain[0])
    seconds = time.perf_counter() - start
    print(f"| {target} | {found.pieces:,} | {found.lower:.4g} | {found.upper:.4g} | {seconds:.1f} s |")
