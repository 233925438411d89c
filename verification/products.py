"""Lemma F.6: build a product of four factors with both readings of the constants, and check it."""

import bspline_nets as bn

rows = []
for constants in ("printed", "least"):
    net = bn.paper.product(d=4, C=1.5, eps=1e-5, constants=constants)
    rows += bn.verify.check_network(net)
raise SystemExit(bn.verify.report.show(rows))
