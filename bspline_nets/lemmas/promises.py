"""What a network's lemma promises about it, read from the little that the network records.

A builder needs this to copy the network: where it may be used, and which function it is close to.
"""

import math

import sympy

from ..diffusion.schedule import Schedule
from ..formulas.parsing import parse_formula
from ..network.core import Network
from .construction import Construction
from .diffused.b1_scales import MeanScale, NoiseScale
from .gadgets.f4_clip import Clip
from .gadgets.f5_switch import Switch
from .gadgets.f6_product import Monomial
from .gadgets.f7_reciprocal import InversePower
from .gadgets.f10_gaussian import Gaussian
from .lemma import Domain, Lemma
from .parts import Approximation
from .proofs import worked_out
from .schedules import with_schedule_read
from .toolkit.algebra import Polynomial
from .toolkit.functions import Exponential, ReciprocalOn, SquareRoot

_EVERYWHERE = (-math.inf, math.inf)

# The claim `error` of each has a formula in x. `InversePower` stands for the reciprocal itself too.
_FUNCTIONS_OF_X = (
    Monomial,
    InversePower,
    Gaussian,
    Polynomial,
    Exponential,
    SquareRoot,
    ReciprocalOn,
    Approximation,
    MeanScale,
    NoiseScale,
)


def valid_inputs(network: Network) -> Domain:
    """Give the interval of each input on which the network does what it was built for.

    That is its domain, except where a lemma holds further and records only the part in which anything changes.
    """
    about = network.about
    if not about.domain or _is_of(network, Clip, Switch):
        return (_EVERYWHERE,) * network.n_inputs
    if _is_of(network, MeanScale, NoiseScale):
        t_min, _ = about.domain[0]
        return ((t_min, about.parameters.get("t_max", math.inf)),)
    return about.domain


def target_formula(network: Network) -> sympy.Expr | None:
    """Give the formula in x that the network is within its recorded eps of, or None if its lemma has none."""
    if (network.n_inputs, network.n_outputs) != (1, 1):
        return None
    for record in _FUNCTIONS_OF_X:
        if _is_of(network, record):
            saved = with_schedule_read(network.about.parameters)
            if isinstance(saved.get("beta"), Schedule):  # It has no formula for beta.
                return None
            own = {name: saved[name] for name in record.parameters() if name in saved}
            if record is Approximation and own.get("f") is None:  # It was built from a callable.
                return None
            formula = worked_out(record(**own, construction=Construction.COMPACT).error().formula)
            return parse_formula(formula, ["x"]) if isinstance(formula, str) else formula
    return None


def _is_of(network: Network, *records: type[Lemma]) -> bool:
    family, _, name = network.about.name.partition(".")
    return family in ("paper", "compact") and any(record.name == name for record in records)
