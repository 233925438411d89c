"""Order the parts of a computation, without recursion."""

from collections.abc import Callable


def sources_first(outputs: list[int], sources: Callable[[int], list[int]]) -> list[int]:
    """List the outputs and all that they depend on, each after its sources and as soon after them as it can be."""
    ordered: dict[int, None] = {}
    pending = outputs[::-1]
    while pending:
        last = pending[-1]
        if last not in ordered and (missing := [source for source in sources(last) if source not in ordered]):
            pending += missing[::-1]
        else:
            ordered[pending.pop()] = None
    return list(ordered)
