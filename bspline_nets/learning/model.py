"""A density learned from data, in the data's own units."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from rich.table import Table

from .. import __version__, storage
from ..arguments import point_array, points_or_line, real_array, time_array
from ..diffusion.density import Density, SplineDensity
from ..diffusion.frame import Frame
from ..diffusion.schedule import as_schedule
from ..diffusion.times import ScheduleLike
from ..printing import Tabulated, facts_table
from ..sampling import sampler
from ..score_networks import ScoreNetwork
from . import knots
from .preparation import binned
from .spline_fit import DEGREE

FORMAT, VERSION = "bspline_nets.model", 1
_LAST_BAND = 1.0  # the noise tau, in half-widths, from which one band serves


@dataclass(frozen=True, eq=False)
class Model(Tabulated):
    """What `fit` returns. Time is that of the forward process in the cube's coordinates.

    Attributes
    ----------
    coefficients
        Of each band's cubic spline on the cube. There is one band unless `fit` was asked for more.
    starts
        The integral of beta from which each band is used.
    report
        The columns, the number of rows and of effective parameters, and how the Newton solver converged.
    """

    coefficients: Sequence[np.ndarray]
    starts: np.ndarray
    frame: Frame
    report: dict[str, Any]

    @property
    def d(self) -> int:
        return len(self.frame.centre)

    @property
    def density(self) -> Density:
        """The learned law in the cube's coordinates; `frame` converts."""
        return self._bands[0]

    @property
    def support(self) -> np.ndarray:
        """(lo, hi) for each column, or for each coordinate of a subspace."""
        ends = self.frame.centre[:, None] + np.outer(self.frame.half_width, [-1, 1])
        return ends[: self.coefficients[0].ndim]

    def pdf(self, x: ArrayLike, t: ArrayLike = 0, schedule: ScheduleLike = None) -> np.ndarray:
        """The density (n,) at the points x, which are (n, d), or (n,) in one dimension."""
        return np.exp(self.logpdf(x, t, schedule))

    def logpdf(self, x: ArrayLike, t: ArrayLike = 0, schedule: ScheduleLike = None) -> np.ndarray:
        """The logarithm of `pdf`."""
        return self._diffused(self._on_cube(x), t, schedule)[0] - self.frame.log_volume

    def score(self, x: ArrayLike, t: ArrayLike = 0, schedule: ScheduleLike = None) -> np.ndarray:
        """The gradient (n, d) of `logpdf` in x."""
        return self.frame.gradient_from_cube(self.cube_score(self._on_cube(x), t, schedule))

    def cube_score(self, z: np.ndarray, t: ArrayLike, schedule: ScheduleLike = None) -> np.ndarray:
        """`score` in the cube's coordinates."""
        return self._diffused(point_array(z, self.d), t, schedule)[1]

    def sample(self, n: int, rng: Any = None, steps: int | None = None, **options: Any) -> np.ndarray:
        """Exact draws (n, d); through the reverse process if there are bands, ``steps``, or options of `sample`."""
        if steps is None and not options and len(self.starts) == 1:
            return self.frame.from_cube(self.density.sample(n, rng=rng))
        return sampler.sample(self, n, steps=steps, rng=rng, **options)

    def network(
        self, eps: float = 1e-3, t_min: float = 1e-6, t_max: float = 10, schedule: ScheduleLike = None
    ) -> ScoreNetwork:
        """The compact ReLU network of `score`, in the same units. Its error is at most eps in the cube's."""
        from ..statements import ScoreBound
        from .score_network import banded_network  # a fit alone need not load the constructions

        given = ScoreBound(self.density, eps, t_min, t_max, schedule)
        return banded_network(given, self._bands, self.starts, self.frame)

    def save(self, path: str | os.PathLike) -> None:
        """Write an .npz file, atomically."""
        with storage.replacing(path) as file:
            self.write(file)

    def write(self, file: BinaryIO) -> None:
        """`save` to a file that is already open."""
        report = np.frombuffer(json.dumps(self.report).encode(), np.uint8)
        arrays: dict[str, Any] = {
            "format": FORMAT,
            "version": VERSION,
            "report": report,
            "starts": self.starts,
        }
        arrays |= {f"coefficients_{band}": values for band, values in enumerate(self.coefficients)}
        np.savez_compressed(file, **arrays, **self.frame._asdict())

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Model":
        storage.check_version(arrays, VERSION)
        starts, report = real_array("starts", arrays["starts"]), dict(json.loads(arrays["report"].tobytes()))
        coefficients = [
            real_array("coefficients", arrays[f"coefficients_{band}"]) for band in range(len(starts))
        ]
        frame = Frame.checked(len(report["columns"]), *(arrays[name] for name in Frame._fields))
        model = cls(coefficients, starts, frame, report)
        if starts.ndim != 1 or starts[0] != 0 or not (np.diff(starts) > 0).all():
            raise ValueError("its bands do not follow each other")
        if {values.ndim for values in coefficients} != {min(coefficients[0].ndim, model.density.d)}:
            raise ValueError("its bands differ in dimension")
        return model

    def record(self) -> dict[str, Any]:
        """The report, with the support."""
        return self.report | {"support": self.support.tolist()}

    def table(self) -> Table:
        """`record`, for printing."""
        return facts_table(self.record())

    def __repr__(self) -> str:
        return f"<Model of {self.report['columns']}, from {self.report.get('rows')} rows>"

    @cached_property
    def _bands(self) -> list[Density]:
        splines = [SplineDensity(values, DEGREE) for values in self.coefficients]
        return [
            spline if spline.d == self.d else spline.on_subspace(np.eye(self.d, spline.d))
            for spline in splines
        ]

    def _on_cube(self, x: ArrayLike) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            z = self.frame.to_cube(points_or_line(x, self.d))
        return np.where(np.abs(z) <= 1 + 1e-12, np.clip(z, -1, 1), z)  # rounding must not push an end outside

    def _diffused(self, z: np.ndarray, t: ArrayLike, schedule: ScheduleLike) -> tuple[np.ndarray, np.ndarray]:
        integral = as_schedule(schedule).integral(time_array(t, len(z)))
        bands, log_p, score = (
            np.searchsorted(self.starts, integral, "right") - 1,
            np.empty(len(z)),
            np.empty_like(z),
        )
        for band in np.unique(bands):
            rows = np.broadcast_to(bands == band, len(z))
            log_p[rows], score[rows] = self._bands[band].diffuse(z[rows], integral[bands == band])
        return log_p, score


def fit(
    data: ArrayLike,
    support: Sequence | None = None,
    *,
    N: int | None = None,
    bands: bool = False,
    subspace: int | None = None,
    names: Sequence[str] | None = None,
) -> Model:
    """Minimise the score matching loss over spline coefficients, for data (n,) or (n, d) with d up to 3.

    Parameters
    ----------
    support
        (lo, hi) for each column. By default it reaches a little past the data.
    N
        The most coefficients, on uniform knots. By default the data chooses the knots.
    bands
        Whether later times get fits of their own, with fewer coefficients (Section 5.2).
    subspace
        The dimension of an affine subspace that holds the data (Section 6).

    Examples
    --------
    >>> model = fit(np.random.default_rng(0).uniform(10, 14, 100_000), support=[(10, 14)])
    >>> model.pdf([11, 13, 15]).round(2), model.report["converged"]
    (array([0.25, 0.25, 0.  ]), True)
    """
    x = points_or_line(data)
    names = [
        str(name)
        for name in (
            getattr(data, "columns", [f"column {a + 1}" for a in range(x.shape[1])])
            if names is None
            else names
        )
    ]
    if len(names) != x.shape[1]:
        raise ValueError(f"give one name for each of the {x.shape[1]} columns, not {names}")
    counts, frame, rounding, notes = binned(x, names, support, subspace)
    fits, taus = [knots.select(counts, N, rounding)], [0.0]
    tau = max(1 / fits[0].parameters ** (1 / counts.ndim), 2 / len(counts))  # half the mean cell
    while bands and tau < _LAST_BAND:
        fits.append(knots.for_band(counts, tau * len(counts) / 2))
        taus.append(tau)
        tau *= math.sqrt(2)
    report = {
        "columns": names,
        "rows": len(x),
        "bins": len(counts),
        "parameters": fits[0].parameters,
        "bands": len(fits),
    }
    report |= {"fits": sum(f.fits for f in fits), "most_newton_steps": max(f.most_steps for f in fits)}
    report |= {"converged": all(f.converged for f in fits), "notes": notes, "version": __version__}
    return Model([f.coefficients for f in fits], np.log1p(np.square(taus)) / 2, frame, report)
