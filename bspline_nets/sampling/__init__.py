"""The reverse process and the likelihood of a score, and how far either is from the truth.

The clock here is log tau, where ``tau = sigma / m`` is the noise in ``x_t / m``. Both m and sigma come from the score's
schedule, and the formulas hold however the two are tied. The exception is Section 5.3's sampler, which beta defines.

- To draw points, `sampler` runs a `pilot`, extends an exact score's `reach`, refuses `short_ranges`, and takes the
  `steps` that one of the `methods` plans, at times from `spacings`.
- `sampler_law` measures a sampler on a line without drawing, by `pushing` its law through the same steps. If they add
  no noise, `line_laws` takes quantiles through them.
- `convergence` measures anyone's sampler against its number of steps, with the parts in `orders`.
- `distances` measures drawn points, with `partitions` and `transport`.
- `score_matching` holds the denoising loss, and `likelihood` integrates its terms into log p_0.
"""
