"""Charts of boxes and arrows."""

from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle

from ._style import GREY, WIDTH


class Chart:
    """A figure whose coordinates are inches from its top left corner."""

    def __init__(self, height: float) -> None:
        self.figure = Figure((WIDTH, height))
        self.ax = self.figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0))
        self.ax.set_axis_off()

    def box(self, text: str, centre: tuple, size: tuple, colour: str) -> Rectangle:
        corner = (centre[0] - size[0] / 2, centre[1] - size[1] / 2)
        self.text(text, centre)
        return self.ax.add_patch(Rectangle(corner, *size, facecolor=colour, edgecolor=GREY, linewidth=0.8))

    def text(self, text: str, centre: tuple, **style) -> None:
        self.ax.text(*centre, text, ha="center", va="center", **style)

    def arrow(self, start: Rectangle, end: Rectangle, bend: float = 0, colour: str = GREY) -> None:
        """Join two boxes. A positive bend bows the arrow to its own right."""
        arrow = FancyArrowPatch(
            start.get_center(),
            end.get_center(),
            patchA=start,
            patchB=end,
            arrowstyle="-|>",
            mutation_scale=13,
            connectionstyle=f"arc3,rad={bend}",
            color=colour,
        )
        self.ax.add_patch(arrow)
