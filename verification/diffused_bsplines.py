"""Lemmas B.2 and B.3: build a cubic diffused B-spline across the cube's edge, and check it against quadrature."""

import bspline_nets as bn

common = {"l": 3, "C": 1.5, "eps": 1e-2, "t_min": 1e-4, "t_max": 2}
power = bn.paper.diffused_power(k=2, j=2, lo=2, hi=4, **common)
spline = bn.paper.diffused_bspline(k=2, j=(2,), **common)
rows = [row for net in (power, spline) for row in bn.verify.check_network(net, points=200)]
raise SystemExit(bn.verify.report.show(rows))
