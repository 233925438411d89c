"""Which lemma is built from which. The arrows are read from the imports of `bspline_nets.paper`."""

import ast
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from bspline_nets import paper

from ._chart import Chart
from ._style import GREY, PALE_BLUE, PALE_GREEN, PALE_GREY, PALE_ORANGE, WIDTH


class Lemma(NamedTuple):
    """A box of the graph. The names of the lemma's modules begin with ``prefix``."""

    prefix: str
    caption: str
    centre: tuple[float, float]
    colour: str


LEMMAS = {
    "F.4": Lemma("f4_", "clip", (3.75, 1.1), PALE_BLUE),
    "F.5": Lemma("f5_", "switch", (0.95, 2.7), PALE_BLUE),
    "F.6": Lemma("f6_", "product", (3.75, 1.85), PALE_BLUE),
    "F.7": Lemma("f7_", "reciprocal", (6.55, 2.7), PALE_BLUE),
    "F.9": Lemma("f9_", "cut-off", (4.68, 2.7), PALE_GREY),
    "F.10": Lemma("f10_", "Taylor terms", (2.82, 2.7), PALE_BLUE),
    "B.1": Lemma("b1_", r"$m_t$ and $\sigma_t$", (2.15, 3.65), PALE_GREEN),
    "B.2": Lemma("b2_", "diffused power", (4.68, 3.65), PALE_GREEN),
    "B.3": Lemma("b3_", "diffused B-spline", (3.9, 4.6), PALE_GREEN),
    "B.5": Lemma("b5_", "short times", (2.82, 5.7), PALE_ORANGE),
    "B.6": Lemma("b6_", "re-expansion", (6.55, 5.7), PALE_GREY),
    "B.7": Lemma("b7_", "long times", (4.9, 6.5), PALE_ORANGE),
    "3.1": Lemma("theorem_3_1", "the score", (2.15, 7.15), PALE_ORANGE),
}
# Nearly every network uses these. Past Appendix F, a box names them, since their arrows would hide the others.
COMMON = ("F.4", "F.6")
BENDS = {("F.5", "3.1"): 0.15, ("F.7", "B.5"): -0.27}  # These arrows must pass other boxes.
BOX_WIDTH = 1.75


def lemma_of(module: str) -> str | None:
    return next((number for number, lemma in LEMMAS.items() if module.startswith(lemma.prefix)), None)


def uses() -> dict[str, list[str]]:
    """List, for each lemma, the others from whose modules it imports a function or a class."""
    found = {number: set() for number in LEMMAS}
    for path in Path(paper.__file__).parent.glob("*.py"):
        if user := lemma_of(path.stem):
            found[user] |= {lemma_of(module) for module in imported_siblings(path)} - {user}
    return {number: [other for other in LEMMAS if other in found[number]] for number in LEMMAS}


def imported_siblings(path: Path) -> list[str]:
    """Name the modules beside this one from which it takes more than a constant."""
    imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
    return [
        node.module
        for node in imports
        if node.level == 1 and node.module and not all(alias.name.isupper() for alias in node.names)
    ]


def bold(number: str) -> str:
    """Set a lemma's number in bold. A negative space undoes the one that follows punctuation."""
    return r"$\mathbf{" + number.replace(".", r".\!") + "}$"


def draw() -> Figure:
    chart = Chart(height=7.55)
    calculus = (
        f"{bold('F.1')}, {bold('F.2')} and {bold('F.3')} compose, carry and stack. All networks use them."
    )
    chart.box(calculus, (WIDTH / 2, 0.35), (WIDTH - 0.2, 0.45), PALE_BLUE)

    boxes = {}
    arrows = []
    for number, used in uses().items():
        lemma = LEMMAS[number]
        named = [] if number.startswith("F") else [other for other in used if other in COMMON]
        arrows += [(other, number) for other in used if other not in named]
        text = f"{bold(number)}  {lemma.caption}"
        if named:
            x, y = lemma.centre
            boxes[number] = chart.box(text + "\n", lemma.centre, (BOX_WIDTH, 0.55), lemma.colour)
            chart.text(f"with {' and '.join(named)}", (x, y + 0.12), color=GREY)
        else:
            boxes[number] = chart.box(text, lemma.centre, (BOX_WIDTH, 0.4), lemma.colour)
    for start, end in arrows:
        chart.arrow(boxes[start], boxes[end], BENDS.get((start, end), 0))
    return chart.figure
