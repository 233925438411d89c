"""Decorators that compile numerical loops with numba.

A *kernel* is a compiled function that Python calls. A *subroutine* is one that only compiled code calls.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function at its first call, as ``njit`` does, and keep it on disk if there is somewhere to write."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        dispatcher = njit(**options)(function)
        # With cache=True, the import would fail on a read-only install without a home directory.
        with suppress(RuntimeError):
            dispatcher.enable_caching()
        return dispatcher

    return compile_lazily


def awaits_caching(compiled: Any) -> bool:
    """Tell whether a kernel has a place on disk, and has never been kept there."""
    folder = compiled.stats.cache_path
    return folder is not None and not any(Path(folder).glob(f"*.{compiled.__name__}-*.nbi"))


def subroutine(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Mark a function that only kernels call. Without an entry from Python, it compiles in half the time."""
    return register_jitable(no_cfunc_wrapper=True, **options)


def inlined(function: Callable[..., Any]) -> Any:
    """Mark a subroutine of a hot loop, whose code is to be copied into its caller.

    It does not count references to its arrays, so it must neither allocate an array nor return one. A division by
    zero gives infinity, as in NumPy.
    """
    return subroutine(_nrt=False, error_model="numpy", forceinline=True)(function)


def pasted(function: Callable[..., Any]) -> Any:
    """Mark a subroutine that mostly calls large ones, so that numba pastes it into its caller before it compiles.

    Otherwise numba would optimise all that it calls once more, which takes seconds for each such level of calls.
    """
    return njit(inline="always")(function)
