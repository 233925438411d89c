"""Learn densities and their parameters from data.

`fitting.fit` is the place to start, and docs/explanations/fitting.md explains its method. A fit passes through these
modules:

===========  =====================================================================================
The rows     `preparing` checks a table and turns it into `rows`, with `weights` and `rounding`.
A spline     `binning` counts the rows, after any `stretching`. `ladders` tries many `knots` with
             `spline_fit` on a `spline_basis`, and `coarsening` makes the result smaller.
A mixture    `mixture_fit` grows `normals` by `mixture_steps` and `mixture_splits`. Then come
             `merging`, and `cutting` at the ends of the support.
The choice   `candidates` ranks the two and adds `tails`, and `agreement` checks them on the rows.
The result   `model` evaluates it, `model_files` saves it, and `score_network` builds its network.
===========  =====================================================================================

Apart from that, `parametric` estimates the parameters of a given family, by `family_losses` on a `shared_lattice`.
`sweeps` runs experiments, such as those of `errors`.
"""
