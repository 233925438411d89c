"""A digest of what a function computes, so that saved results are not taken for those of an edited function."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from ..diffusion.schedule import Schedule, to_record
from ..splines.targets import BesovTarget

# Values of these types are plain: they cannot change, and their repr is the same in every run.
_PLAIN = (bool, int, float, complex, str, bytes, type(None), BesovTarget)
# These hexadecimal digits are 64 bits, which is ample to tell a function's edits apart.
_DIGITS = 16


def fingerprint(function: Callable[..., Any]) -> str:
    """Digest a function's code and defaults, and the constants and the functions of its own module that it reads.

    Comments and layout do not count, though a docstring does. Neither do mutable objects, nor other modules.
    """
    parts = list(_parts(function, seen=set()))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:_DIGITS]


def _parts(function: Any, seen: set[CodeType]) -> Iterator[Any]:
    """Yield the values that go into a function's digest. ``seen`` holds the code that has been covered."""
    unbound = getattr(function, "__func__", function)
    function = inspect.unwrap(unbound)
    if not inspect.isfunction(function) or function.__code__ in seen:
        return
    seen.add(function.__code__)

    enclosing = inspect.getclosurevars(function).nonlocals
    # A flag of an enclosing function is state, such as whether to stop, more often than it is a parameter.
    read = {name: value for name, value in enclosing.items() if not isinstance(value, bool)}
    for code in _with_inner_code(function.__code__):
        constants = [constant for constant in code.co_consts if _is_plain(constant)]
        yield code.co_code, code.co_names, constants
        read |= {name: function.__globals__.get(name) for name in code.co_names}

    defaults = function.__defaults__ or ()
    keyword_defaults = function.__kwdefaults__ or {}
    for value in (*read.values(), *defaults, *keyword_defaults.values()):
        if _is_plain(value):
            yield value
        elif isinstance(value, Schedule):  # Its repr leaves out most of a table of betas.
            yield to_record(value)
        elif getattr(value, "__module__", None) == function.__module__:
            yield from _parts(value, seen)


def _with_inner_code(code: CodeType) -> Iterator[CodeType]:
    """Yield the code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(_is_plain(item) for item in value)
    return isinstance(value, _PLAIN)
