"""The folded score network: Theorem 3.1's statement, with O(N) + polylog weights for N B-splines.

This is a tour of the network, from its inputs (x, t) to the score. `wiring` puts the steps together, and `budget`
shares eps between them.

**The change of variables.** The forward process gives ``x = m x_0 + sigma z``, for a standard normal z. Divide by m:

    v = x / m = x_0 + tau z,    where tau = sigma / m.

So *v* is the data plus noise of deviation *tau*, and its density p is the data's own, blurred by a Gaussian. Then

    sigma * score = tau grad p(v) / p(v).

The left side is called the *pull*. It is minus the mean of z given x, so it is of order 1 at every time.

**The steps.**

    t --> clock --> log tau                       (every later step reads the time from this one value)

    x --> v --+--> first circuit:  diffused B-splines, divided --+
              +--> odd circuit:    softmax over a grid ----------+--> switch --> / sigma --> score
              +--> even circuit:   softmax over a grid ----------+
    x -----------> last circuit:   softmax over a few points ----+

1. The *clock* (`..clock`) turns t into log tau. Each other function of time is a small network of log tau.

2. The data's density is a sum of *patches*. A patch holds B-splines of one level k, whose *cells* are 2^-k wide. While
   tau is below a share of a cell, the patch is *direct*: its B-splines are diffused by a recurrence (`..recurrence`),
   and added up with their coefficients (`short_times`). That gives p and tau grad p, which are called the *sums*.
   `quotient` divides them, after it adds to p a small constant, the *floor*, so that it never divides by 0.

3. Later the noise has blurred the patch, and fewer functions describe it. Time is cut into *bands*, in each of which
   tau grows by a factor of at most 2 (`bands`). A band has a *grid* of samples of the blurred density (`grids`), and p
   is a sum of Gaussians at the grid's points. Their logs are simple, so the pull is a `softmax` (`long_times`).

4. Steps 2 and 3 both add up very many shifted copies of one function, of which only a few matter at any point.
   *Folding* (`folding`) builds only those few, and reads their coefficients from tables (`lookup`). A table's entry
   costs one to three weights, where the paper builds a sub-network. This is why the network is small.

5. Once the noise is as wide as the data, one small grid serves for all the time that is left (`last_band`).

6. A *circuit* (`circuits`) gives the pull in some of the bands. A ReLU network cannot jump from one grid to the next,
   so one circuit serves the even bands and another the odd ones, and each changes over while the other is in use.
   A switch takes the pull from the circuit whose band holds the time. A last product divides it by sigma.

**Other densities.** A fitted model has normal laws beside its spline. Each has a pull in closed form (`mixtures`,
`cuts`), and a softmax averages all the pulls (`part`). The same softmax joins a grid with the patches that are still
direct. For a density on a subspace, the steps above run along the subspace, and the pull across it is that of the noise
alone.

**Other quantities.** Each part also gives the mean of x_0 given x. The noise, x_0, v and the velocity are sums of that
and of the pull, with factors that depend on the time (`quantities`).

**Other processes.** The steps assume m^2 + sigma^2 = 1. Under any other schedule, x is first divided by the root of
that sum, and so is the score at the end (`..normalising`).
"""

from .wiring import folded, least_size, plan

__all__ = ["folded", "least_size", "plan"]
