"""Bound the rounding of one leaf, given a range and an error for each input.

The exact pass and the float64 pass both compute each neuron as ``ratio * (z - kink)``, with or without a ReLU, up to a
small *noise*. A sum's terms that read the neurons of one earlier sum are a *run*, which is a piecewise-linear function
of that earlier sum. Its slope is far less than the triangle inequality gives, since a sawtooth's two neurons cancel.

1. Forwards, find the range of every sum in both passes, the noise that it takes in, and the range of each run's slope.
2. Backwards, multiply the slopes to get the range of each sum's *gain*: its effect on an output.
3. The output's error is at most the total of |gain| times noise.
"""

from typing import NamedTuple

import numpy as np

from ....support.compilation import inlined, kernel
from .outward import EMPTY, Interval, above, add, below, hull, intersection, magnitude, multiply, point
from .sums import Sums

# What is known of an input or an output is three numbers, in these columns.
LEAST, GREATEST, ERROR = range(3)

# A rounding's relative error is at most 2^-53. The last factor covers products of roundings in a sum of up to 2^32
# terms, and the rounding of the noise's own formula.
_UNIT = 2.0**-53 * (1 + 2.0**-18)
# A term is rounded once for each addition, and at most this many times besides: as a weight, as a product, and by the
# division in `sums`, which counts once in each pass.
_OTHER_ROUNDINGS = 4
_TINY = 2.0**-960  # A unit of this is more than an underflow can lose.
_HUGE = 2.0**960  # No sum of 2^32 numbers below this can overflow.


class _Known(NamedTuple):
    """What is known in one call of a leaf. An interval takes a row of two columns."""

    # These have a row for each neuron.
    value: np.ndarray
    noise: np.ndarray
    neuron_gain: np.ndarray
    # These have a row for each sum.
    range: np.ndarray
    taken_in: np.ndarray  # This bounds its sources' weighted noise, or an input's error.
    gain: np.ndarray
    # This has a row for each term. A run's slope is at its first term, and the other rows are 0.
    slope: np.ndarray


@kernel(nogil=True)
def through_leaf(sums: Sums, inputs: np.ndarray, together: int) -> np.ndarray:
    """Map the bounds (calls, inputs, 3) on a leaf's inputs to the bounds (calls, outputs, 3) on its outputs.

    Each backward pass serves ``together`` outputs, and bounds the total of their errors. If any value may overflow, all
    the results are infinite.
    """
    n_neurons = len(sums.ratio)
    n_sums = len(sums.start) - 1
    known = _Known(
        np.empty((n_neurons, 2)),
        np.empty(n_neurons),
        np.empty((n_neurons, 2)),
        np.empty((n_sums, 2)),
        np.empty(n_sums),
        np.empty((n_sums, 2)),
        np.empty((len(sums.source), 2)),
    )
    n_outputs = len(sums.outputs)
    results = np.empty((len(inputs), n_outputs, 3))
    for call in range(len(inputs)):
        if not _forwards(sums, known, inputs, call):
            results.fill(np.inf)
            return results
        for first in range(0, n_outputs, together):
            last = min(first + together, n_outputs)
            inherited = _backwards(sums, known, first, last)
            for output in range(first, last):
                neuron = sums.outputs[output]
                lo, hi = _get(known.value, neuron)
                results[call, output, LEAST] = lo
                results[call, output, GREATEST] = hi
                # Both passes are in the range, so its width bounds the error too.
                results[call, output, ERROR] = above(min(inherited + known.noise[neuron], hi - lo))
    return results


@inlined
def _get(intervals: np.ndarray, row: int) -> Interval:
    return intervals[row, 0], intervals[row, 1]


@inlined
def _put(intervals: np.ndarray, row: int, interval: Interval) -> None:
    intervals[row, 0] = interval[0]
    intervals[row, 1] = interval[1]


@inlined
def _add_to(intervals: np.ndarray, row: int, interval: Interval) -> None:
    _put(intervals, row, add(_get(intervals, row), interval))


@inlined
def _is_on_after(sums: Sums, neuron: int, z: float) -> bool:
    """Return whether a neuron passes its sum on just above z."""
    is_past_kink = sums.kink[neuron] <= z
    return not sums.relu[neuron] or is_past_kink == (sums.ratio[neuron] > 0)


@inlined
def _is_zero(interval: Interval) -> bool:
    return interval[0] == 0 and interval[1] == 0


@inlined
def _is_moderate(interval: Interval) -> bool:
    """Return whether both ends are far from overflow, which NaN is not."""
    return abs(interval[0]) < _HUGE and abs(interval[1]) < _HUGE


@inlined
def _forwards(sums: Sums, known: _Known, inputs: np.ndarray, call: int) -> bool:
    """Fill in all that is known but the gains. Return False if a value may overflow."""
    n_inputs = inputs.shape[1]
    for i in range(n_inputs):
        given = (inputs[call, i, LEAST], inputs[call, i, GREATEST])
        if not _is_moderate(given):
            return False
        _put(known.range, i, given)
        _put(known.value, i, given)
        known.taken_in[i] = inputs[call, i, ERROR]
        known.noise[i] = 0.0
    for k in range(n_inputs, len(known.range)):
        size, n_terms = _bound_sum(sums, known, k)
        if not size < _HUGE:
            return False
        for neuron in range(sums.first_neuron[k], sums.first_neuron[k + 1]):
            if not _bound_neuron(sums, known, neuron, size, n_terms):
                return False
    return True


@inlined
def _bound_sum(sums: Sums, known: _Known, k: int) -> tuple[float, int]:
    """Fill in sum k's range, noise and slopes. Return its terms' total size, and how many can be other than 0."""
    total = point(0.0)
    taken_in = 0.0
    size = 0.0
    n_terms = 0
    e = sums.start[k]
    while e < sums.start[k + 1]:
        begin = e
        earlier = sums.reads[sums.source[e]]
        is_alive = False
        while e < sums.start[k + 1] and sums.reads[sums.source[e]] == earlier:
            _put(known.slope, e, point(0.0))
            lo, hi = _get(known.value, sums.source[e])
            if not _is_zero((lo, hi)):
                is_alive = True
                weight = abs(sums.weight[e])
                taken_in = above(taken_in + above(weight * known.noise[sums.source[e]]))
                # A plain pass reads a leaf's input y as two terms, relu(y) and relu(-y).
                size += (weight + _TINY) * (max(hi, 0.0) + max(-lo, 0.0)) + _TINY
                n_terms += int(hi > 0) + int(lo < 0)
            e += 1
        if is_alive:
            values, slopes = _bound_run(sums, begin, e, _get(known.range, earlier))
            total = add(total, values)
            _put(known.slope, begin, slopes)
    _put(known.range, k, add(total, (-taken_in, taken_in)))
    known.taken_in[k] = taken_in
    return size, n_terms


@inlined
def _bound_run(sums: Sums, begin: int, end: int, z_range: Interval) -> tuple[Interval, Interval]:
    """Enclose a run's values and slopes on a range of z, by walking from kink to kink."""
    z, z_end = z_range
    value = point(0.0)
    slope = point(0.0)
    for e in range(begin, end):
        neuron = sums.source[e]
        if _is_on_after(sums, neuron, z):
            own_slope = multiply(point(sums.weight[e]), point(sums.ratio[neuron]))
            slope = add(slope, own_slope)
            value = add(value, multiply(own_slope, add(point(z), point(-sums.kink[neuron]))))

    values = value
    slopes = EMPTY
    for e in range(begin, end):
        neuron = sums.source[e]
        kink = sums.kink[neuron]
        if not (sums.relu[neuron] and z_range[0] < kink < z_end):
            continue
        if kink > z:  # Between equal kinks there is no piece.
            value = add(value, multiply(slope, add(point(kink), point(-z))))
            values = hull(values, value)
            slopes = hull(slopes, slope)
            z = kink
        slope = add(slope, multiply(point(sums.weight[e]), point(abs(sums.ratio[neuron]))))
    value = add(value, multiply(slope, add(point(z_end), point(-z))))
    return hull(values, value), hull(slopes, slope)


@inlined
def _bound_neuron(sums: Sums, known: _Known, neuron: int, size: float, n_terms: int) -> bool:
    """Fill in a neuron's value and noise. Return False if it, or a later step of this analysis, may overflow."""
    ratio = sums.ratio[neuron]
    kink = sums.kink[neuron]
    z_range = _get(known.range, sums.reads[neuron])
    own_size = abs(ratio) * (size + abs(kink) + _TINY) + _TINY
    value = multiply(point(ratio), add(z_range, point(-kink)))
    if not (
        own_size < _HUGE and _is_moderate(z_range) and _is_moderate((ratio, kink)) and _is_moderate(value)
    ):
        return False

    additions = n_terms - int(kink == 0)
    roundings = max(additions, 1) if sums.only_adds[neuron] else additions + _OTHER_ROUNDINGS
    noise = above(roundings * _UNIT * own_size)
    lo = below(value[0] - noise)
    hi = above(value[1] + noise)
    if sums.relu[neuron]:
        lo = max(lo, 0.0)
        hi = max(hi, 0.0)
    _put(known.value, neuron, (lo, hi))
    known.noise[neuron] = noise
    return True


@inlined
def _backwards(sums: Sums, known: _Known, first: int, last: int) -> float:
    """Bound the total error that the outputs from ``first`` up to ``last`` inherit from their sums."""
    for neuron in range(len(known.neuron_gain)):
        _put(known.neuron_gain, neuron, point(0.0))
    for k in range(len(known.gain)):
        _put(known.gain, k, point(0.0))
    for output in range(first, last):
        neuron = sums.outputs[output]
        # With either sign for each further output, the gains cover the total of the absolute errors.
        seed = point(1.0) if output == first else (-1.0, 1.0)
        _put(known.neuron_gain, neuron, seed)
        _add_to(known.gain, sums.reads[neuron], multiply(point(sums.ratio[neuron]), seed))

    error = 0.0
    for k in range(len(known.gain) - 1, -1, -1):
        by_runs = _get(known.gain, k)
        if _is_zero(by_runs):
            continue
        by_pieces = _gain_by_pieces(sums, known, k)
        if not (_is_moderate(by_runs) and _is_moderate(by_pieces)):
            return np.inf
        gain = intersection(by_runs, by_pieces)
        error = above(error + above(magnitude(gain) * known.taken_in[k]))
        for e in range(sums.start[k], sums.start[k + 1]):
            source = sums.source[e]
            _add_to(known.neuron_gain, source, multiply(point(sums.weight[e]), gain))
            slope = _get(known.slope, e)
            if not _is_zero(slope):
                _add_to(known.gain, sums.reads[source], multiply(slope, gain))
    return error


@inlined
def _gain_by_pieces(sums: Sums, known: _Known, k: int) -> Interval:
    """Enclose sum k's gain from those of its neurons. This way knows that relu(z) and relu(-z) are never both on."""
    z, z_end = _get(known.range, k)
    neurons = range(sums.first_neuron[k], sums.first_neuron[k + 1])
    gain = point(0.0)
    for neuron in neurons:
        share = multiply(point(sums.ratio[neuron]), _get(known.neuron_gain, neuron))
        if not _is_moderate(share):
            return -np.inf, np.inf
        if _is_on_after(sums, neuron, z):
            gain = add(gain, share)

    gains = EMPTY
    for neuron in neurons:
        kink = sums.kink[neuron]
        if not (sums.relu[neuron] and known.range[k, 0] < kink < z_end):
            continue
        if kink > z:
            gains = hull(gains, gain)
            z = kink
        share = multiply(point(sums.ratio[neuron]), _get(known.neuron_gain, neuron))
        # To take out a share that was added before, each of its ends is subtracted from the same end of the total.
        gain = add(gain, share if sums.ratio[neuron] > 0 else (-share[0], -share[1]))
    return hull(gains, gain)
