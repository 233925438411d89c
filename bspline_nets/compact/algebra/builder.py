"""Write a network as a formula in its inputs, without laying out its layers by hand.

A `Builder` hands out its inputs as an `Expression`, and collects the neurons that calls of ``relu`` make.
`Builder.network` then turns those that the outputs need into a plain network.
"""

import numpy as np

from ...network.core import Network
from ...network.float32 import DType, checked_dtype
from ...network.parts import current_path
from ...network.record import BuildRecord
from ...support.arguments import real_array
from ...support.messages import brief
from .embedding import embedded
from .expression import Evidence, Expression, Operand, as_expression, concatenate
from .layering import Group, check_build_memory, to_layers
from .terms import Terms

ANYWHERE = (-np.inf, np.inf)  # This is the range of an input that may be any number.


class Builder:
    """A network under construction: its inputs, and the neurons that have been made from them.

    Parameters
    ----------
    *ranges
        For each input, the interval (lo, hi) that it lies in. An end may be infinite.
    strict
        Whether an accuracy past float64 is refused, or replaced by the best that float64 gives.

    Attributes
    ----------
    inputs : Expression
        The network's inputs, of shape (len(ranges),).

    Raises
    ------
    ValueError
        If there is no range, or one is not a pair with lo <= hi.

    Examples
    --------
    >>> builder = Builder((-1, 1), (-1, 1))
    >>> x, y = builder.inputs
    >>> builder.network(x + (y - x).relu())([[0.25, 0.5], [0.25, -1]])
    array([[0.5 ],
           [0.25]])
    """

    def __init__(self, *ranges: tuple[float, float], strict: bool = True) -> None:
        ends = real_array("the ranges", ranges)
        if ends.ndim != 2 or ends.shape[1] != 2 or not (ends[:, 0] <= ends[:, 1]).all():
            raise ValueError(f"give one range (lo, hi) with lo <= hi for each input, not {brief(ranges)}")
        lo, hi = ends.T
        n_inputs = len(ends)
        self.strict = strict
        self.inputs = Expression(self, Terms.of_neurons(0, n_inputs), np.zeros(n_inputs), lo, hi)
        self._n_inputs = n_inputs
        self._n_neurons = n_inputs  # The inputs take the first numbers.
        self._n_weights = 0
        self._groups: list[Group] = []
        self._held_inputs: Expression | None = None
        self._evidence: Evidence | None = None

    def network(self, *outputs: Operand, dtype: DType = "float64") -> Network:
        """Drop the unused neurons, give each of the others its layer, and carry values to where they are read.

        Parameters
        ----------
        *outputs
            Expressions of this builder, or constants, of any shapes.
        dtype
            With "float32", every weight is rounded to that precision. Nothing checks what that does to the error.

        Returns
        -------
        Network
            Its outputs are all their entries, in flat order.

        Raises
        ------
        ValueError
            If there is no output, or one belongs to another builder or is not finite.
        TooCostly
            If building the layers would pass ``limits.memory``.
        """
        flat = [as_expression(output, like=self.inputs[0]).reshape(-1) for output in outputs]
        result = self._readable(concatenate(flat))
        last_group = Group(result.terms.merged(), result.constant)
        *hidden, last_group = (group.rounded(checked_dtype(dtype)) for group in [*self._groups, last_group])
        graph = to_layers(self._n_inputs, hidden, last_group)
        parameters = {"evidence": self._evidence} if self._evidence else {}
        return Network.from_graph(graph, BuildRecord(parameters=parameters))

    def neurons(self, values: Expression) -> Expression:
        """Make a neuron for each entry that is not a constant. This is what ``values.relu()`` calls.

        Parameters
        ----------
        values
            An expression of this builder, of any shape.

        Returns
        -------
        Expression
            ``max(values, 0)``, of the same shape.

        Raises
        ------
        TooCostly
            If the weights so far pass ``limits.memory``.
        """
        values = self._readable(values)
        terms = values.terms.merged()
        count = values.constant.size
        self._n_weights += len(terms.row) + count
        check_build_memory(self._n_weights)

        self._groups.append(Group(terms, values.constant.ravel(), current_path()))
        new_neurons = Terms.of_neurons(self._n_neurons, count)
        self._n_neurons += count

        # A constant entry stays a constant. Nothing reads its neuron, which is therefore dropped.
        varying = np.bincount(terms.row, minlength=count) > 0
        constant = np.where(varying.reshape(values.shape), 0, np.maximum(values.constant, 0))
        lo, hi = np.maximum(values.lo, 0), np.maximum(values.hi, 0)
        return Expression(self, new_neurons.where(varying), constant, lo, hi)

    def apply(self, network: Network, inputs: Expression) -> Expression:
        """Copy a network's neurons into this builder. This is what ``network(inputs)`` calls.

        Parameters
        ----------
        network
            A compact, a literal or a hand-made network.
        inputs
            An expression of this builder, of shape (..., network.n_inputs). For a network with one input it may also
            be a scalar.

        Returns
        -------
        Expression
            Of shape (..., network.n_outputs), or a scalar for a scalar and one output. Its bounds are sure to hold.

        Raises
        ------
        ValueError
            If the shape does not fit, or the expression's range leaves the network's domain.
        TooFine
            If float64 cannot hold the network's weights, or the builder is strict and float64 loses its accuracy.
        TooCostly
            If the copies would pass ``limits.memory``.
        """
        return embedded(network, inputs)

    def record_evidence(self, evidence: Evidence) -> None:
        """Note how a fit's error was checked. The builder's networks report the weakest check.

        Parameters
        ----------
        evidence
            "enclosed" if the error was bounded everywhere, or else "sampled".
        """
        if self._evidence != "sampled":
            self._evidence = evidence

    def _readable(self, values: Expression) -> Expression:
        """Rewrite an expression so that one layer can read it: it may use inputs or neurons, but not both.

        An input may be negative, so it cannot be carried through a ReLU. Later layers read a copy held by neurons.
        """
        terms = values.terms
        reads_input = terms.neuron < self._n_inputs
        if reads_input.all() or not reads_input.any():
            return values
        direct = terms.where(reads_input)
        summands = self._inputs_in_neurons()[direct.neuron] * direct.weight
        from_inputs = summands.collect(direct.row, values.constant.size).reshape(*values.shape)
        from_neurons = Expression(self, terms.where(~reads_input), values.constant, values.lo, values.hi)
        return (from_neurons + from_inputs).within(values.lo, values.hi, replace=True)

    def _inputs_in_neurons(self) -> Expression:
        """Copy each input x as relu(x - lo) + lo, or as relu(x) - relu(-x) if it has no lower end."""
        if self._held_inputs is None:
            unbounded = np.isinf(self.inputs.lo)
            floor = np.where(unbounded, 0, self.inputs.lo)
            negative_part = (-self.inputs).relu() * unbounded
            self._held_inputs = (self.inputs - floor).relu() + floor - negative_part
        return self._held_inputs
