"""Likelihood ratios on the scale that cross-conformal and full systems compute with."""

from typing import Any

import numpy as np

from ..._engine.levels import MAX_TEST_WEIGHT
from ..._inputs import floats
from ..._typing import Array, Floats
from ..calibration import checked_scores


class Weights:
    """Calibration ratios over their largest, so that equal ones sum exactly and none overflow."""

    def __init__(self, ratios: Array | None, rows: int) -> None:
        ones, checked = checked_scores(np.ones(rows), "y", ratios)
        given = ones if checked is None else checked
        self._scale = float(given.max())
        self.values = given / self._scale
        self.total = float(self.values.sum())
        self.shares = self.values / self.total

    def of_test(self, ratios: Any, rows: int) -> Floats:
        """Check test rows' ratios, and return their weights in memory of their own."""
        if ratios is None:
            return 1.0
        given = floats.column(ratios, "likelihood_ratios", floats.RATIO, rows)
        if isinstance(given, float):
            return min(given / self._scale, MAX_TEST_WEIGHT)
        return np.minimum(given, MAX_TEST_WEIGHT * self._scale) / self._scale
