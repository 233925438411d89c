"""Turn what a user gives `ChainDensity` into the cores of a tensor train, or say what is wrong with it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..costs import limits
from ..splines.trains import Core, Line, core_of_array, core_of_lines
from ..support.arguments import integer, real_array, shares
from ..support.messages import brief
from .spline_density import SplineDensity

Factor = SplineDensity | str | ArrayLike
"""The law of one coordinate: a spline, the name or the formula of a function, or a cubic spline's coefficients."""

_BYTES_A_COEFFICIENT = 32  # a core is held as given, normalised, padded and packed
_BYTES_AN_AXIS = 4000  # an allowance for the small arrays of one core


class Train(NamedTuple):
    """The cores of a train, their B-splines' degree, and the box (d, 2) on which they lie."""

    cores: list[Core]
    degree: int
    box: np.ndarray


def checked_cores(cores: Sequence[ArrayLike], degree: int) -> list[Core]:
    """Read the arrays that `ChainDensity` takes."""
    arrays = [real_array(f"cores[{a}]", core) for a, core in enumerate(_listed("cores", cores))]
    _require_memory(sum(array.size for array in arrays), len(arrays))
    rank = 1
    for a, array in enumerate(arrays):
        if array.ndim != 3 or not array.size:
            raise ValueError(
                f"cores[{a}] must have the shape (rank, B-splines, next rank), but its shape is {array.shape}"
            )
        if array.shape[0] != rank:
            neighbour = f"cores[{a - 1}] ends with the rank {rank}" if a else "the first rank must be 1"
            raise ValueError(
                f"cores[{a}] starts with the rank {array.shape[0]}, but {neighbour}; make the ranks match"
            )
        if array.shape[1] <= degree:
            raise ValueError(
                f"cores[{a}] has {array.shape[1]} B-splines, but the degree {degree} needs at least {degree + 1}; "
                "give more, or lower the degree"
            )
        _require_not_negative(f"cores[{a}]", array)
        rank = array.shape[2]
    if rank != 1:
        raise ValueError(
            f"the last core ends with the rank {rank}, but the last rank must be 1; sum over that index"
        )
    return [core_of_array(array, degree) for array in arrays]


def mixture_train(weights: ArrayLike, components: Sequence[Sequence[Factor]]) -> Train:
    """Make the train whose state is the component, which it keeps from the first axis to the last."""
    reader = _Reader()
    splines = [reader.splines("factors", factors) for factors in _listed("components", components)]
    probabilities = shares(weights, len(splines))
    d = len(splines[0])
    for number, component in enumerate(splines):
        if len(component) != d:
            raise ValueError(
                f"component {number} has {len(component)} factors, but the first has {d}; give each as many"
            )

    states = np.arange(len(splines))
    only_state = np.zeros_like(states)
    cores = []
    boxes = []
    for a, along_axis in enumerate(zip(*splines, strict=True)):
        laws, box = reader.side_by_side(along_axis)
        coefficients = laws.coefficients * (probabilities if a == 0 else 1)
        cores.append(
            laws.linking(states if a > 0 else only_state, states if a < d - 1 else only_state, coefficients)
        )
        boxes.append(box)
    return Train(cores, splines[0][0].degree, np.array(boxes))


def markov_train(start: ArrayLike, transition: ArrayLike, emissions: Sequence[Factor], d: int) -> Train:
    """Make the train whose link from i to j moves to the state j, and draws from that state's law."""
    d = integer("d", d, 1)
    reader = _Reader()
    splines = reader.splines("emissions", emissions)
    laws, box = reader.side_by_side(splines)
    count = len(splines)
    first = real_array("start", start)
    matrices = real_array("transition", transition)
    if first.shape != (count,) or matrices.shape not in ((count, count), (d - 1, count, count)):
        raise ValueError(
            f"with {count} emissions, start must have the shape ({count},), and transition ({count}, {count}) or "
            f"({d - 1}, {count}, {count}), but they have {first.shape} and {matrices.shape}"
        )
    links_a_step = np.count_nonzero(matrices, axis=(-2, -1)).max(initial=0)
    _require_memory(d * int(links_a_step) * len(laws.coefficients), d)

    later_steps = np.broadcast_to(_rows_of_sum_1("transition", matrices), (d - 1, count, count))
    cores = []
    for a, step in enumerate([_rows_of_sum_1("start", first)[None], *later_steps]):
        sources, targets = np.nonzero(step)
        coefficients = laws.coefficients[:, targets] * step[sources, targets]
        is_last = a == d - 1
        core = laws.linking(sources, np.zeros_like(targets) if is_last else targets, coefficients)
        cores.append(core._replace(shape=(len(step), 1 if is_last else count)))
    return Train(cores, splines[0].degree, np.tile(box, (d, 1)))


class _Reader:
    """Reads factors. Users repeat one along many axes, so each is made into a spline, and into a core, only once."""

    def __init__(self) -> None:
        self._splines: dict[Any, SplineDensity] = {}
        self._cores: dict[tuple[SplineDensity, ...], Core] = {}

    def splines(self, name: str, factors: Sequence[Factor]) -> list[SplineDensity]:
        """Read a list of factors."""
        return [self._spline(f"{name}[{a}]", factor) for a, factor in enumerate(_listed(name, factors))]

    def side_by_side(self, splines: Sequence[SplineDensity]) -> tuple[Core, np.ndarray]:
        """Return the core with a link for each of the splines, and the ends of the box that they share."""
        box = splines[0].box[0]
        for spline in splines:
            if not np.array_equal(spline.box[0], box):
                raise ValueError(
                    f"the laws of one coordinate lie on {box.tolist()} and on {spline.box[0].tolist()}; "
                    "give them the same box"
                )
        key = tuple(splines)
        if key not in self._cores:
            self._cores[key] = core_of_lines(
                [Line(spline.own_patches, spline.placement) for spline in splines]
            )
        return self._cores[key], box

    def _spline(self, name: str, factor: Factor) -> SplineDensity:
        if isinstance(factor, SplineDensity | str):
            key: Any = factor
        else:
            factor = real_array(f"{name}, which is no SplineDensity and no formula,", factor)
            key = factor.shape, factor.tobytes()
        if key not in self._splines:
            self._splines[key] = self._new_spline(name, factor)
        return self._splines[key]

    def _new_spline(self, name: str, factor: Factor) -> SplineDensity:
        try:
            if isinstance(factor, str):
                factor = SplineDensity.from_function(factor)
            spline = factor if isinstance(factor, SplineDensity) else SplineDensity(factor)
        except ValueError as error:
            raise ValueError(f"{name} is no spline: {error}") from None
        if spline.d != 1:
            raise ValueError(f"{name} has d = {spline.d}, but it must be the law of one coordinate")
        first = next(iter(self._splines.values()), spline)
        if spline.degree != first.degree:
            raise ValueError(
                f"{name} has the degree {spline.degree}, but an earlier one has {first.degree}; make the two equal"
            )
        return spline


def _listed(name: str, values: Any) -> list[Any]:
    """Return the entries of a list that must have some."""
    entries = list(values) if np.iterable(values) and not isinstance(values, str) else []
    if not entries:
        raise ValueError(f"{name} must be a list with at least one entry, but it is {brief(values)}")
    return entries


def _require_not_negative(name: str, values: np.ndarray) -> None:
    is_bad = ~(np.isfinite(values) & (values >= 0))
    if is_bad.any():
        where = np.argwhere(is_bad)[0].tolist()
        raise ValueError(
            f"{name}{where} is {values[tuple(where)]:.6g}, but every entry must be finite and not negative; "
            "clip them at 0"
        )


def _rows_of_sum_1(name: str, values: np.ndarray) -> np.ndarray:
    _require_not_negative(name, values)
    sums = values.sum(axis=-1, keepdims=True)
    if not sums.all():
        row = np.argwhere(sums == 0)[0, :-1].tolist()
        raise ValueError(
            f"{name}{row or ''} is all 0, but it holds probabilities; make at least one positive"
        )
    return values / sums


def _require_memory(coefficients: int, d: int) -> None:
    size = _BYTES_A_COEFFICIENT * coefficients + _BYTES_AN_AXIS * d
    limits.check_memory(size, f"a chain of {coefficients:,} coefficients", "use lower ranks, or fewer axes")
