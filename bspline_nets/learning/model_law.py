"""The questions that a fitted model answers about its law, in the data's own units.

The diffusion runs on the cube [-1, 1]^d. Each method converts its points to the cube, asks the `Density` there, and
converts the answer back.
"""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from ..diffusion.density import Density, require_line
from ..diffusion.frame import Frame
from ..diffusion.predictions import Quantity
from ..diffusion.scales import Scales
from ..diffusion.schedule import as_schedule
from ..diffusion.times import ScheduleLike
from ..scores.conversion import prediction_from_cube
from ..support.arguments import line_values, points_or_line, time_array


class ModelLaw(ABC):
    """The part of `Model` that evaluates its law. It needs only the law on the cube, and the frame that leads there.

    Examples
    --------
    >>> from bspline_nets import fit
    >>> isinstance(fit(np.linspace(10, 14, 1000)), ModelLaw)
    True
    """

    frame: Frame

    @property
    @abstractmethod
    def cube_law(self) -> Density:
        """The law in the cube's coordinates, at every time."""

    @property
    def d(self) -> int:
        """The number of the data's columns."""
        return len(self.frame.centre)

    def pdf(self, x: ArrayLike, t: ArrayLike = 0, schedule: ScheduleLike = None) -> np.ndarray:
        """Evaluate the density, or its diffusion at a later time.

        Parameters
        ----------
        x
            Points in the data's units, of shape (n, d), or (n,) in one dimension.
        t
            The time: a number, or one for each point, of shape (n,).
        schedule
            A `Schedule`, its name, or beta as a number or a formula. By default beta is 1.

        Returns
        -------
        numpy.ndarray
            The densities in the data's units, of shape (n,).

        Raises
        ------
        ValueError
            If a shape is wrong, the schedule is invalid, or t is outside its range. A model on a subspace needs t > 0.

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> model.pdf([11, 15]).round(2)
        array([0.25, 0.  ])
        """
        return np.exp(self.logpdf(x, t, schedule))

    def logpdf(self, x: ArrayLike, t: ArrayLike = 0, schedule: ScheduleLike = None) -> np.ndarray:
        """Evaluate the logarithm of `pdf`, even where that underflows.

        Parameters
        ----------
        x, t, schedule
            As for `pdf`: points (n, d) in the data's units, one time or (n,) of them, and the schedule.

        Returns
        -------
        numpy.ndarray
            The log-densities, of shape (n,). At t = 0 they are minus infinity outside a stated support.

        Raises
        ------
        ValueError
            In the same cases as `pdf`.

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> model.logpdf([11, 15]).round(1)
        array([-1.4, -inf])
        """
        return self.cube_law.logpdf(self._on_cube(x), t, schedule) - self.frame.log_volume

    def score(self, x: ArrayLike, t: ArrayLike = 0, schedule: ScheduleLike = None) -> np.ndarray:
        """Evaluate the gradient of `logpdf` in x.

        Parameters
        ----------
        x, t, schedule
            As for `pdf`: points (n, d) in the data's units, one time or (n,) of them, and the schedule.

        Returns
        -------
        numpy.ndarray
            The scores in the data's units, of shape (n, d).

        Raises
        ------
        ValueError
            In the same cases as `pdf`.

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> model.score([13], t=20).round(2)  # the law is by then normal, with mean 12 and deviation 2
        array([[-0.25]])
        """
        return self.frame.gradient_from_cube(self.cube_score(self._on_cube(x), t, schedule))

    def predict(
        self, x: ArrayLike, t: ArrayLike, schedule: ScheduleLike = None, quantity: Quantity = "score"
    ) -> np.ndarray:
        """Evaluate what a perfectly trained diffusion model would predict from ``x_t = c + m (x_0 - c) + sigma e``.

        Here c is the centre of `support`. The noise e is normal, and its deviation along each axis of that box is
        half of the box's side.

        Parameters
        ----------
        x, t, schedule
            As for `pdf`: points (n, d) in the data's units, one time or (n,) of them, and the schedule.
        quantity
            "score", or the mean given x_t of one of these: "noise" for e, "x0" for x_0, "v" for
            ``m e - sigma (x_0 - c)``, and "velocity" for dx_t/dt.

        Returns
        -------
        numpy.ndarray
            In the data's units, of shape (n, d).

        Raises
        ------
        ValueError
            In the same cases as `pdf`, or if the quantity is unknown.

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> model.predict([13], t=20, quantity="x0").round(2)  # only the mean is left
        array([[12.]])
        """
        on_cube = self.cube_law.predict(self._on_cube(x), t, schedule, quantity)
        return prediction_from_cube(self.frame, quantity, on_cube)

    def divergence(self, x: ArrayLike, t: ArrayLike = 0, schedule: ScheduleLike = None) -> np.ndarray:
        """Evaluate the divergence of `score`, which is the Laplacian of `logpdf` in x.

        Parameters
        ----------
        x, t, schedule
            As for `pdf`: points (n, d) in the data's units, one time or (n,) of them, and the schedule.

        Returns
        -------
        numpy.ndarray
            In the data's units, of shape (n,).

        Raises
        ------
        ValueError
            In the same cases as `pdf`.

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> model.divergence([13], t=20).round(2)  # the law is by then normal, with deviation 2
        array([-0.25])
        """
        z = self._on_cube(x)
        scales = as_schedule(schedule).scales(time_array(t, len(z)))
        # Each axis has its own unit, so the Hessian's diagonal is needed and not only its sum.
        total = np.zeros(len(z))
        for axis, half_width in enumerate(self.frame.half_width):
            along_axis = np.zeros(z.shape)
            along_axis[:, axis] = 1
            total += self.cube_law.denoise_slopes(z, scales, along_axis).score[:, axis] / half_width**2
        return total

    def cdf(self, x: ArrayLike, t: ArrayLike = 0, schedule: ScheduleLike = None) -> np.ndarray:
        """Evaluate the distribution function of a model with one column, or of its diffusion.

        Parameters
        ----------
        x
            Points in the data's units, of shape (n,) or (n, 1), or one number.
        t, schedule
            As for `pdf`: one time or (n,) of them, and the schedule.

        Returns
        -------
        numpy.ndarray
            The probability that x_t is at most x, of shape (n,).

        Raises
        ------
        ValueError
            In the same cases as `pdf`, or if d is not 1.

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> model.cdf([9, 11, 15]).round(2)
        array([0.  , 0.25, 1.  ])
        """
        law, direction = self._line("cdf")
        return law.cdf(direction * self._on_cube(line_values("x", x)), t, schedule)

    def ppf(self, q: ArrayLike, t: ArrayLike = 0, schedule: ScheduleLike = None) -> np.ndarray:
        """Evaluate the quantiles of a model with one column, or of its diffusion. This inverts `cdf`.

        Parameters
        ----------
        q
            Probabilities of shape (n,) or (n, 1), or one number.
        t, schedule
            As for `pdf`: one time or (n,) of them, and the schedule.

        Returns
        -------
        numpy.ndarray
            Points in the data's units, of shape (n,).

        Raises
        ------
        ValueError
            In the same cases as `cdf`, or if a probability is outside [0, 1].

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> model.ppf([0, 0.25, 1]).round(2)
        array([10., 11., 14.])
        """
        law, direction = self._line("ppf")
        z = direction * law.ppf(q, t, schedule)
        return self.frame.from_cube(z[:, None])[:, 0]

    def cube_score(self, z: np.ndarray, t: ArrayLike, schedule: ScheduleLike = None) -> np.ndarray:
        """Evaluate `score` in the cube's coordinates.

        Parameters
        ----------
        z
            Points in the cube's coordinates, of shape (n, d).
        t, schedule
            As for `pdf`.

        Returns
        -------
        numpy.ndarray
            The gradients in z, of shape (n, d).

        Raises
        ------
        ValueError
            In the same cases as `pdf`.

        Examples
        --------
        >>> from bspline_nets import fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> model.cube_score(np.array([[0.5]]), t=20).round(2)
        array([[-0.5]])
        """
        return self.cube_law.score(z, t, schedule)

    def cube_diffuse(self, z: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Evaluate the law of ``m z_0 + sigma noise``, where z_0 follows the model on the cube.

        Each point is served by the band that holds its ``scales.tau``.

        Parameters
        ----------
        z
            Points in the cube's coordinates, of shape (n, d).
        scales
            m and sigma, of shape (1,) for all points or (n,) for each.

        Returns
        -------
        log_p : numpy.ndarray
            The logarithm of the density in the cube's coordinates, of shape (n,).
        score : numpy.ndarray
            Its gradient in z, of shape (n, d).

        Raises
        ------
        ValueError
            If the model lies on a subspace, and a sigma is 0.

        Examples
        --------
        >>> from bspline_nets import Schedule, fit
        >>> model = fit(np.linspace(10, 14, 1000), support=(10, 14))
        >>> log_p, score = model.cube_diffuse(np.array([[0.5]]), Schedule(1).scales([20.0]))
        >>> np.exp(log_p).round(2), score.round(2)  # those of the standard normal law
        (array([0.35]), array([[-0.5]]))
        """
        return self.cube_law.diffuse(z, scales)

    def _on_cube(self, x: ArrayLike) -> np.ndarray:
        """Check a user's points, and convert them."""
        return self.frame.snap_to_cube(points_or_line(x, self.d))

    def _line(self, method: str) -> tuple[Density, float]:
        """Return the law on the cube, turned so that it runs the way that the data does, and that turn: 1 or -1."""
        require_line(self.d, method)
        direction = float(np.sign(self.frame.rotation[0, 0]))
        return (self.cube_law if direction > 0 else self.cube_law.rotated([[-1]])), direction
