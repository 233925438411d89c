"""Explicit ReLU networks for the proofs of Oko, Akiyama and Suzuki (2023).

Names load on first use, so that importing the package, and the command's help, do not wait for numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import compact, paper, reference, verify
    from .costs import TooCostly, limits
    from .diffusion.density import Density, SplineDensity, SubspaceDensity
    from .diffusion.mixture import GaussianMixture
    from .diffusion.reexpansion import reexpand
    from .diffusion.schedule import Schedule
    from .diffusion.smoothness import modulus_of_smoothness
    from .diffusion.targets import TARGETS, besov_target
    from .learning.fitting import fit
    from .learning.model import Model
    from .learning.parametric import asymptotic_covariance, estimate_parameters
    from .learning.sweeps import sweep
    from .loading import load, load_network
    from .network.calculus import add, compose, identity, parallel
    from .network.core import Network
    from .network.export import export, from_torch, to_onnx, to_torch
    from .network.size import Size
    from .sampling.distances import sample_errors
    from .sampling.likelihood import log_likelihood
    from .sampling.sampler import sample
    from .sampling.sampler_law import sampler_errors
    from .sampling.score_matching import score_matching_loss
    from .sampling.transport import wasserstein
    from .score_networks import ScoreNetwork
    from .verify.certificates import certify
    from .verify.fit_errors import fit_errors
    from .verify.score_errors import integrated_score_error, score_error

__version__ = "0.1.0"

_PACKAGES = ("compact", "paper", "reference", "verify")
_MODULES = {
    "diffusion.density": ("Density", "SplineDensity", "SubspaceDensity"),
    "diffusion.reexpansion": ("reexpand",),
    "diffusion.targets": ("TARGETS", "besov_target"),
    "diffusion.smoothness": ("modulus_of_smoothness",),
    "diffusion.schedule": ("Schedule",),
    "costs": ("TooCostly", "limits"),
    "network.calculus": ("add", "compose", "identity", "parallel"),
    "network.core": ("Network",),
    "verify.score_errors": ("integrated_score_error", "score_error"),
    "network.export": ("export", "from_torch", "to_onnx", "to_torch"),
    "verify.certificates": ("certify",),
    "score_networks": ("ScoreNetwork",),
    "loading": ("load", "load_network"),
    "sampling.distances": ("sample_errors",),
    "sampling.transport": ("wasserstein",),
    "sampling.sampler_law": ("sampler_errors",),
    "learning.sweeps": ("sweep",),
    "verify.fit_errors": ("fit_errors",),
    "learning.model": ("Model",),
    "learning.fitting": ("fit",),
    "diffusion.mixture": ("GaussianMixture",),
    "learning.parametric": ("asymptotic_covariance", "estimate_parameters"),
    "sampling.sampler": ("sample",),
    "sampling.likelihood": ("log_likelihood",),
    "sampling.score_matching": ("score_matching_loss",),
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
