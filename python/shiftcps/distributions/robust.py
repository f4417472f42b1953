"""Distributions for a likelihood ratio that is known only within bounds."""

from abc import abstractmethod
from math import prod
from typing import Any

import numpy as np

from .._engine.levels import outward_sign
from .._inputs import floats
from .._typing import Array, Floats, Side
from .broadcast import by_row
from .mapped import Mapped
from .primitives import Primitives

GAMMA = floats.Domain(1.0, floats.FINITE.high, "finite and at least 1")


def odds_factor(gamma: float) -> float:
    """Return the most by which a ratio that is off by `gamma` changes an event's odds."""
    return min(gamma * gamma, 1e300)


def scale_odds(share: Any, factor: Any) -> Any:
    """Multiply the odds of a probability by `factor`."""
    scaled = factor * share
    return scaled / (scaled + (1 - share))


class Envelope(Mapped):
    """Bounds on Q(y, tau) over a set of ratios, with the summaries of `inner`, one of the set."""

    # Unlike those of other mapped kinds, these follow from the bounds and not from `inner`.
    _bounds, _central = Primitives._bounds, Primitives._central
    _symmetric, _shortest = Primitives._symmetric, Primitives._shortest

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

    def _test_mass(self) -> Array:
        return self._upper(-np.inf, 1.0)

    def _crps(self, y: Floats) -> Array:
        return self.inner._crps(y)

    def _expect(self, f: Any, *columns: Array) -> Array:
        return self.inner._expect(f, *columns)

    def _mean(self) -> Array:
        return self.inner._mean()

    def _std(self) -> Array:
        return self.inner._std()

    def _fingerprints(self) -> Array:
        return self.inner._fingerprints()

    def _broken_line(self) -> Any:
        return self.inner._broken_line()

    def _cause_of_unbounded(self) -> str:
        return self.inner._cause_of_unbounded() + " Looser bounds on the ratio need more of it."


class Robust(Envelope):
    """Any distribution, widened for a ratio that may be off by a factor `gamma` either way.

    Such an error changes the odds of any event by at most ``gamma**2``. So every bound here is
    one of the original distribution's, at a level further out.
    """

    def __init__(self, inner: Primitives, gamma: float, ratios: int = 1) -> None:
        """Take `ratios`, the number of ratios in a weight, each of which may be off."""
        self.inner, self._gamma = inner, gamma
        self._odds = odds_factor(prod([gamma] * ratios))

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, robust to gamma={self._gamma:g}>"

    def _robust(self, gamma: float) -> Any:
        return self.inner._robust(self._gamma * gamma)

    def _lower(self, y: Floats, tau: Floats) -> Array:
        return np.asarray(scale_odds(self.inner._cdf(y, tau), 1 / self._odds))

    def _upper(self, y: Floats, tau: Floats) -> Array:
        return np.asarray(scale_odds(self.inner._cdf(y, tau), self._odds))

    def _p_values(self, y: Floats, tau: Floats) -> Array:
        p = self.inner._p_values(y, tau)
        tail = np.minimum(scale_odds(np.minimum(p, 1 - p), self._odds), 0.5)
        return np.asarray(np.where(p < 0.5, tail, 1 - tail))

    def _bounds(self, levels: Array, side: Side) -> Array:
        factor = self._odds ** outward_sign(levels, side)
        return self.inner._bounds(scale_odds(levels, factor), side)

    def _central(self, confidences: Array) -> Array:
        return self.inner._central(self._widened(confidences))

    def _symmetric(self, confidence: float) -> Array:
        return self.inner._symmetric(scale_odds(confidence, self._odds))

    def _randomised_intervals(self, confidence: float, tau: Floats) -> Array:
        return self.inner._randomised_intervals(self._widened(confidence), tau)

    def _widened(self, confidence: Any) -> Any:
        """Return the confidence that keeps each tail's promise under the worst ratio."""
        return 1 - 2 * scale_odds((1 - confidence) / 2, 1 / self._odds)
