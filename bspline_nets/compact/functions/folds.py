"""Choose each product's folds so that even the worst case of their errors keeps to a share of eps.

A product's error is a sawtooth with up to millions of teeth along each input. No search would find the few points at
which all the teeth line up, so their heights are added.
"""

import numpy as np

from ..algebra.arithmetic import MOST_FOLDS, product_deviation
from ..separation.products import Products

# With no fold, a product of two factors in [-1, 1] is off by at most 1/4. `Products` gives root mean squares.
_PEAK_OVER_DEVIATION = 1 / 4 / product_deviation(np.ones(()), 0)
_STEP = 0.9  # The largest error of one product is lowered by this factor, until the total fits.


def sure_folds(products: Products, n_outputs: int, share: float) -> list[np.ndarray]:
    """Give the folds of each stage. A fold divides a product's error by 4, so all end with about the same error."""
    peaks = [_PEAK_OVER_DEVIATION * stage.harm * (stage.feature > 0) for stage in products.stages]
    largest = share
    while True:
        folds = [np.ceil(np.log2(np.maximum(peak / largest, 1)) / 2).astype(int) for peak in peaks]
        *of_earlier, of_last = (peak * 4.0**-m for peak, m in zip(peaks, folds, strict=True))
        # A product of the last stage is in one output only, but an earlier one may be in all.
        by_output = np.bincount(products.stages[-1].sum, of_last, n_outputs)
        if by_output.max() + sum(errors.sum() for errors in of_earlier) <= share:
            return [np.minimum(m, MOST_FOLDS) for m in folds]
        largest *= _STEP
