"""What ``score --certify`` adds to a report: a proof, or the reason why there is none."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, NamedTuple

from ..costs import TooCostly
from ..diffusion.spline_density import SplineDensity
from ..diffusion.times import ScheduleLike, schedule_until
from ..scores.network import ScoreNetwork
from ..support import printing
from .prove.scores.certificate import ScoreCertificate, certify_score, require_one_dimension
from .prove.targets.diffused.clock import Clock

_DIGITS = 3  # as `printing.number` writes them


def require_provable(construction: str, d: int, t_max: float, schedule: ScheduleLike) -> None:
    """Refuse now, before a network is built, what a proof would refuse for any density."""
    require_one_dimension(d)
    if construction != "compact":
        raise ValueError(
            "the paper's score network is too large for a proof; leave out --certify or --construction"
        )
    Clock(schedule_until(schedule, t_max))


class ScoreProof(NamedTuple):
    """An attempt to prove that a network is within a bound of its spline. It has a certificate or else a refusal."""

    bound: float
    certificate: ScoreCertificate | None = None
    refusal: str = ""

    @classmethod
    def attempt(cls, network: ScoreNetwork, spline: SplineDensity, bound: float) -> ScoreProof:
        """Try the proof."""
        try:
            return cls(bound, certify_score(network, spline))
        except TooCostly as refusal:
            return cls(bound, refusal=str(refusal))

    @property
    def status(self) -> str:
        """It is "proved" or "disproved" for the exact value of the weights, or else "not proved"."""
        found = self.certificate
        if found is not None and found.upper <= self.bound:
            return "proved"
        return "disproved" if found is not None and found.lower > self.bound else "not proved"

    def record(self) -> dict[str, Any]:
        """Give the fields that ``--json`` adds to each row."""
        names = ("lower", "upper", "at", "rounding")
        numbers = {f"proof_{name}": getattr(self.certificate, name, None) for name in names}
        return {"proof": self.status, **numbers, "proof_refusal": self.refusal}

    def lines(self, network: ScoreNetwork) -> list[str]:
        """Say what was proved, with each number rounded outwards."""
        found = self.certificate
        if found is None:
            return [f"{self.status}: {self.refusal}"]
        lines = [
            f"{self.status} against eps = {self.bound:g}: the network error is at most {_rounded(found.upper)} "
            f"at every t in [{found.t_min:g}, {found.t_max:g}] under {found.schedule!r}, "
            f"and at least {_rounded(found.lower, ROUND_FLOOR)} at t = {printing.number(found.at)}; "
            f"a float64 pass adds at most {_rounded(found.rounding)}",
            "the proof is against the spline; the spline error and the total error are only measured",
        ]
        if network.dtype == "float32":
            lines.append("the rounding of a float32 pass is only measured")
        return lines


def _rounded(value: float, direction: str = ROUND_CEILING) -> str:
    return printing.number(float(Context(_DIGITS, direction).create_decimal_from_float(value)))
