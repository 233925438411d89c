"""A density learned from data, in the data's own units.

This file holds what a model is made of, and how it is sampled, saved and shown. `model_law` evaluates its law, and
`bands` chooses the spline that serves each time.
"""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from rich.table import Table

from ..diffusion.cut_mixture import Components, CutMixture
from ..diffusion.density import Density
from ..diffusion.frame import Frame
from ..diffusion.predictions import Quantity
from ..diffusion.schedule import Schedule
from ..diffusion.spline_density import SplineDensity
from ..diffusion.subspace import SubspaceDensity
from ..diffusion.tailed_spline import TailedSpline
from ..diffusion.times import ScheduleLike, schedule_until, usual_first_time, usual_last_time
from ..network.float32 import DType, checked_dtype
from ..sampling import sampler
from ..scores.network import ScoreNetwork
from ..support import storage
from ..support.arguments import real
from ..support.printing import Tabulated, facts_table
from .bands import BandedLaw
from .model_files import SavedModel
from .model_law import ModelLaw
from .spline_basis import DEGREE

# By default a network's first time is at most this, and its noise at most this share of the model's finest feature.
# Both are margins: an earlier time blurs less, and makes the network larger.
_LATEST_T_MIN = 1e-6
_NOISE_IN_A_FEATURE = 1 / 30
# A precision holds a network to eps only while eps times the noise is about this large.
_LEAST_ERROR_IN_PLACE = {"float64": 1e-12, "float32": 1e-6}
# Some schedules have far less noise at that time than beta = 1 has, which is this. Float32 cannot afford their margin.
_MOST_FLOAT32_NOISE = math.sqrt(2 * _LATEST_T_MIN)


@dataclass(frozen=True, eq=False)
class Model(ModelLaw, Tabulated):
    """A learned density, with its diffusion and its score at every time. `fit` makes one, and `load` reads one.

    Points are in the data's own units. The forward process runs in the cube's coordinates, so in the data's units
    ``x_t = c + m (x_0 - c) + sigma e``. Here c is the centre of `support`, and the normal noise e has half of that
    box's side as its deviation along each axis.

    Parameters
    ----------
    coefficients
        Those of each band's cubic spline on the cube. There is one band unless `fit` was asked for more. The list is
        empty if the model has no spline.
    starts
        The integral of beta from which each band is used, of shape (bands,). It is the time if beta is 1.
    frame
        The map from the data's units to the cube.
    report
        The columns, the method, the number of rows and of effective parameters, and the gaps from the data.
    components
        The model's normal laws on the cube, or None. The spline has the weight that they leave.
    limits
        The support that was stated, as (lo, hi) for each fitted coordinate. The density is 0 outside it.

    Examples
    --------
    >>> from bspline_nets import fit
    >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14), names=["length"])
    >>> model
    <Model of ['length'], from 1000 rows>
    >>> model.support
    array([[10., 14.]])
    """

    coefficients: Sequence[np.ndarray]
    starts: np.ndarray
    frame: Frame
    report: dict[str, Any]
    components: Components | None
    limits: np.ndarray

    @property
    def density(self) -> Density:
        """The learned law in the cube's coordinates, to which `frame` converts."""
        return self._bands[0]

    @cached_property
    def cube_law(self) -> Density:
        """The same law with its later bands, each of which serves its own times."""
        return BandedLaw(self._bands, self.starts, self.limits)

    @property
    def support(self) -> np.ndarray:
        """The box that is mapped to the cube: (lo, hi) for each column, or for each coordinate of a subspace.

        Its ends are the stated ones. Where none was stated it ends a little past the data, and only a tail goes on.
        """
        ends = self.frame.centre[:, None] + np.outer(self.frame.half_width, [-1, 1])
        return np.where(np.isfinite(self.limits), self.limits, ends[: len(self.limits)])

    def sample(
        self, n: int, rng: Any = None, steps: int | None = None, *, t: ArrayLike | None = None, **options: Any
    ) -> np.ndarray:
        """Draw points. They are exact, unless bands, ``steps`` or an option call for the reverse process.

        Parameters
        ----------
        n
            The number of points.
        rng
            A NumPy generator or a seed.
        steps
            The number of steps of the reverse process.
        t
            If given, the draws are exact ones of x_t, at one time or at (n,) of them.
        **options
            Further arguments of `bspline_nets.sample`, which runs that process. With t, only ``schedule`` applies.

        Returns
        -------
        numpy.ndarray
            Points in the data's units, of shape (n, d). Without t, they lie within a stated support.

        Raises
        ------
        ValueError
            If n is no whole number of at least 0, or if `bspline_nets.sample` refuses the steps or an option.
        TooCostly
            If the points would take more memory than `limits` allows.

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> model.sample(5, rng=0).shape
        (5, 1)
        """
        if t is not None:
            if steps is not None or set(options) - {"schedule"}:
                raise ValueError(
                    "draws at a time t are exact and take no steps; give only a schedule and rng with it"
                )
            return self.frame.from_cube(self.cube_law.sample(n, t, rng=rng, **options))
        is_exact = steps is None and not options and len(self.starts) == 1
        if is_exact:
            draws = self.frame.from_cube(self.density.sample(n, rng=rng))
        else:
            draws = sampler.sample(self, n, steps=steps, rng=rng, **options)
        if len(self.limits) != self.d:  # a subspace has no stated ends
            return draws
        # Rounding and the sampler's last noise can carry a draw just past a stated end.
        lo, hi = self.limits.T
        return np.clip(draws, lo, hi)

    def network(
        self,
        eps: float = 1e-3,
        t_min: float | None = None,
        t_max: float | None = None,
        schedule: ScheduleLike = None,
        quantity: Quantity = "score",
        dtype: DType = "float64",
        method: str | None = None,
    ) -> ScoreNetwork:
        """Build the compact ReLU network of `score`, or of another quantity that `predict` gives.

        Parameters
        ----------
        eps
            The bound on the network's error, as in `compact.score`. It refers to the cube's coordinates.
        t_min
            The first time. By default it is so early that the noise leaves the model's finest feature sharp.
        t_max
            The last time. By default it is 10, 1,000 under "edm", or where the schedule ends.
        schedule
            A `Schedule`, its name, or beta as a number or a formula. By default beta is 1.
        quantity, dtype, method
            As in `compact.score`.

        Returns
        -------
        ScoreNetwork
            It takes points and gives its quantity in the data's own units.

        Raises
        ------
        ValueError
            If an argument is invalid, or if the precision cannot hold the network to eps.
        TooCostly
            If the network would be past `limits`.

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> network = model.network(eps=0.01, t_min=0.1)
        >>> bool(abs(network.score([[13]], 1.0) - model.score([13], 1.0)).max() < 0.01)
        True
        """
        from ..lemmas.scores.request import ScoreRequest
        from .score_network import model_network  # a fit alone need not load the constructions

        if t_max is None:
            t_max = usual_last_time(schedule)
        if t_min is None:
            t_min = self._first_time(
                real("eps", eps, 0), schedule_until(schedule, t_max), checked_dtype(dtype)
            )
        given = ScoreRequest(self.density, eps, t_min, t_max, schedule, quantity, dtype)
        return model_network(given, self._bands, self.starts, self.frame, method)

    def save(self, path: str | os.PathLike) -> None:
        """Write an .npz file that `load` reads. An old file is replaced only once the new one is complete.

        Parameters
        ----------
        path
            The file's name, which is used as it is.

        Raises
        ------
        OSError
            If the file cannot be written.

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/model.npz")
        """
        with storage.replacing(path) as file:
            self.write(file)

    def write(self, file: BinaryIO) -> None:
        """Write what `save` does to a file that is already open.

        Parameters
        ----------
        file
            A binary file or buffer, which is left open.

        Examples
        --------
        >>> import io
        >>> from bspline_nets import fit
        >>> file = io.BytesIO()
        >>> fit(np.linspace(10, 14, 1000)).write(file)
        >>> file.getvalue()[:2]  # an .npz file is a zip archive
        b'PK'
        """
        saved = SavedModel(
            self.coefficients, self.starts, self.frame, self.report, self.components, self.limits
        )
        saved.write(file)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Model:
        """Rebuild a model from the entries of its file. `load` does that for a path.

        Parameters
        ----------
        arrays
            The entries by name, as `numpy.load` gives them.

        Returns
        -------
        Model
            The model that was saved.

        Raises
        ------
        ValueError
            If the entries are damaged, or belong to a newer version of the format.
        KeyError
            If an entry is missing.

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> import io
        >>> file = io.BytesIO()
        >>> model.write(file)
        >>> Model.from_arrays(np.load(io.BytesIO(file.getvalue())))
        <Model of ['column 1'], from 1000 rows>
        """
        model = cls(**SavedModel.read(arrays)._asdict())
        if any(model.limits.shape != (band.support_dimension, 2) for band in model._bands):
            raise ValueError("its parts differ in dimension")
        lo, hi = model.limits.T
        if not (lo < hi).all():
            raise ValueError("its support is empty")
        return model

    def record(self) -> dict[str, Any]:
        """Describe the model in values that JSON can hold.

        Returns
        -------
        dict
            The `report`, with the `support` added.

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> model.record()["support"]
        [[10.0, 14.0]]
        """
        return self.report | {"support": self.support.tolist()}

    def table(self) -> Table:
        """Lay out the `record` for a terminal or a notebook.

        Returns
        -------
        rich.table.Table
            It has a row for each fact.

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> model.table().row_count > 0
        True
        """
        return facts_table(self.record())

    def __repr__(self) -> str:
        return f"<Model of {self.report['columns']}, from {self.report.get('rows')} rows>"

    @cached_property
    def _bands(self) -> list[Density]:
        """Each band's law on the cube. A law with fewer coordinates than the data lies along the first ones."""
        splines = self.coefficients if self.coefficients else (None,)
        laws = [law_of(coefficients, self.components) for coefficients in splines]
        return [law if law.d == self.d else SubspaceDensity(law, np.eye(self.d, law.d)) for law in laws]

    def _first_time(self, eps: float, schedule: Schedule, dtype: DType) -> float:
        """Choose a network's t_min: early enough to keep the finest feature, as far as the precision allows."""
        tau = max(_NOISE_IN_A_FEATURE * self.density.finest_scale, _LEAST_ERROR_IN_PLACE[dtype] / eps)
        if dtype == "float32":
            return usual_first_time(schedule, math.log(min(tau, _MOST_FLOAT32_NOISE)))
        return min(_LATEST_T_MIN, usual_first_time(schedule, math.log(tau)))


def law_of(coefficients: np.ndarray | None, components: Components | None) -> Density:
    """Make the law on the cube: a spline, normal laws, or a spline that has such laws as its tails."""
    if coefficients is None:
        if components is None:
            raise ValueError("it has neither a spline nor normal laws")
        return CutMixture(components)
    spline = SplineDensity(coefficients, DEGREE)
    return spline if components is None else TailedSpline(spline, components)
