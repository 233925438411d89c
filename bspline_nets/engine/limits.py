"""How much memory and work a request may take."""

from dataclasses import dataclass
from decimal import Decimal


class TooCostly(ValueError):
    """A request was refused because it is past `limits`."""


@dataclass
class Limits:
    """Change an attribute of ``bspline_nets.limits`` to allow more or less.

    Attributes
    ----------
    memory
        Bytes for a network's matrices, or for the state of one evaluation.
    work
        Float64 multiply-adds, or their equivalent in a higher precision, for one call of a network.
    """

    memory: float = 4e9
    work: float = 1e14

    def check_memory(self, needed: int, what: str, remedy: str) -> None:
        if needed > self.memory:
            raise TooCostly(
                f"{what} would take about {scientific(needed)} bytes, past the limit of {self.memory:.3g} "
                f"(bspline_nets.limits.memory); {remedy}"
            )

    def check_work(self, needed: int, what: str, remedy: str) -> None:
        if needed > self.work:
            raise TooCostly(
                f"{what} would take about {scientific(needed)} multiply-adds, past the limit of {self.work:.3g} "
                f"(bspline_nets.limits.work); {remedy}"
            )


def scientific(value: int) -> str:
    return f"{Decimal(int(value)):.1e}"


limits = Limits()
