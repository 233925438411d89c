"""Run a network in PyTorch, as a module of sparse layers whose weights are fixed."""

import json
from collections.abc import Iterable, Mapping
from typing import Self, cast

import numpy as np
import torch
from scipy import sparse
from torch import nn

from ..support.arguments import require_times
from .record import BuildRecord


class SparseLinear(nn.Module):
    """``weight @ h + bias`` on a column for each point. Both are buffers, so they move with the module."""

    weight: torch.Tensor
    bias: torch.Tensor

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("weight", weight)
        self.register_buffer("bias", bias)

    def forward(self, h: torch.Tensor) -> torch.Tensor:
        """Map (inputs, n) to (outputs, n)."""
        biases = self.bias[:, None].expand(-1, h.shape[1])
        return torch.sparse.addmm(biases, self.weight, h)


class LayerStack(nn.Module):
    """What the fixed and the trainable module of a network share: the forward pass, and what a score's outputs mean.

    Parameters
    ----------
    layers
        The affine maps, which get a ReLU between each two.
    time_range
        For a score, whose last input is the time, a tensor of its first and last time.
    record
        For a score, the parameters that it was built with, among them its schedule and its quantity. They are the
        bytes of JSON.
    """

    time_range: torch.Tensor | None
    record: torch.Tensor | None

    def __init__(
        self,
        layers: Iterable[nn.Module],
        time_range: torch.Tensor | None = None,
        record: torch.Tensor | None = None,
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        if time_range is not None:
            time_range = time_range.to(self.precision)
        self.register_buffer("time_range", time_range)
        self.register_buffer("record", record)

    @property
    def precision(self) -> torch.dtype:
        """The dtype of the weights."""
        return cast(torch.Tensor, self.layers[0].bias).dtype

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Evaluate the network.

        Parameters
        ----------
        x
            The points, of shape (..., inputs). They are converted to the module's precision.

        Returns
        -------
        torch.Tensor
            Of shape (..., outputs).

        Raises
        ------
        ValueError
            If the module was cast to another precision, or a time is outside a score's range.
        """
        self._check_precision()
        h = x.reshape(-1, x.shape[-1]).T.to(self.precision)
        if self.time_range is not None:
            times = h[-1].detach().cpu().numpy()
            require_times(times, *self.time_range.tolist())
        for i, layer in enumerate(self.layers):
            if i > 0:
                h = h.relu()
            h = layer(h)
        return h.T.reshape(*x.shape[:-1], h.shape[0])

    def _check_precision(self) -> None:
        """Raise a ValueError if the module must not run in its present precision."""


class SparseNetwork(LayerStack):
    """A network as a module that is differentiable in its input. `to_torch` and `from_state_dict` make one.

    Parameters
    ----------
    layers
        The affine maps, which get a ReLU between each two.
    time_range, record
        For a score, its first and last time, and its parameters as the bytes of JSON.
    """

    def __init__(
        self,
        layers: Iterable[SparseLinear],
        time_range: torch.Tensor | None = None,
        record: torch.Tensor | None = None,
    ) -> None:
        super().__init__(layers, time_range, record)
        self._checked_precision = self.precision

    @classmethod
    def from_layers(
        cls, layers: Iterable[tuple[sparse.csr_array, np.ndarray]], dtype: type, about: BuildRecord
    ) -> Self:
        """Copy SciPy's matrices and biases into tensors of the NumPy type ``dtype``."""
        modules = []
        for A, b in layers:
            entries = A.tocoo()
            indices = torch.tensor(np.array(entries.coords, np.int64))
            values = torch.tensor(entries.data.astype(dtype))
            weight = _checked_matrix(indices, values, A.shape)
            modules.append(SparseLinear(weight, torch.tensor(b.astype(dtype))))
        return cls(modules, *score_buffers(about))

    @classmethod
    def from_state_dict(cls, state: Mapping[str, torch.Tensor]) -> Self:
        """Rebuild the module of an exported .pt file.

        Parameters
        ----------
        state
            The result of ``torch.load(path, weights_only=True)``. The file holds only tensors.

        Returns
        -------
        SparseNetwork
            In the precision in which it was exported.

        Raises
        ------
        ValueError
            If a layer's indices are out of range.
        KeyError
            If the state is not that of an exported network.
        """
        n_layers = sum(name.startswith("layers.") for name in state) // 2  # Each has a weight and a bias.
        modules = []
        for i in range(n_layers):
            saved = state[f"layers.{i}.weight"]
            bias = state[f"layers.{i}.bias"]
            weight = _checked_matrix(saved._indices(), saved._values(), saved.shape)
            modules.append(SparseLinear(weight, bias))
        return cls(modules, state.get("time_range"), state.get("record"))

    def _check_precision(self) -> None:
        if self.precision != self._checked_precision:
            raise ValueError(
                f"this network was checked in {self._checked_precision}, and a cast voids that; use to_torch's dtype"
            )


def score_buffers(about: BuildRecord) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    """Make a module's ``time_range`` and ``record``. Both are None unless the network is a score network."""
    if not about.is_score:
        return None, None
    record = torch.tensor(list(json.dumps(about.parameters).encode()), dtype=torch.uint8)
    return torch.tensor(about.domain[-1], dtype=torch.float64), record


def _checked_matrix(indices: torch.Tensor, values: torch.Tensor, shape: tuple[int, int]) -> torch.Tensor:
    """Make a sparse matrix and check its indices, which torch's kernels trust, as does a full ``torch.load``."""
    try:
        return torch.sparse_coo_tensor(indices, values, shape, check_invariants=True).coalesce()
    except RuntimeError as error:
        raise ValueError(f"a layer's weights are damaged ({error}); export the network again") from None
