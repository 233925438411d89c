"""The result of `rates`: errors by size, and their slopes beside those that the paper predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # It loads scipy.stats, which is slow to import, only when that is first used.
import sympy
from numpy.typing import ArrayLike
from rich.console import Group
from rich.text import Text

from .. import __version__
from ..reports.document import Column, Document, Layout, Numeral, Record
from ..reports.formats import terminal
from ..support.printing import Tabulated

# A slope gets a note if its prediction lies outside Student's interval of this confidence.
_CONFIDENCE = 0.95

_N, _S, _n, _eps, _sigma, _p = sympy.symbols("N S n eps sigma_t p_t")
_LAYOUTS = {
    "networks": Layout(
        "Score networks",
        (
            ("Each has at most ", _N, " B-splines and ", _S, " non-zeros, and is within ", _eps),
            (
                " of its spline's score. An error is ",
                _sigma,
                " times the root mean square distance, under ",
                _p,
            ),
            ", from the true score at the worst time. The numbers are geometric means over the densities.",
        ),
        {
            "N": Column(_N),
            "eps": Column(_eps),
            "S": Column(_S),
            "score_error": Column("score error"),
            "spline_error": Column("spline error"),
        },
    ),
    "fits": Layout(
        "Fits",
        (
            ("Each is made from ", _n, " draws. TV is its total variation distance from the true density. "),
            "The integrated error is the root of its squared score error, integrated over time.",
        ),
        {"n": Column(_n), "tv": Column("TV"), "integrated_error": Column("integrated error")},
    ),
    "slopes": Layout(
        "Slopes",
        "They are fitted in log-log for each density, and then averaged. The predictions leave out logarithms.",
        {
            "quantity": Column("quantity"),
            "_against": Column("against"),
            "predicted": Column("predicted", decimals=3),
            "fitted": Column("fitted", decimals=3),
            "standard_error": Column("standard error", decimals=3),
            "source": Column("source"),
        },
    ),
    "notes": Layout("Notes", "", {"note": Column("", 1)}),
}


class NetworkRun(NamedTuple):
    """One score network: its non-zeros, and its own and its spline's distance from the true score."""

    seed: int
    N: int
    eps: float
    S: int
    score_error: float
    spline_error: float


class FitRun(NamedTuple):
    """One fit to n draws: its total variation from the truth, and the root of Theorem 4.3's integral."""

    seed: int
    n: int
    tv: float
    integrated_error: float


class Slope(NamedTuple):
    """The exponent in ``quantity = constant * size^slope``, as the paper predicts it and as it was fitted."""

    quantity: str
    against: str
    predicted: float
    fitted: float
    standard_error: float
    source: str


def fitted_slope(sizes: ArrayLike, values: ArrayLike) -> tuple[float, float]:
    """Fit log values against log sizes in each row, which is one seed's. Return the mean slope and its standard error.

    >>> slope, standard_error = fitted_slope([1, 2, 4], [[1, 2, 4], [1, 8, 64]])
    >>> round(slope, 9), round(standard_error, 9)
    (2.0, 1.0)
    """
    log_sizes, log_values = np.broadcast_arrays(np.log(sizes), np.log(values))
    slopes = [np.polyfit(x, y, 1)[0] for x, y in zip(log_sizes, log_values, strict=True)]
    return float(np.mean(slopes)), float(scipy.stats.sem(slopes))


@dataclass(repr=False)
class RateReport(Tabulated):
    """Errors against N, S and n, with their slopes. `rates` makes one, and docs/reference/rates.md explains its tables.

    Parameters
    ----------
    s, d
        The densities' smoothness and dimension.
    network_runs
        For each seed and N, the fields ``seed``, ``N``, ``eps``, ``S``, ``score_error`` and ``spline_error``.
    fit_runs
        For each seed and n, the fields ``seed``, ``n``, ``tv`` and ``integrated_error``.

    Examples
    --------
    >>> runs = [FitRun(seed, n, n**-0.25, n**-0.25) for seed in (0, 1) for n in (100, 1000, 10_000)]
    >>> slope = RateReport(s=0.5, d=1, network_runs=[], fit_runs=runs).slope("tv", "n")
    >>> slope.predicted, round(slope.fitted, 9)
    (-0.25, -0.25)
    """

    s: float
    d: int
    network_runs: Sequence[NetworkRun]
    fit_runs: Sequence[FitRun]

    def values(self, name: str) -> np.ndarray:
        """Arrange one field of the runs by seed and by size.

        Parameters
        ----------
        name
            A field of the network runs or of the fit runs, such as "S" or "tv".

        Returns
        -------
        numpy.ndarray
            With a row for each seed, and a column for each N or n in rising order.

        Raises
        ------
        ValueError
            If no run has that field.
        """
        fields = dict.fromkeys(NetworkRun._fields + FitRun._fields)
        if name not in fields:
            raise ValueError(f"the runs have no {name!r}; give one of {', '.join(fields)}")
        runs: Sequence[NetworkRun | FitRun] = self.fit_runs if name in FitRun._fields else self.network_runs
        seeds = len({run.seed for run in runs})
        # Both kinds of run begin with the seed and the size, so they sort by those.
        return np.reshape([getattr(run, name) for run in sorted(runs)], (seeds, -1))

    def slope(self, quantity: str, against: str) -> Slope:
        """Fit one slope.

        Parameters
        ----------
        quantity, against
            "score_error" against "N" or "S"; "spline_error" or "S" against "N"; or "tv" or "integrated_error"
            against "n".

        Returns
        -------
        Slope
            With the fields ``predicted``, ``fitted``, ``standard_error`` and ``source``, beside the two names.

        Raises
        ------
        ValueError
            If the paper predicts no such slope.
        """
        predictions = self._predictions()
        if (quantity, against) not in predictions:
            known = ", ".join(map(str, predictions))
            raise ValueError(f"there is no slope of {quantity!r} against {against!r}; give one of {known}")
        predicted, source = predictions[quantity, against]
        fitted, standard_error = fitted_slope(self.values(against), self.values(quantity))
        return Slope(quantity, against, predicted, fitted, standard_error, source)

    def slopes(self) -> list[Slope]:
        """Fit every slope that the paper predicts.

        Returns
        -------
        list of Slope
            Those of the networks, and then those of the fits.
        """
        return [self.slope(*pair) for pair in self._predictions()]

    def notes(self) -> list[str]:
        """Say which slopes differ from their predictions by more than the seeds explain.

        Returns
        -------
        list of str
            Whole sentences. It is empty if every prediction lies in its slope's 95% confidence interval.
        """
        seeds = len(self.values("seed"))
        reach = scipy.stats.t.ppf((1 + _CONFIDENCE) / 2, seeds - 1)
        missed = [
            slope
            for slope in self.slopes()
            if abs(slope.fitted - slope.predicted) > reach * slope.standard_error
        ]
        notes = []
        growth = self.slope("S", "N")
        if growth in missed and growth.fitted < growth.predicted:
            notes.append(
                f"S grows only as N to the power {growth.fitted:.2f} here, since at these sizes many weights have a "
                "cost that depends on eps and hardly on N. So the slope against S is steeper than its limit, and is "
                "no faster rate."
            )
        elif growth in missed:
            notes.append(
                f"S grows as N to the power {growth.fitted:.2f} here, since a separated network's tables need more "
                "knots as eps falls, however smooth the density is. So the slope against S is flatter than its limit."
            )
        if growth in missed:
            missed = [slope for slope in missed if "S" not in (slope.quantity, slope.against)]
        if missed:
            listed = ", ".join(f"{_in_words(slope.quantity)} against {slope.against}" for slope in missed)
            notes.append(
                f"The prediction lies outside the {_CONFIDENCE:.0%} confidence interval for: {listed}. "
                "The standard error covers the seeds, and not the bias of a finite range of sizes."
            )
        return notes

    def document(self) -> Document:
        """Gather the tables, to be written in any format.

        Returns
        -------
        Document
            The tables "networks" and "fits" hold means over the seeds. They are followed by "slopes" and "notes".
        """
        provenance = {"s": self.s, "d": self.d, "seeds": len(self.values("seed")), "version": __version__}
        title = (
            f"Rates on {provenance['seeds']} random densities of Besov smoothness ",
            (sympy.Symbol("s"), " = ", Numeral(f"{self.s:g}")),
            (" in ", sympy.Symbol("d"), " = ", Numeral(self.d)),
        )
        slopes = [
            slope._asdict() | {"quantity": _in_words(slope.quantity), "_against": sympy.Symbol(slope.against)}
            for slope in self.slopes()
        ]
        tables = {
            "networks": self._means(NetworkRun._fields),
            "fits": self._means(FitRun._fields),
            "slopes": slopes,
            "notes": [{"note": note} for note in self.notes()],
        }
        return Document(title, tables, provenance, _LAYOUTS)

    def table(self) -> Group:
        """Give the report as the command prints it.

        Returns
        -------
        rich.console.Group
            The tables, what their numbers are, and the notes, within 100 columns.
        """
        document = self.document()
        notes = [row["note"] for row in document.tables.pop("notes")]
        return Group(terminal(document), *(Text("\n" + note) for note in notes))

    def __repr__(self) -> str:
        runs = f"{len(self.network_runs)} networks, {len(self.fit_runs)} fits"
        return f"<RateReport: s={self.s:g}, d={self.d}, {runs}>"

    def _predictions(self) -> dict[tuple[str, str], tuple[float, str]]:
        """Give each slope's predicted value and its source. S is N up to logarithms, so the two share a slope."""
        approximation = -self.s / self.d
        estimation = -self.s / (2 * self.s + self.d)
        return {
            ("score_error", "N"): (approximation, "Theorem 3.1"),
            ("spline_error", "N"): (approximation, "Lemma F.11"),
            ("score_error", "S"): (approximation, "Theorem 3.1"),
            ("S", "N"): (1.0, "Theorem 3.1"),
            ("tv", "n"): (estimation, "Theorem 5.1"),
            ("integrated_error", "n"): (estimation, "Theorem 4.3"),
        }

    def _means(self, fields: Sequence[str]) -> list[Record]:
        """List a row for each size, with the geometric mean over the seeds of each field. A count stays whole."""
        columns = {}
        for name in fields:
            if name != "seed":
                values = self.values(name)
                means = scipy.stats.gmean(values)
                columns[name] = (means.round().astype(int) if values.dtype.kind == "i" else means).tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _in_words(field: str) -> str:
    """Write a field's name as the tables' headers do."""
    return "TV" if field == "tv" else field.replace("_", " ")
