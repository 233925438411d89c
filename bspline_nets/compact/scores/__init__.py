"""The compact score networks. `theorem_3_1` is the entry, and the docstring of `folded` is a tour."""
