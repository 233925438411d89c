"""Lemma F.4: clipping."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy

from ...network.size import Size
from ...support.arguments import real, real_array
from ..claims import Check, coordinate_names
from ..expressions import clipped, coordinates
from ..lemma import Domain, Lemma, claim, parameter
from .shared import EXACT_BITS, axis_around


@dataclass
class Clip(Lemma):
    """Two layers compute min(b, max(x, a)) in each coordinate. Once checked, a and b are tuples of one length."""

    number = "F.4"
    name = "clip"
    has_constants = False

    a: Any = parameter("Lower ends of the clip, as in -1,0.", [-1.0])
    b: Any = parameter("Upper ends of the clip.", [2.0])

    def __post_init__(self) -> None:
        a, b = np.atleast_1d(real_array("a", self.a), real_array("b", self.b))
        are_lists = a.ndim == b.ndim == 1 and a.size > 0 and b.size > 0
        if not are_lists or (len(a) != len(b) and 1 not in (len(a), len(b))):
            raise ValueError(
                f"a and b must be numbers or lists of one length, but have shapes {a.shape}, {b.shape}"
            )
        a, b = np.broadcast_arrays(a, b)
        self.a = tuple(real("a", value) for value in a)
        self.b = tuple(real("b", value) for value in b)
        for lo, hi in self.domain():
            if lo > hi:
                raise ValueError(f"a must not exceed b, but a = {lo} and b = {hi}; swap them")

    def domain(self) -> Domain:
        """Give each coordinate's [a, b]."""
        return tuple(zip(self.a, self.b, strict=True))

    @claim("the network clips each input to [a, b] exactly")
    def is_exact(self) -> Check:
        """Claim NumPy's clip, and the lemma's size."""
        d = len(self.a)
        axes = [
            axis_around(name, *ends) for name, ends in zip(coordinate_names(d), self.domain(), strict=True)
        ]
        size = Size(L=2, W=2 * d, S=7 * d, B=max(1, *map(abs, self.a + self.b)))
        return Check(
            axes,
            lambda x: np.clip(x, self.a, self.b),
            bound=0,
            precision=EXACT_BITS,
            size=size,
            formula=partial(self._formulas),
        )

    def _formulas(self) -> list[sympy.Expr]:
        return list(map(clipped, coordinates(len(self.a)), self.a, self.b, strict=True))
