"""The exact law of ``x = m y + sigma z``, where y has a spline for its density and z is standard normal.

The Gaussian is a product over the axes, and so is each term of the spline. So the work splits in two.

First, each axis diffuses its own B-splines, the *factors*:

- `views` says how the point x sees one axis, and defines the three *rows* that each factor gets.
- `at_knots` computes the rows in closed form, where the Gaussian is narrow beside a cell.
- `by_quadrature` computes them where it is wide, since the closed form cancels there.
- `factors` chooses between the two, and leaves out the factors that are too far from x to matter.

Then the factors are multiplied and summed:

- `terms` packs a spline, `sums` adds up its terms, and `kernel` does all of the above for each point.
- `ladder` stands in for a spline of many terms once the noise has blurred them.
- `links` and `chains` do for a tensor train what `terms` and `kernel` do for a list of terms.
- `cumulative` gets the distribution function in one dimension from the same kernel.

`requests` holds what goes into the two kernels and what comes out.
"""
