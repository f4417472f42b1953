"""The distribution of a model of quantiles: one table, bent through each row's own knots."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from .. import _engine
from .._engine.levels import outward_sign
from .._engine.slopes import tail_slopes
from .._inputs import floats
from .base import PredictiveDistribution
from .segments import Segments

if TYPE_CHECKING:
    from .._typing import Array, Floats, Indices, Side
    from .scores import Scores
    from .split import SplitDistribution

_BOTH_ENDS = np.array([-1.0, 1.0])


class KnotScale:
    """What a system's rows share: its scores, and the levels that ``src/knots.rs`` explains."""

    def __init__(self, scores: Scores, levels: Array, typical_width: float) -> None:
        self.scores, self.levels, self.typical_width = scores, levels, typical_width

    @cached_property
    def segments(self) -> Segments:
        """The sums behind the mean, the standard deviation and the CRPS."""
        return Segments(self.scores, self.levels)


class KnotDistribution(PredictiveDistribution):
    """Calibrated quantiles or samples, from `QuantileSystem.predict`.

    Every bound is found among the scores, and then mapped to the row's labels.
    """

    __slots__ = ("_knots", "_of_scores", "_scale")

    def __init__(self, scale: KnotScale, knots: Array, of_scores: SplitDistribution) -> None:
        self._scale, self._knots, self._of_scores = scale, knots, of_scores

    def __len__(self) -> int:
        return len(self._knots)

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self._scale, self._knots, self._of_scores)

    def _take(self, rows: Indices) -> Self:
        return type(self)(self._scale, self._knots[rows], self._of_scores._take(rows))

    def _cdf(self, y: Floats, tau: Floats) -> Array:
        return self._of_scores._cdf(self._to_scores(y), tau)

    def _test_mass(self) -> Array:
        return self._of_scores._test_mass()

    def _quantiles(self, levels: Array, side: Side) -> tuple[Array, bool]:
        outward = outward_sign(levels, side)
        labels = self._to_labels(self._distinct()._quantiles(levels, side)[0], outward)
        return labels, floats.all_finite(labels)

    def _intervals(self, confidence: float) -> tuple[Array, bool]:
        labels = self._to_labels(self._distinct()._intervals(confidence)[0], _BOTH_ENDS)
        return labels, floats.all_finite(labels)

    def _draw(self, levels: Array) -> Array:
        return self._to_labels(self._of_scores._draw(levels), np.zeros(levels.shape[1]))

    def _crps(self, y: Floats) -> Array:
        scores, of_scores = self._to_scores(y), self._of_scores
        return self._scale.segments.crps(
            of_scores._bins, self._slopes(), scores, of_scores._crps(scores)
        )

    def _mean(self) -> Array:
        return self._scale.segments.mean(self._of_scores._bins, self._knots, self._slopes())

    def _std(self) -> Array:
        return self._scale.segments.std(self._of_scores._bins, self._knots, self._slopes())

    @property
    def _atom_count(self) -> int:
        return self._of_scores._atom_count

    def _atoms(self) -> tuple[Array, Array]:
        scores, weights = self._scale.scores.atoms(self._of_scores._bins)
        values = self._to_labels(scores, np.zeros(scores.shape[1]))
        return values, np.broadcast_to(weights, values.shape)

    def _calibration_weights(self) -> Array:
        return self._of_scores._calibration_weights()

    def _cause_of_unbounded(self) -> str:
        return self._of_scores._cause_of_unbounded()

    def _distinct(self) -> SplitDistribution:
        """Return the scores' distributions, or just the first if all rows have the same."""
        weighted, _, binned = self._scale.scores.given
        if weighted or binned or len(self) < 2:
            return self._of_scores
        return self._of_scores._take(np.zeros(1, np.int64))

    def _to_scores(self, y: Floats) -> Array:
        """Return the scores of labels, shaped as `_cdf`'s answer."""
        scale, cells = self._scale, np.asarray(y)
        grid = cells if cells.ndim == 2 else cells.reshape(-1, 1)
        engine = _engine.load(scale.scores.backend)
        scores = engine.knot_scores(
            self._knots, scale.levels, scale.typical_width, 0.01 * scale.typical_width, grid
        )
        return scores if cells.ndim == 2 else scores.reshape(-1)

    def _to_labels(self, scores: Array, outward: Array) -> Array:
        scale = self._scale
        return _engine.load(scale.scores.backend).knot_labels(
            self._knots,
            scale.levels,
            scale.typical_width,
            0.01 * scale.typical_width,
            scores,
            outward,
        )

    def _slopes(self) -> Array:
        """Return the change in label for a unit of score, in each of the k + 1 segments."""
        levels = self._scale.levels
        tails = tail_slopes(
            self._knots, levels, self._scale.typical_width, 0.01 * self._scale.typical_width
        )
        return np.hstack([tails, np.diff(self._knots) / np.diff(levels), tails])
