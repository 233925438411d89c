"""Lemmas F.1-F.5: assemble a tent function from clips, count it, and check it."""

import numpy as np

import bspline_nets as bn
from bspline_nets.verify import Axis, Check, check

negate = bn.Network([([[-1]], [0])])
tent = bn.add(bn.paper.clip(0, 1), bn.compose(negate, bn.paper.clip(1, 2)), bn.Network([([[0]], [1])]))
row = check(tent, Check([Axis("x", -1, 3, [0, 1, 2])], lambda x: np.maximum(1 - abs(x - 1), 0), bound=1e-12))
print(tent.size, row.status)

rows = bn.verify.run("F.1", "F.2", "F.3", "F.4", "F.5")
raise SystemExit(bn.verify.report.show([row, *rows]))
