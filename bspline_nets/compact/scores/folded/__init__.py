"""The folded score network: Theorem 3.1's statement, with O(N) + polylog weights for N B-splines.

This is a tour of the network, from its inputs (x, t) to the score. `wiring` puts the steps together, and `budget`
shares eps between them.

**The change of variables.** The forward process gives ``x = m x_0 + sigma z``, for a standard normal z. Divide by m:

    v = x / m = x_0 + tau z,    where tau = sigma / m.

So *v* is the data plus noise of deviation *tau*, and its density p is the data's own, blurred by a Gaussian. Then

    sigma * score = tau grad p(v) / p(v).

The left side is called the *pull*. It is minus the mean of z given x, so it is of order 1 at every time. The network
computes the d + 1 numbers p and tau grad p, which are called the *sums*, and divides.

**The steps.**

    t --> clock --> log tau                       (every later step reads the time from this one value)

    x --> v --+--> short times: diffused B-splines --+--> even circuit: add, divide --+
              |                                      |                                +--> switch --> / sigma --> score
              +--> long times: Gaussians on a grid --+--> odd circuit:  add, divide --+

1. The *clock* (`clock`) turns t into log tau. Each other function of time is a small network of log tau.

2. The data's density is a sum of *patches*. A patch holds B-splines of one level k, whose *cells* are 2^-k wide. While
   tau is below about one cell, the patch is *direct*: its B-splines are diffused by a recurrence (`recurrence`), and
   added up with their coefficients (`short_times`).

3. Later the noise has blurred the patch, and fewer functions describe it. Time is cut into *bands*, in each of which
   tau grows by a factor of at most 2 (`bands`). A band has a *grid* of samples of the blurred density (`grids`), and
   its sums are sums of Gaussians at the grid's points (`long_times`).

4. Steps 2 and 3 both add up very many shifted copies of one function, of which only a few matter at any point.
   *Folding* (`folding`) builds only those few, and reads their coefficients from tables. A coefficient then costs about
   three weights, where the paper builds a sub-network for it. This is why the network is small.

5. A *circuit* (`circuits`) adds the sums of steps 2 and 3, and divides. It first adds to p a small constant, the
   *floor*, so that it never divides by 0. One circuit serves the even bands and another the odd ones. A ReLU network
   cannot jump, so each circuit changes over to its next band while the other is in use.

6. A switch takes the pull from the circuit whose band holds the time. A last product divides it by sigma.

**Other densities.** A fitted model has normal laws beside its spline. Each has a pull in closed form, and a softmax
averages all the pulls (`mixtures`, `cuts`). For a density on a subspace, the steps above run along the subspace, and
the pull across it is that of the noise alone.

**Other processes.** The steps assume m^2 + sigma^2 = 1. Under any other schedule, x is first divided by the root of
that sum, and so is the score at the end (`normalising`).
"""

from .wiring import folded, least_size, plan

__all__ = ["folded", "least_size", "plan"]
