"""Put the steps together: from a grid of samples to tables and products."""

from typing import NamedTuple

import numpy as np

from ..algebra.expression import Expression, as_expression, concatenate
from .grid import Grid
from .hinges import tabulated
from .products import Products
from .pruning import sparse_form
from .tables import TableFitter, Tables


class Separated(NamedTuple):
    """A function as tables and products, which can be written into any builder. An axis without features has None."""

    tables: list[Tables | None]
    products: Products
    folds: list[np.ndarray]

    def wired(self, inputs: list[Expression], dtype: str) -> Expression:
        """Build the outputs (q,) from one value for each input. They hold their accuracy in this precision."""
        features = []
        for x, tables in zip(inputs, self.tables, strict=True):
            one = as_expression([1.0], like=x)
            features.append(one if tables is None else concatenate([one, tabulated(x, tables, dtype)]))
        return self.products.wired(features, self.folds)


class Separator:
    """A function's sum of products, which is found once. Its tables and products can then be made to any accuracy.

    Parameters
    ----------
    grid
        The function's samples.
    share
        The share of the error bound that the sum itself may spend.
    """

    def __init__(self, grid: Grid, share: float) -> None:
        self.form = sparse_form(grid, share)
        self._products = Products(grid, self.form)
        self._fitters = [
            TableFitter(grid, self.form, a) if columns.shape[1] > 1 else None
            for a, columns in enumerate(self.form.features)
        ]

    def separated(self, table_shares: list[np.ndarray], product_share: float) -> Separated:
        """Plan the network, with a share of the bound for each axis's tables in each group, and one for all products."""
        tables = [
            fitter.fitted(shares) if fitter else None
            for fitter, shares in zip(self._fitters, table_shares, strict=True)
        ]
        return Separated(tables, self._products, self._products.folds(product_share))
