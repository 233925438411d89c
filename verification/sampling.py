"""Section 5.3: drive the sampler with a compact network, and split its error, with no sampling noise."""

import bspline_nets as bn

density = bn.SplineDensity.from_function("bimodal", N=128)
net = bn.compact.score(density, eps=1e-3, t_min=1e-6, t_max=8)
errors = bn.sampler_errors(net, density, steps=512, spacing="graded")

print("| Source | TV | W1 |\n|---|---|---|")
for name, (tv, w1) in zip(errors._fields[:-1], errors, strict=False):
    print(f"| {name.replace('_', ' ')} | {tv:.3g} | {w1:.3g} |")
print(f"\nGirsanov's bound on the score's TV: {errors.bounds['score_tv']:.2g}")
holds = errors.total.tv <= 0.004 and errors.total.w1 <= 0.0012
print("pass" if holds else "fail")
raise SystemExit(int(not holds))
