"""Learn a density from a table. docs/explanations/fitting.md explains the method.

The table becomes rows on the cube. Candidate laws are then fitted one after another, until one agrees with the rows.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import __version__
from ..diffusion.schedule import as_schedule
from ..support.arguments import points_or_line
from ..support.messages import brief
from .agreement import Agreement, compare
from .candidates import Candidate, candidates, with_uniform_knots
from .coarsening import later_bands
from .model import Model, law_of
from .preparing import rows_on_cube
from .rows import Rows, numbered_columns


class _Checked(NamedTuple):
    """A candidate, and how well it agrees with the rows."""

    candidate: Candidate
    agreement: Agreement


def fit(
    data: ArrayLike,
    support: Sequence | None = None,
    *,
    weights: ArrayLike | None = None,
    N: int | None = None,
    bands: bool = False,
    subspace: int | None = None,
    names: Sequence[str] | None = None,
) -> Model:
    """Learn a density of one to three columns, whose diffusion and score are exact at every time.

    The model is a spline or a mixture of normal laws, whichever suits the data. Before it is returned, its marginals
    and correlations are compared with the data's.

    Parameters
    ----------
    data
        The rows, of shape (n,) or (n, d). There must be at least 10.
    support
        (lo, hi) for each column, outside which the density is 0. An end may be infinite, and by default all are.
    weights
        How much each row counts, (n,). Only their ratios matter.
    N
        The most coefficients that are fitted, for a spline on uniform knots. The model may store that law with more,
        since a `SplineDensity` has dyadic knots and no negative coefficient. By default the data chooses the model and
        its size.
    bands
        Whether a spline's later times get coarser splines of the same law (Section 5.2).
    subspace
        The dimension of an affine subspace that holds the data (Section 6).
    names
        The columns' names, for the report and for messages. By default they are a data frame's own.

    Returns
    -------
    Model
        The density, in the data's own units. Its ``report`` says how it was fitted, and how well.

    Raises
    ------
    ValueError
        If the data has no density: a column is constant or discrete or has an atom, or the columns are linearly
        dependent. If there are too few rows or too many columns, or a value is not finite, lies outside the support or
        off the subspace, or is so far out that float64 cannot resolve the others. If another argument has the wrong
        shape or range. And if every model that was tried plainly disagrees with the data.

    Examples
    --------
    >>> model = fit(np.random.default_rng(0).uniform(10, 14, 100_000), support=[(10, 14)])
    >>> model.pdf([11, 13, 15]).round(2), model.report["converged"]
    (array([0.25, 0.25, 0.  ]), True)
    """
    x = points_or_line(data)
    columns = _names(data, names, x.shape[1])
    rows = rows_on_cube(x, columns, support, subspace, weights)
    if N is None:
        # A bounded support and bands are the paper's own setting, in which the estimate is a spline.
        prefer_spline = bands or bool(rows.stated.all())
        chosen, agreement = _first_that_agrees(rows, prefer_spline)
    else:
        chosen, agreement = _checked(with_uniform_knots(rows, N), rows)
    if not agreement.is_close:
        rows.notes.append(f"the model is coarse: {agreement.worst.description}")

    coefficients = [] if chosen.coefficients is None else [chosen.coefficients]
    starts = [0.0]
    if bands:
        for tau, of_band in _later_bands(chosen, rows.notes).items():
            coefficients.append(of_band)
            # A start is a value of the integral of beta, which is the time under the default schedule.
            starts.append(as_schedule(None).time_of(math.log(tau)))

    report: dict[str, Any] = {
        "columns": columns,
        "rows": len(x),
        "method": chosen.effort.method,
        "bins": chosen.effort.bins,
        "parameters": chosen.effort.parameters,
        "bands": len(starts),
        "fits": chosen.effort.fits,
        "most_newton_steps": chosen.effort.most_newton_steps,
        "converged": chosen.effort.converged,
        "marginal_gap": agreement.marginal.size,
        "correlation_gap": agreement.correlation.size,
        "notes": rows.notes,
        "version": __version__,
    }
    return Model(coefficients, np.array(starts), rows.frame, report, chosen.components, rows.limits)


def _names(data: ArrayLike, names: Sequence[str] | None, count: int) -> list[str]:
    """Take the columns' names from the user or from a data frame, or else number them."""
    if names is None:
        names = getattr(data, "columns", numbered_columns(count))
    if len(names) != count:
        raise ValueError(f"give one name for each of the {count} columns, not {brief(list(names))}")
    return [str(name) for name in names]


def _checked(candidate: Candidate, rows: Rows) -> _Checked:
    law = law_of(candidate.coefficients, candidate.components)
    return _Checked(candidate, compare(law, rows))


def _first_that_agrees(rows: Rows, prefer_spline: bool) -> _Checked:
    """Return the first candidate that is close to the rows, or else the closest, unless that plainly fails."""
    tried = []
    for candidate in candidates(rows, prefer_spline):
        tried.append(_checked(candidate, rows))
        if tried[-1].agreement.is_close:
            break
    closest = min(tried, key=lambda checked: checked.agreement.worst.ratio)
    if closest.agreement.plainly_fails:
        raise ValueError(
            f"no model follows this data. In the closest, {closest.agreement.worst.description}; "
            "take logarithms of skewed columns, remove outliers, or fit fewer columns"
        )
    return closest


def _later_bands(chosen: Candidate, notes: list[str]) -> dict[float, np.ndarray]:
    """Return the later bands' coefficients by their first noise tau, or add a note that there are none."""
    if chosen.coefficients is None:
        notes.append(
            "the model is made of normal laws, which cost the same at every time, so it has one band"
        )
        return {}
    return later_bands(chosen.coefficients, chosen.effort.bins, chosen.effort.parameters)
