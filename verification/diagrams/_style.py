"""One look for all the diagrams. They are drawn for a page that is 750 pixels wide, at twice that resolution."""

from matplotlib.figure import Figure

WIDTH = 7.5  # inches

BLUE = "#0b6fb8"
ORANGE = "#d9640a"
GREY = "#6b6b6b"
PALE_BLUE = "#dcecf8"
PALE_ORANGE = "#fde6d2"
PALE_GREEN = "#dff0dc"
PALE_GREY = "#ececec"

STYLE = {
    "savefig.dpi": 200,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.h_pad": 0.06,
    "font.size": 10,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def page_figure(height: float) -> Figure:
    """Make a figure that is as wide as the page. Its height is in inches."""
    return Figure((WIDTH, height), layout="constrained")
