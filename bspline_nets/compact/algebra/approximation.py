"""Any continuous function of one variable, as one table and a few products.

ReLUs give a table exactly, but a table needs about eps^(-1/2) knots. Polynomial pieces need far fewer, but then each
piece would need products of its own. The construction here lets all the pieces share theirs. It has four steps.

1. **Fit** (`fitting`). Cut the interval at *knots* into *pieces*, on each of which a polynomial of degree D is close to
   f. The polynomials meet at the knots. Several degrees are tried, and the one that costs the fewest weights wins.

2. **Turn the polynomials into tables** (`plans`). Let X be the *zigzag*: the piecewise-linear function that is -1, 1,
   -1, ... at the knots. On each piece X is a linear function of x, so the fit is a polynomial in X there. It is

       L_0 + X (L_1 + X (... + X L_(D-1))),

   for continuous piecewise-linear functions L_k on the same knots. A polynomial's D coefficients past the constant
   decide the D slopes of the L_k on its piece, and continuity does the rest.

3. **Check** (`misses`). Look for *misses*, which are points where the fit is too far from f, and fit again with those
   among the samples until there are none.

4. **Wire** (`wired_plan`, below). X and all the L_k are columns of one table. The formula then takes D - 1 products,
   however many pieces there are.

For example, take x^2 on [0, 2] with two pieces and D = 2:

    x      0      1      2
    X     -1      1     -1
    L_1   -1/4    1/4   -1/4
    L_0   -1/4    3/4   15/4

On the first piece X = 2x - 1, L_1 = X / 4 and L_0 = x - 1/4, so L_0 + X L_1 = x^2. On the second piece X = 3 - 2x,
L_1 = X / 4 and L_0 = 3x - 9/4, which gives x^2 again.

`plans` also says how eps is shared between the fit, the products and rounding.
"""

import numpy as np
import sympy

from ...costs import TooCostly
from ...formulas.parsing import parse_formula
from ...formulas.vectorise import to_numpy
from ...support.arguments import interval_ends, real
from .arithmetic import dot
from .expression import Expression
from .fitting import Fitter, Function
from .misses import MissFinder
from .piecewise_linear import table
from .plans import Plan, partial_ranges, zigzag

# These three are choices, which trade the time of a build against its size and its chance to succeed.
_MOST_ROUNDS = 40  # After this many rounds of checking and refitting, f is refused.
# Only these first rounds may start afresh. Later ones halve pieces, which keeps what was gained.
_MOST_FRESH_FITS = 4
# An error of this many tolerances shows a feature that may suit other knots and another degree.
_NEW_FEATURE = 2.0


def smooth(
    f: Function | str | sympy.Expr,
    x: Expression,
    eps: float | Function,
    interval: tuple[float, float] | None = None,
) -> Expression:
    """Apply f to each entry of x, to within eps on an interval. Outside it, the result is constant.

    The fit is searched for points at which it misses, and refined until there are none. A formula's error is
    enclosed in ball arithmetic, so no spike or cusp escapes. A callable can only be sampled. The builder's networks
    say which it was, as "enclosed" or "sampled" in ``about.parameters["evidence"]``.

    Parameters
    ----------
    f
        A formula in x, or a callable from an array (n,) to (n,), or to (n, k) for k functions.
    x
        An expression of any shape.
    eps
        The error bound: a number, or a callable that gives the bounds (n,) at the points (n,).
    interval
        The ends (lo, hi), which must be finite. By default they are those of x's range.

    Returns
    -------
    Expression
        Of x's shape, with a new last axis if there are k functions.

    Raises
    ------
    ValueError
        If the formula, the interval or eps is not valid, or f's values are not finite or have the wrong shape.
    TooFine
        If f jumps, or float64 cannot follow it to within eps.
    TooCostly
        If f varies too fast to be fitted, or for its error to be bounded.

    Examples
    --------
    >>> from bspline_nets.compact import Builder
    >>> builder = Builder((0, 1))
    >>> net = builder.network(smooth("exp(x)", builder.inputs, 1e-6))
    >>> net([[1.0]]).round(4)
    array([[2.7183]])
    >>> net.about.parameters
    {'evidence': 'enclosed'}
    """
    formula = None
    if isinstance(f, str | sympy.Expr):
        formula = parse_formula(f, ["x"]) if isinstance(f, str) else f
        f = to_numpy(formula, ["x"])
    fitter = _fitter(f, x, eps, interval)
    plan = fitter.cheapest()
    for attempt in range(_MOST_ROUNDS):
        finder = MissFinder(fitter, plan.pieces, formula)
        misses = finder.find()
        if not len(misses):
            x.builder.record_evidence(finder.evidence)
            return wired_plan(plan, x, fitter.is_vector_valued)
        fitter.add_samples(misses)
        if attempt < _MOST_FRESH_FITS and fitter.shares(plan.pieces, misses).max() > _NEW_FEATURE:
            plan = fitter.cheapest()
        else:
            plan = fitter.mended(plan)
    raise TooCostly(
        f"the fit still misses f near x = {misses[0]:.9g} after {_MOST_ROUNDS} refinements; "
        "choose a shorter interval or a larger eps"
    )


def smooth_known(
    f: Function,
    x: Expression,
    eps: float | Function,
    interval: tuple[float, float] | None = None,
    layer_price: float = 0,
) -> Expression:
    """Do as `smooth` does, without step 3.

    This is for the constructions' own functions. They have no spikes, so the fit's own samples are enough.
    ``layer_price`` is the number of weights that the caller would give to save a layer. It favours a low degree.
    """
    fitter = _fitter(f, x, eps, interval)
    return wired_plan(fitter.cheapest(layer_price / x.constant.size), x, fitter.is_vector_valued)


def _fitter(
    f: Function, x: Expression, eps: float | Function, interval: tuple[float, float] | None
) -> Fitter:
    """Check the interval and eps, and set up the fit."""
    if interval is None:
        interval = (x.lo.min(), x.hi.max())
    lo, hi = interval_ends(interval)
    tolerance = eps if callable(eps) else _constant(real("eps", eps, 0))
    return Fitter(f, tolerance, lo, hi, x.builder.strict)


def _constant(value: float) -> Function:
    return lambda x: np.full(len(x), value)


def wired_plan(plan: Plan, x: Expression, is_vector_valued: bool) -> Expression:
    """Build L_0 + X (L_1 + X (...)) from the inside out, reading X and every L_k from one table."""
    degree, n_knots, n_functions = plan.tables.shape
    columns = table(x, plan.pieces.knots, np.column_stack([zigzag(n_knots), *plan.tables]))
    X = columns[..., :1].hold()
    L = [columns[..., 1 + k * n_functions : 1 + (k + 1) * n_functions] for k in range(degree)]

    # A product's depth grows with its factors' ranges, and interval arithmetic would overstate those.
    ranges = partial_ranges(plan.tables)
    slack = degree * plan.product_error
    result = L[-1]
    for k in reversed(range(degree - 1)):
        result = dot(X[..., None], result.hold()[..., None], plan.product_error, plus=L[k].hold())
        result = result.within(ranges[k].lo - slack, ranges[k].hi + slack)
    return result if is_vector_valued else result[..., 0]
