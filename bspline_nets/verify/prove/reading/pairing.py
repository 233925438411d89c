"""Read each difference of two squares as the product that it stands for.

The two squares have twice the degree of the product, and their highest terms cancel. As one node the product needs
polynomials of a lower order, and passes on less of its factors' uncertainty. But its teeth can no longer be followed.
"""

from collections import defaultdict

from gmpy2 import mpq

from .circuit import Circuit
from .forms import ONE, Form, combined
from .nodes import Node, Square, Sum


def paired(circuit: Circuit, node: Node) -> Node:
    """Give a node with the same value. In a sum, squares with opposite weights become products."""
    if not isinstance(node, Sum):
        return node
    unmatched: dict[tuple[mpq, int], list[int]] = defaultdict(list)
    parts = [(ONE, node.form)]
    for number, weight in node.form.terms:
        square = circuit.nodes[number]
        if not isinstance(square, Square):
            continue
        # The two squares of one product are made one after the other.
        if partners := unmatched[-weight, square.folds]:
            partner = partners.pop()
            a = circuit.form_of(square.argument)
            b = circuit.form_of(circuit.nodes[partner].argument)  # type: ignore[union-attr]
            product = circuit.product(
                combined([(ONE, a), (ONE, b)]), combined([(ONE, a), (-ONE, b)]), square.folds
            )
            parts += [(weight, product), (-weight, Form.of(number)), (weight, Form.of(partner))]
        else:
            unmatched[weight, square.folds].append(number)
    return Sum(combined(parts))
