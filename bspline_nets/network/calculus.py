"""Larger networks from smaller ones (Lemmas F.1-F.3).

These functions check their arguments and join the networks' graphs. `graph` has the constructions and their sizes.
"""

from functools import reduce
from itertools import pairwise

from ..costs import limits
from ..support.arguments import integer
from ..support.messages import brief
from . import graph
from .core import Network
from .graph import Node
from .matrices import flatten

MOST_IDENTITY_INPUTS = 10**6  # An identity's rows are written one by one in Python, so this bounds its time.
# This is an allowance for each input that a part reads, and each output that a sum reads.
_BYTES_PER_WIRE = 200


def compose(*nets: Network, fuse: bool = False) -> Network:
    """Run networks one after another (Lemma F.1): ``compose(outer, inner)`` computes ``outer(inner(x))``.

    The depths add, and each interface carries y through one ReLU as ``relu(y) - relu(-y)``.

    Parameters
    ----------
    *nets
        One or more networks, which run from right to left.
    fuse
        Whether to multiply the adjoining affine maps instead. That saves a layer at each interface, but builds the
        matrices.

    Returns
    -------
    Network
        With the inputs of the last network and the outputs of the first.

    Raises
    ------
    TypeError
        If there is no argument, or one is not a network.
    ValueError
        If a network's outputs are not as many as the inputs of the one on its left, or a fused weight overflows.
    TooCostly
        If the matrices to fuse would pass ``limits.memory``.

    Examples
    --------
    >>> double = Network([([[2]], [0])])
    >>> compose(double, double).size, compose(double, double, fuse=True).size
    (Size(L=2, W=2, S=4, B=2.0), Size(L=1, W=1, S=1, B=4.0))
    """
    in_running_order = _graphs("compose", nets)[::-1]
    for inner, outer in pairwise(in_running_order):
        if inner.n_outputs != outer.n_inputs:
            raise ValueError(
                f"inner returns {inner.n_outputs} values but outer takes {outer.n_inputs}; "
                "compose(outer, inner) runs the right-hand network first"
            )
    if fuse:
        return Network.from_graph(reduce(_fused, in_running_order))
    return Network.from_graph(graph.chain(*in_running_order))


def identity(d: int, L: int) -> Network:
    """Build the identity on R^d (Lemma F.2), as ``relu(x) - relu(-x)``. For L >= 2, W = 2d and S = 2dL.

    Parameters
    ----------
    d
        The dimension, from 1 to a million.
    L
        The number of layers, at least 1.

    Returns
    -------
    Network
        With d inputs and d outputs.

    Raises
    ------
    ValueError
        If d or L is not an integer in its range.

    Examples
    --------
    >>> identity(3, 4).size
    Size(L=4, W=6, S=24, B=1.0)
    """
    d = integer("d", d, 1, MOST_IDENTITY_INPUTS)
    L = integer("L", L, 1)
    return Network.from_graph(graph.identity(d, L))


def parallel(*nets: Network, shared: bool = True) -> Network:
    """Run networks side by side (Lemma F.3). Identities pad the shallower ones.

    Parameters
    ----------
    *nets
        One or more networks.
    shared
        Whether all of them read the same input. Otherwise they read consecutive parts of it.

    Returns
    -------
    Network
        Its outputs are those of the networks, one after another.

    Raises
    ------
    TypeError
        If there is no argument, or one is not a network.
    ValueError
        If networks that share an input have different numbers of inputs.
    TooCostly
        If listing their inputs would pass ``limits.memory``.

    Examples
    --------
    >>> parallel(identity(1, 1), identity(1, 3))([[5.0]])
    array([[5., 5.]])
    """
    parts = _graphs("parallel", nets)
    input_counts = [part.n_inputs for part in parts]
    _check_wires(sum(input_counts))
    if not shared:
        return Network.from_graph(graph.side_by_side(parts))
    _require_equal(input_counts, "inputs", "use parallel(..., shared=False) for separate ones")
    return Network.from_graph(graph.parallel(parts))


def add(*nets: Network) -> Network:
    """Sum networks that read one input (Lemma F.3).

    Parameters
    ----------
    *nets
        One or more networks, with equally many inputs and equally many outputs.

    Returns
    -------
    Network
        Their sum, output by output. It is one layer deeper than the deepest.

    Raises
    ------
    TypeError
        If there is no argument, or one is not a network.
    ValueError
        If their numbers of inputs or of outputs differ.
    TooCostly
        If listing their inputs and outputs would pass ``limits.memory``.

    Examples
    --------
    >>> add(identity(1, 1), identity(1, 3))([[5.0]])
    array([[10.]])
    """
    parts = _graphs("add", nets)
    _require_equal([part.n_inputs for part in parts], "inputs", "add feeds one input to all of them")
    _require_equal([part.n_outputs for part in parts], "outputs", "add sums them coordinate by coordinate")
    _check_wires(sum(part.n_inputs + part.n_outputs for part in parts))
    return Network.from_graph(graph.summed(parts))


def _fused(inner: Node, outer: Node) -> Node:
    """Join two graphs into one leaf, in which their adjoining layers are multiplied."""
    *before, inner_last = flatten(inner)
    outer_first, *after = flatten(outer)
    return graph.leaf(*before, outer_first.after(inner_last), *after)


def _graphs(function: str, nets: tuple[Network, ...]) -> list[Node]:
    """Take the graphs of a function's arguments, which must all be networks."""
    if not nets or not all(isinstance(net, Network) for net in nets):
        given = ", ".join(type(net).__name__ for net in nets) or "nothing"
        raise TypeError(f"{function} takes one or more networks as separate arguments, but was given {given}")
    return [net.graph for net in nets]


def _check_wires(count: int) -> None:
    limits.check_memory(_BYTES_PER_WIRE * count, "joining these networks", "use fewer inputs and outputs")


def _require_equal(counts: list[int], what: str, remedy: str) -> None:
    if len(set(counts)) > 1:
        raise ValueError(
            f"the networks must have equally many {what}, but they have {brief(counts)}; {remedy}"
        )
