"""Lemmas F.9 and F.10: find a cut-off, build the Gaussian's Taylor polynomial up to it, and check both."""

import bspline_nets as bn

eps = 1e-4
A = bn.paper.gaussian_cutoff(eps)
print(
    f"A = {A}; terms: {bn.paper.taylor_order(A, eps)}, as printed {bn.paper.taylor_order(A, eps, 'printed')}"
)
rows = bn.verify.run("F.9", eps=eps, powers=[0], points=2000) + bn.verify.check_network(
    bn.paper.gaussian(A, eps)
)
raise SystemExit(bn.verify.report.show(rows))
