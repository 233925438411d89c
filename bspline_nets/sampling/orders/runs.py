"""One form for every sampler, and the oracle that answers its questions.

A sampler needs two things from outside: the model's predictions, and random numbers. An `Oracle` gives both. So it can
count the calls, see the precision that is used, and record all that happens.
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from ...diffusion.density import Density, checked_denoise, checked_diffuse
from ...diffusion.predictions import Recipe
from ...diffusion.scales import Scales

SCORE = Recipe(of_score=np.ones(1), of_x0=np.zeros(1))
X0 = Recipe(of_score=np.zeros(1), of_x0=np.ones(1))


def exact_prediction(density: Density, x: np.ndarray, scales: Scales, recipe: Recipe) -> np.ndarray:
    """Evaluate what a perfect model predicts at points (n, d)."""
    if recipe.of_x0.any():
        return recipe.applied_to(checked_denoise(density, x, scales))
    _, score = checked_diffuse(density, x, scales)
    return recipe.of_score[:, None] * score


class Oracle:
    """The exact model and the source of noise for one pass of a sampler.

    Attributes
    ----------
    calls
        How often the model was called.
    eps
        The spacing at 1 of the coarsest floats that were seen.
    """

    def __init__(self, density: Density, rng: np.random.Generator | None = None) -> None:
        self.density = density
        self.calls = 0
        self.eps = float(np.finfo(float).eps)
        self._is_for_random_run = rng is not None
        self.rng = rng or np.random.default_rng(0)

    def predict(self, x: np.ndarray, scales: Scales, recipe: Recipe) -> np.ndarray:
        """Answer a call of the model at float64 points (n, d)."""
        self.calls += 1
        if not np.isfinite(x).all():
            raise NotFinite(f"its points are not finite at call {self.calls} of the model")
        return exact_prediction(self.density, x, scales, recipe)

    def normal(self, shape: tuple[int, ...]) -> np.ndarray:
        """Draw standard normal noise."""
        return self.rng.standard_normal(shape)

    def notice(self, values: Any) -> None:
        """Note the precision of an array or a tensor."""
        if is_tensor(values) and values.is_floating_point():
            self.eps = max(self.eps, sys.modules["torch"].finfo(values.dtype).eps)
        elif isinstance(values, np.ndarray) and values.dtype.kind == "f":
            self.eps = max(self.eps, float(np.finfo(values.dtype).eps))

    def supplying_torch(self) -> AbstractContextManager[Any]:
        """Give a context in which ``torch.randn`` and ``torch.randn_like`` draw from `normal`.

        It slows every operation of torch, so only an oracle that was given a generator uses it.
        """
        torch = sys.modules.get("torch")
        if torch is None or not self._is_for_random_run:
            return nullcontext()
        oracle = self

        class Supplied(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
            def __torch_function__(
                self, function: Any, types: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                result = function(*args, **(kwargs or {}))
                if function in (torch.randn, torch.randn_like):  # type: ignore[union-attr]
                    oracle.notice(result)
                    result.copy_(torch.from_numpy(oracle.normal(tuple(result.shape))))  # type: ignore[union-attr]
                return result

        return Supplied()


class NotFinite(ValueError):
    """A sampler's points have overflowed, or become NaN."""


def is_tensor(values: Any) -> bool:
    """Tell a tensor of PyTorch, which is an extra. A caller who holds one has imported it."""
    return "torch" in sys.modules and isinstance(values, sys.modules["torch"].Tensor)


Move = Callable[[np.ndarray, Oracle], np.ndarray]
"""From starting points (n, d) to where a sampler's steps take them."""


class Run(NamedTuple):
    """A sampler with one number of steps.

    Attributes
    ----------
    whole
        All of the steps.
    until_stop
        The same without a last step to sigma = 0. It is ``whole`` itself if there is no such step.
    start, stop
        The scales at which ``until_stop`` begins and ends, in the units of the sampler's points.
    deviation
        That of the normal law from which the sampler starts.
    clip
        The bound at which the sampler clips its estimate of x_0, if it does.
    """

    whole: Move
    until_stop: Move
    start: Scales
    stop: Scales
    deviation: float
    clip: float = 1.0

    @property
    def jumps(self) -> bool:
        """Whether a last step goes from ``stop`` to sigma = 0."""
        return self.until_stop is not self.whole


class Subject(NamedTuple):
    """A sampler that is to be measured: its name, its run for any number of steps, and what its user should know."""

    name: str
    run: Callable[[int], Run]
    notes: tuple[str, ...] = ()


def moved(move: Move, x: np.ndarray, oracle: Oracle) -> np.ndarray:
    """Take points (n, d) through a sampler's steps, and check that they stay finite."""
    with oracle.supplying_torch(), np.errstate(all="ignore"):
        y = move(x.copy(), oracle)  # a user's loop may write into its input
    if not np.isfinite(y).all():
        raise NotFinite("its result is not finite")
    return y
