"""The result of `sample_errors`: four numbers that unpack as a tuple, and further findings by name."""

from typing import NamedTuple

from tabulate import tabulate

from .findings import Finding

_FALSE_ALARMS = 1e-3  # the chance that exact draws are given any fault
_FINDINGS = ("marginal", "correlation", "pair", "triple", "projection", "log_density", "cells")


class Binned(NamedTuple):
    """TV and W1 after binning, and their floors: the same for as many exact draws."""

    tv: float
    w1: float
    tv_floor: float
    w1_floor: float


class SampleErrors(Binned):
    """How far some points are from a density. It unpacks as ``tv, w1, tv_floor, w1_floor``, and prints as a table.

    Attributes
    ----------
    tv, w1, tv_floor, w1_floor
        The total variation and the Wasserstein distance after binning, and the same for as many exact draws.
    sliced_w1, sliced_w1_floor
        The mean of W1 over random directions, in the points' units, and the same for exact draws.
    marginal, projection, log_density
        W1 in normal scores: of the worst coordinate, of the worst direction that the points suggest, and of log p.
    correlation, pair
        For the worst pair of coordinates: the error of their normal scores' correlation, and the total variation in a
        grid over both. They are None on a line.
    triple
        For the worst three coordinates, the error in how often an odd number of them is above its median. It is None
        below three dimensions.
    cells
        The total variation in cells that divide the whole space.
    """

    sliced_w1: float
    sliced_w1_floor: float
    marginal: Finding
    projection: Finding
    log_density: Finding
    cells: Finding
    correlation: Finding | None = None
    pair: Finding | None = None
    triple: Finding | None = None

    @classmethod
    def of(
        cls, binned: Binned, sliced_w1: float, sliced_w1_floor: float, **findings: Finding
    ) -> SampleErrors:
        """Join the four numbers that unpack and the rest."""
        errors = cls(*binned)
        vars(errors).update(findings, sliced_w1=sliced_w1, sliced_w1_floor=sliced_w1_floor)
        return errors

    @property
    def findings(self) -> dict[str, Finding]:
        """Each distance that has a p-value, by its name."""
        return {name: finding for name in _FINDINGS if (finding := getattr(self, name, None))}

    @property
    def faults(self) -> list[str]:
        """The names of the findings that chance cannot explain. Exact draws have any less than once in 1,000 times."""
        level = _FALSE_ALARMS / len(_FINDINGS)
        return [name for name, finding in self.findings.items() if finding.p_value < level]

    def __str__(self) -> str:
        rows = [
            [name, getattr(self, name), getattr(self, f"{name}_floor")] for name in ("tv", "w1", "sliced_w1")
        ]
        for name, (value, floor, p_value, where) in self.findings.items():
            verdict = "fault" if name in self.faults else ""
            rows.append([name, value, floor, p_value, ", ".join(map(str, where)), verdict])
        headers = ["distance", "value", "floor", "p-value", "coordinates", ""]
        return tabulate(rows, headers, floatfmt=("", ".3g", ".3g", ".1g"), numalign="left")
