"""Make a PyTorch module of a density, a fitted model or a network, and a network of a module.

PyTorch is imported only when one of these is called.
"""

from typing import Any, overload

from ..diffusion.density import Density
from ..diffusion.predictions import Quantity, checked_quantity
from ..diffusion.schedule import as_schedule
from ..diffusion.times import ScheduleLike
from ..network.core import Network
from ..network.export import module_needing, network_from_torch, network_to_torch
from ..network.float32 import DType
from ..support.messages import brief
from .network import ScoreNetwork
from .predictor import FramedLaw, Predictor


@overload
def to_torch(
    source: Density | FramedLaw, schedule: ScheduleLike = None, quantity: Quantity = "score"
) -> Any: ...


@overload
def to_torch(source: Network, dtype: DType | None = None, trainable: bool = False) -> Any: ...


def to_torch(source: Density | FramedLaw | Network, *args: Any, **options: Any) -> Any:
    """Convert a density, a fitted model or a network to a PyTorch module that is differentiable in its input.

    ``to_torch(density, schedule=None, quantity="score")`` maps (x, t) to what `Density.predict` gives. x is float32
    or float64, of shape (..., d), and the result has its shape, dtype and device. t is a number, or a tensor with one
    time or a time for each point. The derivative in x is exact. One in t, or a second one in x, raises an error.

    ``to_torch(network, dtype=None, trainable=False)`` has sparse layers that map (..., inputs) to (..., outputs), and
    moves to any device. A score network's module gives the network's quantity, and refuses a time outside its range.

    Parameters
    ----------
    source
        A `Density`, a `Model`, or any network whose matrices fit in memory.
    *args, **options
        For a density or a model, ``schedule`` and ``quantity``, as for `Density.predict`. For a network, ``dtype`` is
        "float64" or "float32", and by default the one that it was built for. With ``trainable``, its non-zero weights
        and biases are the module's parameters, and `from_torch` makes a network of them again.

    Returns
    -------
    torch.nn.Module
        It has parameters only if it is trainable.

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
        _require_arguments(
            args, options, ("dtype", "trainable"), "a network fixes its own schedule and quantity"
        )
        return network_to_torch(source, *args, **options)
    if isinstance(source, Density | FramedLaw):
        _require_arguments(
            args,
            options,
            ("schedule", "quantity"),
            "a density's module has no weights, and follows the dtype of x",
        )
        return _law_to_torch(source, *args, **options)
    raise ValueError(f"to_torch takes a density, a fitted model or a network, but it got {brief(source)}")


def from_torch(module: Any) -> Network:
    """Convert a PyTorch module to a network, to count, verify or certify it.

    A ``Sequential`` is run at 256 points, and is refused if the network differs from it by more than rounding.

    Parameters
    ----------
    module
        A ``Sequential`` of ``Linear``, ``ReLU``, ``Identity`` and, after ``eval()``, ``Dropout``. It may be nested.
        Or a module that ``to_torch(network, trainable=True)`` made, whose layers are read as they are.

    Returns
    -------
    Network
        With a copy of the weights. Adjoining ``Linear`` layers are multiplied. A trainable module of a
        `ScoreNetwork` gives one again, with the same quantity, schedule and times, but with no eps.

    Raises
    ------
    ModuleNotFoundError
        If the extra ``torch`` is not installed.
    ValueError
        If the module has another kind of layer or no ``Linear``, its widths do not fit, a weight is not finite, or a
        hook changes its result.

    Examples
    --------
    >>> from torch import nn  # doctest: +SKIP
    >>> from_torch(nn.Sequential(nn.Linear(1, 16), nn.ReLU(), nn.Linear(16, 1))).size.S  # doctest: +SKIP
    49
    """
    network = network_from_torch(module)
    return ScoreNetwork.from_graph(network.graph, network.about) if network.about.is_score else network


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
