"""The compact networks of Lemmas B.2 and B.3: one piecewise polynomial under the diffusion.

The paper builds its score network from these. The compact score network does not, because it folds its B-splines. But
both use the clock and the recurrence of `compact.scores`. The docstring of `compact.scores.folded` defines
tau, v and the other words.
"""
