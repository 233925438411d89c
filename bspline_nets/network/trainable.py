"""Run a network in PyTorch with its non-zeros as parameters, so that it can be trained and stay as sparse as it is."""

import json
from collections.abc import Iterable

import numpy as np
import torch
from scipy import sparse
from torch import nn

from .record import BuildRecord
from .to_torch import LayerStack, score_buffers


class TrainableLinear(nn.Module):
    """A sparse affine map on a column for each point. Its zeros are not stored, so no optimiser can change them.

    Attributes
    ----------
    weight
        The matrix's non-zeros, as a dense vector. Entry k lies at ``(rows[k], columns[k])``.
    bias
        The non-zero biases. Entry k belongs to ``bias_rows[k]``.
    """

    rows: torch.Tensor
    columns: torch.Tensor
    bias_rows: torch.Tensor

    def __init__(self, A: sparse.csr_array, b: np.ndarray, dtype: type) -> None:
        super().__init__()
        self.n_outputs, self.n_inputs = A.shape
        rows, columns, values = sparse.find(A)
        bias_rows = np.flatnonzero(b)
        self.weight = nn.Parameter(torch.tensor(values.astype(dtype)))
        self.bias = nn.Parameter(torch.tensor(b[bias_rows].astype(dtype)))
        for name, indices in {"rows": rows, "columns": columns, "bias_rows": bias_rows}.items():
            self.register_buffer(name, torch.tensor(indices, dtype=torch.int64))

    def forward(self, h: torch.Tensor) -> torch.Tensor:
        """Map (inputs, n) to (outputs, n)."""
        # Unlike torch's sparse products, these steps have derivatives of every order, and form no dense gradient.
        terms = self.weight[:, None] * h.index_select(0, self.columns)
        sums = h.new_zeros(self.n_outputs, h.shape[1]).index_add_(0, self.rows, terms)
        return sums + self._all_biases()[:, None]

    def extra_repr(self) -> str:
        """Give the shape and the number of parameters."""
        return f"{self.n_inputs} -> {self.n_outputs}, {len(self.weight) + len(self.bias)} non-zeros"

    def affine_map(self) -> tuple[sparse.csr_array, np.ndarray]:
        """Copy the present matrix and bias."""
        weight, bias = (
            tensor.detach().cpu().double().numpy() for tensor in (self.weight, self._all_biases())
        )
        places = self.rows.cpu().numpy(), self.columns.cpu().numpy()
        return sparse.csr_array((weight, places), (self.n_outputs, self.n_inputs)), bias

    def _all_biases(self) -> torch.Tensor:
        return self.bias.new_zeros(self.n_outputs).index_add(0, self.bias_rows, self.bias)


class TrainableNetwork(LayerStack):
    """A network as a module whose S parameters are its non-zero weights and biases. `to_torch` makes one.

    It may be cast to another precision, since it claims no bound that a cast could void.
    """

    def __init__(
        self, layers: Iterable[tuple[sparse.csr_array, np.ndarray]], dtype: type, about: BuildRecord
    ) -> None:
        about = _without_bound(about)
        super().__init__([TrainableLinear(A, b, dtype) for A, b in layers], *score_buffers(about))
        self._about = about

    def about(self) -> BuildRecord:
        """Make the record of the network that the module now is."""
        if self.record is None:
            return self._about
        parameters = json.loads(bytes(self.record.tolist()))
        dtype = "float32" if self.precision == torch.float32 else "float64"
        return self._about._replace(parameters=parameters | {"dtype": dtype})


def _without_bound(about: BuildRecord) -> BuildRecord:
    """Keep what a score network's inputs and outputs mean, and drop what its construction promised."""
    if not about.is_score:
        return BuildRecord()
    parameters = {name: value for name, value in about.parameters.items() if name not in ("eps", "constants")}
    _, _, kind = about.name.rpartition(".")
    return about._replace(name=f"trained.{kind}", parameters=parameters | {"method": "trained"})
