"""The base of every lemma's record, and the three marks that describe one: `parameter`, `claim` and `builds`."""

import copy
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..diffusion.processes.names import name_in, named
from ..network.core import Network
from ..network.graph import Node
from ..network.record import DEFAULT_TOLERANCE, BuildRecord
from .claims import LARGEST_ERROR, Orders
from .construction import Construction, Family

Domain = tuple[tuple[float, float], ...]

# A call of a network may round by this share of eps. Every error budget leaves that much unused.
_ROUNDING_SHARE = 100


class Parameter(NamedTuple):
    """What the commands know of one field of a record. See `parameter`."""

    help: str
    example: Any
    compact_example: Any
    paper_only: bool


class ClaimLabel(NamedTuple):
    """What the table of claims shows for one method of a record. See `claim`."""

    statement: str
    name: str | None
    number: str | None
    quantity: str


def parameter(help: str, example: Any, *, compact: Any = None, paper_only: bool = False) -> Any:
    """Declare a field of a record, which also becomes an option of the commands.

    Parameters
    ----------
    help
        One sentence for ``--help``.
    example
        Its value in the default row of ``verify``. The option takes values of the same type, so write 2.0 for a
        float and [2] for a list of integers. None stands for an optional float.
    compact
        Its value in the compact network's default row, if that differs.
    paper_only
        Whether it means nothing to the compact network.
    """
    described = Parameter(help, example, example if compact is None else compact, paper_only)
    return field(default_factory=lambda: copy.copy(example), metadata={"parameter": described})


def claim[Function: Callable[..., Any]](
    statement: str, *, name: str | None = None, number: str | None = None, quantity: str = LARGEST_ERROR
) -> Callable[[Function], Function]:
    """Mark a method of a record that returns a `Check` or a `Measurement`. Each becomes a row of ``verify``.

    Parameters
    ----------
    statement
        What is claimed, in a few words.
    name
        The row's name, if the record has several claims. Its first word is what a user types to choose it.
    number
        The lemma's number, if it is not the record's.
    quantity
        What the row's number is, in a few words, such as "largest ratio to the bound".
    """

    def mark(method: Function) -> Function:
        method.claim_label = ClaimLabel(statement, name, number, quantity)  # type: ignore[attr-defined]
        return method

    return mark


CONSTRUCTORS: dict[tuple[type[Lemma], Family], Callable[..., Any]] = {}


def builds[Function: Callable[..., Any]](
    family: Family, *records: type[Lemma]
) -> Callable[[Function], Function]:
    """Mark the function that builds these records' network, in the package "paper" or "compact".

    The commands call it with the record's attribute of the same name for each of its parameters.
    """

    def register(constructor: Function) -> Function:
        place = f"{constructor.__module__}.{constructor.__name__}"
        if place.split(".")[1] != family:
            raise TypeError(
                f'{place} is marked @builds("{family}"), but it is in another package; name its own'
            )
        for record in records:
            earlier = CONSTRUCTORS.get((record, family), constructor)
            if f"{earlier.__module__}.{earlier.__name__}" != place:
                raise TypeError(f"{place} and {earlier.__name__} both build {record.__name__}; mark only one")
            CONSTRUCTORS[record, family] = constructor
        return constructor

    return register


@dataclass
class Lemma:
    """A lemma at given values of its parameters.

    A record is a dataclass. It sets `number` and `name`, declares each field with `parameter`, checks the fields in
    ``__post_init__``, and marks its claims with `claim`. If the lemma has a network, it also gives the `domain`.
    """

    number: ClassVar[str]  # as in the paper, such as "F.10"
    name: ClassVar[str]  # of the function that builds the network
    orders: ClassVar[Orders | None] = None  # for `count` to set beside the sizes
    has_constants: ClassVar[bool] = True  # whether the printed and the least network can differ
    more_examples: ClassVar[Sequence[Mapping[str, Any]]] = ()  # further default rows, by what differs in them

    construction: Construction = field(default=Construction.LEAST, kw_only=True)

    @property
    def printed(self) -> bool:
        """Whether the proof's own constants were asked for."""
        return self.construction is Construction.PRINTED

    @property
    def compact(self) -> bool:
        """Whether the compact network was asked for."""
        return self.construction is Construction.COMPACT

    @property
    def constants(self) -> str:
        """The argument of that name for a construction in `bn.paper`."""
        return self.construction.value

    def domain(self) -> Domain:
        """Give, for each input of the network, the interval on which its bound holds."""
        raise ValueError(
            f"the record {type(self).__name__} gives no domain for its network; define domain() in it"
        )

    def network(self, graph: Node, float64_radius: float = 0, **facts: Any) -> Network:
        """Wrap a graph as a network that records this lemma, so that a saved copy can be checked against it.

        `BuildRecord` explains ``float64_radius``. Any further facts are recorded beside the parameters.
        """
        saved = self.saved_parameters() | facts
        if self.has_constants and not self.compact:
            saved["constants"] = self.constants
        name = f"{self.construction.family}.{self.name}"
        tolerance = rounding_tolerance(getattr(self, "eps", 0))
        domain = tuple((float(lo), float(hi)) for lo, hi in self.domain())
        return Network.from_graph(graph, BuildRecord(name, saved, tolerance, domain, float64_radius))

    def construct(self) -> Any:
        """Call the function that `builds` this record, or return None if there is none."""
        constructor = CONSTRUCTORS.get((type(self), self.construction.family))
        if constructor is None:
            return None
        names = inspect.signature(constructor).parameters
        return constructor(**{name: self.argument(name) for name in names})

    # The commands use what follows. A record overrides a method only if its parameters are irregular.

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        """List the fields that were declared with `parameter`."""
        return {each.name: each.metadata["parameter"] for each in fields(cls) if "parameter" in each.metadata}

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Add to a user's parameters those that they imply. The examples then supply the rest."""
        name = name_in(given.get("beta"))
        if name and "t_max" in cls.parameters() and named(name).end < math.inf:
            return {
                "t_max": named(name).end
            } | given  # The examples' last times are past a named schedule's end.
        return given

    def argument(self, name: str) -> Any:
        """Give the value for a construction's parameter of this name."""
        if not hasattr(self, name):
            raise ValueError(
                f"a construction needs {name}, but the record {type(self).__name__} has only "
                f"{', '.join(self.parameters())}; add it to the record, or use one of those names"
            )
        return getattr(self, name)

    def saved_parameters(self) -> dict[str, Any]:
        """Give the parameters as ``network.about`` holds them, in plain numbers, text and lists."""
        return {name: np.asarray(getattr(self, name), object).tolist() for name in self.parameters()}

    @classmethod
    def parameters_of(cls, network: Network) -> dict[str, Any] | None:
        """Read `saved_parameters` back, or return None if the network belongs to another record of this name."""
        return dict(network.about.parameters)


def rounding_tolerance(eps: float) -> float:
    """Say how close a call must be to the exact value of the weights, for a network of this error bound."""
    return eps / _ROUNDING_SHARE or DEFAULT_TOLERANCE
