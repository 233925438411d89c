"""The network of any continuous function of up to three inputs. The paper has no lemma for it.

With one input it is `smooth` alone, which fits a piecewise polynomial and checks the fit. `functions` serves more.
"""

from collections.abc import Sequence

import numpy as np
import sympy
from numpy.typing import ArrayLike

from ...lemmas.construction import Construction
from ...lemmas.lemma import Lemma, builds
from ...lemmas.parts import Approximation
from ...network.core import Network
from ...support.arguments import require_one_argument
from ..algebra.approximation import smooth
from ..algebra.builder import Builder
from ..algebra.fitting import Function
from ..functions.fitting import separated
from ..functions.function import BoxFunction
from ..refusal import in_float64


@builds("compact", Approximation)
def approximate(f: Function | str | Sequence[str], interval: ArrayLike, eps: float) -> Network:
    """Approximate a continuous function of one, two or three inputs, to within eps in each output at every point.

    A function of one input becomes a piecewise polynomial; see `smooth`. One of several becomes a short sum of products
    of functions of one input, and the finished network is searched for its largest error.

    Parameters
    ----------
    f
        A formula in x, or in x1, x2 and x3, or a list with a formula for each output. Or a callable from points (n, k)
        to values (n,) or (n, outputs). If ``interval`` is a single pair and no list, the points have the shape (n,).
    interval
        The finite ends (lo, hi) with lo < hi, or a list with such a pair for each of the k inputs.
    eps
        The error bound, which is positive.

    Returns
    -------
    Network
        With k inputs. Its ``about.parameters["evidence"]`` is "enclosed" if ball arithmetic has bounded the error,
        which takes formulas of one input, and otherwise "sampled". With several inputs, "measured_error" is the
        largest error that was found.

    Raises
    ------
    ValueError
        If a formula, an interval or eps is not valid, or f's values are not finite or have the wrong shape.
    TypeError
        If a callable cannot take the points as its only argument.
    TooFine
        If f jumps, or float64 cannot honour eps. The message names the smallest that it can, if there is one.
    TooCostly
        If f varies too fast to be fitted, or for its error to be bounded.

    Examples
    --------
    >>> net = approximate("exp(x)", (0, 1), 1e-6)
    >>> net.size.S <= 300, net([[1.0]]).round(5)
    (True, array([[2.71828]]))
    >>> net.about.parameters["evidence"]
    'enclosed'
    >>> polar = approximate(["x1 cos(x2)", "x1 sin(x2)"], [(0, 2), (0, 3)], 1e-4)
    >>> polar([[2.0, 1.0]]).round(2)
    array([[1.08, 1.68]])
    """
    is_text = not (callable(f) or isinstance(f, sympy.Expr))
    # A callable cannot be saved with the network.
    lemma = Approximation(f if is_text else None, interval, eps, construction=Construction.COMPACT)
    if is_text and lemma.f is None:
        raise ValueError("f must be a formula, a list of formulas or one callable, but it is None")
    if callable(f) and not isinstance(f, sympy.Expr):
        require_one_argument(f)
    box = lemma.domain()
    if len(box) > 1:
        function = BoxFunction(f if callable(f) else lemma.function(), box, lemma.formulas())
        network, error = separated(function, lemma.eps)
        return lemma.network(network.graph, np.abs(box).max(), evidence="sampled", measured_error=error)
    if is_text:
        return fitted(lemma, *lemma.formulas())
    if callable(f) and np.ndim(interval) == 2:
        return fitted(lemma, lambda x: f(x[:, None]))
    return fitted(lemma, f)


def fitted(lemma: Lemma, *functions: Function | str | sympy.Expr) -> Network:
    """Fit functions on the domain of a lemma that has one input, to within that lemma's eps."""
    (interval,) = lemma.domain()

    def build(eps: float) -> Network:
        builder = Builder(interval)
        return builder.network(*(smooth(f, builder.inputs, eps) for f in functions))

    return in_float64(lemma, build, radius=max(map(abs, interval)))
