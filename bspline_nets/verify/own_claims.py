"""Check the fields of a claim that a user wrote by hand, and bring them into the form that the table's claims have."""

import inspect
import keyword
import numbers
import re
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from ..lemmas.claims import Orders
from ..lemmas.construction import literal
from ..network.core import Network
from ..support.messages import brief
from .checking import run
from .claim import Claim
from .counts import count
from .growth import parsed
from .guards import Slip, guarded, is_ours, place_of
from .table import build

_TYPABLE = re.compile(r"\w[\w.-]*")  # A command takes such a word as a lemma, and not as an option.


def as_own(claim: Claim) -> Claim:
    """Make a user's claim ready to run. Its place is the line outside this package that made the call."""
    if not isinstance(claim, Claim):
        raise TypeError(f"a claim must be a bn.verify.Claim, but it is {type(claim).__name__}")
    caller = next(frame for frame in reversed(traceback.extract_stack()) if not is_ours(frame.filename))
    place = place_of(caller.filename, caller.lineno)
    try:
        return guarded(replace(_checked(claim), place=place))
    except ValueError as error:
        raise Slip(f"{place}: {error}") from None


def _checked(claim: Claim) -> Claim:
    texts: dict[str, Any] = {
        field: _line(field, getattr(claim, field)) for field in ("lemma", "name", "statement", "quantity")
    }
    claim = replace(claim, **texts)
    for what, word in (("lemma", claim.lemma), ("the first word of name", claim.function)):
        if not _TYPABLE.fullmatch(word):
            raise ValueError(
                f"{what} is typed in commands, so use only letters, digits and . _ - in {word!r}"
            )
    if claim.construction not in ("paper", "compact"):
        raise ValueError(f'construction must be "paper" or "compact", but it is {claim.construction!r}')
    builds = claim.build is None or (callable(claim.build) and not isinstance(claim.build, Network))
    if not (builds and callable(claim.check)):
        raise ValueError("build and check must be functions of the parameters, as in build=lambda p: network")

    cases = _checked_cases(claim.cases)
    if not (isinstance(claim.help, Mapping) and set(claim.help) <= set(cases[0])):
        raise ValueError(f"help must map parameters to sentences; the parameters are {_listed(cases[0])}")
    help = {name: _line(f"the help of {name}", text) for name, text in claim.help.items()}
    return replace(claim, cases=cases, help=help, orders=_checked_orders(claim.orders, cases[0]))


def _line(what: str, text: Any) -> str:
    """Put a text on one line. A control character could rewrite a terminal's other rows, so it is refused."""
    line = " ".join(text.split()) if isinstance(text, str) else ""
    if not (line and line.isprintable()):
        raise ValueError(f"{what} must be printable text that is not empty, but it is {brief(text)}")
    return line


def _checked_cases(cases: Any) -> list[dict[str, Any]]:
    if not (isinstance(cases, Sequence) and cases and all(isinstance(case, Mapping) for case in cases)):
        raise ValueError('cases must be a dict of parameters, such as {"eps": 1e-3}, or a list of such dicts')
    first = cases[0]
    taken = {name for function in (run, build, count) for name in inspect.getfullargspec(function).args}
    taken |= set(inspect.getfullargspec(run).kwonlyargs)
    for case in cases:
        for name in case:
            if not (isinstance(name, str) and name.isidentifier()) or keyword.iskeyword(name):
                raise ValueError(
                    f"a parameter's name must be a Python name, such as t_max, but one is {name!r}"
                )
            if name in taken:
                raise ValueError(
                    f"the parameter {name} clashes with an argument of run, build or count; rename it"
                )
            if name not in first:
                raise ValueError(
                    f"a later case has {name}, but the first does not; give the first every parameter"
                )
        if "constants" in case:
            literal(case["constants"])
    return [{name: _plain_value(name, value) for name, value in case.items()} for case in cases]


def _plain_value(name: str, value: Any) -> Any:
    """Give a parameter's value in a type that both an option and a saved file can hold."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list | tuple) and value and all(isinstance(each, numbers.Real) for each in value):
        entry_type = int if all(isinstance(each, numbers.Integral) for each in value) else float
        return [entry_type(each) for each in value]
    raise ValueError(
        f"the parameter {name} must be a number, text, a bool or a list of numbers, but it is {type(value).__name__}"
    )


def _checked_orders(orders: Any, parameters: Mapping[str, Any]) -> Orders | None:
    if orders is None:
        return None
    try:
        stated = Orders(**orders) if isinstance(orders, Mapping) else Orders(*orders)
    except TypeError:
        raise ValueError(
            'orders must give L, W, S and B, as in {"L": "E", "W": "1", "S": "E", "B": "1/eps"}'
        ) from None
    names = [*parameters, "E"] if "eps" in parameters else list(parameters)
    texts = [_line("an order", str(order)) for order in stated]
    for text in texts:
        if not _is_formula_in(text, names):
            raise ValueError(
                f"the order {text!r} must be a formula in {_listed(names)}, where E is log(1/eps)"
            )
    return Orders(*texts)


def _is_formula_in(text: str, names: Sequence[str]) -> bool:
    try:
        order = parsed(text)
    except sympy.SympifyError, TypeError, AttributeError:
        return False
    if not isinstance(order, sympy.Expr) or order.atoms(sympy.core.function.AppliedUndef):
        return False
    return {str(symbol) for symbol in order.free_symbols} <= set(names)


def _listed(names: Any) -> str:
    return ", ".join(names) or "none"
