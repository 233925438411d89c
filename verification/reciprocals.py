"""Lemma F.7 and Corollary F.8: build 1/x and 1/x^2, and check their errors and sensitivities."""

import bspline_nets as bn

rows = []
for power in (1, 2):
    net = bn.paper.reciprocal(eps=0.02, power=power)
    rows += bn.verify.check_network(net, points=2000)
raise SystemExit(bn.verify.report.show(rows))
