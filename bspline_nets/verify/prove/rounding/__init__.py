"""A proved bound on the rounding of a float64 forward pass. docs/rounding.md derives it.

- `sums` rewrites a leaf of the network so that neurons with proportional weights share one sum.
- `leaf_bound` bounds the rounding of one leaf on one box, with the interval arithmetic of `outward`.
- `network_bound` joins the leaves, and halves the box where that tightens the bound.
"""

from .network_bound import float64_rounding

__all__ = ["float64_rounding"]
