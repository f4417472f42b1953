"""What follows for a kind of distribution whose engine finds any quantile in one call."""

from abc import abstractmethod

import numpy as np

from .._engine.levels import central
from .._inputs import floats
from .._typing import Array, Side
from .base import PredictiveDistribution


class SelectingDistribution(PredictiveDistribution):
    """Derives bounds, intervals and draws from `_select`."""

    __slots__ = ()

    @abstractmethod
    def _select(self, levels: Array, side: Side) -> Array:
        """Return the (m, k) quantiles at levels of shape (m, k) or (1, k)."""

    def _quantiles(self, levels: Array, side: Side) -> tuple[Array, bool]:
        out = self._select(levels[None], side)
        return out, floats.all_finite(out)

    def _intervals(self, confidence: float) -> tuple[Array, bool]:
        low, high = central(confidence)
        if low < 0.5 < high:
            return self._quantiles(np.array([low, high]), "outer")
        return super()._intervals(confidence)

    def _draw(self, levels: Array) -> Array:
        return self._select(levels, "point")
