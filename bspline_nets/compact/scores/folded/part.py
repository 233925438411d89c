"""What every part of the folded network gives, and how parts are mixed.

If ``p_t = sum_k p_k``, then the mean of anything given x is the average of the parts' own means, with the weights
p_k / p_t. That holds for the pull, which is minus the mean of the noise, and for the mean of x_0.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

from ...algebra.expression import Expression, concatenate
from .budget import Budget
from .softmax import Softmax, softmax_of_few


class Part(Protocol):
    """A share p_k of the diffused density, inside a network. A value costs weights only if it is asked for.

    Each method gives a row for each of the part's n laws. A spline is one law.
    """

    def pulls(self) -> Expression:
        """Build sigma times the score, of shape (n, d). It is cut to [-K, K] along each of the law's own axes."""

    def means(self) -> Expression:
        """Build the mean of x_0 given x, of shape (n, d)."""

    def logs(self) -> Expression:
        """Build the log of sigma^d p_k(x), of shape (n,). The factor is common to all parts."""


class Mixture:
    """The sum of some parts, as one law. It is a `Part` itself."""

    def __init__(self, parts: Sequence[Part], budget: Budget) -> None:
        self._parts = parts
        self._budget = budget

    def pulls(self) -> Expression:
        """Average the pulls."""
        return self._softmax.average(concatenate([part.pulls() for part in self._parts]))[None]

    def means(self) -> Expression:
        """Average the means of x_0."""
        means = concatenate([part.means() for part in self._parts])
        return self._softmax.average(means, self._budget.x0_scale)[None]

    def logs(self) -> Expression:
        """Add up the parts' densities."""
        return self._softmax.log_total()[None]

    @cached_property
    def _softmax(self) -> Softmax:
        logs = concatenate([part.logs() for part in self._parts])
        return softmax_of_few(logs, self._budget.relative, self._budget.K)


class Reweighted:
    """A part whose density is multiplied by a factor, which is given by its log."""

    def __init__(self, part: Part, log_factor: Expression) -> None:
        self.pulls = part.pulls
        self.means = part.means
        self._part = part
        self._log_factor = log_factor

    def logs(self) -> Expression:
        """Add the factor's log to the part's."""
        return self._part.logs() + self._log_factor
