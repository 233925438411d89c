"""Print the table of claims for docs/reference/lemmas.md."""

from bspline_nets.verify import CLAIMS

HEADERS = ["Lemma", "Name", "Claim", "Its number", "Parameters", "Constructions"]


def escaped(text):
    """Protect a bar, which would end the cell, and a star, which would start italics."""
    return text.replace("|", r"\|").replace("*", r"\*")


def parameter_names(twins):
    """List a claim's parameters, and mark those that one of its constructions lacks."""
    names = dict.fromkeys(name for claim in twins for name in claim.cases[0] if name != "constants")
    return [f"`{name}`" + ("" if all(claim.accepts(name) for claim in twins) else "†") for name in names]


# The paper's network and the compact one make the same claim, so they share a line.
twins_by_name = {}
for claim in CLAIMS:
    twins_by_name.setdefault((claim.lemma, claim.name), []).append(claim)

print(f"| {' | '.join(HEADERS)} |")
print("|---" * len(HEADERS) + "|")
for (lemma, name), twins in twins_by_name.items():
    cells = [
        lemma,
        name,
        escaped(twins[0].statement),
        escaped(twins[0].quantity),
        ", ".join(parameter_names(twins)),
        ", ".join(claim.construction for claim in twins),
    ]
    print(f"| {' | '.join(cells)} |")
