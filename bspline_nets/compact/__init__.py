"""Small networks for the paper's statements, whose bounds hold in a plain float64 forward pass.

`bn.paper` wires each network as its proof does. This package meets the same statements with far fewer weights.

- `algebra` has `Builder` and the functions on its expressions, in which all these networks are written.
- `gadgets` has Lemmas F.4-F.10 and B.1, one file for each. Start with `gadgets.f10_gaussian`.
- `separation` writes a function of several inputs as a short sum of products of tables.
- `functions` has `approximate` for several inputs, which builds on that.
- `scores` has Theorem 3.1 in several constructions, each of which opens with a tour.
- `diffused` has Lemmas B.2 and B.3, which reuse the folded score network's clock and recurrence.
"""

from .algebra.approximation import smooth
from .algebra.arithmetic import dot, multiply, square
from .algebra.builder import Builder
from .algebra.division import divide
from .algebra.expression import Expression, stack
from .algebra.piecewise_linear import clamp, maximum, minimum, table
from .algebra.too_fine import TooFine
from .diffused.b2_diffused_power import diffused_power
from .diffused.b3_diffused_bspline import diffused_bspline
from .gadgets.any_function import approximate
from .gadgets.b1_scales import mean_scale, noise_scale
from .gadgets.f4_clip import clip
from .gadgets.f5_switch import switch
from .gadgets.f6_product import monomial, product
from .gadgets.f7_reciprocal import reciprocal
from .gadgets.f10_gaussian import gaussian
from .gadgets.toolkit import bounded_product, exp, polynomial, reciprocal_on, sqrt
from .scores.theorem_3_1 import score

__all__ = [
    "Builder",
    "Expression",
    "TooFine",
    "approximate",
    "bounded_product",
    "clamp",
    "clip",
    "diffused_bspline",
    "diffused_power",
    "divide",
    "dot",
    "exp",
    "gaussian",
    "maximum",
    "mean_scale",
    "minimum",
    "monomial",
    "multiply",
    "noise_scale",
    "polynomial",
    "product",
    "reciprocal",
    "reciprocal_on",
    "score",
    "smooth",
    "sqrt",
    "square",
    "stack",
    "switch",
    "table",
]
