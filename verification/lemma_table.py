"""Print the table of claims for docs/lemmas.md."""

from bspline_nets.verify import CLAIMS

print("| Lemma | Name | Claim | Parameters | L, W, S, log B |\n|---|---|---|---|---|")
for claim in CLAIMS:
    orders = ", ".join(f"`{order}`" for order in claim.orders or ())
    print(f"| {claim.lemma} | {claim.name} | {claim.statement} | {', '.join(claim.cases[0])} | {orders} |")
