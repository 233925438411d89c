"""A proved bound on the rounding of a float64 forward pass. docs/explanations/proofs.md derives it.

- `sums` rewrites a leaf of the network so that neurons with proportional weights share one sum.
- `leaf_bound` bounds the rounding of one leaf on one box, with the interval arithmetic of `outward`.
- `plan` joins the leaves.
- `halving` tightens the bound on cells of the inputs, and `bottleneck` on cells of a narrow layer.
"""

from .network_bound import float64_rounding

__all__ = ["float64_rounding"]
