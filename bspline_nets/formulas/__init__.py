"""Formulas that users type: reading them, evaluating them, and bounding them.

- Reading: `parsing` turns text into a SymPy expression, with the help of `notation`, `vocabulary`, `building` and
  `removable`.
- Values in float64: `vectorise` gives a NumPy function, and `antiderivative` gives its integral.
- Proofs: `series` gives Taylor coefficients and integrals to any precision, `ranges` proves a formula positive, and
  `enclosures` and `taylor_models` bound one that has kinks. They rest on `evaluation`, `balls`,
  `intervals` and `analytic`.
- Searching: `roughness` tells which cells could hide a narrow feature.
"""
