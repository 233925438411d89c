"""Small networks for the paper's statements, whose bounds hold in a plain float64 forward pass.

`Builder` and the functions on its expressions are the parts that they are made from.
"""

from .approximation import smooth
from .arithmetic import dot, multiply, square
from .builder import Builder, Expression, TooFine, stack
from .diffused_bases import diffused_bspline, diffused_power
from .division import divide
from .gadgets import (
    approximate,
    clip,
    gaussian,
    mean_scale,
    monomial,
    noise_scale,
    product,
    reciprocal,
    switch,
)
from .piecewise_linear import clamp, maximum, minimum, table
from .score_network import score

__all__ = [
    "Builder",
    "Expression",
    "TooFine",
    "approximate",
    "clamp",
    "clip",
    "diffused_bspline",
    "diffused_power",
    "divide",
    "dot",
    "gaussian",
    "maximum",
    "mean_scale",
    "minimum",
    "monomial",
    "multiply",
    "noise_scale",
    "product",
    "reciprocal",
    "score",
    "smooth",
    "square",
    "stack",
    "switch",
    "table",
]
