"""Using scores: sampling, score matching, fitting densities, and likelihoods."""
