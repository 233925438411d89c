"""The compact score networks: Theorem 3.1's statement, with few weights.

`theorem_3_1` is the entry. `choice` tries the constructions that serve a request, and keeps the smallest network. Each
construction gives a `design`, and opens with a tour of its own.

- `separated` writes the score as a short sum of products of tables. It serves most densities in up to three dimensions.
- `folded` adds up a spline's diffused terms and divides, with O(N) + polylog weights. It serves rough densities.
- `composite` follows the structure of a mixture, a chain, a rotation or a subspace, in any dimension.

`clock`, `normalising` and `recurrence` are parts that the folded network shares with `compact.diffused`.
"""
