"""The parts that compact networks are made from: expressions, products, tables and quotients.

Each module rests on those above it:

- `expression` and `builder` let a network be written like NumPy code; `terms` and `layering` do their bookkeeping.
- `embedding` copies a finished network into a builder, and `output_bounds` bounds what it returns.
- `piecewise_linear` has what ReLUs compute exactly, such as clamps and tables. `polyline` finds a table's knots.
- `arithmetic` has squares and products.
- `approximation` has any function of one variable, with the help of `pieces`, `plans`, `fitting` and `misses`.
- `division` has quotients.
"""
