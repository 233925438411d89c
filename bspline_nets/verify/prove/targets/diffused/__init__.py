"""Diffused B-splines and densities in one dimension, as functions of (x, t) with proved remainders.

Everything here is an integral of a *law* f of the data y against the kernel N(x; m_t y, sigma_t^2). None of it uses the
package's float64 code for the diffusion, so a proof does not inherit that code's faults.

- `pieces` and `laws` hold f exactly, and `clock` encloses m_t and sigma_t.
- `tilted` expands the integrals on a box that is about as wide as the noise. It always applies.
- `flat` expands them on a box of any width, if f is close to one polynomial there.
- `mixed` does so too, if f is a mixture of a few normal laws.
- `functions` chooses among the three, and gives the targets.
"""

from .functions import DiffusedBSplineTarget, PredictionTarget

__all__ = ["DiffusedBSplineTarget", "PredictionTarget"]
