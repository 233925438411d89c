"""An exact prediction as a PyTorch module.

The values come from NumPy, in float64 on the CPU, so autograd must be told their derivatives. Three functions do that.
`_Value` is the quantity. `_Slope` is its Jacobian in x times a vector, and is its own derivative in that vector.
`_Barrier` stands before each input whose derivative is not known, and raises an error if autograd asks for it. Without
it, autograd would take that derivative to be 0.
"""

import itertools
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..diffusion.schedule import Schedule
from ..support.arguments import real_array
from ..support.messages import brief
from .predictor import Predictor

_NONE_IN_T = "an exact prediction has no derivative in t; detach t, or take differences in it"
_NO_SECOND = (
    "an exact prediction can be differentiated only once in x, since a second time needs the third derivative of "
    "log p; detach x or the first derivative, or take differences of it"
)


class ExactPrediction(nn.Module):
    """A density's or a fitted model's score, or another quantity, as a function of (x, t). `to_torch` makes one."""

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.predictor = predictor

    @property
    def d(self) -> int:
        """The dimension of a point."""
        return self.predictor.source.d

    @property
    def schedule(self) -> Schedule:
        """The forward process that the times refer to."""
        return self.predictor.schedule

    def extra_repr(self) -> str:
        """Describe the module for ``print``."""
        return f"{self.predictor.quantity} of {brief(self.predictor.source)}, {self.schedule!r}"

    def forward(self, x: Tensor, t: Tensor | float) -> Tensor:
        """Evaluate the quantity.

        Parameters
        ----------
        x
            Float32 or float64 points, of shape (..., d).
        t
            One time, or one for each point, of shape (...) or (..., 1). It may have any real dtype and any device.

        Returns
        -------
        torch.Tensor
            With the shape, the dtype and the device of x.

        Raises
        ------
        ValueError
            If x or t has the wrong type or shape, or `Density.predict` refuses them.
        """
        if (
            torch.compiler.is_compiling()
        ):  # the compiler would try to rewrite the NumPy code as tensor operations
            return torch.compiler.disable(self._predict)(x, t)
        return self._predict(x, t)

    def _predict(self, x: Tensor, t: Tensor | float) -> Tensor:
        _require_points(x, self.d)
        times = _Barrier.apply(_time_tensor(t, x.shape[:-1]), _NONE_IN_T)
        return _Value.apply(x, times, self.predictor)


def _require_points(x: Tensor, d: int) -> None:
    if not isinstance(x, Tensor):
        raise ValueError(f"x must be a tensor, but it is {brief(x)}; the density's own predict takes arrays")
    if x.dtype not in (torch.float32, torch.float64):
        raise ValueError(f"x must be float32 or float64, but it is {x.dtype}; convert it with x.float()")
    if x.shape[-1:] != (d,):
        raise ValueError(f"x must have shape (..., {d}), one point a row, but it has shape {tuple(x.shape)}")


def _time_tensor(t: Tensor | float, batch: torch.Size) -> Tensor:
    """Return a time for each point, in the shape of the batch."""
    times = t if isinstance(t, Tensor) else torch.tensor(real_array("t", t))
    if times.is_complex():
        raise ValueError(f"t must be real, but it is {times.dtype}")
    if times.numel() == 1:
        return times.reshape(()).expand(batch)
    if times.shape not in (batch, (*batch, 1)):
        raise ValueError(
            f"t must be a number or have shape {tuple(batch)}, one time a point, but it has shape {tuple(times.shape)}"
        )
    return times.reshape(batch)


class _Barrier(torch.autograd.Function):
    """The identity, with a derivative that raises an error with the given message."""

    @staticmethod
    def forward(values: Tensor, message: str) -> Tensor:
        return values.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, str], output: Tensor) -> None:
        _, ctx.message = inputs

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> None:
        raise NotImplementedError(ctx.message)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> None:
        raise NotImplementedError(ctx.message)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], values: Tensor, message: str) -> tuple[Tensor, Any]:
        return _Barrier.apply(values, message), in_dims[0]


class _Value(torch.autograd.Function):
    """The quantity at points (..., d) and times (...)."""

    @staticmethod
    def forward(x: Tensor, t: Tensor, predictor: Predictor) -> Tensor:
        return _like(x, predictor.values(_rows(x), _times(t, predictor.schedule)))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, Predictor], output: Tensor) -> None:
        x, t, ctx.predictor = inputs
        _keep(ctx, x, t)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _slope(ctx, gradient, transposed=True), None, None

    @staticmethod
    def jvp(ctx: Any, x_tangent: Tensor, *others: Tensor | None) -> Tensor:
        return _slope(ctx, x_tangent, transposed=False)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *inputs: Any) -> tuple[Tensor, int]:
        return _Value.apply(*_batch_first(inputs, in_dims, info.batch_size)), 0


class _Slope(torch.autograd.Function):
    """Vectors v (..., d) times the quantity's Jacobian in x, or times its transpose."""

    @staticmethod
    def forward(v: Tensor, x: Tensor, t: Tensor, predictor: Predictor, transposed: bool) -> Tensor:
        key = next(_KEYS)
        _PREDICTORS[key] = predictor
        try:
            return torch.ops.bspline_nets.slope(v, x, t, key, transposed)
        finally:
            del _PREDICTORS[key]

    @staticmethod
    def setup_context(
        ctx: Any, inputs: tuple[Tensor, Tensor, Tensor, Predictor, bool], output: Tensor
    ) -> None:
        _, x, t, ctx.predictor, ctx.transposed = inputs
        _keep(ctx, x, t)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None, None]:
        return _slope(ctx, gradient, not ctx.transposed), None, None, None, None

    @staticmethod
    def jvp(ctx: Any, v_tangent: Tensor, *others: Tensor | None) -> Tensor:
        return _slope(ctx, v_tangent, ctx.transposed)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *inputs: Any) -> tuple[Tensor, int]:
        return _Slope.apply(*_batch_first(inputs, in_dims, info.batch_size)), 0


# `jacobian(vectorize=True)` ignores a function's `vmap`, and its batches cannot become arrays. But it does loop over
# a registered operator. That takes no Python object, so a predictor waits under a key while its call lasts.
_PREDICTORS: dict[int, Predictor] = {}
_KEYS = itertools.count()
_LIBRARY = torch.library.Library("bspline_nets", "FRAGMENT")
_LIBRARY.define("slope(Tensor v, Tensor x, Tensor t, int key, bool transposed) -> Tensor")


def _slope_operator(v: Tensor, x: Tensor, t: Tensor, key: int, transposed: bool) -> Tensor:
    predictor = _PREDICTORS[key]
    return _like(x, predictor.slopes(_rows(x), _times(t, predictor.schedule), _rows(v), transposed))


_LIBRARY.impl("slope", _slope_operator, "CompositeExplicitAutograd")


def _keep(ctx: Any, x: Tensor, t: Tensor) -> None:
    """Keep the points and the times for a derivative in either mode."""
    ctx.save_for_backward(x, t)
    ctx.save_for_forward(x, t)


def _slope(ctx: Any, v: Tensor, transposed: bool) -> Tensor:
    """Multiply v by the Jacobian, or its transpose, at the points that were kept."""
    x, t = ctx.saved_tensors
    if torch.is_grad_enabled() and x.requires_grad and torch._C._functorch.is_legacy_batchedtensor(v):
        # PyTorch drops the graph of such a batch, and the barrier with it.
        raise NotImplementedError(
            "an exact prediction keeps no graph under vectorize=True; detach x, and leave create_graph off"
        )
    return _Slope.apply(v, _Barrier.apply(x, _NO_SECOND), t, ctx.predictor, transposed)


def _batch_first(inputs: tuple[Any, ...], in_dims: tuple[int | None, ...], size: int) -> list[Any]:
    """Give every tensor the dimension that ``vmap`` maps over, as its first."""

    def moved(value: Any, dim: int | None) -> Any:
        if not isinstance(value, Tensor):
            return value
        return value.expand(size, *value.shape) if dim is None else value.movedim(dim, 0)

    return [moved(value, dim) for value, dim in zip(inputs, in_dims, strict=True)]


def _rows(points: Tensor) -> np.ndarray:
    """Copy points (..., d) to a float64 array (n, d). A user's density may write into it."""
    return points.detach().cpu().numpy(force=True).astype(float).reshape(-1, points.shape[-1])


def _times(t: Tensor, schedule: Schedule) -> np.ndarray:
    """Convert times to float64. Equal ones become one, which densities evaluate faster."""
    times = t.detach().cpu().double().numpy().ravel()
    if t.is_floating_point():  # the last time may have been rounded up
        is_last = (times > schedule.t_max) & (times <= schedule.t_max * (1 + torch.finfo(t.dtype).eps))
        times = np.where(is_last, schedule.t_max, times)
    return times[:1] if (times == times[:1]).all() else times


def _like(x: Tensor, values: np.ndarray) -> Tensor:
    """Give rows of results the shape, the dtype and the device of x. The device may have no float64."""
    return torch.tensor(values.reshape(x.shape), dtype=x.dtype, device="cpu").to(x.device)
