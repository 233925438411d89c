"""Find a point at which a network's error is large, and prove how large it is there."""

import math

import numpy as np

from ...formulas.balls import to_ball, working_precision
from ...lemmas.claims import Axis
from ...network.core import Network
from ..measure.search import search
from .enclosure import undefined
from .reading.reader import Reader
from .targets.target import Target

_BITS = 256

# The first search takes about so many multiply-adds, within these numbers of points. All three are choices.
_SEARCH_WORK = 2e9
_FEWEST_POINTS = 64
_MOST_POINTS = 50_000

# A point is evaluated exactly if floats say that it is worse than the best by this factor.
_WORTH_PROVING = 1.001


class Witness:
    """The error is at least ``lower`` at the point ``at`` of the ``box`` (d, 2).

    Floats suggest points, and exact arithmetic decides.
    """

    def __init__(self, network: Network, reader: Reader, target: Target, box: np.ndarray) -> None:
        self._network = network
        self._reader = reader
        self._target = target
        self.box = box
        self._estimate = 0.0
        self.lower = 0.0
        self.at = tuple(box[:, 0].tolist())

    def search(self) -> None:
        """Look all over the box."""
        cost = self._network.cost(self.box.T)
        points = int(np.clip(_SEARCH_WORK / max(cost, 1), _FEWEST_POINTS, _MOST_POINTS))
        # An axis that spans many decades gets as many points in each.
        axes = [Axis("", lo, hi, linear_below=lo if lo > 0 else np.inf) for lo, hi in self.box.tolist()]
        self.consider(search(self._errors, axes, points).point[None])

    def consider(self, points: np.ndarray) -> None:
        """Take the worst of these points (n, d), if it is worse than any so far."""
        points = np.clip(points, *self.box.T)
        errors = np.nan_to_num(self._errors(points), nan=np.inf, posinf=np.inf)
        worst = errors.argmax()
        if errors[worst] > _WORTH_PROVING * self._estimate:
            self.prove_at(points[worst])
            # Where floats mislead, a later point must still be able to beat this one.
            self._estimate = max(self._estimate, min(errors[worst], 2 * self.lower))

    def prove_at(self, point: np.ndarray) -> None:
        """Evaluate the error at one point, or raise a ValueError if the target has no value there."""
        _, outputs = self._reader.read(point, point)
        true_values = self._target.balls(point)
        if not all(value.is_finite() for value in true_values):
            raise undefined(point, "at")
        with working_precision(_BITS):
            errors = [
                to_ball(form.constant) - value for form, value in zip(outputs, true_values, strict=True)
            ]
            certain = max(math.nextafter(float(error.abs_lower()), 0) for error in errors)
        if certain > self.lower:
            self.lower = certain
            self.at = tuple(point.tolist())

    def _errors(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return abs(self._network(points) - self._target(points)).max(axis=1)
