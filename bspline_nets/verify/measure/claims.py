"""Measure a claim, and decide whether what was found is within its bound."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...costs import MOST_WORK, USUAL_WORK, TooCostly, scientific
from ...lemmas.claims import Check, Formula, Measurement, PointFunction, Worst
from ...lemmas.encoded import BY_FORMULA, formula_of, require_worth_running
from ...lemmas.premises import FalsePremise
from ...network.core import Network
from ...reference import Estimate
from ...support.messages import point_text
from ..results import ClaimResult
from .search import search

# The range of the default number of points. The search needs the fewest for its rounds; more than the most add little.
_FEWEST_POINTS = 48
_MOST_POINTS = 20_000

_RESOLUTION_MARGIN = 10  # a claim passes only if its reference is this many times finer than its bound
_OVERFLOWED = 1e300  # a resolution past this means that the reference left float64's range


def measured(
    result: ClaimResult, network: Network | None, stated: Check | Measurement, points: int | None
) -> ClaimResult:
    """Fill in a result from a measurement of the network or, if that cannot be run, of the formula that it encodes.

    Raises `TooCostly` if neither can be evaluated.
    """
    try:
        require_worth_running(network)
        return _of_network(result, network, stated, points)
    except FalsePremise as fault:
        return replace(result, status="fail", note=f"it fails before it is measured, since {fault}")
    except TooCostly:
        formula = formula_of(network) if network else None
        found = _of_formula(result, network, formula, stated, points) if formula else None
        if found is None:
            raise
    return found if found.error is None else replace(found, evidence="formula", note=BY_FORMULA)


def _of_formula(
    result: ClaimResult,
    network: Network | None,
    formula: Formula,
    stated: Check | Measurement,
    points: int | None,
) -> ClaimResult | None:
    """Measure the formula in the network's place, or return None if the claim does not say how."""
    if isinstance(stated, Check):
        points = points or _affordable_points(formula.cost)
        return _searched(result, None, stated._replace(subject=formula.function), points)
    if stated.find_in_formula is None:
        return None
    worst = stated.find_in_formula(network, points, result.seed)
    return _with_worst(result, worst, stated.names, holds=worst.error <= stated.bound)


def _of_network(
    result: ClaimResult, network: Network | None, stated: Check | Measurement, points: int | None
) -> ClaimResult:
    if isinstance(stated, Check):
        return _searched(result, network, stated, points)
    if network:
        result = replace(result, precision=network.precision(np.transpose(network.about.domain)))
    worst = stated.find(network, points, result.seed)
    result = _with_worst(result, worst, stated.names, holds=worst.error <= stated.bound)
    return replace(result, evidence=stated.evidence)


def _searched(result: ClaimResult, network: Network | None, stated: Check, points: int | None) -> ClaimResult:
    subject = stated.subject
    precision = None
    cost = 1
    if network:
        subject = partial(network, precision=stated.precision)
        ends = np.array([(axis.lo, axis.hi) for axis in stated.axes], float)
        corners = stated.inputs(ends.T)
        precision = stated.precision or network.precision(corners)
        cost = network.cost(corners)
    if subject is None:
        raise ValueError("there is nothing to check; give a network, or a subject in the Check")

    errors = _Errors(subject, stated)
    worst = search(errors, stated.axes, points or _affordable_points(cost), result.seed)
    holds = errors.largest_certain <= stated.bound

    too_coarse = 0 < stated.bound < _RESOLUTION_MARGIN * errors.resolution
    if too_coarse and (holds or errors.resolution > _OVERFLOWED):  # a clear miss fails all the same
        note = f"the float64 reference resolves only {errors.resolution:.0e}, too coarse for the bound; raise eps"
        return replace(result, note=note)
    names = [axis.name for axis in stated.axes]
    return _with_worst(replace(result, precision=precision), worst, names, holds)


def _affordable_points(cost: int) -> int:
    if cost * _FEWEST_POINTS > MOST_WORK:
        raise TooCostly(
            f"one point costs about {scientific(cost)} multiply-adds; give a number of points to run it"
        )
    return int(np.clip(USUAL_WORK // max(cost, 1), _FEWEST_POINTS, _MOST_POINTS))


def _with_worst(result: ClaimResult, worst: Worst, names: Sequence[str], holds: bool) -> ClaimResult:
    return replace(
        result,
        status="pass" if holds else "fail",
        error=max(worst.error, 0.0),  # an allowance can make it negative
        evidence="measured",
        worst_at=dict(zip(names, worst.point.tolist(), strict=True)),
        points=worst.points,
    )


class _Errors:
    """A claim's error as a function of the points, which remembers how far its values can be trusted.

    Attributes
    ----------
    resolution
        The reference's largest uncertainty so far.
    largest_certain
        The largest error so far, less the uncertainty at its point. Only this can make a claim fail.
    """

    def __init__(self, subject: PointFunction, stated: Check) -> None:
        self._subject = subject
        self._stated = stated
        self.resolution = 0.0
        self.largest_certain = -math.inf

    @np.errstate(over="ignore", invalid="ignore")
    def __call__(self, points: np.ndarray) -> np.ndarray:
        stated = self._stated
        found = self._subject(stated.inputs(points))
        true, doubt = self._reference(points, found.shape)
        self.resolution = max(self.resolution, _largest(doubt + np.spacing(abs(true))))

        error = abs(found - true)
        if stated.weight:
            error = error * stated.weight(points)[:, None]
        if stated.allowance:
            error = error - stated.allowance(points)[:, None]

        # Two values that differ in their last bit may be roundings of one number.
        last_bit = np.where(true != found, np.spacing(np.maximum(abs(true), abs(found))), 0)
        self.largest_certain = max(self.largest_certain, _largest(error - (doubt + last_bit)))
        return error.max(axis=1)

    def _reference(self, points: np.ndarray, shape: tuple[int, ...]) -> Estimate:
        returned = self._stated.reference(points)
        true = returned if isinstance(returned, Estimate) else Estimate(returned, np.zeros(1))
        if np.shape(true.value) != shape:
            raise ValueError(f"the reference returns shape {np.shape(true.value)}, but the network {shape}")
        undefined = np.isnan(true.value + true.error).any(axis=1)
        if undefined.any():
            raise ValueError(
                f"the reference is NaN at {point_text(points[undefined][0])}; "
                "it must be defined on all of the axes"
            )
        return true


def _largest(values: np.ndarray) -> float:
    """Take the maximum, in which NaN counts as infinite."""
    return float(np.nan_to_num(values, nan=math.inf).max())
