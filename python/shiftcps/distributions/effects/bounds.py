"""Bounds on the effect for new units, which hold whatever the dependence between the outcomes.

If the effect is below ``low(1) - high(0)``, then Y(1) is below its bound or Y(0) is above its. So
giving each arm half of a tail's probability keeps that tail's promise. Makarov's bounds share it
out as suits each row, which is narrower, but is proved only for distributions that are known.
"""

from sys import float_info

import numpy as np

from ..._typing import Array, Floats, Side
from ..base import PredictiveDistribution
from ..primitives import first_float, just_below
from ..robust import Envelope, odds_factor, scale_odds
from .convolution import Convolution
from .paired import Independent


def _least_share(a: PredictiveDistribution, b: PredictiveDistribution, y: Floats) -> Array:
    """Return the least tail at which a's lower bound, less b's upper one, is above `y`."""
    gaps = y if np.ndim(y) == 2 else np.reshape(y, (-1, 1))

    def shares(cuts: Array) -> tuple[Array, Array]:  # one rises with the cut, and one falls
        cuts = cuts.clip(-float_info.max, float_info.max)
        with np.errstate(over="ignore"):
            return a._cdf(cuts, 1.0), 1 - b._cdf(cuts - gaps, 0.0)

    crossing = first_float(
        lambda cuts: np.greater_equal(*shares(cuts)), (len(a), np.shape(gaps)[1])
    )
    least = np.minimum(np.maximum(*shares(crossing)), np.maximum(*shares(just_below(crossing))))
    return np.asarray(least if np.ndim(y) == 2 else least[:, 0])


class EffectBounds(Envelope, PredictiveDistribution):
    """Bounds for any dependence, with the summaries of independence."""

    inner: Independent

    def __init__(self, inner: Independent, gamma: float = 1.0) -> None:
        self.inner, self._gamma = inner, gamma

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, bounds for any dependence>"

    def _robust(self, gamma: float) -> PredictiveDistribution:
        return type(self)(self.inner, min(self._gamma * gamma, 1e150))

    def _arms(self) -> tuple[PredictiveDistribution, PredictiveDistribution]:
        treated, control, gamma = self.inner.treated, self.inner.control, self._gamma
        return (treated, control) if gamma == 1 else (treated.robust(gamma), control.robust(gamma))

    def _lower(self, y: Floats, tau: Floats) -> Array:
        return 1 - self._tail(y, -1)

    def _upper(self, y: Floats, tau: Floats) -> Array:
        return self._tail(y, 1)

    def _tail(self, y: Floats, sign: int) -> Array:
        """Return the least level whose lower bound on ``sign * effect`` is above ``sign * y``."""
        if not isinstance(effect := self.inner, Convolution):
            first, second = (effect.treated, effect.control)[::sign]
            return self._both_arms(_least_share(first, second, sign * y))
        pairs = effect.difference.pairs if sign > 0 else effect.difference.negated_pairs
        limits = sign * effect.to_inner(y, sign)
        tests = (
            each.repeat(np.prod(limits.shape[1:], dtype=int)) for each in effect.test_weights()
        )
        return self._both_arms(pairs.least_share(limits.ravel(), *tests).reshape(limits.shape))

    def _test_mass(self) -> Array:
        share = np.maximum(self.inner.treated._test_mass(), self.inner.control._test_mass())
        return self._both_arms(share)

    def _both_arms(self, share: Array) -> Array:
        widened = share if self._gamma == 1 else scale_odds(share, odds_factor(self._gamma))
        return np.minimum(2 * widened, 1.0)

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
