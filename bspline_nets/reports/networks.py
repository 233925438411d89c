"""Pictures of a network's shape. Each function draws on the Axes that it is given."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from ..network.core import Network
from ..network.outline import outline
from ..network.size import hidden_widths
from ..support.printing import number

_WORK = 1e11  # multiply-adds for one picture, which take a few seconds
_FEWEST_POINTS = 100

_BASELINE = 0.7  # of the bars on the logarithmic axis, so that a width of 1 shows

_MOST_DOTS = 300_000  # more would only overlap, so a random share of the weights is drawn
_STRIP = 0.9  # the width of a layer's strip, which leaves a gap before the next
_INK = 25_000  # the area of all dots together, in square points
_DOT_AREAS = (0.3, 20)
_NEGATIVE_AND_POSITIVE = to_rgba_array(["C3", "C0"])

_MOST_BRANCHES = 600  # of the drawn tree, which is enough for all of a score network's
# These three are shares of the picture's width.
_LETTER_WIDTH = 0.009
_LETTER_HEIGHT = 0.012
_TREE_HEIGHT = 0.35
_BAR_FONT = 8


def affordable_points(network: Network | None, most: int) -> int:
    """Say at how many points a picture may run the network."""
    cost = 1
    if network and network.about.domain:
        cost = max(1, network.cost(np.transpose(network.about.domain)))
    return int(np.clip(_WORK / cost, _FEWEST_POINTS, most))


def title(network: Network) -> str:
    """Name a network and its size in one line."""
    return f"{network.about.name or 'network'}: L = {network.size.L}, S = {number(network.size.S)}"


def widths(ax: Axes, network: Network) -> None:
    """Draw the width after each affine map. This needs no matrices, so it works for a network of any size.

    Parameters
    ----------
    ax
        The Axes to draw on.
    network
        Any network.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from bspline_nets import paper
    >>> widths(Figure().subplots(), paper.product(3, 1, 1e-3))
    """
    L = network.size.L
    width_from = {0: network.n_inputs} | hidden_widths(network.graph) | {L: network.n_outputs}
    edges = np.array([*width_from, L + 1], float) - 0.5
    ax.stairs([float(width) for width in width_from.values()], edges, baseline=_BASELINE, fill=True)
    ax.set(yscale="log", xlabel="layer", ylabel="width")
    ax.set_title(title(network), parse_math=False)


def tree(ax: Axes, network: Network) -> None:
    """Draw each named part as a bar under the one that holds it. Its length is its share of the non-zeros.

    Parameters
    ----------
    ax
        The Axes to draw on.
    network
        A network of any size that has named parts.

    Raises
    ------
    ValueError
        If it has none.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from bspline_nets import paper
    >>> tree(Figure().subplots(), paper.mean_scale(0.01))
    """
    branches = outline(network.graph, most_branches=_MOST_BRANCHES)
    if not branches:
        raise ValueError("this network has no named parts; name some with net.named")
    names = list(dict.fromkeys(branch.path[-1] for branch in branches))
    depth = max(len(branch.path) for branch in branches)
    palette = colormaps["Set3"]
    next_start: dict[tuple[str, ...], float] = {(): 0}  # This is where each part's next inner bar starts.
    for branch in branches:
        name = branch.path[-1]
        level = len(branch.path)
        share = branch.S / max(network.size.S, 1)
        start = next_start[branch.path] = next_start[branch.path[:-1]]
        next_start[branch.path[:-1]] += share
        ax.barh(
            level,
            share,
            height=1,
            left=start,
            color=palette(names.index(name) % palette.N),
            edgecolor="white",
        )

        text, rotation = _bar_label(name, branch.copies, share, _TREE_HEIGHT / depth)
        if text:
            middle = start + share / 2
            ax.text(
                middle,
                level,
                text,
                rotation=rotation,
                ha="center",
                va="center",
                size=_BAR_FONT,
                parse_math=False,
            )
    ax.set(xlim=(0, 1), ylim=(depth + 0.5, 0.5), yticks=[], xlabel="share of the non-zeros")
    ax.set_title("named parts, with their numbers of copies")


def _bar_label(name: str, copies: int, length: float, height: float) -> tuple[str, int]:
    """Choose the longest text that fits a bar, and its angle in degrees. The text is empty if none fits."""
    with_copies = f"{name} ({number(copies)})" if copies > 1 else name
    for text in (with_copies, name):
        if len(text) * _LETTER_WIDTH < length:
            return text, 0
    if length > _LETTER_HEIGHT and len(name) * _LETTER_WIDTH < height:
        return name, 90
    return "", 0


def sparsity(ax: Axes, network: Network) -> None:
    """Draw each weight as a dot, at its column and row within its layer's strip. Negative weights are red.

    Parameters
    ----------
    ax
        The Axes to draw on.
    network
        Any network whose matrices can be built.

    Raises
    ------
    ValueError
        If the matrices are past ``limits.memory``, or a weight is outside float64's range.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from bspline_nets import paper
    >>> sparsity(Figure().subplots(), paper.product(3, 1, 1e-3))
    """
    rng = np.random.default_rng(0)
    dots = []
    for layer, (A, _) in enumerate(network.layers(), start=1):
        rows, columns = A.shape
        weights = A.tocoo()
        x = layer + _STRIP * ((weights.col + 0.5) / columns - 0.5)
        y = (weights.row + 0.5) / rows
        kept = rng.random(A.nnz) < _MOST_DOTS / network.size.S
        dots.append(np.column_stack([x, y, weights.data > 0])[kept])
    x, y, is_positive = np.vstack(dots).T
    area = float(np.clip(_INK / len(x), *_DOT_AREAS))
    ax.scatter(x, y, area, _NEGATIVE_AND_POSITIVE[is_positive.astype(int)], linewidths=0, rasterized=True)
    ax.set(
        xlabel="layer, and column within it",
        ylabel="row / rows",
        ylim=(1.02, -0.02),
        title="weights: blue +, red -",
    )
