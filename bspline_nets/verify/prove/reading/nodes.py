"""The kinds of node in a circuit. Each is one function of the inputs, and refers to earlier nodes by their numbers."""

from collections.abc import Hashable
from dataclasses import dataclass

from gmpy2 import mpq

from ..pieces import Polyline
from .forms import Form


@dataclass(frozen=True, slots=True)
class Input:
    """One coordinate."""

    axis: int


@dataclass(frozen=True, slots=True)
class Known:
    """One function of a `Target`."""

    index: int


@dataclass(frozen=True, slots=True)
class Sum:
    """The value of a form."""

    form: Form


@dataclass(frozen=True, slots=True)
class Table:
    """A piecewise linear function of one node, on that node's range. Its fields are a `Polyline`'s, kinks in order."""

    argument: int
    value: mpq
    slope: mpq
    kinks: tuple[tuple[mpq, mpq], ...]

    def line(self) -> Polyline:
        """Give the polyline."""
        return Polyline(self.value, self.slope, dict(self.kinks))


@dataclass(frozen=True, slots=True)
class Square:
    """The chords of u^2 on the cells of length 2^-folds. The outermost two go on past -1 and 1."""

    argument: int
    folds: int


@dataclass(frozen=True, slots=True)
class Product:
    """The `Square` of (x + y) / 2 less that of (x - y) / 2, or with no folds given the exact product."""

    x: int
    y: int
    folds: int | None


@dataclass(frozen=True, slots=True)
class Noise:
    """A value of which only the range is used. Its definition tells it from others."""

    definition: Hashable


@dataclass(frozen=True, slots=True)
class Deficit:
    """A value that is at least 0, and at most the node ``limit`` if that is positive."""

    limit: int
    definition: Hashable


@dataclass(frozen=True, slots=True)
class Fold:
    """A `Folding` of one node. `sawteeth` replaces each before another node can refer to it."""

    unit: int
    index: int


type Node = Input | Known | Sum | Table | Square | Product | Noise | Deficit | Fold


def sources(node: Node) -> list[int]:
    """List the nodes that a node reads."""
    match node:
        case Sum(form):
            return [source for source, _ in form.terms]
        case Table(argument) | Square(argument) | Deficit(argument):
            return [argument]
        case Product(x, y):
            return [x, y]
    return []
