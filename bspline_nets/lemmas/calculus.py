"""Lemmas F.1-F.3: networks are composed, padded, set side by side and added, with no error and at a stated size.

The claims are checked on two seeded random networks, against a forward pass in exact rationals.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import sympy

from ..network.core import Network
from ..network.size import Size
from .claims import Axis, Check
from .expressions import coordinates, exactly, relu
from .lemma import Lemma, claim, parameter
from .parameters import dimension
from .toolkit.rationals import as_rationals

Layers = list[tuple[np.ndarray, np.ndarray]]

_REACH = 100  # of the inputs; far past the weights, so that the ReLUs take both of their branches


def _random_layers(*widths: int) -> Layers:
    rng = np.random.default_rng(widths)
    return [(rng.normal(size=(rows, columns)), rng.normal(size=rows)) for columns, rows in pairwise(widths)]


# Both map R^2 to R^2. Their depths differ, so that Lemma F.3 has to pad one.
DEEP = _random_layers(2, 4, 3, 3, 2)
SHALLOW = _random_layers(2, 3, 2)
_OUTPUTS = 4  # of the two together


def _forward(layers: Layers, x: np.ndarray) -> np.ndarray:
    """Run the layers on points of rationals or of SymPy's expressions, with no rounding."""
    is_formula = isinstance(x.flat[0], sympy.Expr)
    exact = np.vectorize(exactly, otypes=[object]) if is_formula else as_rationals
    for index, (A, b) in enumerate(layers):
        if index > 0:
            x = np.vectorize(relu, otypes=[object])(x) if is_formula else np.maximum(x, 0)
        x = x @ exact(A.T) + exact(b)
    return x


def _exactly(target: Callable[[np.ndarray], np.ndarray], size: Size, d: int = 2) -> Check:
    """Claim that the network's outputs, rounded to float64, equal the exact target's."""
    axes = [Axis(f"x{axis + 1}", -_REACH, _REACH, [0], linear_below=1) for axis in range(d)]

    def reference(x: np.ndarray) -> np.ndarray:
        return target(as_rationals(x)).astype(float)

    formulas = partial(_formulas, target, d)
    return Check(axes, reference, bound=0, precision="double-double", size=size, formula=formulas)


def _formulas(target: Callable[[np.ndarray], np.ndarray], d: int) -> list[sympy.Expr]:
    (outputs,) = target(np.array([coordinates(d)], object))
    return list(outputs)


def _total_size() -> Size:
    """Sum L, W and S over the two parts, and take their largest B."""
    deep = Network(DEEP).size
    shallow = Network(SHALLOW).size
    return Size(deep.L + shallow.L, deep.W + shallow.W, deep.S + shallow.S, max(1, deep.B, shallow.B))


@dataclass
class Composition(Lemma):
    """Lemma F.1: a composition adds the depths, and at most doubles the sums of W and of S."""

    number = "F.1"
    name = "compose"
    has_constants = False

    @claim("two networks joined in a row compute their composition exactly")
    def is_exact(self) -> Check:
        """Claim the value of the deep network after the shallow one."""
        total = _total_size()
        size = Size(total.L, 2 * total.W, 2 * total.S, total.B)
        return _exactly(lambda x: _forward(DEEP, _forward(SHALLOW, x)), size)


@dataclass
class Identity(Lemma):
    """Lemma F.2: the identity on R^d takes 2d neurons in each of its L layers."""

    number = "F.2"
    name = "identity"
    has_constants = False

    d: int = dimension(3)
    L: int = parameter("The depth of the identity.", 5)

    @claim("a network of any depth can return its inputs exactly")
    def is_exact(self) -> Check:
        """Claim that the inputs come back."""
        size = Size(self.L, 2 * self.d, 2 * self.d * self.L, 1)
        return _exactly(lambda x: x, size, self.d)


@dataclass
class SideBySide(Lemma):
    """Lemma F.3: networks run side by side at the depth of the deepest. Each output may be padded in every layer."""

    number = "F.3"
    name = "parallel"
    has_constants = False

    @claim("networks of unequal depth run side by side with no error")
    def is_exact(self) -> Check:
        """Claim both networks' outputs."""
        total = _total_size()
        L = len(DEEP)
        size = Size(L, 2 * total.W, 2 * (total.S + _OUTPUTS * L), total.B)
        return _exactly(lambda x: np.hstack([_forward(DEEP, x), _forward(SHALLOW, x)]), size)


@dataclass
class Sum(Lemma):
    """Lemma F.3: the sum takes one more layer, which has a weight for each output."""

    number = "F.3"
    name = "add"
    has_constants = False

    @claim("two networks can be added with no error")
    def is_exact(self) -> Check:
        """Claim the sum of the networks' outputs."""
        total = _total_size()
        L = len(DEEP) + 1
        size = Size(L, 4 * total.W, 4 * (total.S + _OUTPUTS * L) + _OUTPUTS, total.B)
        return _exactly(lambda x: _forward(DEEP, x) + _forward(SHALLOW, x), size)
