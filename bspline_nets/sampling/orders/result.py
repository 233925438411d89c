"""What `convergence` returns: the numbers, their table and their picture."""

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from rich.console import Console, Group
from rich.text import Text

from ...support.fitted_table import WIDTH
from ...support.printing import Tabulated, table
from .fitting import local_orders

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The picture reaches this far under the least error, and leaves out a lower start, stop or floor.
_SHOWN_BELOW = 30


@dataclass(frozen=True, eq=False, repr=False)
class Convergence(Tabulated):
    """A sampler's errors against its number of steps. Each array has an entry for each number of steps.

    Attributes
    ----------
    name
        The sampler's.
    steps, calls
        The numbers of steps, and of calls of the model.
    error
        The steps' own error. They start from the exact law of their first noise, and are compared with the exact law of
        their last noise above 0.
    start
        How much the result changes when the steps start from the sampler's normal law instead.
    stop
        The error that the exact law of that last noise would leave. It is taken after any last step to sigma = 0.
    total
        The distance of the sampler's result from the data, with all three causes.
    floor
        The least ``error`` that can be told from rounding, or from the noise of draws.
    order
        The p in ``error = C / steps^p``, or None if there is no clear one.
    fitted
        Which entries that order rests on.
    distance, method
        What was measured, and how. With draws, ``start`` and ``stop`` are NaN.
    notes
        Sentences on the order, and on anything else that the numbers need.
    """

    name: str
    steps: np.ndarray
    calls: np.ndarray
    error: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    total: np.ndarray
    floor: np.ndarray
    order: float | None
    fitted: np.ndarray
    distance: str
    method: str
    notes: tuple[str, ...]

    def table(self) -> Group:
        """Lay out the errors, with the order between each row and the one above, and then the notes.

        Returns
        -------
        rich.console.Group
            What ``print`` and a notebook show.
        """
        orders = np.append(np.nan, local_orders(self.steps, self.error))
        columns = {
            "steps": map(str, self.steps),
            "calls": map(str, self.calls),
            "error": map(_distance_text, self.error),
            "order": ("-" if np.isnan(order) else f"{order:.2f}" for order in orders),
            "start": map(_distance_text, self.start),
            "stop": map(_distance_text, self.stop),
            "total": map(_distance_text, self.total),
            "floor": map(_distance_text, self.floor),
        }
        rows = table(list(columns), zip(*columns.values(), strict=True))
        return Group(Text(f"{self.name}: {self.distance}, {self.method}"), rows, *map(Text, self.notes))

    def __repr__(self) -> str:
        text = io.StringIO()
        Console(file=text, width=WIDTH, force_jupyter=False, color_system=None).print(self.table())
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def plot(self, ax: Axes | None = None, label: str | None = None, parts: bool = True) -> Axes:
        """Draw the error against the number of steps, with the fitted line. Several results may share one Axes.

        Parameters
        ----------
        ax
            The Axes to draw on. By default it is pyplot's current one.
        label
            The sampler's name in the legend.
        parts
            Whether to add the total, the start, the stop and the floor, where they are large enough to matter.

        Returns
        -------
        matplotlib.axes.Axes
            The same Axes, whose ``figure.savefig`` writes a file.
        """
        if ax is None:
            from matplotlib import pyplot  # late, as it is slow to import and chooses a backend

            ax = pyplot.gca()
        verdict = "no clear order" if self.order is None else f"order {self.order:.2f}"
        (points,) = ax.plot(self.steps, self.error, "o-", lw=0.8, label=f"{label or self.name}, {verdict}")
        colour = points.get_color()
        if self.order is not None:
            steps = self.steps[self.fitted]
            factor = np.exp(np.log(self.error[self.fitted] * steps**self.order).mean())
            ax.plot(steps, factor / steps**self.order, color=colour, lw=6, alpha=0.25)

        styles = {"total": "x-", "start": "--", "stop": "-.", "floor": ":"} if parts else {}
        for name, style in styles.items():
            values = getattr(self, name)
            shown = np.where(values * _SHOWN_BELOW > self.error.min(), values, np.nan)
            if not np.isnan(shown).all():
                ax.plot(self.steps, shown, style, color=colour, lw=1, alpha=0.6, label=name)
        ax.set(xscale="log", yscale="log", xlabel="steps", ylabel=self.distance)
        ax.legend(loc="lower left", fontsize="small")
        return ax


def _distance_text(value: float) -> str:
    """Write three digits and an exponent, so that a column's sizes can be compared at a glance."""
    return "-" if np.isnan(value) else f"{value:.2e}"
