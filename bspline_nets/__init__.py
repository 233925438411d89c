"""Explicit ReLU networks for the proofs of Oko, Akiyama and Suzuki (2023)."""

__version__ = "0.1.0"
