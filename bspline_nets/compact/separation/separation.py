"""Put the steps together: from a grid of samples to tables and products."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..algebra.expression import Expression, as_expression, concatenate
from .grid import Grid
from .hinges import tabulated
from .products import Products
from .pruning import sparse_form
from .tables import TableFitter, Tables

# These are shares of the squared error bound. Each is about in proportion to what its part costs, over the power at
# which its error falls as it grows. With two inputs the tables are most of the network, and with more the terms are.
_SHARE_OF_SUM = {2: 0.15, 3: 0.52, 4: 0.35}  # The key is the number of inputs.
_SHARE_OF_PRODUCTS = {2: 0.08, 3: 0.27, 4: 0.3}
_LEAST_LEFT = 0.1  # The tables get at least this share, even if earlier steps spent more than was planned.

MOST_INPUTS = max(_SHARE_OF_SUM)


class Separated(NamedTuple):
    """A function as tables and products, which can be written into any builder.

    Attributes
    ----------
    tables
        For each axis. One on which the function does not depend has None.
    products, folds
        The products, and the folds of each.
    peaks
        For each axis that is not integrated, the point near each node at which its tables err most.
    """

    tables: list[Tables | None]
    products: Products
    folds: list[np.ndarray]
    peaks: list[np.ndarray]

    def wired(self, inputs: Sequence[Expression], dtype: str = "float64") -> Expression:
        """Build the outputs (q,) from one value for each input. They hold their accuracy in this precision."""
        features = []
        for x, tables in zip(inputs, self.tables, strict=True):
            one = as_expression([1.0], like=x)
            features.append(one if tables is None else concatenate([one, tabulated(x, tables, dtype)]))
        return self.products.wired(features, self.folds)


class Separator:
    """A function's sum of products, which is found once. Its tables and products can then be made finer or coarser.

    Parameters
    ----------
    grid
        The function's samples.
    goal
        The share of the error bound that the finished network is to aim for.
    most_work
        The limit of `sparse_form`.
    """

    def __init__(self, grid: Grid, goal: float, most_work: float = math.inf) -> None:
        self._grid = grid
        k = len(grid.axes)
        self.form, self._spent = sparse_form(grid, goal * math.sqrt(_SHARE_OF_SUM[k]), most_work)
        allowed = goal**2 * (1 - _SHARE_OF_SUM[k] - _SHARE_OF_PRODUCTS[k]) / k
        self._fitters = {
            a: TableFitter(grid, self.form, a, allowed)
            for a, rank in enumerate(self.form.core.shape[:-1])
            if rank > 1
        }

    def separated(self, goals: np.ndarray | float) -> Separated:
        """Plan a network whose errors, added in squares, come to about these shares of the bound in each group."""
        whole = np.broadcast_to(np.square(goals), self._spent.shape)
        of_products = _SHARE_OF_PRODUCTS[len(self._grid.axes)] * whole.min()
        left = whole - self._spent - of_products

        # Each axis in turn gets an even part of what is left, so what one leaves unused goes to the later ones.
        tables: list[Tables | None] = [None] * len(self._grid.axes)
        peaks = [axis.nodes for axis in self._grid.axes]
        for done, (a, fitter) in enumerate(self._fitters.items()):
            allowed = np.maximum(left, _LEAST_LEFT * whole) / (len(self._fitters) - done)
            tables[a], spent, peaks[a] = fitter.fitted(allowed)
            left = left - spent

        built = [np.insert(own.features(), 0, 1, axis=1) if own else np.ones((1, 1)) for own in tables]
        products = Products(self._grid, self.form, built)
        return Separated(tables, products, products.folds(math.sqrt(of_products)), peaks)
