"""Make a PyTorch module of a density, a fitted model or a network. PyTorch is imported only when one is made."""

from typing import Any, overload

from ..diffusion.density import Density
from ..diffusion.predictions import Quantity, checked_quantity
from ..diffusion.schedule import as_schedule
from ..diffusion.times import ScheduleLike
from ..network.core import Network
from ..network.export import module_needing, network_to_torch
from ..network.float32 import DType
from ..support.messages import brief
from .predictor import FramedLaw, Predictor


@overload
def to_torch(
    source: Density | FramedLaw, schedule: ScheduleLike = None, quantity: Quantity = "score"
) -> Any: ...


@overload
def to_torch(source: Network, dtype: DType = "float64") -> Any: ...


def to_torch(source: Density | FramedLaw | Network, *args: Any, **options: Any) -> Any:
    """Convert a density, a fitted model or a network to a PyTorch module that is differentiable in its input.

    ``to_torch(density, schedule=None, quantity="score")`` maps (x, t) to what `Density.predict` gives. x is float32
    or float64, of shape (..., d), and the result has its shape, dtype and device. t is a number, or a tensor with one
    time or a time for each point. The derivative in x is exact. One in t, or a second one in x, raises an error.

    ``to_torch(network, dtype="float64")`` has sparse layers that map (..., inputs) to (..., outputs), and moves to
    any device. A score network's module refuses a time outside its range.

    Parameters
    ----------
    source
        A `Density`, a `Model`, or any network whose matrices fit in memory.
    *args, **options
        For a density or a model, ``schedule`` and ``quantity``, as for `Density.predict`. For a network, ``dtype``,
        which is "float64" or "float32".

    Returns
    -------
    torch.nn.Module
        It has no parameters to train.

    Raises
    ------
    ModuleNotFoundError
        If the extra ``torch`` is not installed.
    TypeError
        If an argument does not belong to this kind of source.
    ValueError
        If the source, the schedule, the quantity or the dtype is unknown, or the dtype is not accurate enough for
        the network.
    TooCostly
        If the network is too large for `limits`.

    Examples
    --------
    >>> import bspline_nets as bn
    >>> import torch  # doctest: +SKIP
    >>> denoiser = to_torch(bn.GaussianMixture([1], [0]), "edm", "x0")  # doctest: +SKIP
    >>> denoiser(torch.tensor([[4.0]]), 1)  # doctest: +SKIP
    tensor([[2.]])
    >>> to_torch(bn.identity(1, 2))(torch.tensor([[-3.0]]))  # doctest: +SKIP
    tensor([[-3.]], dtype=torch.float64)
    """
    if isinstance(source, Network):
        _require_arguments(args, options, ("dtype",), "a network fixes its own schedule and quantity")
        return network_to_torch(source, *args, **options)
    if isinstance(source, Density | FramedLaw):
        _require_arguments(
            args, options, ("schedule", "quantity"), "a density's module follows the dtype of x"
        )
        return _law_to_torch(source, *args, **options)
    raise ValueError(f"to_torch takes a density, a fitted model or a network, but it got {brief(source)}")


def _law_to_torch(
    source: Density | FramedLaw, schedule: ScheduleLike = None, quantity: Quantity = "score"
) -> Any:
    predictor = Predictor(source, as_schedule(schedule), checked_quantity(quantity))
    return module_needing("torch", "scores.torch_module").ExactPrediction(predictor)


def _require_arguments(
    args: tuple[Any, ...], options: dict[str, Any], names: tuple[str, ...], reason: str
) -> None:
    """Refuse arguments other than the named ones."""
    if len(args) > len(names) or not set(options) <= set(names[len(args) :]):
        raise TypeError(f"{reason}, so to_torch takes only {' and '.join(names)} with it")
