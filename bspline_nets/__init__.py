"""Explicit ReLU networks for the proofs of Oko, Akiyama and Suzuki (2023).

Names load on first use, so that importing the package, and the command's help, do not wait for numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import compact, paper, reference, verify  # noqa: F401
    from .diffusion.density import Density, SplineDensity, SubspaceDensity  # noqa: F401
    from .diffusion.reexpansion import reexpand  # noqa: F401
    from .diffusion.schedule import Schedule  # noqa: F401
    from .diffusion.targets import TARGETS, besov_target, modulus_of_smoothness  # noqa: F401
    from .engine.limits import TooCostly, limits  # noqa: F401
    from .network.calculus import add, compose, identity, parallel  # noqa: F401
    from .network.core import Network  # noqa: F401
    from .network.export import export, from_torch, to_onnx, to_torch  # noqa: F401
    from .network.size import Size  # noqa: F401
    from .scores import ScoreNetwork, load  # noqa: F401
    from .verify.certificates import certify  # noqa: F401
    from .verify.score_errors import integrated_score_error, score_error  # noqa: F401

__version__ = "0.1.0"

_PACKAGES = ("compact", "paper", "reference", "verify")
_MODULES = {
    "diffusion.density": ("Density", "SplineDensity", "SubspaceDensity"),
    "diffusion.reexpansion": ("reexpand",),
    "diffusion.targets": ("TARGETS", "besov_target", "modulus_of_smoothness"),
    "diffusion.schedule": ("Schedule",),
    "engine.limits": ("TooCostly", "limits"),
    "network.calculus": ("add", "compose", "identity", "parallel"),
    "network.core": ("Network",),
    "verify.score_errors": ("integrated_score_error", "score_error"),
    "network.export": ("export", "from_torch", "to_onnx", "to_torch"),
    "verify.certificates": ("certify",),
    "scores": ("ScoreNetwork", "load"),
    "network.size": ("Size",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = [*_PACKAGES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
