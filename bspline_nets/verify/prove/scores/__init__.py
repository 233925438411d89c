"""Prove a score network's error in L2(p_t) at every time, in one dimension.

docs/explanations/proofs.md has the argument.

- `slabs` cuts the times into *slabs*, and covers the mass of each with patches of the true functions.
- `tails` bounds the error on the rest of the line, and the rounding of a float64 pass.
- `sweep` is the kernel. It divides the patches into cells, and integrates the squared error over x.
- `strips` repeats that with finer cells, on the *strips* of time where the bound is still too large.
- `certificate` does it for all the slabs.
"""

from .certificate import ScoreCertificate, certify_score

__all__ = ["ScoreCertificate", "certify_score"]
