"""How the literal constructions really grow, for `count` to set beside what the paper states.

Everything here follows from the formulas of `network.counting` and the rules below, and docs/reference/sizes.md
derives it. E stands for log(1/eps). An order such as exp(E) has its hidden constant in the exponent.
"""

from typing import NamedTuple

from ..lemmas.claims import Orders
from ..lemmas.construction import Construction


class TrueOrders(NamedTuple):
    """The orders of the network with the printed constants, and what each says about the paper's own."""

    orders: Orders
    verdicts: Orders


class Rule(NamedTuple):
    """How one order follows from eps, with the printed constants and with the least.

    An inequality means that the order is the least positive integer that meets it. Anything else is how it grows.
    """

    printed: str
    least: str

    def of(self, construction: Construction) -> str:
        """Give the rule for one of the two."""
        return self.printed if construction is Construction.PRINTED else self.least


def _both(rule: str) -> Rule:
    return Rule(rule, rule)


_PRODUCT = TrueOrders(
    Orders(L="log(d)*(E + d*log(C))", W="d", S="d*E + d^2*log(C)", B="C^d"),
    Orders(L="tight", W="tight", S="too small in d", B="tight"),
)
_DIFFUSED = TrueOrders(
    Orders(L="E*log(E)^2", W="E^4*log(E)^3", S="E^5*log(E)^4", B="exp(E*log(E))"),
    Orders(L="loose", W="loose", S="loose", B="tight"),
)

# The keys are a lemma's number and its function's name.
TRUE_ORDERS = {
    ("F.6", "product"): _PRODUCT,
    ("F.6", "monomial"): _PRODUCT,
    ("F.7", "reciprocal"): TrueOrders(
        Orders(L="E*log(E)", W="E^3", S="E^4", B="1/eps"), Orders(L="loose", W="tight", S="tight", B="loose")
    ),
    ("F.8", "reciprocal"): TrueOrders(
        Orders(L="power*E*log(power*E)", W="power^3*E^3", S="power^4*E^4", B="power/eps^power"),
        Orders("loose in eps, and too small in the power", *["too small in the power"] * 3),
    ),
    ("F.10", "gaussian"): TrueOrders(Orders(L="E*log(E)", W="E^2", S="E^3", B="exp(E)"), Orders(*[""] * 4)),
    # These are for a constant beta. Another may need as many terms as the square root, and so have its orders.
    ("B.1", "mean_scale"): TrueOrders(
        Orders(L="E*log(E)", W="E^3/log(E)^2", S="E^4/log(E)^2", B="exp(E/log(E))"),
        Orders(L="loose", W="too small", S="too small", B="too small"),
    ),
    ("B.1", "noise_scale"): TrueOrders(
        Orders(L="E*log(E)", W="E^3", S="E^4", B="exp(E)"),
        Orders(L="loose", W="too small", S="too small", B="too small"),
    ),
    ("B.2", "diffused_power"): _DIFFUSED,
    ("B.3", "diffused_bspline"): _DIFFUSED,
    ("3.1", "score"): TrueOrders(
        Orders(
            L="log(N)*log(log(N))^2",
            W="N*log(N)^4*log(log(N))^3",
            S="N*log(N)^5*log(log(N))^4",
            B="exp(log(N)*log(log(N)))",
        ),
        _DIFFUSED.verdicts,
    ),
}

_OF_A_PRODUCT = {
    "h": _both("2^h >= d"),
    "m": Rule(printed="(d - 1)*C^d/2^m <= eps", least="(d - 1)*C^d/4^(m + 2) <= eps"),
}
_OF_THE_PIECES_OF_TIME = {
    "P": _both("E"),
    "l_E": _both("E/log(E)"),
    "h_E": _both("log(E)"),
    "m_E": _both("E"),
    "w": _both("E"),
}
# As printed, every reciprocal is accurate to the proof's epsilon_1, which is exp(-E log E).
_OF_A_DIFFUSED_TERM = {
    "n": _both("E"),
    "P_1": Rule(printed="E*log(E)", least="log(1/t_min)"),
    "P_6": Rule(printed="E*log(E)", least="t_max"),
    **{name: Rule(printed="E*log(E)", least="E") for name in ("l_1", "m_1", "l_6", "m_6", "m")},
    **{name: _both("log(E)") for name in ("h_1", "h_6", "h")},
}

RULES: dict[tuple[str, str], dict[str, Rule]] = {
    ("F.6", "product"): _OF_A_PRODUCT,
    ("F.6", "monomial"): _OF_A_PRODUCT,
    ("F.7", "reciprocal"): {
        "P": _both("(3/2)^P >= 1/eps^2"),
        "l": Rule(printed="1/2^l <= eps^2/2", least="1/2^l <= 3*eps^2/2"),
        "h": Rule(printed="log(E)", least="2^h >= l"),
        "m": Rule(printed="E", least="(1 - (l + 1)/2^l)/4^(m + 2) <= eps^2/6"),
    },
    ("F.8", "reciprocal"): {
        "P": Rule(printed="(3/2)^P >= 4*power^2/eps^(2*power)", least="(3/2)^P >= 1/eps^2"),
        "l": Rule(printed="1/2^l <= eps^(2*power)/(8*power^2)", least="1/2^l <= 3*eps^(power + 1)/(4*power)"),
        "h": Rule(printed="log(power*E)", least="2^h >= l"),
        "m": _both("power*E"),
        "h_p": _both("2^h_p >= power"),
        "m_p": _both("power*E"),
    },
    ("F.10", "gaussian"): {
        "l": Rule(printed="Max(A^2, E)", least="(A^2/2)^(l + 1)/factorial(l + 1) <= eps/2"),
        "h": Rule(printed="log(l)", least="2^h >= 2*l"),
        "m": Rule(printed="E + l*log(A)", least="E + A^2"),
    },
    ("B.1", "mean_scale"): _OF_THE_PIECES_OF_TIME,
    ("B.1", "noise_scale"): {
        **_OF_THE_PIECES_OF_TIME,
        **{name: _both("E") for name in ("P_R", "l_R", "m_R", "w_R")},
        "h_R": _both("log(E)"),
    },
    ("B.2", "diffused_power"): _OF_A_DIFFUSED_TERM,
    ("B.3", "diffused_bspline"): _OF_A_DIFFUSED_TERM,
    ("3.1", "score"): _OF_A_DIFFUSED_TERM,
}
