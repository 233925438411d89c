"""The compact square on [-1, 1], with a chosen number of folds."""

from bspline_nets import Network, compact


def square_network(folds: int) -> Network:
    builder = compact.Builder((-1, 1))
    # The error is 4^-(folds + 1). Twice that leaves room for rounding, and is too fine for one fold less.
    return builder.network(compact.square(builder.inputs, eps=2 * 4.0 ** -(folds + 1)))
