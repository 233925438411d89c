"""The two kinds of node that only give names: a `Block` names a part, and a `Labelled` leaf names its neurons.

Each is Lemma F.3 applied to one part, which changes no weight. So whatever counts a graph or writes out its matrices
needs to know nothing about names.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import accumulate
from typing import Any

from ..costs import limits
from ..support.messages import brief
from .graph import Leaf, Node, Parallel, topological_order, whole_wiring

# These are the names of neurons that belong to no named part.
NEURON = "neuron"
OUTPUT = "output"
CARRIED = ", carried"  # This ends the name of a neuron that only passes a value on.
_NAME = re.compile(r"\w+")
_BYTES_PER_INPUT = 50  # This is an allowance for an entry of the wiring.


class Naming(Parallel):
    """A node that only adds names to its one part.

    Attributes
    ----------
    core
        What lies under all the names, which is all that an evaluation needs.
    """

    __slots__ = ("core",)

    def __init__(self, part: Node) -> None:
        limits.check_memory(_BYTES_PER_INPUT * part.n_inputs, "naming this network", "use fewer inputs")
        super().__init__((part,), whole_wiring(part.n_inputs), part.n_inputs)
        self.core: Node = part.core if isinstance(part, Naming) else part


class Block(Naming):
    """A part under the name that its proof gives it.

    Attributes
    ----------
    name
        Such as "phi_mult".
    facts
        Its ``lemma``, and the orders that it was built with, such as the sawtooth depth ``m``. JSON can hold them.
    """

    __slots__ = ("facts", "name")

    def __init__(self, name: str, part: Node, /, **facts: Any) -> None:
        super().__init__(part)
        self.name = name
        self.facts = facts


class Labelled(Naming):
    """A leaf whose neurons have names. ``neurons[r][i]`` names output i of every layer in run r."""

    __slots__ = ("leaf", "neurons")

    def __init__(self, leaf: Leaf, neurons: Sequence[Sequence[str]]) -> None:
        super().__init__(leaf)
        self.leaf = leaf
        self.neurons = neurons

    def neurons_at(self, index: int) -> Sequence[str]:
        """Name the outputs of one of the L layers, counting from 0."""
        run_ends = list(accumulate(run.count for run in self.leaf.runs))
        return self.neurons[bisect_right(run_ends, index)]


def checked_name(name: Any) -> str:
    """Require a name that can stand in a path, where slashes and brackets have a meaning."""
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise ValueError(
            f"a block's name is one word of letters, digits and underscores, such as 'f_1', but it is {brief(name)}"
        )
    return name


def outermost(copies: Mapping[Node, int]) -> Counter[Block]:
    """Count the copies of each outermost block in so many copies of each node. They come in running order."""
    nodes = topological_order(*copies, stop_at=Block)
    reached = Counter(copies)
    for node in reversed(nodes):
        if not isinstance(node, Block):
            for part in node.parts:
                reached[part] += reached[node]
    return Counter({node: reached[node] for node in nodes if isinstance(node, Block)})


def inner_blocks(blocks: Mapping[Block, int]) -> Counter[Block]:
    """Count the copies of each block that lies directly inside so many copies of each given one."""
    contents: Counter[Node] = Counter()
    for block, copies in blocks.items():
        contents[block.parts[0]] += copies
    return outermost(contents)


def outermost_that(is_wanted: Callable[[Block], bool], root: Node) -> Counter[Block]:
    """Count the copies of each wanted block that lies in no other wanted one."""
    found: Counter[Block] = Counter()
    level = outermost({root: 1})
    while level:
        found.update({block: count for block, count in level.items() if is_wanted(block)})
        level = inner_blocks({block: count for block, count in level.items() if not is_wanted(block)})
    return found


def first_block(root: Node, *names: str, outside: Collection[str] = ()) -> Block:
    """Find the first block in running order that has one of the names. It may be the root.

    The search does not enter blocks that are named in ``outside``.
    """
    seen = set()
    stack = [iter([root])]
    while stack:
        node = next(stack[-1], None)
        if node is None:
            stack.pop()
        elif isinstance(node, Block) and node.name in names:
            return node
        elif node not in seen and not (isinstance(node, Block) and node.name in outside):
            seen.add(node)
            stack.append(iter(node.parts))
    raise LookupError(f"there is no block {' or '.join(names)}")


class Census(dict[Node, Counter[str]]):
    """For any node, how many outermost blocks of each name it holds. A node is counted when it is first asked for."""

    def __missing__(self, root: Node) -> Counter[str]:
        stack = [root]  # A graph can be too deep for recursion.
        while stack:
            node = stack.pop()
            if node in self:
                continue
            if isinstance(node, Block):
                self[node] = Counter([node.name])
                continue
            uncounted = [part for part in node.parts if part not in self]
            if uncounted:
                stack += [node, *uncounted]
                continue
            names = self[node] = Counter()
            for part in node.parts:
                names.update(self[part])
        return self[root]


def step(name: str, index: int, namesakes: int) -> str:
    """Write one step of a path. It has an index only if its block holds several of that name."""
    return f"{name}[{index}]" if namesakes > 1 else name
