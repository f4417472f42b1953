"""The effect for units with one outcome observed, which leaves only the other uncertain."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from .offset import Offset

if TYPE_CHECKING:
    from ..._typing import Array, Indices
    from ..base import PredictiveDistribution


class ObservedEffect(Offset):
    """``Y(1) - y`` for a control and ``-Y(0) + y`` for a treated unit, from the two terms."""

    def __init__(self, missing: PredictiveDistribution, observed: Array) -> None:
        self._inner, self._offset = missing, observed

    def _take(self, rows: Indices) -> Self:
        return type(self)(self._inner._take(rows), self._offset[rows])

    def _cause_of_unbounded(self) -> str:
        return " The other arm is too small, or has too few units like these."
