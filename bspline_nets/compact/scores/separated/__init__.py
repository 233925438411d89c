"""The separated score network: a short sum of products of tables, for any density in up to three dimensions.

The *pull* g is sigma times the score. It is of order 1 at every time, and the noise makes it smooth. So a few terms of

    g(x, t) = sum of c u(x_1) ... v(x_d) w(t)

give it to within eps, as `compact.separation` finds them. The density is only asked for its exact values.

    x --> tables --+
                   +--> products --> g --> push inwards, cut to [-K, K] --> times 1 / sigma --> score
    t --> tables --+

- `outline` finds where the density lies, and its narrow parts.
- `coordinates` follows data that the process moves a long way, so that its features stand still.
- `problem` states a function of (x, t) and its bound, and `sampling` puts that function on a grid.
- `fitting` separates it, and refines the network until `measuring` finds it within its bound.
- `quantities` says which function that is for the score, and for each other prediction.
- `walls` and `over_sigma` are the last steps.
"""

from .fitting import MOST_DIMENSION, fitted_under
from .quantities import separated

__all__ = ["MOST_DIMENSION", "fitted_under", "separated"]
