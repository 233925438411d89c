"""Drive both samplers with a compact network, and split their errors, with no sampling noise."""

import bspline_nets as bn

density = bn.SplineDensity.from_function("bimodal", N=128)
net = bn.compact.score(density, eps=1e-3, t_min=1e-6, t_max=8)
samplers = {
    "ancestral, default steps": {},
    "ancestral, 20 steps": {"steps": 20},
    "paper, 512 graded steps": {"method": "paper", "steps": 512, "spacing": "graded", "reset": True},
}
errors = {name: bn.sampler_errors(net, density, **options) for name, options in samplers.items()}

sources = ["total", "early_stopping", "discretisation", "initialisation", "score"]
print(f"| Sampler | Distance | {' | '.join(sources).replace('_', ' ')} |\n" + "|---" * 7 + "|")
for name, found in errors.items():
    for distance in ("tv", "w1"):
        cells = [f"{getattr(getattr(found, source), distance):.2g}" for source in sources]
        print(f"| {name} | {distance.upper()} | {' | '.join(cells)} |")

paper = errors["paper, 512 graded steps"].total
holds = paper.tv <= 0.004 and paper.w1 <= 0.0012 and errors["ancestral, default steps"].total.tv <= 0.004
print("pass" if holds else "fail")
raise SystemExit(int(not holds))
