"""Print the table of claims for docs/reference/claims.md."""

from bspline_nets.verify import CLAIMS

HEADERS = ["Lemma", "Construction", "Name", "Claim", "Its number", "Parameters", "L, W, S, B"]

print(f"| {' | '.join(HEADERS)} |")
print("|---" * len(HEADERS) + "|")
for claim in CLAIMS:
    # A bar would end the cell, and a star would start italics.
    words = [text.replace("|", r"\|").replace("*", r"\*") for text in (claim.statement, claim.quantity)]
    orders = ", ".join(f"`{order}`" for order in claim.orders or ())
    cells = [claim.lemma, claim.construction, claim.name, *words, ", ".join(claim.cases[0]), orders]
    print(f"| {' | '.join(cells)} |")
