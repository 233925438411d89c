"""The kinds of forward process that a `Schedule` can hold.

`base` says what a process must compute. The others compute it, each in a form that does not cancel at either end.

- `preserving` serves all the processes with m^2 + sigma^2 = 1. They are `beta_formula`, which is the paper's, `cosine`
  and `discrete`.
- `straight` has EDM and flow matching.
- `pairs` takes any formulas for m and sigma.

`names` lists the processes that go by a name.
"""
