"""Where a network's weights go."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from .graph import Node, topological_order

Path = tuple[str, ...]
Build = TypeVar("Build", bound=Callable[..., Node])

_inside_leaves: WeakKeyDictionary[Node, Mapping[Path, int]] = WeakKeyDictionary()


def part(name: str) -> Callable[[Build], Build]:
    """Name the sub-networks that a function builds."""

    def decorate(build: Build) -> Build:
        @wraps(build)
        def named(*args: Any, **options: Any) -> Node:
            node = build(*args, **options)
            if node.parts and not hasattr(node, "name"):  # a leaf may be shared with other parts
                node.name = name
            return node

        return cast(Build, named)

    return decorate


def record_parts(leaf: Node, weights: Mapping[Path, int]) -> None:
    """Note each part's own weights, for a network that is one leaf."""
    _inside_leaves[leaf] = weights


def breakdown(root: Node, depth: int = 4) -> dict[Path, int]:
    """The non-zeros in each named part, its sub-parts included. The empty path is the whole network.

    What a part has beyond its sub-parts is its own layers, and the interfaces and padding of Lemmas F.1-F.3.
    """
    totals: Counter[Path] = Counter({(): root.S})
    for path, weights in _inside_leaves.get(root, {}).items():
        totals.update({path[: n + 1]: weights for n in range(min(depth, len(path)))})
    copies: defaultdict[Node, Counter[Path]] = defaultdict(Counter)
    copies[root][()] = 1
    for node in reversed(topological_order(root)):
        paths: Mapping[Path, int] = copies.pop(node, {})
        if hasattr(node, "name"):
            paths = {(*path, node.name): n for path, n in paths.items()}
            totals.update({path: n * node.S for path, n in paths.items()})
            paths = {path: n for path, n in paths.items() if len(path) < depth}
        for inner in node.parts if paths else ():
            copies[inner].update(paths)
    return dict(
        sorted(
            totals.items(),
            key=lambda item: [(-totals[item[0][: n + 1]], name) for n, name in enumerate(item[0])],
        )
    )
