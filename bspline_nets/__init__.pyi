# The public names. "x as x" tells type checkers that x is exported.
from . import compact as compact, paper as paper, reference as reference, verify as verify
from .costs import TooCostly as TooCostly, limits as limits
from .diffusion.chain import ChainDensity as ChainDensity
from .diffusion.density import Density as Density
from .diffusion.mixture import GaussianMixture as GaussianMixture
from .diffusion.predictions import Denoised as Denoised
from .diffusion.reexpansion import reexpand as reexpand
from .diffusion.rotated import RotatedDensity as RotatedDensity
from .diffusion.scales import Scales as Scales
from .diffusion.schedule import Schedule as Schedule
from .diffusion.spline_density import SplineDensity as SplineDensity
from .diffusion.subspace import SubspaceDensity as SubspaceDensity
from .diffusion.toys import TOYS as TOYS, toy as toy
from .learning.errors import fit_errors as fit_errors
from .learning.fitting import fit as fit
from .learning.model import Model as Model
from .learning.parametric import (
    asymptotic_covariance as asymptotic_covariance,
    estimate_parameters as estimate_parameters,
)
from .learning.sweeps import sweep as sweep
from .loading import load as load, load_network as load_network
from .network.calculus import add as add, compose as compose, identity as identity, parallel as parallel
from .network.core import Network as Network
from .network.export import export as export, to_onnx as to_onnx
from .network.size import Size as Size
from .sampling.convergence import convergence as convergence
from .sampling.distances import sample_errors as sample_errors
from .sampling.likelihood import log_likelihood as log_likelihood
from .sampling.sampler import sample as sample
from .sampling.sampler_law import sampler_errors as sampler_errors
from .sampling.score_matching import score_matching_loss as score_matching_loss
from .sampling.transport import wasserstein as wasserstein
from .scores.errors import integrated_score_error as integrated_score_error, score_error as score_error
from .scores.network import ScoreNetwork as ScoreNetwork
from .scores.to_torch import from_torch as from_torch, to_torch as to_torch
from .splines.smoothness import modulus_of_smoothness as modulus_of_smoothness
from .splines.targets import TARGETS as TARGETS, besov_target as besov_target
from .verify.prove.certificates import certify as certify
from .verify.prove.scores import ScoreCertificate as ScoreCertificate, certify_score as certify_score

__version__: str
