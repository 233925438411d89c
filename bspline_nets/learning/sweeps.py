"""Run an experiment for every combination of its arguments, on any executor, and keep the results as they come.

A *grid* lists the values of each argument, and a *case* is one combination of them.
"""

import math
import os
from collections.abc import Callable, Collection, Generator, Mapping
from concurrent.futures import Executor, Future, as_completed
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..costs import limits
from ..support.messages import brief
from ..support.progress import progress
from .journal import Journal, Record

# This is a rough allowance for the dicts of a case and of its result.
_BYTES_OF_A_CASE = 1000


def sweep(
    function: Callable[..., Mapping[str, Any]],
    grid: Mapping[str, Any],
    path: str | os.PathLike | None = None,
    executor: Executor | None = None,
) -> list[Record]:
    """Call ``function(**case)`` for every combination in the grid.

    Parameters
    ----------
    function
        It takes a case's values as keywords, and returns a dict of results.
    grid
        For each argument, its values. A string, a number, a schedule or a Besov target stands for itself.
    path
        A JSON Lines file that gets each result as it finishes. Cases that it already holds are not run again,
        unless the function has been edited since.
    executor
        Any `concurrent.futures.Executor`, such as a Dask client's ``get_executor()``. It is left running. By default
        the cases run one after another.

    Returns
    -------
    list of dict
        Each case, joined with its results. The grid's last argument changes fastest.

    Raises
    ------
    TypeError
        If the function returns something other than a dict.
    ValueError
        If the file is damaged or belongs to another function, if the function has no name to be saved under, or if
        JSON cannot hold a case or a result.
    OSError
        If the file cannot be read or written.
    TooCostly
        If there are more cases than the memory limit allows.
    RuntimeError
        If the executor cancels a case.
    Exception
        Whatever the function raises first. The results that were finished stay in the file.

    Examples
    --------
    >>> sweep(lambda n, seed: {"sum": n + seed}, {"n": [10, 20], "seed": 1})
    [{'n': 10, 'seed': 1, 'sum': 11}, {'n': 20, 'seed': 1, 'sum': 21}]
    """
    cases = _cases(grid)
    journal = None if path is None else Journal(Path(path), function)

    results: dict[int, Record] = {}
    pending: dict[int, Record] = {}
    for index, case in enumerate(cases):
        saved = journal.find(case) if journal else None
        if saved is None:
            pending[index] = case
        else:
            results[index] = saved

    # Closing the generator cancels the waiting cases, also after an error or an interruption here.
    with closing(_finished(function, pending, executor)) as finished:
        for index, result in progress(finished, len(pending)):
            if not isinstance(result, Mapping):
                raise TypeError(
                    f"the function must return a dict of results, but it returned {brief(result)}"
                )
            results[index] = journal.add(cases[index], result) if journal else dict(result)
    return [case | results[index] for index, case in enumerate(cases)]


def _cases(grid: Mapping[str, Any]) -> list[Record]:
    axes = [_values(given) for given in grid.values()]
    count = math.prod(len(values) for values in axes)
    limits.check_memory(_BYTES_OF_A_CASE * count, "this many cases", "sweep a part of the grid at a time")
    return [dict(zip(grid, values, strict=True)) for values in product(*axes)]


def _values(given: Any) -> Collection:
    """Return one argument's values. A range stays a range, so that a huge one is refused before it takes memory."""
    if isinstance(given, str) or not np.iterable(given):
        return [given]
    return given if isinstance(given, Collection) else list(given)


def _finished(
    function: Callable[..., Any], cases: Mapping[int, Record], executor: Executor | None
) -> Generator[tuple[int, Any]]:
    """Yield each case's index and result as it finishes.

    After a failure nothing more starts, but the cases that are running still deliver before it is raised.
    """
    if executor is None:
        for index, case in cases.items():
            yield index, function(**case)
        return

    index_of: dict[Future, int] = {}
    failure = None
    try:
        for index, case in cases.items():
            index_of[executor.submit(_call, function, case)] = index
        for future in as_completed(index_of):
            if future.cancelled():
                continue
            if future.exception() is None:
                yield index_of[future], future.result()
            elif failure is None:
                failure = future.exception()
                _cancel(index_of)
    finally:
        _cancel(index_of)
    if failure is not None:
        raise failure
    if any(future.cancelled() for future in index_of):
        raise RuntimeError("the executor cancelled some cases; run the sweep again")


def _cancel(futures: Collection[Future]) -> None:
    for future in futures:
        future.cancel()


def _call(function: Callable[..., Any], case: Record) -> Any:
    """Unpack the case in the worker, since Dask's ``submit`` would take keywords such as ``key`` for itself."""
    return function(**case)
