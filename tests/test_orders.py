"""Sizes against the lemmas' O(.) orders: the implied constant must not grow."""

import math

import pytest
import sympy

import bspline_nets as bn
from bspline_nets.verify import CLAIMS


def implied_constants(claim, **parameters):
    size = bn.verify.build(claim.lemma if claim.lemma != "B.1" else claim.name, **parameters).size
    values = claim.parameters(**parameters)[0]
    numbers = {name: value for name, value in values.items() if isinstance(value, int | float)}
    numbers["E"] = -math.log(values["eps"])
    counts = (*size[:3], 1 + size.log10_B * math.log(10))
    return [
        count / float(sympy.sympify(order, numbers))
        for count, order in zip(counts, claim.orders, strict=True)
    ]


def assert_bounded(early, late):
    # Trees are padded to a power of two, so sizes jump by up to 2; a missing factor of E would give 4.
    assert all(after <= 2 * before for before, after in zip(early, late, strict=True)), (early, late)


@pytest.mark.parametrize("constants", ["least", "printed"])
@pytest.mark.parametrize(
    "claim",
    [claim for claim in CLAIMS if claim.orders and claim.accepts("constants") and not claim.accepts("N")],
    ids=lambda claim: claim.lemma + claim.name,
)
def test_growth_in_eps(claim, constants):
    fixed = {"constants": constants, **({"powers": [3, 2]} if claim.name == "monomial" else {})}
    if claim.accepts("l"):
        fixed |= {"l": 0, "k": 0}
    assert_bounded(implied_constants(claim, eps=0.1, **fixed), implied_constants(claim, eps=1e-4, **fixed))


def test_growth_of_a_product_in_d():
    (claim,) = (claim for claim in CLAIMS if (claim.name, claim.construction) == ("product", "paper"))
    assert_bounded(implied_constants(claim, d=8), implied_constants(claim, d=256))
