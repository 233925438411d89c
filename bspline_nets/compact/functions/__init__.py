"""Any continuous function of two or three inputs, as a sum of products of functions of one input.

`separation` finds such a sum on a grid. This package makes its error bound hold at every point of a box.

1. `function` checks the user's function, and `survey` finds the points at which a formula has narrow features.
2. `sampling` refines a grid until it interpolates the function at those points, and at many more.
3. `features` builds each input's functions from tables or from polynomials, whichever has fewer weights.
4. `search` looks for the largest error, and `folds` gives the products what that leaves of eps.

`fitting` runs these steps, and repeats them until the finished network is measured to be within eps.
"""
