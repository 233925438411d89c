"""Adaptive N-term B-spline decompositions (Lemmas F.11 and B.4).

A B-spline whose local error passes a threshold is replaced by its children on the next level, and the
threshold is the least that leaves at most N terms. Unlike a sum of details on top of a coarse level, this keeps
the coefficients of a positive function positive, so the result is a density by construction.
"""

import math

import numpy as np

from .local_fits import LevelFits
from .projection import project
from .spline import Box, Patch, neighbourhood, positions
from .targets import Target

FINEST_LEVEL = 40
_MOST_PROJECTED = 800
_RESOLVED = 1e-5  # the global projection solves normal equations, which cannot do much better than this

_Tree = list[tuple[np.ndarray, np.ndarray]]  # for each level: the B-splines in play, and which of them split


def decompose(target: Target, N: int, degree: int) -> list[Patch]:
    """Lemma F.11 on the cube."""
    return _Refinement(target, degree, Box.cube(0, target.d)).patches(N)


def decompose_with_boundary(target: Target, N: int, degree: int, width: float) -> list[Patch]:
    """Lemma B.4: half of the terms go to a shell along the faces, whose width is rounded down to 2^-k.

    (41) subtracts the shell's approximation again on the inner cube. Cutting the shell into boxes gives the
    same kind of function without negative coefficients.
    """
    d, level = target.d, max(1, math.ceil(-math.log2(width)))
    n = 2**level
    slabs = [
        Box(level, (1 - n,) * a + (lo,) + (-n,) * (d - a - 1), (n - 1,) * a + (lo + 1,) + (n,) * (d - a - 1))
        for a in range(d)
        for lo in (-n, n - 1)
    ]
    boxes = [Box(level, (1 - n,) * d, (n - 1,) * d), *slabs]
    least = [_term_count(box, degree) for box in boxes]
    _require_terms(N, sum(least), degree)
    shares = [least[0] + (N - sum(least)) // 2, *(count + (N - sum(least)) // (4 * d) for count in least[1:])]
    return [
        patch
        for box, share in zip(boxes, shares, strict=True)
        for patch in _Refinement(target, degree, box).patches(share)
    ]


def _term_count(box: Box, degree: int) -> int:
    return math.prod(hi - lo + degree for lo, hi in zip(box.lo, box.hi, strict=True))


def _require_terms(N: int, least: int, degree: int) -> None:
    if least > N:
        raise ValueError(
            f"the coarsest level already has {least} terms of degree {degree}, but N = {N}; raise N"
        )


class _Refinement:
    def __init__(self, target: Target, degree: int, box: Box) -> None:
        self._target, self._degree, self._levels = target, degree, [LevelFits(target, degree, box)]
        while box.level < FINEST_LEVEL:
            box = box.finer()
            self._levels.append(LevelFits(target, degree, box))

    def patches(self, N: int) -> list[Patch]:
        _require_terms(N, _term_count(self._levels[0].box, self._degree), self._degree)
        tree, threshold = self._best_tree(N)
        patches = self._from_local_fits(tree)
        # Local fits of an unresolved function disagree with each other, and the errors mislead the splitting.
        size = sum(patch.masses(self._degree).sum() for patch in patches)
        if (
            sum(len(patch.shifts) for patch in patches) <= _MOST_PROJECTED
            and threshold > (_RESOLVED * size) ** 2
        ):
            boxes = [
                fits.box
                for fits in self._levels
                if _term_count(fits.box, self._degree) <= min(N, _MOST_PROJECTED)
            ]
            uniform = [Patch(boxes[-1], boxes[-1].shifts(self._degree), np.empty(0))]
            options = [project(self._target, self._degree, basis) for basis in (patches, uniform)]
            patches = min(options, key=lambda option: option[0])[1]
        return [patch for patch in map(Patch.positive, patches) if len(patch.shifts)]

    def _from_local_fits(self, tree: _Tree) -> list[Patch]:
        """A term's coefficient is its local fit, less what the coarser terms already contribute to it."""
        l, patches = self._degree, []
        inherited = Patch(self._levels[0].box, np.empty((0, self._target.d), np.int64), np.empty(0))
        for fits, (shifts, split) in zip(self._levels, tree, strict=False):
            kept = shifts[~split & fits(shifts).any(axis=1)]
            owed = fits(kept)[:, 0] - np.append(inherited.coefficients, 0)[positions(kept, inherited.shifts)]
            patches.append(Patch(fits.box, kept, np.maximum(owed, 0)))
            both = (
                np.vstack([inherited.shifts, kept]),
                np.append(inherited.coefficients, patches[-1].coefficients),
            )
            near = positions(both[0], neighbourhood(shifts[split], np.arange(-l, l + 1))) >= 0
            inherited = Patch(fits.box, both[0][near], both[1][near]).subdivided(l)
        return patches

    def _best_tree(self, N: int) -> tuple[_Tree, float]:
        """Lower the threshold until the terms are too many, then bisect."""
        best, threshold, fitting, crowded = [], math.inf, math.inf, 0.0
        while fitting > 1.02 * crowded:
            tree, largest_left = self._tree(threshold, N)
            if tree:
                best, fitting = tree, largest_left
            else:
                crowded = threshold
            threshold = math.sqrt(fitting) * math.sqrt(crowded) if crowded else fitting / 64
        return best, fitting

    def _tree(self, threshold: float, N: int) -> tuple[_Tree, float]:
        """The tree, or nothing if it has over N terms; and the largest error among the terms that could split."""
        tree, count, largest_left = [], 0, 0.0
        shifts = self._levels[0].box.shifts(self._degree)
        for fits in self._levels:
            if count + len(shifts) > N:
                return [], math.inf
            errors = fits(shifts)[:, 1] * (fits is not self._levels[-1])
            split = errors > threshold
            tree.append((shifts, split))
            count += int(np.sum(~split & fits(shifts).any(axis=1)))  # no term where the function is 0
            largest_left = max(largest_left, errors[~split].max(initial=0))
            if not split.any():
                break
            shifts = Patch(fits.box, shifts[split], errors[split]).subdivided(self._degree).shifts
        return tree, largest_left
