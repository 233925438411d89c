"""The compiled loops that integrate one `Block` against the forward process's Gaussian.

The Gaussian is a product over the axes, and so is each term of a block. So at each point x the work has two steps:

1. Along each axis, integrate every function that meets the *window*, the y with ``|m y - x| <= 10 sigma``. The *plain*
   integral is against the Gaussian. The *sloped* one has the further factor ``z = (m y - x) / sigma``, which makes it
   sigma times the plain one's derivative in x.
2. Sum the block's coefficients times the products of those integrals.

The subroutines are inlined and keep no reference counts, so that splitting the loops costs nothing.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from ..support.compilation import kernel, subroutine
from .piecewise import Block
from .scales import Transition
from .window import ROOT_TWO_PI, residual

# The window's half-width, in deviations. At a point 7 from the support, the Gaussian at the window's edge is
# exp(-(10^2 - 7^2) / 2) = 1e-11 of that at the support.
_REACH = 10.0
# One Gauss rule covers at most so many deviations. Narrower panels would need fewer nodes each.
_PANEL_WIDTH = 2.0
_MAX_DEGREE = 31  # Legendre's polynomials are tabulated up to here, which limits the degree of a block.

_PLAIN = 0
_SLOPED = 1

_inlined = subroutine(error_model="numpy", forceinline=True, _nrt=False)


class PackedBlock(NamedTuple):
    """A `Block` as plain arrays, in which the cells of all axes follow one another."""

    lo: np.ndarray
    hi: np.ndarray
    first: np.ndarray
    starts: np.ndarray  # Axis a has the cells from starts[a] up to starts[a + 1].
    local: np.ndarray  # Entry a is `Cells.local` of axis a, padded with zeros.
    per_cell: np.ndarray  # Each axis has so many functions on one cell,
    shape: np.ndarray  # and so many in all.
    coefficients: np.ndarray  # They are flattened.


class Rule(NamedTuple):
    """A Gauss rule on [-1, 1]. ``weighted[a, i]`` holds the weights times local function i of axis a."""

    nodes: np.ndarray
    weights: np.ndarray
    weighted: np.ndarray


class _Workspace(NamedTuple):
    """The arrays that one point after another overwrites."""

    begin: np.ndarray  # Along axis a, the functions from begin[a] up to end[a] meet the window.
    end: np.ndarray
    current: np.ndarray  # It runs through those functions.
    integrals: np.ndarray  # Its axes are the block's axis, plain or sloped, and the function.
    terms: np.ndarray  # The plain and the sloped Gaussian on one cell, as values at the nodes or as moments.


def pack(block: Block) -> PackedBlock:
    """Lay a block out for `add_block`."""
    axes = block.axes
    largest = np.max([cells.local.shape for cells in axes], axis=0)
    local = np.zeros((len(axes), *largest))
    for padded, cells in zip(local, axes, strict=True):
        functions, order = cells.local.shape
        padded[:functions, :order] = cells.local
    return PackedBlock(
        lo=np.concatenate([cells.lo for cells in axes]),
        hi=np.concatenate([cells.hi for cells in axes]),
        first=np.concatenate([cells.first for cells in axes]),
        starts=np.cumsum([0, *(len(cells.lo) for cells in axes)]),
        local=local,
        per_cell=np.array([len(cells.local) for cells in axes]),
        shape=np.array(block.coefficients.shape),
        coefficients=block.coefficients.ravel(),
    )


def rule_for(block: PackedBlock, node_count: int) -> Rule:
    """Tabulate the block's local functions at the nodes of a Gauss rule."""
    nodes, weights, polynomials = _weighted_polynomials(node_count)
    order = block.local.shape[2]
    return Rule(nodes, weights, block.local @ polynomials[:order])


@cache
def _weighted_polynomials(node_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the nodes, the weights, and a row of weighted values for each of Legendre's polynomials."""
    nodes, weights = legendre.leggauss(node_count)
    return nodes, weights, legendre.legvander(nodes, _MAX_DEGREE).T * weights


@kernel(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def add_block(block: PackedBlock, rule: Rule, x: np.ndarray, scales: Transition, out: np.ndarray) -> None:
    """Add the diffused block and sigma times its gradient, at the points x (n, d), to ``out`` (n, 1 + d)."""
    d = x.shape[1]
    most_functions = 0
    for axis in range(d):
        most_functions = max(most_functions, block.shape[axis])
    work = _Workspace(
        begin=np.empty(d, np.int64),
        end=np.empty(d, np.int64),
        current=np.empty(d, np.int64),
        integrals=np.empty((d, 2, most_functions)),
        terms=np.empty((2, max(block.local.shape[2], len(rule.nodes)))),
    )
    for i in range(len(x)):
        for axis in range(d):
            if not _integrate_axis(block, rule, axis, x[i, axis], scales, work):
                break
        else:
            _add_products(block, work, out, i)


@_inlined
def _integrate_axis(
    block: PackedBlock, rule: Rule, axis: int, x: float, scales: Transition, work: _Workspace
) -> bool:
    """Integrate the functions of one axis that meet the window, and tell whether there are any."""
    start, stop = block.starts[axis], block.starts[axis + 1]
    left = _first_past(block.hi, start, stop, x, scales, -_REACH)
    right = _first_past(block.lo, start, stop, x, scales, _REACH)
    if left >= right:
        return False

    work.begin[axis] = block.first[left]
    work.end[axis] = block.first[right - 1] + block.per_cell[axis]
    for function in range(work.begin[axis], work.end[axis]):
        work.integrals[axis, _PLAIN, function] = 0.0
        work.integrals[axis, _SLOPED, function] = 0.0

    for cell in range(left, right):
        lo, hi = block.lo[cell], block.hi[cell]
        width = scales.m * (hi - lo) / scales.sigma
        if (
            width <= _PANEL_WIDTH
        ):  # One rule covers the cell, so the functions' values at its nodes are known.
            _gaussian_at_nodes(lo, hi, width, x, scales, rule, work.terms)
            table = rule.weighted
        else:
            _legendre_moments(lo, hi, width, x, scales, rule, block.local.shape[2], work.terms)
            table = block.local
        for function in range(block.per_cell[axis]):
            plain = 0.0
            sloped = 0.0
            for n in range(table.shape[2]):
                plain += table[axis, function, n] * work.terms[_PLAIN, n]
                sloped += table[axis, function, n] * work.terms[_SLOPED, n]
            work.integrals[axis, _PLAIN, block.first[cell] + function] += plain
            work.integrals[axis, _SLOPED, block.first[cell] + function] += sloped
    return True


@_inlined
def _first_past(edges: np.ndarray, start: int, stop: int, x: float, scales: Transition, z: float) -> int:
    """Find the first edge y from ``start`` up to ``stop`` with ``m y - x >= z sigma``, or else return ``stop``.

    `np.searchsorted` would need the threshold in y, which m = 0 lacks and in which a tiny sigma is rounded away.
    """
    while start < stop:
        middle = (start + stop) // 2
        if residual(x, edges[middle], scales) < z * scales.sigma:
            start = middle + 1
        else:
            stop = middle
    return start


@_inlined
def _gaussian_at_nodes(
    lo: float, hi: float, width: float, x: float, scales: Transition, rule: Rule, values: np.ndarray
) -> None:
    """Evaluate the plain and the sloped Gaussian at the nodes of a cell that is ``width`` deviations wide."""
    z_lo = residual(x, lo, scales) / scales.sigma
    factor = (hi - lo) / (2 * scales.sigma * ROOT_TWO_PI)
    for node in range(len(rule.nodes)):
        z = z_lo + width * (1 + rule.nodes[node]) / 2
        values[_PLAIN, node] = factor * math.exp(-z * z / 2)
        values[_SLOPED, node] = z * values[_PLAIN, node]


@_inlined
def _legendre_moments(
    lo: float,
    hi: float,
    width: float,
    x: float,
    scales: Transition,
    rule: Rule,
    order: int,
    moments: np.ndarray,
) -> None:
    """Integrate a wide cell's first ``order`` Legendre polynomials over the part of it inside the window."""
    z_lo = residual(x, lo, scales) / scales.sigma
    z_hi = residual(x, hi, scales) / scales.sigma
    z_start = max(z_lo, -_REACH)
    z_end = min(z_hi, _REACH)
    # The part's start and length, and the nodes' places along it, are fractions of the cell.
    start = max(0.0, (-_REACH - z_lo) / width)
    length = max(0.0, z_end - z_start) / width
    panels = 1 + int(length * width / _PANEL_WIDTH)
    factor = length * (hi - lo) / (2 * panels * scales.sigma * ROOT_TWO_PI)

    for n in range(order):
        moments[_PLAIN, n] = 0.0
        moments[_SLOPED, n] = 0.0
    for panel in range(panels):
        for node in range(len(rule.nodes)):
            along = length * (panel + (1 + rule.nodes[node]) / 2) / panels
            z = z_start + along * width
            xi = 2 * (start + along) - 1  # The polynomials' variable runs over [-1, 1] on the cell.
            # Bonnet's recurrence is linear, so it can carry the node's weight along.
            previous = 0.0
            current = rule.weights[node] * factor * math.exp(-z * z / 2)
            for n in range(order):
                moments[_PLAIN, n] += current
                moments[_SLOPED, n] += z * current
                previous, current = current, ((2 * n + 1) * xi * current - n * previous) * (1 / (n + 1))


@_inlined
def _add_products(block: PackedBlock, work: _Workspace, out: np.ndarray, i: int) -> None:
    """Add the coefficients times the products of the axes' integrals to ``out[i]``.

    Output 0 takes the plain integral along every axis, and output 1 + a takes the sloped one along axis a.
    The coefficients are read by rows along the last axis, which are contiguous.
    """
    d = len(work.current)
    last = d - 1
    for axis in range(last):
        work.current[axis] = work.begin[axis]
    while True:
        row_start = 0
        for axis in range(last):
            row_start = (row_start + work.current[axis]) * block.shape[axis + 1]

        # Unsigned indices spare numba's test for negative ones.
        plain = 0.0
        sloped = 0.0
        for function in range(np.uint64(work.begin[last]), np.uint64(work.end[last])):
            coefficient = block.coefficients[np.uint64(row_start) + function]
            plain += coefficient * work.integrals[last, _PLAIN, function]
            sloped += coefficient * work.integrals[last, _SLOPED, function]

        for output in range(1 + d):
            term = sloped if output == 1 + last else plain
            for axis in range(last):
                kind = _SLOPED if output == 1 + axis else _PLAIN
                term *= work.integrals[axis, kind, work.current[axis]]
            out[i, output] += term
        if not _next_row(work):
            return


@_inlined
def _next_row(work: _Workspace) -> bool:
    """Step the index of all axes but the last, as an odometer does, and tell whether a row was left."""
    for axis in range(len(work.current) - 2, -1, -1):
        work.current[axis] += 1
        if work.current[axis] < work.end[axis]:
            return True
        work.current[axis] = work.begin[axis]
    return False
