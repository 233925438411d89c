"""The parts of `convergence`, which measures a sampler's error against its number of steps.

- Every kind of sampler becomes one of the `runs`: a user's function and our own methods in `loops`, and a scheduler of
  diffusers in `schedulers`.
- One of the `measures` finds a run's errors. It reads a random run as `gaussian_steps`, and in several dimensions it
  compares a deterministic one with the exact `flow`.
- `fitting` finds the order, and `result` shows it all.
"""
