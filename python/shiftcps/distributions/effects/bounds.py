"""Bounds on the effect for new units, which hold whatever the dependence between the outcomes.

If the effect is below ``low(1) - high(0)``, then Y(1) is below its bound or Y(0) is above its. So
giving each arm half of a tail's probability keeps that tail's promise. Makarov's bounds share it
out as suits each row, which is narrower, but is proved only for distributions that are known.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..base import PredictiveDistribution
from ..robust import Envelope, scale_odds

if TYPE_CHECKING:
    from ..._engine.protocol import Pairs
    from ..._typing import Array, Floats, Side
    from .convolution import Convolution


class EffectBounds(Envelope, PredictiveDistribution):
    """Bounds for any dependence, with the summaries of independence."""

    inner: Convolution

    def __init__(self, inner: Convolution, gamma: float = 1.0) -> None:
        self.inner, self._gamma = inner, gamma

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, bounds for any dependence>"

    def _robust(self, gamma: float) -> PredictiveDistribution:
        return type(self)(self.inner, min(self._gamma * gamma, 1e150))

    def _arms(self) -> tuple[PredictiveDistribution, PredictiveDistribution]:
        treated, control, gamma = self.inner.treated, self.inner.control, self._gamma
        return (treated, control) if gamma == 1 else (treated.robust(gamma), control.robust(gamma))

    def _lower(self, y: Floats, tau: Floats) -> Array:
        least = self.inner.to_inner(y, -1)
        return 1 - self._tail(self.inner.difference.negated_pairs, -least)

    def _upper(self, y: Floats, tau: Floats) -> Array:
        greatest = self.inner.to_inner(y, 1)
        return self._tail(self.inner.difference.pairs, greatest)

    def _tail(self, pairs: Pairs, limits: Array) -> Array:
        """Return the least level whose lower bound is above each limit."""
        tests = self.inner.test_weights()
        if limits.ndim == 2:
            tests = tests[0].repeat(limits.shape[1]), tests[1].repeat(limits.shape[1])
        share = pairs.least_share(limits.ravel(), *tests).reshape(limits.shape)
        return np.minimum(2 * self._widened(share), 1.0)

    def _test_mass(self) -> Array:
        share = np.maximum(self.inner.treated._test_mass(), self.inner.control._test_mass())
        return np.minimum(2 * self._widened(share), 1.0)

    def _widened(self, share: Array) -> Array:
        return share if self._gamma == 1 else scale_odds(share, self._gamma**2)

    def _one_sided(self, levels: Array, side: Side) -> Array:
        treated, control = self._arms()
        if side == "lower":
            return treated._bounds(levels / 2, "lower") - control._bounds(1 - levels / 2, "upper")
        tails = (1 - levels) / 2
        return treated._bounds(1 - tails, "upper") - control._bounds(tails, "lower")

    def _central(self, confidences: Array) -> Array:
        treated, control = (arm._central((1 + confidences) / 2) for arm in self._arms())
        treated[:, ::2] -= control[:, 1::2]
        treated[:, 1::2] -= control[:, ::2]
        return treated

    def _randomised_intervals(self, confidence: float, tau: Floats) -> Array:
        return self._central(np.array([confidence]))

    def _cause_of_unbounded(self) -> str:
        return self.inner._cause_of_unbounded() + " Each arm has only half of a tail to spend."
