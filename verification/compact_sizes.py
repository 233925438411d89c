"""Print the compact gadgets' sizes and measured errors as a Markdown table."""

import bspline_nets as bn
from bspline_nets import compact

NETWORKS = {
    "x^2 on [-1, 1]": compact.monomial([2], 1, 1e-6),
    "xy on [-1, 1]^2": compact.product(2, 1, 1e-6),
    "x^4 on [-1, 1]": compact.monomial([4], 1, 1e-6),
    "exp on [0, 1]": compact.approximate("exp(x)", (0, 1), 1e-6),
    "1/x on [1e-3, 1e3]": compact.reciprocal(1e-3),
    "1/x on [1e-5, 1e5]": compact.reciprocal(1e-5),
    "m_t": compact.mean_scale(1e-6),
    "sigma_t": compact.noise_scale(1e-6),
    "cubic diffused B-spline, t in [1e-4, 10]": compact.diffused_bspline(2, (0,), 3, 1, 1e-4, 1e-4, 10),
}

print("| Network | eps | Measured | L | W | S |\n|---|---|---|---|---|---|")
rows = [bn.verify.check_network(net)[0] for net in NETWORKS.values()]
for name, row in zip(NETWORKS, rows, strict=True):
    print(f"| {name} | {row.bound:g} | {row.error:.2g} | {row.size.L} | {row.size.W} | {row.size.S:,} |")
print("fail" if bn.verify.report.exit_status(rows) else "pass")
raise SystemExit(bn.verify.report.exit_status(rows))
