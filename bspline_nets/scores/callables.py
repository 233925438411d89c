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
    # A compiled module holds the original under this name.
    times = getattr(getattr(score, "_orig_mod", score), "_buffers", {}).get("time_range")
    if times is None:
        return None, None
    t_min, t_max = times.tolist()
    return t_min, t_max


def exported_record(score: Any) -> dict[str, Any] | None:
    """Read the parameters of a score network that `to_torch` made into a module. Any other score has none."""
    if exported_times(score) == (None, None) or getattr(score, "record", None) is None:
        return None
    return json.loads(bytes(score.record.tolist()))


def _module_as_function(module: Any) -> ScoreFunction:
    """Wrap a module whose ``forward`` takes (x, t) with t of shape (n,), or one tensor whose last column is t."""
    torch = sys.modules["torch"]
    # The inputs need the type and the device of the module's own tensors.
    own_tensors = chain(module.parameters(), module.buffers())
    like = next(own_tensors, torch.zeros(0, dtype=torch.float64))
    is_exported = exported_times(module) != (None, None)
    takes_one_tensor = is_exported or len(inspect.signature(module.forward).parameters) == 1

    @torch.no_grad()
    def score(x: np.ndarray, t: Any) -> np.ndarray:
        columns = np.column_stack([x, np.broadcast_to(t, len(x))])
        inputs = torch.tensor(columns, dtype=like.dtype, device=like.device)
        values = module(inputs) if takes_one_tensor else module(inputs[:, :-1], inputs[:, -1])
        return values.double().cpu().numpy()

    return score
