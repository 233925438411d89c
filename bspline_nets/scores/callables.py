"""Scores of which nothing is known but their values: plain functions and torch modules.

PyTorch is an extra, and slow to import. A caller who holds a module has imported it, so it is only looked up here.
"""

import inspect
import json
import sys
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from ..network.core import Network
from ..support.messages import brief

ScoreFunction = Callable[[np.ndarray, Any], Any]
"""From points (n, d) and a time, which is a number or (n,), to the score (n, d)."""

# Every module that `to_torch` makes of a network has these.
_LAYER_STACK_ATTRIBUTES = ("layers", "time_range", "record", "precision")


def is_module(score: Any) -> bool:
    """Tell whether an object is a torch module."""
    return "torch" in sys.modules and isinstance(score, sys.modules["torch"].nn.Module)


def as_function(score: Any) -> ScoreFunction:
    """Return a function of NumPy arrays, or raise a `ValueError` if the object cannot be a score."""
    if is_module(score):
        return _module_as_function(score)
    if isinstance(score, Network) or not callable(score):
        raise ValueError(
            f"a score is a score network, a density or a callable score(x, t), not {brief(score)}"
        )
    return score


def exported_times(score: Any) -> tuple[float | None, float | None]:
    """Read t_min and t_max from a score network that `to_torch` made into a module. Any other score has none."""
    # A compiled module passes its original's attributes on. A user's own module may have a `time_range` too.
    is_layer_stack = is_module(score) and all(hasattr(score, name) for name in _LAYER_STACK_ATTRIBUTES)
    if not is_layer_stack or score.time_range is None:
        return None, None
    t_min, t_max = score.time_range.tolist()
    return t_min, t_max


def exported_record(score: Any) -> dict[str, Any] | None:
    """Read the parameters of a score network that `to_torch` made into a module. Any other score has none."""
    if exported_times(score) == (None, None) or score.record is None:
        return None
    return json.loads(bytes(score.record.tolist()))


def _module_as_function(module: Any) -> ScoreFunction:
    """Wrap a module whose ``forward`` takes (x, t) with t of shape (n,), or one tensor whose last column is t."""
    torch = sys.modules["torch"]
    # The inputs need the device of the module's own tensors, and the type of those that are not integers.
    own_tensors = list(chain(module.parameters(), module.buffers()))
    device = own_tensors[0].device if own_tensors else "cpu"
    dtype = next((tensor.dtype for tensor in own_tensors if tensor.is_floating_point()), torch.float64)
    takes_one_tensor = _takes_one_tensor(module)

    @torch.no_grad()
    def score(x: np.ndarray, t: Any) -> np.ndarray:
        columns = np.column_stack([x, np.broadcast_to(t, len(x))])
        inputs = torch.tensor(columns, dtype=dtype, device=device)
        values = module(inputs) if takes_one_tensor else module(inputs[:, :-1], inputs[:, -1])
        return values.cpu().double().numpy()  # The module's device may have no float64.

    return score


def _takes_one_tensor(module: Any) -> bool:
    """Tell whether ``forward`` has room for only one tensor."""
    Parameter = inspect.Parameter
    kinds = [parameter.kind for parameter in inspect.signature(module.forward).parameters.values()]
    children = list(module.children())
    # `torch.compile` and `DataParallel` wrap a module in one that passes any arguments on.
    if kinds == [Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD] and len(children) == 1:
        return _takes_one_tensor(children[0])
    positional = [kind for kind in kinds if kind not in (Parameter.KEYWORD_ONLY, Parameter.VAR_KEYWORD)]
    return positional in ([Parameter.POSITIONAL_ONLY], [Parameter.POSITIONAL_OR_KEYWORD])
