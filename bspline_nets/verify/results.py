"""What checking a claim found."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from rich.console import Group

from .. import __version__
from ..engine.evaluator import Precision
from ..lemmas.claims import LARGEST_ERROR, Evidence
from ..network.description import size_record
from ..network.size import Size
from ..support import printing
from .layout import laid_out

Status = Literal["pass", "fail", "not proved", "counted only", "refused"]


@dataclass
class ClaimResult(printing.Tabulated):
    """The result for one claim at one choice of its parameters. It is one row of ``verify``.

    Parameters
    ----------
    size
        Of the network, or None if there is none.
    bound
        The largest error that the claim allows.
    lemma, claim, construction, parameters
        Which claim of the table this is, and its parameters. They are empty for a `Check` of your own.
    status
        "pass", "fail", "not proved", "counted only" or "refused"; docs/reference/verifying.md explains them.
    error
        The largest error that was found if it is measured, and an upper bound if it is proved to pass. If it is
        proved to fail, the error is at least this.
    evidence
        How it was found: "measured", "proved", "formula" or "closed form". It is None if there is no error.
    worst_at
        The coordinates of the point with the largest error that was found.
    precision
        The arithmetic in which the network ran.
    points
        How many points were tried.
    seed
        Of the search.
    note
        Why there is no error or no proof, or which size was missed.
    version
        Of this package.
    statement
        What is claimed, in words.
    quantity
        What ``error`` is, such as a largest error, a ratio or a constant.
    largest_found
        For a proved row, the largest error that the search or the proof saw.
    rounding
        For a proved row, a proved bound on what a float64 forward pass adds to the error of the exact weights.

    Examples
    --------
    >>> from bspline_nets.verify import run
    >>> (result,) = run("F.10", construction="compact")
    >>> result.status, result.error <= result.bound
    ('pass', True)
    """

    size: Size | None
    bound: float
    lemma: str = ""
    claim: str = ""
    construction: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    status: Status = "counted only"
    error: float | None = None
    evidence: Evidence | None = None
    worst_at: dict[str, float] = field(default_factory=dict)
    precision: Precision | None = None
    points: int = 0
    seed: int = 0
    note: str = ""
    version: str = __version__
    statement: str = ""
    quantity: str = LARGEST_ERROR
    largest_found: float | None = None
    rounding: float | None = None

    def record(self) -> dict[str, Any]:
        """Give the result as ``--json`` prints it.

        Returns
        -------
        dict
            The fields, with L, W, S and log10_B in place of the size.
        """
        rest = asdict(self)
        del rest["size"]
        labels = {name: rest.pop(name) for name in ("lemma", "claim", "construction", "parameters")}
        return labels | size_record(self.size) | rest

    def table(self, verbose: bool = False) -> Group:
        """Give the result as the command prints it.

        Parameters
        ----------
        verbose
            Whether to add the parameters, the size, the worst point, the points and the precision.

        Returns
        -------
        rich.console.Group
            The claim, its row, a legend and a summary.
        """
        return laid_out([self], verbose)


class ClaimResults(list[ClaimResult], printing.Tabulated):
    """A list of results, which a notebook shows as a table."""

    def table(self, verbose: bool = False) -> Group:
        """Give the results as the command prints them."""
        return laid_out(self, verbose)
