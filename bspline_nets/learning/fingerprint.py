"""A digest of what a function computes, so that saved results are not taken for those of an edited function."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

_PLAIN = (bool, int, float, complex, str, bytes, type(None))


def fingerprint(function: Callable[..., Any]) -> str:
    """It covers the function's code and defaults, and the constants and same-module functions that it reads.

    Comments and layout do not count. Neither do mutable objects, nor other modules.
    """
    return hashlib.sha256(repr([*_parts(function, set())]).encode()).hexdigest()[:16]


def _parts(function: Any, seen: set[CodeType]) -> Iterator[Any]:
    function = inspect.unwrap(getattr(function, "__func__", function))
    if not inspect.isfunction(function) or function.__code__ in seen:
        return
    seen.add(function.__code__)
    enclosing = inspect.getclosurevars(function).nonlocals
    # A flag of an enclosing function is state, such as whether to stop, more often than it is a parameter.
    read = {name: value for name, value in enclosing.items() if not isinstance(value, bool)}
    for code in _with_inner_code(function.__code__):
        constants = [*filter(_is_plain, code.co_consts)]
        yield code.co_code, code.co_names, constants
        read = {**read, **{name: function.__globals__.get(name) for name in code.co_names}}
    for value in (*read.values(), *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()):
        if _is_plain(value):
            yield value
        elif getattr(value, "__module__", None) == function.__module__:
            yield from _parts(value, seen)


def _with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)


def _is_plain(value: Any) -> bool:
    return isinstance(value, _PLAIN) or (isinstance(value, tuple) and all(map(_is_plain, value)))
