"""A function of several inputs, as a short sum of products of tables. `approximate` and the score both build on this.

Most smooth functions are close to a sum of a few products, in each of which every factor depends on one input:

    f(x1, x2) = sum over i, j of  core[i, j] u_i(x1) v_j(x2).

The factors are called *features*. ReLUs give a table of one input exactly, and a product to any accuracy with a few
weights for each digit. So such a sum is a small network. It is found by linear algebra, in these steps.

1. **Sample.** A `target` says what the function is, and in which norm its error counts. `grid` refines the `axes` until
   their nodes resolve it.
2. **Separate.** An SVD gives the first features (`tucker`). Weighted least squares improves them (`least_squares`), and
   `pruning` drops the features and the terms that the bound can do without.
3. **Tabulate.** `sensitivity` says what an error in each feature costs. `basis` chooses which combinations of them to
   tabulate, `knots` where each table bends, and `tables` repeats that until they keep to their share of the bound.
4. **Wire.** `hinges` writes the tables, and `products` gives each product the folds that it needs.

`separation` shares the bound between the steps. It forecasts the error, so its caller must measure the network.
"""
