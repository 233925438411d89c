"""Rewrite a network, exactly, as a circuit that a proof can follow.

- `multiplier` finds the copies of Lemma F.6's multiplier in the matrices.
- `steps` lists what a stack of layers computes, with those copies and the compact folds as steps of their own.
- `forms` and `circuit` hold the result: sums, tables, squares and products.
- `sawteeth` turns sums of folds into squares.
- `reader` runs all the steps.
"""

from .circuit import Circuit
from .forms import Form, combined
from .reader import read

__all__ = ["Circuit", "Form", "combined", "read"]
