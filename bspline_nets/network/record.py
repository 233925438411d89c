"""The record that a network keeps of how it was built, which users read as ``net.about``."""

from typing import Any, NamedTuple

DEFAULT_TOLERANCE = 1e-9  # This is for a network that has no eps of its own to go by.


class BuildRecord(NamedTuple):
    """What ``net.about`` holds: which function built the network, with which arguments, and where it is accurate.

    `Network.save` keeps the record. A network that is made from matrices, or by `compose`, `parallel` or `add`, has the
    defaults below, because no construction's bound applies to it.

    Parameters
    ----------
    name
        The construction, such as "paper.product". By default it is empty.
    parameters
        The construction's arguments by name, such as "eps", as values that JSON can hold. A score network adds its
        schedule, quantity and switches, and a checked fit adds its "evidence". By default there are none.
    tolerance
        How close ``net(x)`` is to what exact arithmetic would give with the same weights. This is not the distance to
        the function that the network approximates, which is eps. It is eps / 100, or by default 1e-9.
    domain
        For each input, the interval (lo, hi) on which the construction's bound holds. By default it is empty.
    float64_radius
        For inputs up to this magnitude the construction's own bound allows for float64 rounding, so a call is a
        float64 forward pass and the tolerance does not apply. It is 0 except for compact networks.

    Examples
    --------
    >>> import bspline_nets as bn
    >>> about = bn.paper.product(2, C=3, eps=0.01).about
    >>> about.name, about.parameters["eps"], about.domain
    ('paper.product', 0.01, ((-3.0, 3.0), (-3.0, 3.0)))
    """

    name: str = ""
    parameters: dict[str, Any] = {}  # noqa: RUF012  # It is never changed.
    tolerance: float = DEFAULT_TOLERANCE
    domain: tuple[tuple[float, float], ...] = ()
    float64_radius: float = 0.0

    @property
    def is_score(self) -> bool:
        """Whether the construction returns a `ScoreNetwork`, whose last input is the time."""
        return self.name.endswith((".score", ".across"))

    @property
    def dtype(self) -> Any:
        """The precision that the network was made for: "float32" if its parameters say so, and otherwise "float64"."""
        return self.parameters.get("dtype", "float64")
