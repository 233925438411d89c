"""The true functions that a network is held against, as polynomials with proved remainders."""
