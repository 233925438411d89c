"""Turn a builder's neurons into the layers of a plain network.

A builder's neuron may read any earlier neuron, but in Definition 2.1 a layer reads only the layer before. So a value
that is needed later is copied through each layer in between. Such a copy is a *carry*. It costs one weight, because a
neuron's value is not negative and so passes a ReLU unchanged.

`to_layers` drops the neurons that no output needs, chooses the layers that need the fewest carries, and writes out the
matrices.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...costs import limits
from ...network.graph import leaf
from ...network.layer import Layer
from ...network.naming import CARRIED, NEURON, OUTPUT, Labelled
from ...network.parts import Path
from ...network.ragged import row_starts, rows_and_offsets
from .terms import Terms, distinct_pairs

BYTES_PER_WEIGHT = 150  # This is an allowance for all the index arrays that exist at once during a build.
# It is far below a carry's cost of 1, so it favours the shallower of two equal networks.
_COST_OF_A_LAYER = 1e-3


class Group(NamedTuple):
    """Neurons that were made together, and share a layer. ``path`` names the part that they belong to."""

    terms: Terms
    bias: np.ndarray
    path: Path = ()

    def rounded(self, dtype: str) -> Group:
        """Round the weights and the biases to a precision. They are still held as float64."""
        weight = self.terms.weight.astype(dtype, copy=False).astype(float, copy=False)
        bias = self.bias.astype(dtype, copy=False).astype(float, copy=False)
        return Group(self.terms._replace(weight=weight).where(weight != 0), bias, self.path)


class _Circuit(NamedTuple):
    """The inputs, the hidden neurons and the outputs, numbered in that order, before they have layers."""

    terms: Terms  # The row of a term is the number of the neuron that reads it.
    bias: np.ndarray
    group_of: np.ndarray
    used: np.ndarray  # Only the neurons that are marked here have terms, and will be built.


def check_build_memory(n_weights: int) -> None:
    """Refuse to build a network with this many weights if that would pass ``limits.memory``."""
    limits.check_memory(BYTES_PER_WEIGHT * n_weights, "building this network", "ask for a larger eps")


def to_layers(n_inputs: int, hidden: Sequence[Group], outputs: Group) -> Labelled:
    """Build the layers, and name each neuron for the part that made it."""
    inputs = Group(Terms.empty(), np.zeros(n_inputs))
    groups = [inputs, *hidden, outputs]
    circuit = _pruned(groups)

    group_of = circuit.group_of
    source, reader, _ = distinct_pairs(group_of[circuit.terms.neuron], group_of[circuit.terms.row])
    group_sizes = np.bincount(group_of, circuit.used)
    layer_of = _cheapest_layers(group_sizes, source, reader)[group_of]

    lifetimes = _lifetimes(circuit, layer_of)
    check_build_memory(int(lifetimes.sum()))
    layers = _write_layers(circuit, layer_of, lifetimes)
    return Labelled(leaf(*layers), _names_by_layer(groups, circuit, layer_of, lifetimes))


def _pruned(groups: Sequence[Group]) -> _Circuit:
    """Join the groups, going back from the outputs to mark the neurons that they depend on."""
    sizes = np.array([len(group.bias) for group in groups])
    group_of = np.repeat(np.arange(len(groups)), sizes)
    used = (group_of == 0) | (group_of == len(groups) - 1)
    kept = []
    for group, start in zip(groups[::-1], row_starts(sizes)[::-1], strict=True):
        terms = group.terms.shifted(start)
        terms = terms.where(used[terms.row])
        used[terms.neuron] = True
        kept.append(terms)
    bias = np.concatenate([group.bias for group in groups])
    return _Circuit(Terms.joined(kept), bias, group_of, used)


def _cheapest_layers(sizes: np.ndarray, source: np.ndarray, reader: np.ndarray) -> np.ndarray:
    """Choose each group's layer so that the carries are fewest, where group ``reader[e]`` reads ``source[e]``.

    The unknowns are each group's ``layer``, and then ``last``, the layer of its last reader. The linear program is

        minimise    the sum of size[g] (last[g] - layer[g]) over the groups g that are read,
        subject to  layer[source] - layer[reader] <= -1  and  layer[reader] - last[source] <= 0  for each edge.

    Each constraint bounds a difference, so the vertices are integers, and the simplex method ends at a vertex.
    """
    from scipy.optimize import linprog  # It is slow to import.

    n_groups = len(sizes)
    n_edges = len(source)
    layer = np.arange(n_groups)
    last = n_groups + layer

    carried = np.where(np.isin(layer, source), sizes, 0)
    cost = np.concatenate([-carried, carried])
    cost[layer[-1]] += _COST_OF_A_LAYER  # The last group is the output.

    ordering = np.arange(n_edges)  # These are the rows of the first kind of constraint.
    lasting = n_edges + ordering
    rows = np.concatenate([ordering, ordering, lasting, lasting])
    columns = np.concatenate([layer[source], layer[reader], layer[reader], last[source]])
    signs = np.repeat([1, -1, 1, -1], n_edges)
    differences = sparse.csr_array((signs, (rows, columns)), (2 * n_edges, 2 * n_groups))
    at_most = np.repeat([-1, 0], n_edges)

    # Group 0 is the input. It may be negative, so it cannot be carried, and only layer 1 can read it.
    bounds = np.tile([1.0, np.inf], (2 * n_groups, 1))
    bounds[layer[0]] = 0
    bounds[last[0]] = 1

    solution = linprog(cost, differences, at_most, bounds=bounds, method="highs-ds")
    if not solution.success:
        raise RuntimeError(f"assigning layers failed: {solution.message}")
    return np.rint(solution.x[layer]).astype(int)


def _lifetimes(circuit: _Circuit, layer_of: np.ndarray) -> np.ndarray:
    """Count the layers in which each neuron stands: from its own to the one before its last reader's."""
    last_layer = layer_of.copy()
    np.maximum.at(last_layer, circuit.terms.neuron, layer_of[circuit.terms.row] - 1)
    return np.where(circuit.used, last_layer - layer_of + 1, 0)


def _write_layers(circuit: _Circuit, layer_of: np.ndarray, lifetimes: np.ndarray) -> list[Layer]:
    """Write one square matrix over all the copies of all neurons, sorted by layer, and cut the layers out of it."""
    terms = circuit.terms

    # Copy original[n] + age is neuron n, carried for that many layers.
    neuron, age = rows_and_offsets(lifetimes)
    original = row_starts(lifetimes)
    layer_of_copy = layer_of[neuron] + age
    n_copies = len(neuron)
    place = np.empty_like(layer_of_copy)
    place[np.argsort(layer_of_copy, kind="stable")] = np.arange(n_copies)

    # A term reads the copy in the layer just before its own, and a carry reads the copy before it.
    copy_read = original[terms.neuron] + layer_of[terms.row] - 1 - layer_of[terms.neuron]
    carries = np.flatnonzero(age)
    rows = place[np.append(original[terms.row], carries)]
    columns = place[np.append(copy_read, carries - 1)]
    weights = np.append(terms.weight, np.ones(len(carries)))
    matrix = sparse.csr_array((weights, (rows, columns)), (n_copies, n_copies))

    biases = np.zeros(n_copies)
    biases[place[original[circuit.used]]] = circuit.bias[circuit.used]
    return _cut_into_layers(matrix, biases, widths=np.bincount(layer_of_copy))


def _cut_into_layers(matrix: sparse.csr_array, biases: np.ndarray, widths: np.ndarray) -> list[Layer]:
    """Take the blocks just below the diagonal, which hold all of the matrix's entries."""
    starts = row_starts(widths)
    layers = []
    for number in range(1, len(widths)):
        first_row = starts[number]
        end_row = first_row + widths[number]
        entries = slice(matrix.indptr[first_row], matrix.indptr[end_row])
        indptr = matrix.indptr[first_row : end_row + 1] - entries.start
        indices = matrix.indices[entries] - starts[number - 1]
        affine = (indptr, indices, matrix.data[entries], biases[first_row:end_row])
        layers.append(Layer.from_csr(int(widths[number - 1]), affine))
    return layers


def _names_by_layer(
    groups: Sequence[Group], circuit: _Circuit, layer_of: np.ndarray, lifetimes: np.ndarray
) -> list[list[str]]:
    """Name the neurons of every layer after the input, in the order in which `_write_layers` places them."""
    hidden = ["/".join(group.path) or NEURON for group in groups[1:-1]]
    own = ["input", *hidden, OUTPUT]
    names = np.array([own, [name + CARRIED for name in own]], object)

    neuron, age = rows_and_offsets(lifetimes)
    layer_of_copy = layer_of[neuron] + age
    is_carry = np.minimum(age, 1)
    in_order = names[is_carry, circuit.group_of[neuron]][np.argsort(layer_of_copy, kind="stable")]
    _, *layers = np.split(in_order, row_starts(np.bincount(layer_of_copy))[1:])
    return [layer.tolist() for layer in layers]
