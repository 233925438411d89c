"""Run a network in PyTorch, as a module of sparse layers whose weights are fixed."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from torch import nn

from ..support.arguments import require_times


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


class SparseNetwork(nn.Module):
    """A network as a module that is differentiable in its input. `to_torch` and `from_state_dict` make one.

    Parameters
    ----------
    layers
        The affine maps, which get a ReLU between each two.
    time_range
        For a score, whose last input is the time, a tensor of its first and last time.
    record
        For a score, the parameters that it was built with, among them its schedule. They are the bytes of JSON.
    """

    time_range: torch.Tensor | None
    record: torch.Tensor | None

    def __init__(
        self,
        layers: Iterable[SparseLinear],
        time_range: torch.Tensor | None = None,
        record: torch.Tensor | None = None,
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self._dtype = next(self.buffers()).dtype
        if time_range is not None:
            time_range = time_range.to(self._dtype)
        self.register_buffer("time_range", time_range)
        self.register_buffer("record", record)

    @classmethod
    def from_layers(
        cls,
        layers: Iterable[tuple[sparse.csr_array, np.ndarray]],
        dtype: type,
        times: tuple[float, float] | None,
        parameters: Mapping[str, Any] | None = None,
    ) -> Self:
        """Copy SciPy's matrices and biases into tensors of the NumPy type ``dtype``.

        A score has ``times``, and then its ``parameters`` are kept too.
        """
        modules = []
        for A, b in layers:
            entries = A.tocoo()
            indices = torch.tensor(np.array(entries.coords, np.int64))
            values = torch.tensor(entries.data.astype(dtype))
            weight = _checked_matrix(indices, values, A.shape)
            modules.append(SparseLinear(weight, torch.tensor(b.astype(dtype))))
        if times is None:
            return cls(modules)
        record = (
            torch.tensor(list(json.dumps(parameters).encode()), dtype=torch.uint8) if parameters else None
        )
        return cls(modules, torch.tensor(times, dtype=torch.float64), record)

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
        if next(self.buffers()).dtype != self._dtype:
            raise ValueError(
                f"this network was checked in {self._dtype}, and a cast voids that; use to_torch's dtype"
            )
        h = x.reshape(-1, x.shape[-1]).T.to(self._dtype)
        if self.time_range is not None:
            times = h[-1].detach().cpu().numpy()
            require_times(times, *self.time_range.tolist())
        for i, layer in enumerate(self.layers):
            if i > 0:
                h = h.relu()
            h = layer(h)
        return h.T.reshape(*x.shape[:-1], h.shape[0])


def _checked_matrix(indices: torch.Tensor, values: torch.Tensor, shape: tuple[int, int]) -> torch.Tensor:
    """Make a sparse matrix and check its indices, which neither ``torch.load`` nor torch's kernels do."""
    try:
        return torch.sparse_coo_tensor(indices, values, shape, check_invariants=True).coalesce()
    except RuntimeError as error:
        raise ValueError(f"a layer's weights are damaged ({error}); export the network again") from None
