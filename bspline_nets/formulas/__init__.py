"""Formulas that users type: reading them, evaluating them, and bounding them."""
