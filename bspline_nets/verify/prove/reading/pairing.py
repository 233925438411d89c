"""Read each difference of two squares as the product that it stands for.

The two squares have twice the degree of the product, and their highest terms cancel. As one node the product needs
polynomials of a lower order, and passes on less of its factors' uncertainty.
"""

from collections import defaultdict
from typing import NamedTuple

from gmpy2 import mpq

from .circuit import Circuit
from .forms import ONE, Form, combined
from .nodes import Node, Square, Sum


class _Term(NamedTuple):
    """A square in a sum."""

    argument: int
    folds: int
    number: int
    weight: mpq


def paired(circuit: Circuit, node: Node) -> Node:
    """Give a node with the same value. In a sum, squares with opposite weights become products."""
    if not isinstance(node, Sum):
        return node
    squares = [
        _Term(square.argument, square.folds, number, weight)
        for number, weight in node.form.terms
        if isinstance(square := circuit.nodes[number], Square)
    ]
    unmatched: dict[tuple[mpq, int], list[_Term]] = defaultdict(list)
    parts = [(ONE, node.form)]
    # Any pairing is exact. The two arguments of one product are made one after the other, so this finds the true pairs.
    for term in sorted(squares):
        if not (partners := unmatched[-term.weight, term.folds]):
            unmatched[term.weight, term.folds].append(term)
            continue
        partner = partners.pop()
        a = circuit.form_of(term.argument)
        b = circuit.form_of(partner.argument)
        product = circuit.product(combined([(ONE, a), (ONE, b)]), combined([(ONE, a), (-ONE, b)]), term.folds)
        parts.append((term.weight, product))
        parts += [(-own.weight, Form.of(own.number)) for own in (term, partner)]
    return Sum(combined(parts))
