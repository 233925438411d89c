"""Bound a circuit on small boxes, called *cells*, in float64 with every rounding allowed for.

On a cell, node i is a polynomial p_i plus a *miss* d_i. The polynomials are computed from one another and cut off at a
fixed order. So each miss is linear in the earlier ones, apart from a small *local* part r_i:

    d_i = (the sum over the sources j of s_ij d_j) + r_i.

- `tape` packs a circuit into arrays, `allowances` covers rounding, and `polynomials` has the algebra.
- `forward` finds each p_i, and bounds |r_i| and |d_i|, by the `operations` and their `lines`. `models` holds those.
- `sharing` tightens the bound on |d_i| where misses cancel with constant weights.
- `backward` substitutes these equations into each other, which lets the misses cancel whatever their weights.
- `bounding` does all that for a `batch` of cells.
- `advice` and `splitting` choose how to divide a cell whose bound is too large.
"""
