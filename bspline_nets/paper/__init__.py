"""The networks of the proofs, wired as the proofs wire them.

``constants="printed"`` takes the proofs' own orders, repaired only where the text is wrong. The default,
``constants="least"``, keeps the wiring and takes the least orders that its error bounds allow.
"""

from .b1_scales import mean_scale, noise_scale
from .b2_diffused_power import diffused_power
from .b3_diffused_bspline import diffused_bspline
from .f4_clip import clip
from .f5_switch import switch
from .f6_product import monomial, product
from .f7_reciprocal import reciprocal
from .f9_cutoff import gaussian_cutoff
from .f10_gaussian import gaussian, taylor_order
from .theorem_3_1 import score

__all__ = [
    "clip",
    "diffused_bspline",
    "diffused_power",
    "gaussian",
    "gaussian_cutoff",
    "mean_scale",
    "monomial",
    "noise_scale",
    "product",
    "reciprocal",
    "score",
    "switch",
    "taylor_order",
]
