"""Distributions that add a known number to each row of another."""

from sys import float_info
from typing import Any

import numpy as np

from ..._typing import Array, Floats
from ..base import MappedDistribution
from ..broadcast import by_row
from ..primitives import Primitives

#: More than the relative error of the few roundings between a score and an effect.
ROUNDING = 2 * float_info.epsilon


class Offset(MappedDistribution):
    """The distribution `inner`, moved by each row's `offset`."""

    per_row = ("offset",)
    offset: Array
    #: How far rounding may have moved a row's atoms before the offset was added.
    _error: Floats = 0.0
    _p_values, _symmetric = Primitives._p_values, Primitives._symmetric

    def to_inner(self, y: Floats, outward: float) -> Array:
        """Return the least or the greatest number that the offset may have moved to `y`.

        Subtracting the offset again seldom gives back the same float, which would break every tie.
        """
        with np.errstate(over="ignore"):
            margin = ROUNDING * np.minimum(np.abs(y), float_info.max)
            margin = margin + by_row(ROUNDING * np.abs(self.offset) + self._error, y)
            return np.asarray(y - by_row(self.offset, y) + outward * margin)

    def from_inner(self, values: Array, outward: Array) -> Array:
        """Add the offset. Rounding keeps order, so what was inside a bound stays inside."""
        margins = outward * np.reshape(self._error, (-1, 1)) if outward.any() else 0.0
        return np.asarray(values + (self.offset[:, None] + margins))

    def _crps(self, y: Floats) -> Array:
        return self.inner._crps(y - self.offset)

    def _expect(self, f: Any, *columns: Array) -> Array:
        return self.inner._expect(
            lambda values, offset, *others: f(values + offset, *others), self.offset, *columns
        )

    def _mean(self) -> Array:
        return self.inner._mean() + self.offset

    def _std(self) -> Array:
        return self.inner._std()


class ObservedEffect(Offset):
    """The effect for units with one outcome observed, which leaves only the other uncertain.

    It is ``Y(1) - y`` for a control and ``-Y(0) + y`` for a treated unit, from the two terms.
    """

    def __init__(self, missing: Primitives, observed: Array) -> None:
        self.inner, self.offset = missing, observed

    def _cause_of_unbounded(self) -> str:
        return " The other arm is too small, or has too few units like these."
