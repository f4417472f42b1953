"""The distribution of a model of quantiles: one table, bent through each row's own knots."""

from functools import partial

import numpy as np

from .._typing import Array, Floats
from ..scores import KnotScore
from .base import MappedDistribution
from .broadcast import by_row
from .draws import second_uniforms
from .mapped import between
from .segments import BrokenLine
from .split import SplitDistribution


class KnotScale:
    """What pickles from release 0.1.0 hold in place of a `KnotScore`."""


class KnotDistribution(MappedDistribution):
    """Calibrated quantiles or samples, from `QuantileSystem.predict`. `inner` has the scores."""

    inner: SplitDistribution
    per_row = ("knots",)

    def __init__(self, score: KnotScore, knots: Array, inner: SplitDistribution) -> None:
        self.score, self.knots, self.inner = score, knots, inner

    def to_inner(self, y: Floats, outward: float) -> Array:
        """Return the scores of labels. A label on equal knots has every score between them."""
        score, knots = self.score, self.knots
        return score.span(knots, y)[outward > 0] if outward else score.scores(knots, y)

    def from_inner(self, values: Array, outward: Array) -> Array:
        """Return the labels of scores."""
        return self.score.labels(self.knots, values, outward)

    def _cdf(self, y: Floats, tau: Floats) -> Array:
        first, last = self.score.span(self.knots, y)
        shares = self.inner._cdf(first, tau)
        if (jumps := first < last).any():
            below, up_to = self.inner._cdf(first, 0.0), self.inner._cdf(last, 1.0)
            # Clipped, so that rounding cannot make it fall from one label to the next.
            spanned = between(below, up_to, by_row(tau, y)).clip(shares, self.inner._cdf(last, tau))
            np.copyto(shares, spanned, where=jumps)
        return shares

    def _p_values(self, y: Floats, tau: Floats) -> Array:
        if not self.score.spread_ties:
            return super()._p_values(y, tau)
        return self.inner._cdf(self.score.spread(self.knots, y, tau), second_uniforms(tau))

    def _broken_line(self) -> BrokenLine:
        score, knots = self.score, self.knots
        line = score.levels, knots, score.slopes(knots), partial(score.scores, knots)
        return BrokenLine(self.inner.calibration.segments, self.inner._bins, *line)

    def _crps(self, y: Floats) -> Array:
        return self._broken_line().crps(y)

    def _mean(self) -> Array:
        return self._broken_line().mean()

    def _std(self) -> Array:
        return self._broken_line().std()

    def _atoms(self) -> tuple[Array, Array]:
        # Rows that share their scores share the search among the levels too.
        scores, weights = self.inner.calibration.atoms(self.inner._bins)
        values = self._atoms_from_inner(scores)
        return values, np.broadcast_to(weights, values.shape)
