"""Distributions for a likelihood ratio that is known only within bounds."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._engine.levels import outward_sign
from .._inputs import floats
from .base import PredictiveDistribution

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import ArrayLike

    from .._typing import Array, Floats, Indices, Side


def by_row(values: Floats, y: Floats) -> Any:
    """Shape one number a row so that it broadcasts against Q(y, tau)."""
    return (
        values[:, None] if isinstance(values, np.ndarray) and getattr(y, "ndim", 0) == 2 else values
    )


def scale_odds(share: Any, factor: Any) -> Any:
    """Multiply the odds of a probability by `factor`."""
    scaled = factor * share
    return scaled / (scaled + (1 - share))


class Envelope(PredictiveDistribution):
    """Bounds on Q(y, tau) over a set of ratios, with the summaries of one ratio in the set."""

    __slots__ = ("_centre",)
    _centre: PredictiveDistribution

    @abstractmethod
    def _lower(self, y: Floats, tau: Floats) -> Array:
        """Return a lower bound on Q(y, tau), which rises with `y` and `tau`."""

    @abstractmethod
    def _upper(self, y: Floats, tau: Floats) -> Array:
        """Return an upper bound on Q(y, tau), which rises with `y` and `tau`."""

    def _cdf(self, y: Floats, tau: Floats) -> Array:
        if isinstance(tau, float) and tau in (0, 1):
            return self._upper(y, tau) if tau else self._lower(y, tau)
        low, high = self._lower(y, 0.0), self._upper(y, 1.0)
        share = by_row(tau, y)
        return np.asarray((1 - share) * low + share * high)

    def _p_values(self, y: Floats, tau: Floats) -> Array:
        # The value nearest one half is in a tail only if that of the true ratio is too.
        return np.maximum(self._lower(y, tau), np.minimum(self._upper(y, tau), 0.5))

    def __len__(self) -> int:
        return len(self._centre)

    @property
    def _atom_count(self) -> int:
        return self._centre._atom_count

    def _atoms(self) -> tuple[Array, Array]:
        return self._centre._atoms()

    def _draw(self, levels: Array) -> Array:
        return self._centre._draw(levels)

    def _sample(self, size: int, rng: np.random.Generator) -> Array:
        return self._centre._sample(size, rng)

    def _crps(self, y: Floats) -> Array:
        return self._centre._crps(y)

    def _expect(self, f: Callable[..., Array], *columns: Array) -> Array:
        return self._centre._expect(f, *columns)

    def _mean(self) -> Array:
        return self._centre._mean()

    def _std(self) -> Array:
        return self._centre._std()

    def _calibration_weights(self) -> Array:
        return self._centre._calibration_weights()

    def _cause_of_unbounded(self) -> str:
        return self._centre._cause_of_unbounded() + " Looser bounds on the ratio need more of it."


class RobustDistribution(Envelope):
    """Any distribution, widened for a ratio that may be off by a factor `gamma` either way.

    Such an error changes the odds of any event by at most ``gamma**2``. So every bound here is
    one of the original distribution's, at a level further out.
    """

    __slots__ = ("_gamma", "_odds")

    def __init__(self, centre: PredictiveDistribution, gamma: float) -> None:
        self._centre, self._gamma, self._odds = centre, gamma, min(gamma * gamma, 1e300)

    def symmetric_interval(
        self,
        confidence: float = 0.9,
        *,
        y_min: ArrayLike | None = None,
        y_max: ArrayLike | None = None,
    ) -> Array:
        """Widen the (m, 2) symmetric intervals of a split system's distribution.

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem(range(1, 100)).predict([0]).robust(2).symmetric_interval(0.5)
        array([[-80.,  80.]])
        """
        confidence = floats.scalar(confidence, "confidence", floats.PROBABILITY)
        if not hasattr(self._centre, "symmetric_interval"):
            raise TypeError("this kind of distribution has only central intervals: use interval")
        wider = scale_odds(confidence, self._odds)
        return np.asarray(self._centre.symmetric_interval(wider, y_min=y_min, y_max=y_max))

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self._centre, self._gamma)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, robust to gamma={self._gamma:g}>"

    def _take(self, rows: Indices) -> Self:
        return type(self)(self._centre._take(rows), self._gamma)

    def _robust(self, gamma: float) -> PredictiveDistribution:
        return type(self)(self._centre, self._gamma * gamma)

    def _lower(self, y: Floats, tau: Floats) -> Array:
        return np.asarray(scale_odds(self._centre._cdf(y, tau), 1 / self._odds))

    def _upper(self, y: Floats, tau: Floats) -> Array:
        return np.asarray(scale_odds(self._centre._cdf(y, tau), self._odds))

    def _p_values(self, y: Floats, tau: Floats) -> Array:
        p = self._centre._p_values(y, tau)
        tail = np.minimum(scale_odds(np.minimum(p, 1 - p), self._odds), 0.5)
        return np.asarray(np.where(p < 0.5, tail, 1 - tail))

    def _quantiles(self, levels: Array, side: Side) -> tuple[Array, bool]:
        factor = self._odds ** outward_sign(levels, side)
        return self._centre._quantiles(scale_odds(levels, factor), side)

    def _intervals(self, confidence: float) -> tuple[Array, bool]:
        return self._centre._intervals(self._widened(confidence))

    def _randomised_intervals(self, confidence: float, tau: Floats) -> Array:
        return self._centre._randomised_intervals(self._widened(confidence), tau)

    def _widened(self, confidence: float) -> float:
        """Return the confidence that keeps each tail's promise under the worst ratio."""
        return float(1 - 2 * scale_odds((1 - confidence) / 2, 1 / self._odds))
