"""How errors in one axis's features spend the error bound."""

import numpy as np

from .grid import Grid
from .least_squares import normal_matrices, slope_products
from .tucker import unfolded


class Sensitivity:
    """The outputs' derivatives in the r features of axis a, as (r, nodes of the other axes, q), on a grid."""

    def __init__(self, grid: Grid, a: int, slopes: np.ndarray) -> None:
        self.slopes = slopes
        self._grid = grid
        self._a = a
        self._squares = np.einsum("rnq,rnq->rn", slopes, slopes)

    def node_weights(self, emphasis: np.ndarray) -> np.ndarray:
        """Find the weight (nodes, r) of each feature's squared error at each node, with this emphasis on each group."""
        return unfolded(self._grid.weights * emphasis, self._a) @ self._squares.T

    def normal_matrices(self, emphasis: np.ndarray | float = 1) -> np.ndarray:
        """Find the matrices (nodes, r, r) that weigh the features' errors together."""
        return normal_matrices(self.slopes, unfolded(self._grid.weights * emphasis, self._a))

    def of_constant_errors(self) -> np.ndarray:
        """Find the share (r,) of the bound that an error of 1 in each feature spends, in the worst group."""
        shape = list(self._grid.weights.shape)
        shape[self._a] = 1
        return np.sqrt([self._grid.spent(squares.reshape(shape)).max() for squares in self._squares])

    def spent_apart(self, squared_errors: np.ndarray) -> np.ndarray:
        """Find what each group spends of its squared bound, if the features have independent errors (nodes, r)."""
        return self._spent(squared_errors @ self._squares)

    def spent_together(self, moments: np.ndarray) -> np.ndarray:
        """Do the same for errors whose mean products near each node are these, of shape (nodes, r, r)."""
        flat = moments.reshape(len(moments), -1)
        return self._spent(np.hstack([flat @ products.T for _, products in slope_products(self.slopes)]))

    def _spent(self, of_outputs: np.ndarray) -> np.ndarray:
        """Sum the outputs' squared errors, given as (nodes, nodes of the other axes)."""
        shape = self._grid.weights.shape
        others = shape[: self._a] + shape[self._a + 1 :]
        return self._grid.spent(np.moveaxis(of_outputs.reshape(-1, *others), 0, self._a))
