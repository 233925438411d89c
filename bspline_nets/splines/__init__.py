"""B-splines: their sums, the adaptive decomposition of a function into them, and their closed forms under noise.

`basis` defines the words that the other modules use. A function becomes a spline in these steps:

1. `targets` reads the function, and `survey` finds where its mass is.
2. `cell_series` and `local_fits` give each B-spline a coefficient and an error.
3. `splitting` and `projection` offer splines of N terms.
4. `decomposition` takes the closest, as `total_variation` measures it, and `refining` chooses N.

`coefficients` and `images` read a spline that is given directly, `placement` puts it on the user's box, and `drawing`
samples from it. `trains` holds the tensor trains of B-splines. The package `diffused` evaluates both kinds under noise.

Three modules serve the paper's re-expansion of Lemma B.6. `many_bits` evaluates a spline under noise past float64's
accuracy, `quasi_interpolation` turns those values into coefficients, and `cut_off` diffuses the result.
"""
