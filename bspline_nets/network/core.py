"""The network of Definition 2.1, as users hold it: to count, evaluate, inspect and save."""

# Some annotations name what only a type checker imports, so `inspect.signature` must not evaluate them.
from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Protocol, Self, get_args, overload

import numpy as np
from numpy.typing import ArrayLike
from rich.table import Table
from scipy import sparse

from ..costs import limits
from ..engine.evaluator import MOST_BITS, Evaluator, Precision
from ..engine.floats import FloatFormat
from ..support.arguments import integer, point_array
from ..support.messages import brief
from ..support.printing import Tabulated, facts_table
from ..support.storage import replacing
from . import files, float_checks, matrices
from .blocks import Blocks, Place
from .description import network_facts
from .given_layers import checked_layers
from .graph import Node, leaf, leaves_of
from .labels import labels_of
from .naming import Block, checked_name
from .record import BuildRecord
from .size import Size, measure
from .tracing import PLANNING_BYTES_PER_WEIGHT, trace

if TYPE_CHECKING:
    import sympy

    from .counting.formula import SizeFormula


class Symbolic[Result](Protocol):
    """An input that has no values yet, such as a `compact.Expression`. It applies a network to itself."""

    def __through_network__(self, network: Network) -> Result: ...


class Network(Tabulated):
    """A ReLU network (Definition 2.1): affine maps with a ReLU between each two. It never changes.

    Parameters
    ----------
    layers
        Pairs ``(A, b)``, in the order in which they run. ``A`` is (outputs, inputs), dense or sparse, and ``b`` is
        (outputs,). They are copied.

    Attributes
    ----------
    about : BuildRecord
        The ``name`` and ``parameters`` of the construction that built it, the ``domain`` on which that construction's
        bound holds, and the ``tolerance`` and ``float64_radius`` that govern the precision of a call.
    graph : Node
        Its structure, in which a repeated part is stored once.

    Raises
    ------
    ValueError
        If there is no layer, input or output, the shapes do not fit, or a weight is not a finite real number.

    Examples
    --------
    >>> absolute = Network([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
    >>> absolute.size
    Size(L=2, W=2, S=4, B=1.0)
    >>> absolute([[-3.0]])
    array([[3.]])
    """

    def __init__(self, layers: Iterable[tuple[Any, ArrayLike]]) -> None:
        self.graph: Node = leaf(*checked_layers(layers))
        self.about = BuildRecord()

    @classmethod
    def from_graph(cls, graph: Node, about: BuildRecord | None = None) -> Self:
        """Wrap a graph as a network. This is how the constructions return theirs.

        Parameters
        ----------
        graph
            The root of the graph.
        about
            How it was built. By default nothing is recorded.

        Returns
        -------
        Network
            It shares the graph, so no weight is copied.
        """
        network = cls.__new__(cls)
        network.graph = graph
        network.about = about or BuildRecord()
        return network

    @property
    def n_inputs(self) -> int:
        """The number of coordinates of a point."""
        return self.graph.n_inputs

    @property
    def n_outputs(self) -> int:
        """The number of values that it returns for each point."""
        return self.graph.n_outputs

    @cached_property
    def size(self) -> Size:
        """L, W, S and B, counted exactly without building the matrices."""
        return measure(self.graph)

    @cached_property
    def size_formula(self) -> SizeFormula:
        """L, W and S as SymPy expressions in the construction's orders, with the ``values`` of those here.

        The networks of `bn.paper` have them, and so does what the calculus joins from those. For any other this raises
        a ValueError.
        """
        from .counting.lemmas import formula_of  # It imports SymPy, which is slow.

        return formula_of(self.graph, self.size)

    @cached_property
    def blocks(self) -> Mapping[str, Network]:
        """The named parts, each as a network, by paths such as ``"phi_rec/piece[0]/polynomial"``.

        Each distinct block is listed once, but the path of any copy can be looked up. A path may leave out outer steps
        and indices, so ``blocks["f_3"]`` is the first block of that name. A block's ``about`` holds its path and its
        orders. A compact network has no blocks, because its parts share their layers.
        """
        return Blocks(self.graph, _as_network)

    def named(self, name: str) -> Self:
        """Give the network a name, under which it is a block of any network that is built from it.

        Parameters
        ----------
        name
            One word of letters, digits and underscores.

        Returns
        -------
        Network
            It has the same weights and the same record.

        Raises
        ------
        ValueError
            If the name is not such a word.

        Examples
        --------
        >>> from bspline_nets import compose, identity
        >>> list(compose(identity(1, 2).named("g"), identity(1, 3).named("f")).blocks)
        ['f', 'g']
        """
        return self.from_graph(Block(checked_name(name), self.graph), self.about)

    def labels(self, i: int) -> list[str]:
        """Name each output of one affine map, which is a neuron unless the map is the last.

        Parameters
        ----------
        i
            The affine map, from 0 to L - 1.

        Returns
        -------
        list of str
            A distinct label for each row of that matrix: the path of its block, and what it is there.

        Raises
        ------
        ValueError
            If there is no such map.
        TooCostly
            If the labels would pass ``limits.memory``.

        Examples
        --------
        >>> from bspline_nets import paper
        >>> paper.clip(-1, 2).labels(0)
        ['phi_clip: relu(x - a)', 'phi_clip: relu(x - b)']
        """
        return labels_of(self.graph, self._checked_layer(i))

    def exact_layer(self, i: int) -> tuple[sympy.SparseMatrix, sympy.SparseMatrix]:
        """Build one affine map with its weights as exact fractions.

        Parameters
        ----------
        i
            The affine map, from 0 to L - 1.

        Returns
        -------
        A, b : sympy.SparseMatrix
            Of shapes (outputs, inputs) and (outputs, 1).

        Raises
        ------
        ValueError
            If there is no such map.
        TooCostly
            If it would pass ``limits.memory``.

        Examples
        --------
        >>> from bspline_nets import paper
        >>> A, b = paper.switch(1, 4).exact_layer(2)
        >>> A.tolist()
        [[1/3, 0], [0, 1/3]]
        """
        return matrices.as_sympy(matrices.exact_layer(self.graph, self._checked_layer(i)))

    def layers(self) -> Iterator[tuple[sparse.csr_array, np.ndarray]]:
        """Build the matrices and biases in float64, one layer at a time.

        Returns
        -------
        Iterator
            Pairs ``(A, b)``: a ``csr_array`` (outputs, inputs) and an array (outputs,). They are copies.

        Raises
        ------
        TooCostly
            At once, if the layers together would pass ``limits.memory``.
        ValueError
            At once, if a weight is outside float64's range.
        """
        matrices.check_memory(self.graph)
        self._require_float64_range("layers()")
        return matrices.scipy_layers(self.graph)

    @overload
    def __call__[Result](self, x: Symbolic[Result]) -> Result: ...

    @overload
    def __call__(self, x: ArrayLike, precision: Precision | None = None) -> np.ndarray: ...

    def __call__(self, x: Any, precision: Precision | None = None) -> Any:
        """Evaluate the network.

        By default the arithmetic is the cheapest that a rounding bound shows to be within ``about.tolerance`` of the
        exact value.

        Parameters
        ----------
        x
            The points, of shape (n, inputs). A `compact.Expression` gives an expression; see `compact.Builder.apply`.
        precision
            "float64", "double-double", or a number of bits after the binary point. It overrides the default, and with
            it the promise of the tolerance. A network that was built for float32 also takes "float32", which is faster.

        Returns
        -------
        numpy.ndarray
            The outputs, of shape (n, outputs). A point that is not finite gives NaN.

        Raises
        ------
        ValueError
            If x or the precision is not as described, or a float precision cannot hold the weights.
        TooCostly
            If the call would pass one of `limits`.
        """
        if hasattr(x, "__through_network__"):
            if hasattr(precision, "__through_network__"):
                raise ValueError(
                    "a network takes all its inputs in one expression; "
                    "join them with compact.stack, as in net(stack([x, y]))"
                )
            if precision is not None:
                raise ValueError(
                    "an expression has no precision; give it when you call the builder's network"
                )
            return x.__through_network__(self)
        if precision is not None:
            precision = self._checked_precision(precision)
        points = point_array(x, self.graph.n_inputs)
        return self._evaluator(points, precision)

    def precision(self, x: ArrayLike) -> Precision:
        """Find the costliest arithmetic that a call at these points would use.

        Parameters
        ----------
        x
            The points, of shape (n, inputs).

        Returns
        -------
        str or int
            "float64", "double-double", or a number of bits after the binary point.

        Raises
        ------
        ValueError
            If x has another shape.
        TooCostly
            If planning a call would pass one of `limits`.
        """
        points = point_array(x, self.graph.n_inputs)
        return self._evaluator.highest_precision(points)

    def cost(self, x: ArrayLike) -> int:
        """Estimate from above the work of a call at these points.

        Parameters
        ----------
        x
            The points, of shape (n, inputs).

        Returns
        -------
        int
            Float64 multiply-adds, or their equivalent in a higher precision, for each point.

        Raises
        ------
        ValueError
            If x has another shape.
        TooCostly
            If planning a call would pass one of `limits`.
        """
        return self._evaluator.cost(self.precision(x))

    def save(self, path: str | os.PathLike, kind: Literal["layers", "graph"] | None = None) -> None:
        """Write an .npz file, atomically. `load` reads it.

        Parameters
        ----------
        path
            The file's name, which is used as it is.
        kind
            "layers" for plain float64 layers, or "graph" for the graph with its exact weights. The default is plain
            layers if they fit in memory and are accurate enough in float64.

        Raises
        ------
        ValueError
            If the kind is unknown, or it is "layers" and float64 is not enough for this network.
        TooCostly
            If checking or writing the network would pass one of `limits`.
        OSError
            If the file cannot be written.
        """
        with replacing(path) as file:
            self.write(file, kind)

    def write(self, file: BinaryIO, kind: Literal["layers", "graph"] | None = None) -> None:
        """Do as `save` does, to a file that is already open.

        Parameters
        ----------
        file
            A file that is open for writing bytes.
        kind
            As in `save`.

        Raises
        ------
        ValueError, TooCostly, OSError
            As in `save`.
        """
        if kind not in (None, "layers", "graph"):
            raise ValueError(f'kind must be "layers", "graph" or None, but it is {brief(kind)}')
        if kind == "layers":
            matrices.check_memory(self.graph, PLANNING_BYTES_PER_WEIGHT)
            self._require_float64_range('kind="layers"')
        plain = kind != "graph" and self._runs_as_plain_layers()
        if kind == "layers" and not plain:
            raise ValueError('this network is not accurate enough in float64; save it with kind="graph"')
        files.write(file, self.graph, self.about, plain)

    def table(self) -> Table:
        """Describe the network's origin and size. A notebook shows this table in the network's place.

        Returns
        -------
        rich.table.Table
            One fact in each row.
        """
        return facts_table(network_facts(self))

    def __repr__(self) -> str:
        name = f" {self.about.name}" if self.about.name else ""
        return f"<Network{name}: {self.n_inputs} -> {self.n_outputs}, {self.size}>"

    def __reduce__(self) -> tuple:
        # Pickling goes through the file format, so that equal leaves are one object again in the other process.
        return _unpickle, (type(self), files.to_arrays(self.graph, self.about, plain=False))

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(trace(self.graph), self.about.tolerance, self.about.float64_radius)

    def _checked_layer(self, i: int) -> int:
        return integer("the number of the affine map, counted from 0,", i, 0, self.graph.L - 1)

    def _checked_precision(self, precision: Precision) -> Precision:
        if not isinstance(precision, str):
            return integer("precision, as a number of bits,", precision, 1, MOST_BITS)
        if precision not in get_args(FloatFormat):
            raise ValueError(
                f'precision must be "float32", "float64", "double-double" or a number of bits, not {precision!r}'
            )
        if precision == "float32" and self.about.dtype != "float32":
            raise ValueError(
                "this network was not built for float32, whose rounding could swamp its result; "
                'leave the precision out, or build a score network with dtype="float32"'
            )
        self._require_float64_range(f"precision={precision!r}")
        return precision

    @cached_property
    def _fits_float64(self) -> bool:
        return matrices.fits_float64(self.graph)

    def _require_float64_range(self, request: str) -> None:
        if not self._fits_float64:
            raise ValueError(
                f"{request} needs weights within float64's range, 1e-308 to 1e308, and this network has others "
                f"(log10 B = {self.size.log10_B:.0f}); call it with the default precision, or save its graph"
            )

    def _runs_as_plain_layers(self) -> bool:
        """Decide whether a copy in plain float64 layers could be evaluated, and would be accurate enough."""
        if limits.memory < self.graph.S * PLANNING_BYTES_PER_WEIGHT or not self._fits_float64:
            return False
        if not self.about.domain:  # Nothing says where it must be accurate, so only a lossless copy will do.
            return all(run.layer.is_float64 for node in leaves_of(self.graph) for run in node.runs)
        return float_checks.float64_error(self) <= float_checks.allowed_error(self.about, "float64")


def _as_network(place: Place) -> Network:
    return Network.from_graph(place.block, BuildRecord(place.path, dict(place.block.facts)))


def _unpickle(cls: type[Network], arrays: dict[str, np.ndarray]) -> Network:
    return cls.from_graph(*files.from_arrays(arrays))
