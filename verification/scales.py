"""Lemma B.1: build m_t and sigma_t for a periodic and a DDPM schedule, and check them against quadrature."""

import bspline_nets as bn

rows = []
for schedule in (bn.Schedule("1 + sin(t)/2"), bn.Schedule("0.05 + 9.95*t", t_max=1)):
    for build in (bn.paper.mean_scale, bn.paper.noise_scale):
        rows += bn.verify.check_network(build(1e-3, schedule), points=2000)
raise SystemExit(bn.verify.report.show(rows))
