"""Bounds on the effect for new units, which hold whatever the dependence between the outcomes.

If the effect is below ``low(1) - high(0)``, then Y(1) is below its bound or Y(0) is above its. So
giving each arm half of a tail's probability keeps that tail's promise. Makarov's bounds share it
out as suits each row, which is narrower, but is proved only for distributions that are known.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..primitives import flagged
from ..robust import Envelope, scale_odds
from .offset import tied_range

if TYPE_CHECKING:
    from ..._engine.protocol import Pairs
    from ..._typing import Array, Floats, Indices, Side
    from ..base import PredictiveDistribution
    from .convolution import Convolution


class EffectBounds(Envelope):
    """Bounds for any dependence, with the summaries of independence."""

    _centre: Convolution

    def __init__(self, centre: Convolution, gamma: float = 1.0) -> None:
        self._centre, self._gamma = centre, gamma

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._centre, self._gamma)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, bounds for any dependence>"

    def _take(self, rows: Indices) -> Self:
        return type(self)(self._centre._take(rows), self._gamma)

    def _robust(self, gamma: float) -> PredictiveDistribution:
        return type(self)(self._centre, min(self._gamma * gamma, 1e150))

    def _arms(self) -> tuple[PredictiveDistribution, PredictiveDistribution]:
        treated, control, gamma = self._centre.treated, self._centre.control, self._gamma
        return (treated, control) if gamma == 1 else (treated.robust(gamma), control.robust(gamma))

    def _lower(self, y: Floats, tau: Floats) -> Array:
        least = tied_range(y, self._centre._offset, self._centre._error)[0]
        return 1 - self._tail(self._centre.difference.negated_pairs, -least)

    def _upper(self, y: Floats, tau: Floats) -> Array:
        greatest = tied_range(y, self._centre._offset, self._centre._error)[1]
        return self._tail(self._centre.difference.pairs, greatest)

    def _tail(self, pairs: Pairs, limits: Array) -> Array:
        """Return the least level whose lower bound is above each limit."""
        tests = self._centre.test_weights()
        if limits.ndim == 2:
            tests = tests[0].repeat(limits.shape[1]), tests[1].repeat(limits.shape[1])
        share = pairs.least_share(limits.ravel(), *tests).reshape(limits.shape)
        return np.minimum(2 * self._widened(share), 1.0)

    def _test_mass(self) -> Array:
        share = np.maximum(self._centre.treated._test_mass(), self._centre.control._test_mass())
        return np.minimum(2 * self._widened(share), 1.0)

    def _widened(self, share: Array) -> Array:
        return share if self._gamma == 1 else scale_odds(share, self._gamma**2)

    def _one_sided(self, levels: Array, side: Side) -> Array:
        treated, control = self._arms()
        if side == "lower":
            return treated._bounds(levels / 2, "lower") - control._bounds(1 - levels / 2, "upper")
        tails = (1 - levels) / 2
        return treated._bounds(1 - tails, "upper") - control._bounds(tails, "lower")

    def _intervals(self, confidence: float) -> tuple[Array, bool]:
        treated, control = (arm._intervals((1 + confidence) / 2)[0] for arm in self._arms())
        treated[:, 0] -= control[:, 1]
        treated[:, 1] -= control[:, 0]
        return flagged(treated)

    def _randomised_intervals(self, confidence: float, tau: Floats) -> Array:
        return self._intervals(confidence)[0]

    def _cause_of_unbounded(self) -> str:
        return self._centre._cause_of_unbounded() + " Each arm has only half of a tail to spend."
