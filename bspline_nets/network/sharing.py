"""Make equal parts one object, and walk the graphs that result."""

import gc
from collections.abc import Callable, Generator, Hashable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

Builder = TypeVar("Builder", bound=Callable[..., Any])
Request = TypeVar("Request", bound=Hashable)
Answer = TypeVar("Answer")


def shared(build: Builder) -> Builder:
    """Return the same object for the same positional arguments, for as long as that object lives."""
    built: WeakValueDictionary[tuple, Any] = WeakValueDictionary()

    @wraps(build)
    def lookup(*args: Hashable) -> Any:
        result = built.get(args)
        if result is None:
            result = built[args] = build(*args)
        return result

    return cast(Builder, lookup)


@contextmanager
def building() -> Iterator[None]:
    """Pause the cycle collector, which would rescan a graph of millions of nodes many times. Graphs have no cycles."""
    if not gc.isenabled():  # whoever paused it, perhaps another thread, also restarts it
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > 10**6 and not gc.get_freeze_count():
            gc.freeze()  # this pair moves the new objects to the oldest generation without scanning them
            gc.unfreeze()
        gc.enable()


def walk(visit: Callable[[Request], Generator[Request, Answer, Answer]], root: Request) -> Answer:
    """Memoised recursion of any depth: ``visit`` yields a request where it would call itself."""
    answers: dict[Request, Answer] = {}
    stack = [(root, visit(root))]
    answer: Any = None
    while stack:
        try:
            request = stack[-1][1].send(answer)
        except StopIteration as finished:
            answer = answers[stack.pop()[0]] = finished.value
        else:
            answer = answers.get(request)
            if answer is None:
                stack.append((request, visit(request)))
    return answer
