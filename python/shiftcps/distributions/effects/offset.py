"""What distributions share that add a known number to each row of another."""

from __future__ import annotations

from sys import float_info
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._engine.levels import outward_sign
from ..base import PredictiveDistribution
from ..robust import by_row

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..._typing import Array, Floats, Side

#: More than the relative error of the few roundings between a score and an effect.
ROUNDING = 2 * float_info.epsilon


def tied_range(y: Floats, offset: Array, error: Floats) -> tuple[Array, Array]:
    """Return the least and the greatest number that `offset` may have moved to `y`.

    Subtracting the offset again seldom gives back the same float, which would break every tie.
    """
    with np.errstate(over="ignore"):
        centred = y - by_row(offset, y)
        margin = ROUNDING * np.minimum(np.abs(y), float_info.max)
        margin = margin + by_row(ROUNDING * np.abs(offset) + error, y)
        return centred - margin, np.add(centred, margin, out=margin)


class Offset(PredictiveDistribution):
    """The distribution `_inner`, moved by each row's `_offset`."""

    _inner: PredictiveDistribution
    _offset: Array
    #: How far rounding may have moved a row's atoms before the offset was added.
    _error: Floats = 0.0

    def __len__(self) -> int:
        return len(self._offset)

    def _cdf(self, y: Floats, tau: Floats) -> Array:
        least, greatest = tied_range(y, self._offset, self._error)
        if isinstance(tau, float) and tau in (0, 1):
            return self._inner._cdf(greatest if tau else least, tau)
        below, up_to = self._inner._cdf(least, 0.0), self._inner._cdf(greatest, 1.0)
        return np.asarray(np.minimum(below + by_row(tau, y) * (up_to - below), up_to))

    def _test_mass(self) -> Array:
        return self._inner._test_mass()

    def _quantiles(self, levels: Array, side: Side) -> tuple[Array, bool]:
        bounds, finite = self._inner._quantiles(levels, side)
        return self._moved(bounds, outward_sign(levels, side)), finite

    def _intervals(self, confidence: float) -> tuple[Array, bool]:
        bounds, finite = self._inner._intervals(confidence)
        return self._moved(bounds, (-1.0, 1.0)), finite

    def _draw(self, levels: Array) -> Array:
        return self._inner._draw(levels) + self._offset[:, None]

    def _crps(self, y: Floats) -> Array:
        return self._inner._crps(y - self._offset)

    def _expect(self, f: Callable[..., Array], *columns: Array) -> Array:
        return self._inner._expect(
            lambda values, offset, *others: f(values + offset, *others), self._offset, *columns
        )

    def _mean(self) -> Array:
        return self._inner._mean() + self._offset

    def _std(self) -> Array:
        return self._inner._std()

    @property
    def _atom_count(self) -> int:
        return self._inner._atom_count

    def _atoms(self) -> tuple[Array, Array]:
        values, weights = self._inner._atoms()
        return values + self._offset[:, None], weights

    def _calibration_weights(self) -> Array:
        return self._inner._calibration_weights()

    def _moved(self, bounds: Array, signs: Any) -> Array:
        """Move (m, k) bounds in place. Rounding keeps order, so what was inside stays inside."""
        # NumPy is slow to broadcast over rows as short as these.
        for column, sign in zip(bounds.T, signs, strict=True):
            column += self._offset + sign * self._error
        return bounds
