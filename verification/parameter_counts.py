"""Print L, W, S and B of each construction, with both readings of the constants, as a Markdown table."""

import bspline_nets as bn
from bspline_nets.verify.report import number

CONSTRUCTIONS = {
    "F.6, d = 2, C = 1": ("F.6", {"d": 2, "C": 1}),
    "F.6, d = 8, C = 2": ("F.6", {"d": 8, "C": 2}),
    "F.7": ("F.7", {}),
    "F.8, power 3": ("F.8", {}),
    "B.1, m": ("mean_scale", {}),
    "B.1, sigma": ("noise_scale", {}),
    "B.2": ("B.2", {}),
    "B.3": ("B.3", {}),
}

print("| Network | Constants | L | W | S | B |\n|---|---|---|---|---|---|")
for title, (lemma, parameters) in CONSTRUCTIONS.items():
    for constants in ("printed", "least"):
        size = bn.verify.build(lemma, eps=1e-3, constants=constants, **parameters).size
        print(f"| {title} | {constants} | {' | '.join(map(number, size))} |")
