"""A small, coarse run of the reverse process, which tells where the data lies and at which scales it has detail.

A score does not say how large its data is, so no time range or step size suits every score. The pilot asks the score
itself. It follows a cloud of points from pure noise down to the data, and at each noise tau it measures two things.

- The response is the matrix ``G = I + sigma^2 grad score``. By Tweedie's formula, G tau^2 is the covariance of x_0
  given x_t. So G is near 0 while the noise hides the data, and near I once the data is smooth on the noise's scale.
- The departure is the score's distance from that of the normal law from which a sampler starts.

The pilot's random numbers are fixed, so its result depends on the score alone.
"""

import math
from typing import NamedTuple

import numpy as np

from ..diffusion.schedule import as_schedule
from ..scores.adapter import Score
from ..scores.process import normal_deviation
from .steps import ancestral_factors

# Any callable is taken to work between these values of log tau. The default schedule has them at t = 1e-6 and t = 8.
LEAST_USUAL_LOG_TAU, MOST_USUAL_LOG_TAU = as_schedule(None).log_tau([1e-6, 8]).tolist()
# Noise below this share of a point's size is lost in rounding. It is 32 times float64's spacing at 1.
LOST_IN_ROUNDING = 2.0**-47

# The cloud's size and its step in log tau. Both are choices, which trade calls of the score for steadier readings.
_POINTS = 512
_STRIDE = 1 / 3
_SHORTEST_RUN = _STRIDE / 1000  # in log tau, so that there are two readings even if t_min is very late
# A last resort, for data that never resolves, such as an atom at 0; tau is 4e-31 there.
_LEAST_LOG_TAU = -70.0

# The start is sought in steps of 1 from the most usual log tau up to 40. There tau is 2e17, and so data of any size up
# to 1e14 departs by less than _NORMAL.
_SCANNED_LOG_TAUS = as_schedule(None).log_tau(np.arange(8.0, 41.0))
_SCAN_POINTS = 32  # few will do, as only the departure's order of magnitude matters
_NORMAL = 1e-3  # the departure below which p_t counts as normal
_SPARE_SCANS = 2  # a margin past the last noise at which it does not
# A network's own error leaves a departure at every noise. Only this multiple of the last one is put down to the data.
OWN_ERROR_MARGIN = 2

# Without a t_min, the run ends once all of these hold. They are choices: less blurs less, and takes more steps.
_UNRESOLVED = 0.002  # the most by which the response falls short of its limit, as a share of that
_NOISE_IN_SPREAD = 0.0025  # the most noise, as a share of the data's largest deviation along an axis
# The same for a density's finest scale; the response shows what less noise still blurs.
_NOISE_IN_DETAIL = 0.1
_AXES_ALLOWED_FOR = 3  # on so many axes, those rules blur about as much mass as the default steps misplace


class Pilot(NamedTuple):
    """What the run saw. The first four fields have an entry for each reading, from the most noise to the least.

    Attributes
    ----------
    log_tau
        Where each reading was taken.
    response
        The mean eigenvalue of G over the cloud.
    unevenness
        The root mean square of G less that mean, in Frobenius's norm. A Gaussian step is exact where this is 0.
    departure
        The root mean square of ``s score + x / s``, for ``s^2 = m^2 + sigma^2``. It is 0 if p_t is N(0, s^2 I).
    mean
        The data's mean, of shape (d,).
    variance
        The data's variance, summed over the axes.
    spread
        The data's deviation in its widest direction.
    """

    log_tau: np.ndarray
    response: np.ndarray
    unevenness: np.ndarray
    departure: np.ndarray
    mean: np.ndarray
    variance: float
    spread: float

    @property
    def least_log_tau(self) -> float:
        """Where the run ended: at the score's t_min, or else where the data was resolved."""
        return float(self.log_tau[-1])

    @property
    def most_log_tau(self) -> float:
        """Where the run started: where p_t is normal, or else at the score's last time."""
        return float(self.log_tau[0])


class _Reading(NamedTuple):
    """One entry of each of `Pilot`'s first four fields."""

    log_tau: float
    response: float
    unevenness: float
    departure: float


def run_pilot(score: Score, d: int) -> Pilot:
    """Run from where p_t is normal down to the score's t_min, or without one until the data is resolved."""
    least, _ = score.log_tau_range()
    if least == -math.inf:
        least = _LEAST_LOG_TAU
    log_tau = max(_normal_log_tau(score, d), least + _SHORTEST_RUN)

    rng = np.random.default_rng(0)
    directions = _directions(d, rng)
    x = normal_deviation(score.scales_at(log_tau)) * rng.standard_normal(directions.shape)
    readings: list[_Reading] = []
    is_resolved = False
    while True:
        try:
            values, reading = _read(score, x, directions, log_tau)
        except ValueError:
            may_end_here = score.t_min is None and log_tau < LEAST_USUAL_LOG_TAU
            if readings and may_end_here:
                break  # a callable need not work below the usual noise
            raise
        readings.append(reading)
        data = x / score.scales_at(log_tau).m
        if score.t_min is None and not is_resolved and _is_resolved(score, reading, data):
            is_resolved = True
            least = max(least, _last_log_tau(log_tau, data))
        if log_tau <= least:
            break

        next_log_tau = max(log_tau - _STRIDE, least)
        step = ancestral_factors(score.schedule, np.array([log_tau, next_log_tau]), reading.response)
        x = step.gain * x + step.push * values + step.noise * rng.standard_normal(x.shape)
        log_tau = next_log_tau
    return _summary(readings, data)


def _summary(readings: list[_Reading], data: np.ndarray) -> Pilot:
    """Gather the readings, and describe the data by the last cloud."""
    log_tau, response, unevenness, departure = np.transpose(readings)
    mean = data.mean(axis=0)
    variance = float(data.var(axis=0).sum())
    spread = float(np.linalg.norm(data - mean, 2)) / math.sqrt(len(data))  # by the largest singular value
    return Pilot(log_tau, response, unevenness, departure, mean, variance, spread)


def _directions(d: int, rng: np.random.Generator) -> np.ndarray:
    """Draw a unit vector for each point. They form whole bases, so a constant G's mean eigenvalue comes out exactly."""
    columns, _ = np.linalg.qr(rng.standard_normal((d, min(d, _POINTS))))
    basis = columns.T
    directions = np.tile(basis, (_POINTS // len(basis), 1))
    signs = rng.choice([-1, 1], (len(directions), 1))
    return directions * signs


def _normal_log_tau(score: Score, d: int) -> float:
    """Find a log tau from which on p_t is normal, or else the last that may be used.

    The search runs to the end, because a far mode of little mass shows only at the noise that brings it near.
    """
    last = _SCANNED_LOG_TAUS[-1]
    if score.exact is None:
        _, most = score.log_tau_range()
        last = min(most, last)

    z = np.random.default_rng(1).standard_normal((_SCAN_POINTS, d))
    departures = []
    for i, log_tau in enumerate(_SCANNED_LOG_TAUS[last > _SCANNED_LOG_TAUS]):
        deviation = normal_deviation(score.scales_at(log_tau))
        x = deviation * z
        try:
            with np.errstate(all="ignore"):
                departures.append(_departure(x, score.at_log_tau(x, log_tau), deviation))
        except ValueError:  # a callable need not work past the usual noise
            last = _SCANNED_LOG_TAUS[max(i - 1, 0)]
            break

    first_normal = 0
    for i, departure in enumerate(departures):
        if departure > max(_NORMAL, OWN_ERROR_MARGIN * departures[-1]):
            first_normal = min(i + _SPARE_SCANS, len(_SCANNED_LOG_TAUS) - 1)
    return float(min(last, _SCANNED_LOG_TAUS[first_normal]))


def _read(score: Score, x: np.ndarray, directions: np.ndarray, log_tau: float) -> tuple[np.ndarray, _Reading]:
    """Return the score at the cloud's points, and a reading.

    A ReLU network's slope is noisy, so the score's gradient is taken from its change over half of sigma.
    """
    scales = score.scales_at(log_tau)
    sigma = scales.sigma
    with np.errstate(all="ignore"):
        both = score.at_log_tau(np.vstack([x, x + sigma / 2 * directions]), log_tau)
    values, moved = np.split(both, 2)

    # G v = v + sigma^2 (moved - values) / (sigma / 2), for each point's direction v.
    images = directions + 2 * sigma * (moved - values)
    response = float(np.clip((images * directions).sum(axis=1).mean(), 0, 1))
    # A matrix's squared Frobenius norm is d times the mean of its squared images of random unit vectors.
    unevenness = math.sqrt(x.shape[1]) * _root_mean_square(images - response * directions)
    departure = _departure(x, values, normal_deviation(scales))
    return values, _Reading(log_tau, response, unevenness, departure)


def _departure(x: np.ndarray, values: np.ndarray, deviation: np.ndarray) -> float:
    """Measure how far a score's values are from those of N(0, deviation^2 I), in units that make that law standard."""
    return _root_mean_square(deviation * values + x / deviation)


def _is_resolved(score: Score, reading: _Reading, data: np.ndarray) -> bool:
    """Tell whether less noise would show no more of the data."""
    tau = math.exp(reading.log_tau)
    if tau <= LOST_IN_ROUNDING * np.abs(data).max():
        return True
    full_response = 1.0
    most_noise = _NOISE_IN_SPREAD * data.std(axis=0).max()
    if score.exact:  # a density knows of its subspace, and of detail that the cloud could miss
        density = score.exact.density
        full_response = density.support_dimension / density.d
        most_noise = min(most_noise, _NOISE_IN_DETAIL * density.finest_scale)
    return bool(tau <= most_noise and reading.response >= (1 - _UNRESOLVED) * full_response)


def _last_log_tau(resolved: float, data: np.ndarray) -> float:
    """Go on from the noise that resolves an average axis to the one that resolves a whole point.

    Each axis's edges lose mass in proportion to tau, and a point is wrong if any one of its coordinates is. The cloud
    is too small to show so little mass.
    """
    shrinking = max(data.shape[1] / _AXES_ALLOWED_FOR, 1)
    rounding = LOST_IN_ROUNDING * np.abs(data).max()
    if shrinking == 1 or math.exp(resolved) <= rounding:
        return resolved
    return math.log(max(math.exp(resolved) / shrinking, rounding))


def _root_mean_square(rows: np.ndarray) -> float:
    return math.sqrt(np.mean((rows**2).sum(axis=1)))
