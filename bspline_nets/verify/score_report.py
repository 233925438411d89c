"""From a typed density to a score network and its errors by time."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np
from rich.console import Group
from rich.text import Text

from .. import __version__, compact, paper
from ..compact.algebra.too_fine import TooFine
from ..compact.scores.choice import design_of
from ..compact.scores.folded import plan
from ..costs import TooCostly
from ..diffusion.predictions import Quantity
from ..diffusion.spline_density import SplineDensity
from ..diffusion.times import ScheduleLike
from ..lemmas.claims import Evidence
from ..lemmas.construction import Construction, named
from ..lemmas.encoded import BY_FORMULA, formula_of, require_worth_running
from ..lemmas.scores.bounds import score_rate
from ..lemmas.scores.request import ScoreRequest
from ..lemmas.scores.stand_in import formula_score
from ..network.description import size_record
from ..network.float32 import DType
from ..scores.adapter import Score
from ..scores.errors import Errors, measure, times_to_check
from ..scores.network import ScoreNetwork
from ..scores.true_scores import SplineQuadrature
from ..support import printing
from .score_proof import ScoreProof

_MOST_LINES = 12  # of the printed table; each shows the worst of the times near it
_UNIT_MASS = 1e-6  # a mass that is closer to 1 than this is worth no note

# The quadrature of the function gets a note if its own error is over a tenth of what it measures, and over rounding.
_UNRESOLVED_SHARE = 0.1
_ROUNDING = 1e-9


def construction(name: str) -> Callable[..., ScoreNetwork]:
    """Look up the builder of score networks that the commands call by a name.

    Parameters
    ----------
    name
        "compact", "paper", "least" or "printed".

    Returns
    -------
    callable
        It takes ``(density, eps, t_min, t_max, schedule)``.

    Raises
    ------
    ValueError
        If the name is none of these.

    Examples
    --------
    >>> construction("compact") is compact.score
    True
    """
    choice = named(name)
    if choice is Construction.COMPACT:
        return compact.score
    return partial(paper.score, constants=choice.value)  # type: ignore[arg-type]


def require_buildable(
    name: str,
    d: int,
    eps: float,
    t_min: float,
    t_max: float,
    schedule: ScheduleLike,
    quantity: Quantity = "score",
    dtype: DType = "float64",
    method: str | None = None,
) -> None:
    """Refuse now, before a spline is fitted, what the construction would refuse even for the uniform density."""
    uniform = SplineDensity(np.ones((2,) * d), degree=0)
    request = ScoreRequest(uniform, eps, t_min, t_max, schedule, quantity, dtype)
    if named(name) is not Construction.COMPACT:
        return
    # The folded network's plan costs nothing. Only if that settles nothing is a network built to find out.
    if dtype == "float64" and method in (None, "folded"):
        with suppress(TooFine, TooCostly):
            plan(request)
            return
    design_of(request, method)


@dataclass
class ScoreReport(printing.Tabulated):
    """A score network's size, and its errors by time. It is what the ``score`` command prints; `measure` makes one.

    Parameters
    ----------
    network
        The score network.
    density
        The spline that it was built for.
    seed
        Of the quadrature's nodes.
    errors
        For each time, sigma_t times three L2(p_t) distances: ``network`` from the spline's score, ``spline`` from the
        function's, and ``total``. A network of another quantity has the distances of that quantity, without sigma_t.
        The list is empty if nothing could be measured.
    notes
        What a reader should know beside the numbers.
    evidence
        "measured" if the network was run. It is "formula" if the network is too large for that, so that the errors are
        those of the formula that it encodes. It is None if there are no errors.
    proof
        What `prove` found, or None if it was not called.

    Examples
    --------
    >>> uniform = SplineDensity([1, 1], degree=0)
    >>> report = ScoreReport.measure(compact.score(uniform, 0.1, 0.1, 1), uniform, points=256)
    >>> report.exit_status, max(row.network for row in report.errors) < report.bound
    (0, True)
    """

    network: ScoreNetwork
    density: SplineDensity
    seed: int = 0
    errors: list[Errors] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    evidence: Evidence | None = None
    proof: ScoreProof | None = None

    @classmethod
    def measure(
        cls,
        network: ScoreNetwork,
        density: SplineDensity,
        points: int | None = None,
        seed: int = 0,
        progress: Callable[[Sequence[Any]], Iterable[Any]] = iter,
    ) -> ScoreReport:
        """Measure a network against its spline and, if the spline records one, against the function behind that.

        Parameters
        ----------
        network, density
            As for the class.
        points
            The nodes at each time. By default there are as many as the network's cost allows, up to 4,096.
        seed
            Of the nodes.
        progress
            Wraps the list of times as they are measured, as ``tqdm`` does.

        Returns
        -------
        ScoreReport
            Its times are a geometric grid, with the ends and the middle of every switch.

        Raises
        ------
        ValueError
            If the network is in a model's own units or claims no bound, or ``points`` or ``seed`` is invalid.
        """
        if "eps" not in network.about.parameters:
            raise ValueError("this network claims no bound to check; measure it with score_error")
        report = cls(network, density, seed)
        schedule = Score.of(network).schedule
        if abs(density.mass - 1) > _UNIT_MASS:
            report.notes.append(f"normalised: the spline's mass on the cube was {density.mass:.6g}")

        @cache
        def quadratures() -> list[SplineQuadrature]:
            targets = [False, True] if density.target else [False]
            return [SplineQuadrature(density, schedule, target) for target in targets]

        def errors_of(score: Score) -> list[Errors]:
            score.cost()  # refuses a network that cannot be run, before any quadrature is prepared
            return measure(
                score, quadratures(), times_to_check(score), points, seed, progress, quantity=network.quantity
            )

        try:
            report.errors, report.evidence = _errors_and_evidence(network, errors_of)
        except TooCostly as refusal:
            report.notes.append(str(refusal))
            return report
        if report.evidence == "formula":
            report.notes.append(BY_FORMULA)
        if network.dtype == "float32":
            report.notes.append("the network was run in a plain float32 forward pass")

        unresolved = quadratures()[-1].unresolved
        spline_error = max(row.spline or 0 for row in report.errors)
        if unresolved > _UNRESOLVED_SHARE * max(_ROUNDING, spline_error):
            report.notes.append(
                f"the quadrature resolves the function only to about {unresolved:.0e} in L2, "
                "which limits the spline and total columns"
            )
        return report

    def prove(self) -> None:
        """Try to prove the bound against the spline, by `certify_score`, and add the outcome to the report.

        Raises
        ------
        ValueError
            If `certify_score` does not take this network. A proof that is only too costly is reported as not proved.
        """
        self.proof = ScoreProof.attempt(self.network, self.density, self.bound)

    @property
    def name(self) -> str:
        """The density as the user typed it."""
        return self.density.target.text if self.density.target else "spline"

    @property
    def bound(self) -> float:
        """The eps that the network was built for, or with printed constants the rate of Theorem 3.1 in N."""
        parameters = self.network.about.parameters
        if self._is_printed:
            return score_rate(self.density.budget, self.density.d, parameters["s"])
        return parameters["eps"]

    @property
    def _is_printed(self) -> bool:
        return self.network.about.parameters.get("constants") == Construction.PRINTED

    @property
    def exit_status(self) -> int:
        """1 if an error is past the bound, or if a proof was tried and did not succeed. Otherwise 0."""
        lacks_proof = self.proof is not None and self.proof.status != "proved"
        return int(self.status(self.errors) == "fail" or lacks_proof)

    def status(self, rows: Sequence[Errors]) -> str:
        """Judge the errors at some times. Unless the user fixed N, the total error counts too.

        Parameters
        ----------
        rows
            Some or all of ``errors``.

        Returns
        -------
        str
            "pass" or "fail"; or "counted only" if there are no rows.
        """
        if not rows:
            return "counted only"
        errors = [row.network for row in rows]
        if self.density.chose_N:
            errors += [row.total for row in rows if row.total is not None]
        return "pass" if all(error <= self.bound for error in errors) else "fail"

    def records(self) -> list[dict[str, Any]]:
        """Give the report as ``--json`` prints it.

        Returns
        -------
        list of dict
            A row for each time, or one row without errors if the network was only counted.
        """
        subject = {
            "density": self.density.target.text if self.density.target else None,
            "mass": self.density.mass,
            "spline_tv": self.density.error,
            "construction": self.network.about.name,
            "method": self.network.method,
            "quantity": self.network.quantity,
            "dtype": self.network.dtype,
            "parameters": self.network.about.parameters,
            **size_record(self.network.size),
        }
        setting = {
            "bound": self.bound,
            "evidence": self.evidence,
            "seed": self.seed,
            "note": "; ".join(self.notes),
            "version": __version__,
        }
        if self.proof is not None:
            setting |= self.proof.record()
        rows = [row._asdict() | {"status": self.status([row])} for row in self.errors]
        if not rows:
            rows = [dict.fromkeys(Errors._fields) | {"status": self.status([])}]
        return [subject | row | setting for row in rows]

    def table(self) -> Group:
        """Give the report as the command prints it.

        Returns
        -------
        rich.console.Group
            The spline, the network's size, the errors at up to twelve times, any notes, the verdict and any proof.
        """
        parts: list[Any] = [Text(self._spline_line()), Text(self._size_line())]
        if self.errors:
            headers = ["t", "spline error", f"{self._measured_thing} error", "total error"]
            parts.append(printing.table(headers, map(_cells, self._shown_rows())))
        proof = [] if self.proof is None else self.proof.lines(self.network)
        return Group(*parts, *map(Text, [*self.notes, self._verdict(), *proof]))

    @property
    def _measured_thing(self) -> str:
        return "formula" if self.evidence == "formula" else "network"

    def _spline_line(self) -> str:
        density = self.density
        line = f"{self.name}: d = {density.d}, {density.N} terms of degree {density.degree}"
        if density.error is not None:
            line += f", off by {printing.number(density.error)} in total variation"
        return line

    def _size_line(self) -> str:
        L, W, S, B = self.network.size
        network = self.network
        name = network.about.name
        if network.method != "paper":
            name += f" ({network.method}, {network.quantity}, {network.dtype})"
        return f"{name}: L = {L}, W = {W}, S = {S}, B = {printing.number(B)}"

    def _shown_rows(self) -> list[Errors]:
        """Cut the range evenly in log t, and keep the worst row of each part."""
        t_min = self.network.t_min
        span = math.log(self.network.t_max / t_min)

        def line_of(row: Errors) -> int:
            return round((_MOST_LINES - 1) * math.log(row.t / t_min) / span)

        return [max(rows, key=lambda row: row.network) for _, rows in groupby(self.errors, line_of)]

    def _verdict(self) -> str:
        verdict = self.status(self.errors)
        if not self.errors:
            return verdict
        worst = max(row.network for row in self.errors)
        bound = f"eps = {self.bound:g}"
        if self._is_printed:
            bound = f"the paper's rate, which is {printing.number(self.bound)} at N = {self.density.budget}"
        verdict += (
            f": the {self._measured_thing}'s worst error is {printing.number(worst)} against {bound}, "
            f"over {len(self.errors)} times of {self.errors[0].points} points each"
        )
        total = max(row.total or 0 for row in self.errors)
        if total > self.bound:
            verdict += f"; but the total error is {printing.number(total)}, so the function needs a larger N"
        return verdict


def _errors_and_evidence(
    network: ScoreNetwork, errors_of: Callable[[Score], list[Errors]]
) -> tuple[list[Errors], Evidence]:
    """Measure the network or, if it is too large to run, the formula that it encodes."""
    try:
        require_worth_running(network)
        return errors_of(Score.of(network)), "measured"
    except TooCostly:
        if formula_of(network) is None:
            raise
    return errors_of(formula_score(network)), "formula"


def _cells(row: Errors) -> list[str]:
    return [
        "-" if value is None else printing.number(value)
        for value in (row.t, row.spline, row.network, row.total)
    ]
