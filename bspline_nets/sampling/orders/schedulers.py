"""Make a `Subject` of a scheduler from the diffusers library, by running a pipeline's loop around it.

A scheduler does not say in one way how much noise its points hold. That depends on its class, so only known classes
and their subclasses are driven. Nothing here imports diffusers, as a caller who holds a scheduler has done so.
"""

import copy
import inspect
import sys
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...diffusion.density import Density
from ...diffusion.predictions import Recipe
from ...diffusion.scales import Scales
from ...support.messages import brief
from .runs import X0, Oracle, Run, Subject

_CLIPPING_DRAWS = 10**4  # with which a density is seen to reach past a scheduler's clip


class _Family(Enum):
    """How a scheduler's points and its model's inputs hold the data x_0 and the noise z."""

    TABLE = auto()  # both are sqrt(a) x_0 + sqrt(1 - a) z, for a = alphas_cumprod[timestep]
    NORMALISED = auto()  # both are (x_0 + sigma z) / sqrt(1 + sigma^2), for the step's entry of `sigmas`
    EXPLODING = auto()  # the points are x_0 + sigma z, and the inputs are normalised
    EDM = auto()  # the points are x_0 + sigma z, and the model has the preconditioning of Karras et al.
    FLOW = auto()  # both are (1 - sigma) x_0 + sigma z


_FAMILIES = {
    "DDIMScheduler": _Family.TABLE,
    "DDPMScheduler": _Family.TABLE,
    "PNDMScheduler": _Family.TABLE,
    "DEISMultistepScheduler": _Family.NORMALISED,
    "DPMSolverMultistepScheduler": _Family.NORMALISED,
    "DPMSolverSinglestepScheduler": _Family.NORMALISED,
    "UniPCMultistepScheduler": _Family.NORMALISED,
    "EulerDiscreteScheduler": _Family.EXPLODING,
    "EulerAncestralDiscreteScheduler": _Family.EXPLODING,
    "HeunDiscreteScheduler": _Family.EXPLODING,
    "LMSDiscreteScheduler": _Family.EXPLODING,
    "EDMEulerScheduler": _Family.EDM,
    "EDMDPMSolverMultistepScheduler": _Family.EDM,
    "FlowMatchEulerDiscreteScheduler": _Family.FLOW,
    "FlowMatchHeunDiscreteScheduler": _Family.FLOW,
}
_AS_A_LOOP = "write its loop as a function sampler(model, x, times)"


def is_scheduler(sampler: Any) -> bool:
    """Tell whether an object has the interface of a diffusers scheduler."""
    return hasattr(sampler, "set_timesteps") and hasattr(sampler, "step")


def scheduler_subject(scheduler: Any, density: Density, options: dict[str, Any]) -> Subject:
    """Wrap a scheduler, which is only ever copied. Each option goes to ``set_timesteps`` or ``step``, by its name."""
    family = _family(scheduler)
    prediction = _prediction_type(scheduler, family)
    for_times = _options_of(scheduler.set_timesteps, options)
    for_step = _options_of(scheduler.step, options)
    name = type(scheduler).__name__
    if unknown := sorted(options.keys() - for_times.keys() - for_step.keys()):
        raise ValueError(
            f"neither set_timesteps nor step of {name} takes {unknown[0]}; leave it out of options"
        )

    clip = _clip_bound(scheduler)

    def run(steps: int) -> Run:
        prepared = copy.deepcopy(scheduler)
        prepared.set_timesteps(steps, **for_times)
        if hasattr(prepared, "set_begin_index"):
            prepared.set_begin_index(0)  # otherwise a first timestep that is repeated would be skipped
        levels = _levels(prepared, family)
        pipeline = _Pipeline(prepared, family, prediction, levels, for_step)

        calls = len(prepared.timesteps)
        whole = until_stop = partial(pipeline.move, calls)
        stop = calls
        if levels.sigma[-1] == 0:
            stop -= 1
            until_stop = partial(pipeline.move, stop)
        deviation = float(getattr(prepared, "init_noise_sigma", 1))
        start = levels.rows(slice(0, 1))
        return Run(whole, until_stop, start, levels.rows(slice(stop, stop + 1)), deviation, clip)

    return Subject(name, run, _notes(scheduler, density))


def _family(scheduler: Any) -> _Family:
    """Recognise a scheduler, or raise a `ValueError` if the exact model cannot stand in for its network."""
    if isinstance(scheduler, type):
        raise ValueError(f"give a scheduler and not its class, as in {scheduler.__name__}()")
    ours = [kind.__name__ for kind in type(scheduler).__mro__ if kind.__module__.startswith("diffusers.")]
    family = next((_FAMILIES[name] for name in ours if name in _FAMILIES), None)
    if family is None:
        raise ValueError(
            f"it is not known how much noise the points of {type(scheduler).__name__} hold at each step; "
            f"{_AS_A_LOOP}, or use one of {', '.join(name.removesuffix('Scheduler') for name in _FAMILIES)}"
        )

    if family is _Family.TABLE and _setting(scheduler, "variance_type") in ("learned", "learned_range"):
        raise ValueError("a learned variance has no exact value to give; use variance_type='fixed_small'")
    if family is _Family.FLOW and _setting(scheduler, "invert_sigmas"):
        raise ValueError(
            f"invert_sigmas reverses the time, which is not supported; unset it, or {_AS_A_LOOP}"
        )
    return _Family.FLOW if family is _Family.NORMALISED and _setting(scheduler, "use_flow_sigmas") else family


def _setting(scheduler: Any, name: str) -> Any:
    """Read a setting if the scheduler's class has it. ``from_config`` also keeps those of other classes."""
    kinds = type(scheduler).__mro__
    is_own = any(name in inspect.signature(kind.__init__).parameters for kind in kinds)  # type: ignore[misc]
    return scheduler.config.get(name) if is_own else None


def _prediction_type(scheduler: Any, family: _Family) -> str:
    """Read what the scheduler expects of its model, and refuse what does not suit its noise."""
    prediction = _setting(scheduler, "prediction_type") or "flow_prediction"
    allowed = {
        _Family.FLOW: ("flow_prediction", "epsilon", "sample"),
        _Family.EDM: ("epsilon", "v_prediction"),
    }.get(family, ("epsilon", "sample", "v_prediction"))
    if prediction not in allowed:
        raise ValueError(
            f"prediction_type = {brief(prediction)} does not suit this scheduler's noise; "
            f"use one of {', '.join(allowed)}"
        )
    return prediction


def _options_of(method: Any, options: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(method).parameters
    return {name: value for name, value in options.items() if name in parameters}


def _levels(scheduler: Any, family: _Family) -> Scales:
    """Read the scales of the points before each call of the model, and after the last step."""
    if family is _Family.TABLE:
        table = scheduler.alphas_cumprod.double().numpy()
        timesteps = scheduler.timesteps.numpy()
        if timesteps.max() >= len(table):
            raise ValueError(f"the timesteps pass the scheduler's table of {len(table)}; use fewer steps")
        alphas = np.append(table[timesteps], _last_alpha(scheduler))
        return Scales.of(np.sqrt(alphas), np.sqrt(1 - alphas))

    sigmas = scheduler.sigmas.double().numpy()
    if len(sigmas) != len(scheduler.timesteps) + 1:
        raise ValueError(
            f"the scheduler has {len(sigmas)} sigmas for {len(scheduler.timesteps)} timesteps, so its last step does "
            "not reach its last noise; use interpolation_type='linear'"
        )
    if family is _Family.FLOW:
        if sigmas.max() > 1:
            raise ValueError(
                "a flow's sigmas cannot pass 1; unset the scheduler's other use_..._sigmas settings"
            )
        return Scales.of(1 - sigmas, sigmas)
    return _normalised(sigmas, 1) if family is _Family.NORMALISED else Scales.of(1, sigmas)


def _last_alpha(scheduler: Any) -> float:
    """Find the share of variance that the data has after the last step of a scheduler that reads a table."""
    if not hasattr(scheduler, "final_alpha_cumprod"):
        return 1.0
    # DDIM and PNDM step back by a fixed stride, whatever the next timestep is.
    stride = scheduler.config.num_train_timesteps // scheduler.num_inference_steps
    end = int(scheduler.timesteps[-1]) - stride
    return float(scheduler.alphas_cumprod[end] if end >= 0 else scheduler.final_alpha_cumprod)


def _normalised(sigmas: np.ndarray, data_deviation: float) -> Scales:
    """Give the scales of ``x_0 + sigma z`` once it is divided by the deviation that it is expected to have."""
    deviations = np.hypot(sigmas, data_deviation)
    return Scales.of(1 / deviations, sigmas / deviations)


class _Pipeline(NamedTuple):
    """A scheduler whose timesteps are set, and all that its loop needs."""

    scheduler: Any
    family: _Family
    prediction: str
    levels: Scales
    step_options: dict[str, Any]

    def move(self, calls: int, x: np.ndarray, oracle: Oracle) -> np.ndarray:
        """Run the loop for so many calls of the model. The points go in as float64, with one channel."""
        torch = sys.modules["torch"]
        scheduler = copy.deepcopy(self.scheduler)
        oracle.notice(np.zeros(0, np.float32))  # every scheduler's factors have this precision
        sample = torch.from_numpy(x)[:, None]
        for i, timestep in enumerate(scheduler.timesteps[:calls]):
            inputs = sample
            if hasattr(scheduler, "scale_model_input"):
                inputs = scheduler.scale_model_input(sample, timestep)
            output = self._model(
                oracle, inputs[:, 0].double().numpy().copy(), self.levels.rows(slice(i, i + 1))
            )
            sample = scheduler.step(torch.from_numpy(output)[:, None], timestep, sample, **self.step_options)[
                0
            ]
        return sample[:, 0].double().numpy()

    def _model(self, oracle: Oracle, inputs: np.ndarray, level: Scales) -> np.ndarray:
        """Give what a perfectly trained network would, for its scaled inputs."""
        if self.family is _Family.EDM:
            return self._preconditioned_model(oracle, inputs, level.sigma)
        scales = _normalised(level.sigma, 1) if self.family is _Family.EXPLODING else level
        m, sigma, _ = scales
        # Each is a mean of x_0 and z, and the mean of z is -sigma score.
        recipe = {
            "epsilon": Recipe(-sigma, np.zeros(1)),
            "sample": X0,
            "v_prediction": Recipe(-m * sigma, -sigma),  # m z - sigma x_0
            "flow_prediction": Recipe(-sigma, -np.ones(1)),  # z - x_0
        }[self.prediction]
        return oracle.predict(inputs, scales, recipe)

    def _preconditioned_model(self, oracle: Oracle, inputs: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """Solve ``x0 = c_skip x + c_out output`` for the output, with the factors of Karras et al."""
        data_deviation = self.scheduler.config.sigma_data
        scales = _normalised(sigma, data_deviation)
        c_skip = (data_deviation * scales.m) ** 2
        c_out = data_deviation * scales.sigma * (1 if self.prediction == "epsilon" else -1)
        return (oracle.predict(inputs, scales, X0) - c_skip * inputs / scales.m) / c_out


def _clip_bound(scheduler: Any) -> float:
    """Read the bound within which the scheduler keeps its estimate of x_0, if it is set to."""
    return (
        _setting(
            scheduler, "sample_max_value" if _setting(scheduler, "thresholding") else "clip_sample_range"
        )
        or 1.0
    )


def _notes(scheduler: Any, density: Density) -> tuple[str, ...]:
    """Point out a clip that cuts into the density. Several schedulers have one by default."""
    setting = "thresholding" if _setting(scheduler, "thresholding") else "clip_sample"
    if not _setting(scheduler, setting):
        return ()
    bound = 1 if setting == "thresholding" else _clip_bound(scheduler)
    outside = (np.abs(density.sample(_CLIPPING_DRAWS, rng=0)) > bound).any(axis=1).mean()
    note = (
        f"{setting} keeps the estimate of x0 within {bound:g} of 0, but {100 * outside:.3g}% of the density is "
        f"outside. No number of steps mends that; set {setting}=False."
    )
    return (note,) if outside else ()
