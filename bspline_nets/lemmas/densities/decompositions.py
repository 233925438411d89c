"""Lemmas F.11, B.4 and B.6: how well N B-splines approximate a density, in L2."""

import math
from dataclasses import dataclass

import numpy as np

from ...costs import TooCostly
from ...diffusion.spline_density import SplineDensity
from ...diffusion.times import time_range
from ...splines.basis import MOST_DEGREE, gauss_panels, grid_points
from ...splines.smoothness import modulus_of_smoothness
from ...splines.targets import Function, besov_target
from ...support.arguments import integer, real
from ..claims import Measurement
from ..examples import most_terms, papers_delta, smoothness
from ..lemma import Lemma, claim
from ..parameters import degree, dimension
from ..scores.bounds import reexpansion_bound
from ..scores.cube import LongTimes
from ..shell import shell_width
from .restart_errors import error_after_diffusion, error_at_t_star

_NODES = 2**17  # of the rule for an L2 distance

# The seminorm is a supremum over steps. The examples are equally rough at all of them.
_SEMINORM_STEPS = (0.3, 0.03)

# A bound below this cannot be checked, as a spline's values carry float64's rounding.
_SPLINE_ROUNDING = 1e-14

_L2_ERROR = "L2 error"


def l2_distance(
    f: Function, g: Function, d: int, lo: float = -1, hi: float = 1, points: int = _NODES
) -> float:
    """Measure the L2 distance between two functions on [lo, hi]^d, at about this many points.

    It uses the two-point Gauss rule on an odd number of cells, so that no node lines up with a dyadic knot.
    """
    cells = int(points ** (1 / d)) // 2
    if cells % 2 == 0:
        cells += 1
    nodes, _ = gauss_panels(np.linspace(lo, hi, cells + 1), 2)
    x = grid_points([nodes] * d)
    return math.sqrt((hi - lo) ** d * np.mean((f(x) - g(x)) ** 2))


def _error_of(spline: SplineDensity, f: Function, lo: float = -1) -> float:
    """Measure a spline's distance from f on [lo, 1]^d, before it was scaled to mass 1."""
    return l2_distance(lambda x: spline.mass * spline.pdf(x), f, spline.d, lo)


@dataclass
class AdaptiveRate(Lemma):
    """Lemma F.11: N adaptive terms approximate a function of Besov smoothness s to N^(-s/d) times its seminorm."""

    number = "F.11"
    name = "from_function"
    has_constants = False

    s: float = smoothness(1.5)
    d: int = dimension(1)
    N: int = most_terms(512)
    l: int = degree(3)

    @claim("N B-splines fit a function of smoothness s to N^(-s/d) times its seminorm", quantity=_L2_ERROR)
    def error(self) -> Measurement:
        """Claim the rate, with the constant 1, for a function that is rough everywhere."""
        f = besov_target(self.s, self.d)
        if self.s >= self.l + 1:
            raise ValueError(f"the lemma needs s below the degree plus 1, but s = {self.s} and l = {self.l}")
        order = int(self.s) + 1  # of the differences in Definition 2.2
        seminorm = max(
            step**-self.s * modulus_of_smoothness(f, self.d, order, step) for step in _SEMINORM_STEPS
        )

        def spline_error(_: np.random.Generator) -> float:
            return _error_of(SplineDensity.from_function(f, self.d, self.N, self.l), f)

        return Measurement.of_number(spline_error, seminorm * self.N ** (-self.s / self.d), _NODES)


@dataclass
class BoundaryShell(Lemma):
    """Lemma B.4: a function that is smooth within a_0 = N^(delta - 1) of the faces is approximated better there.

    The example has d = 1, and is no smoother than the lemma assumes. It is a function of smoothness 3s + 2, plus one of
    smoothness s that fades out before that shell.
    """

    number = "B.4"
    name = "boundary"
    has_constants = False

    s: float = smoothness(1.0)
    delta: float = papers_delta()
    N: int = most_terms(64)
    l: int = degree(5)

    def __post_init__(self) -> None:
        self.s = real("s", self.s, 0)
        self.N = integer("N", self.N, 1)
        self.l = integer("the degree l", self.l, 0, MOST_DEGREE)
        self._shell_width = shell_width(self.N, 1, self.delta)

    @claim(
        "with a shell of its own, the cube is still fitted to N^-s", name="boundary cube", quantity=_L2_ERROR
    )
    def on_the_cube(self) -> Measurement:
        """Claim the usual rate on the whole cube."""
        return self._error_from(-1, self.l, self.N**-self.s)

    @claim(
        "next to a face, where it is smoother, the fit is right to N^-(3s+2)",
        name="boundary shell",
        quantity=_L2_ERROR,
    )
    def in_the_shell(self) -> Measurement:
        """Claim the faster rate in the shell, whose width the decomposition rounds down to a power of 2.

        Lemma F.11 gives that rate only for a degree above 3s + 1, so a lower l is raised.
        """
        exponent = 3 * self.s + 2
        dyadic_width = 2.0 ** math.floor(math.log2(self._shell_width))
        return self._error_from(1 - dyadic_width, max(self.l, math.floor(exponent)), self.N**-exponent)

    def example(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the example at points (n, 1)."""
        smooth = besov_target(3 * self.s + 2, seed=1)
        rough = besov_target(self.s)
        fading = np.maximum(0, 1 - self._shell_width - abs(x[:, 0])) ** (self.l + 1)
        return smooth(x) + rough(x) * fading

    def _error_from(self, lo: float, l: int, bound: float) -> Measurement:
        def spline_error(_: np.random.Generator) -> float:
            if l > MOST_DEGREE:
                raise TooCostly(
                    f"this rate needs the degree {l}, but a spline has at most {MOST_DEGREE}; lower s"
                )
            if bound < _SPLINE_ROUNDING:
                raise TooCostly("a spline's float64 values are too coarse for this bound; lower N or s")
            spline = SplineDensity.from_function(self.example, 1, self.N, l, boundary=self._shell_width)
            return _error_of(spline, self.example, lo)

        return Measurement.of_number(spline_error, bound, _NODES)


@dataclass
class Reexpansion(LongTimes):
    """Lemma B.6: at the time t*, p_t is smooth enough for B-splines on one level to stand for it.

    What the paper constructs here is the re-expansion inside Lemma B.7's network, and no network of its own.
    """

    number = "B.6"
    name = "reexpand"

    N: int = most_terms(16)
    l: int = degree(3)

    @claim(
        "B-splines give p at t* as well as Lemma B.7 needs; if printed, to N^(-(3s+5)/d) in L2",
        quantity="largest error in p from 2 t* on; if printed, L2 error at t*",
    )
    def error(self) -> Measurement:
        """Claim the distance between a quadrature's p_t and the re-expansion that the network uses."""
        restart = self.construct()
        _, t_max, schedule = time_range(self.t_min, self.t_max, self.beta)
        if self.printed:
            bound = reexpansion_bound(self.N, self.spline.d, self.s)
            return error_at_t_star(self.spline, restart, schedule, bound)
        return error_after_diffusion(self.spline, restart, schedule, t_max)
