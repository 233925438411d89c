"""The forward-backward recursion of a chain of eight coordinates, on a tree."""

from matplotlib.figure import Figure

from ._chart import Chart
from ._style import BLUE, ORANGE, PALE_BLUE, WIDTH

LEVELS = 3
BEND = 0.2  # It parts the two arrows between a pair of boxes.


def product_of(first: int, last: int) -> str:
    if first == last:
        return f"$A_{first}$"
    between = "" if last == first + 1 else r"\cdots "
    return f"$A_{first} {between}A_{last}$"


def draw() -> Figure:
    chart = Chart(height=3.3)
    d = 2**LEVELS
    below = []
    for level in range(LEVELS):
        span = 2**level
        boxes = []
        for first in range(0, d, span):
            centre = (WIDTH * (first + span / 2) / d, 3 - 0.95 * level)
            boxes.append(
                chart.box(product_of(first + 1, first + span), centre, (0.6 + 0.25 * level, 0.36), PALE_BLUE)
            )
        for i, child in enumerate(below):
            chart.arrow(child, boxes[i // 2], -BEND, BLUE)
            chart.arrow(boxes[i // 2], child, -BEND, ORANGE)
        below = boxes
    left, right = below
    chart.arrow(left, right, -BEND / 2, ORANGE)
    chart.arrow(right, left, -BEND / 2, ORANGE)
    chart.text("Up: multiply neighbouring matrices.", (WIDTH / 2, 0.2), color=BLUE)
    chart.text(
        "Down: tell each part the weight of all that lies to its left and right.",
        (WIDTH / 2, 0.45),
        color=ORANGE,
    )
    return chart.figure
