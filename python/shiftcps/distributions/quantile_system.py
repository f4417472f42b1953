"""Predicted quantiles or samples in, distributions out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import _engine
from .._inputs import floats
from .knots import KnotDistribution, KnotScale
from .split import SplitDistribution
from .system import PredictiveSystem

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._typing import Array, Backend

# The differences and slopes of such numbers cannot overflow.
PREDICTION = floats.Domain(-1e280, 1e280, "finite (at most 1e280 in size)")
_TINY = 1e-280


def checked_levels(levels: Any) -> Array:
    """Return levels in increasing order, as the knots will be."""
    ordered = np.sort(floats.vector(levels, "levels", floats.PROBABILITY))
    if not len(ordered) or (np.diff(ordered) < 1e-12).any():
        raise ValueError(f"levels must be one or more distinct numbers, got {levels!r:.80}")
    return ordered


def levels_for(levels: Any, count: int) -> Array:
    """Return the levels given, or else those of `count` sorted samples."""
    return (np.arange(count) + 0.5) / count if levels is None else checked_levels(levels)


def knot_matrix(predictions: Any, name: str, count: int | None, backend: Backend) -> Array:
    """Check quantiles or samples, and return a copy with each row sorted."""
    matrix = floats.array(predictions, name, PREDICTION)
    if matrix.ndim != 2 or not matrix.shape[1] or count not in (None, matrix.shape[1]):
        raise ValueError(
            f"{name} must have shape (rows, {count or 'samples'}), with a column for each level or "
            f"sample, but has shape {matrix.shape}"
        )
    return _engine.load(backend).sorted_rows([matrix])


def _typical_width(knots: Array) -> float:
    """Return the rows' mean width, or any number of the labels' size if they have none."""
    if (width := float((knots[:, -1] - knots[:, 0]).mean())) > _TINY:
        return width
    return size if (size := float(np.abs(knots[:, 0]).mean())) > _TINY else 1.0


class QuantileSystem:
    """A weighted conformal predictive system around a model that predicts quantiles or samples.

    A label's score is its level on the broken line through its row's sorted predictions, which
    goes on beyond both ends. So each distribution keeps the shape that the model gave its row, and
    is calibrated as `PredictiveSystem`'s are, under the same assumptions, however wrong the model.

    Crossing quantiles are sorted. A row with under a hundredth of the calibration rows' mean width
    borrows the slope of its tails from that mean, in which no label plays a part.

    Parameters
    ----------
    y : array-like of shape (n,)
        The calibration rows' labels.
    predictions : array-like of shape (n, k)
        Their predicted quantiles, or k samples each.
    levels : array-like of shape (k,), optional
        The quantiles' levels. Without them, the predictions are samples.
    likelihood_ratios, bins : array-like of shape (n,), optional
        As for `PredictiveSystem`, and likewise needed again at prediction.
    backend : {"rust", "numpy"}, optional

    Examples
    --------
    >>> system = QuantileSystem(range(-9, 10), [[-1, 1]] * 19, levels=[0.1, 0.9])
    >>> system.predict([[-1, 1], [8, 12]]).interval(0.8).round(6)
    array([[-8.,  8.],
           [-6., 26.]])
    """

    def __init__(
        self,
        y: ArrayLike,
        predictions: ArrayLike,
        *,
        levels: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        backend: Backend | None = None,
    ) -> None:
        backend = _engine.resolve(backend)
        expected = None if levels is None else len(checked_levels(levels))
        knots = knot_matrix(predictions, "predictions", expected, backend)
        rows, count = knots.shape
        if not rows:
            raise ValueError("predictions is empty: calibration needs at least one row")
        labels = floats.vector(y, "y", rows=rows)
        self._calibrate(labels, knots, levels_for(levels, count), likelihood_ratios, bins, backend)

    def _calibrate(
        self,
        y: Array,
        knots: Array,
        levels: Array,
        likelihood_ratios: Any,
        bins: Any,
        backend: Backend,
    ) -> Self:
        """Take checked labels, sorted knots and their levels."""
        width = _typical_width(knots)
        scores = _engine.load(backend).knot_scores(knots, levels, width, 0.01 * width, y[:, None])
        self._system = PredictiveSystem(
            floats.vector(scores.reshape(-1), "y over the predictions' width"),
            likelihood_ratios=likelihood_ratios,
            bins=bins,
            backend=backend,
        )
        self._scale = KnotScale(self._system._scores, levels.copy(), width)
        return self

    def predict(
        self,
        predictions: ArrayLike,
        *,
        likelihood_ratios: ArrayLike | None = None,
        bins: ArrayLike | None = None,
    ) -> KnotDistribution:
        """Give a distribution for each test row.

        Parameters
        ----------
        predictions : array-like of shape (m, k)
        likelihood_ratios, bins : scalar or array-like of shape (m,), optional
            As at calibration.

        Returns
        -------
        PredictiveDistribution
        """
        knots = knot_matrix(predictions, "predictions", len(self.levels), self.backend)
        return self._predict(knots, likelihood_ratios, bins)

    def _predict(self, knots: Array, likelihood_ratios: Any, bins: Any) -> KnotDistribution:
        """Take over the result of `knot_matrix`."""
        scores, zeros = self._scale.scores, np.zeros(len(knots))
        if likelihood_ratios is None and bins is None and not any(scores.given):
            of_scores = SplitDistribution(scores, (zeros, None, None, None))  # saves a copy
        else:
            of_scores = self._system.predict(zeros, likelihood_ratios=likelihood_ratios, bins=bins)
        return KnotDistribution(self._scale, knots, of_scores)

    @property
    def levels(self) -> Array:
        """The level of each sorted prediction: ``(j + 0.5) / k`` for samples."""
        return self._scale.levels.copy()

    @property
    def effective_sample_size(self) -> float:
        """How many unweighted rows the calibration set is worth."""
        return self._system.effective_sample_size

    @property
    def backend(self) -> Backend:
        """The engine in use: ``"rust"`` or ``"numpy"``."""
        return self._system.backend

    def __len__(self) -> int:
        return len(self._system)

    def __repr__(self) -> str:
        return f"<QuantileSystem: {len(self)} rows, {len(self.levels)} levels, {self.backend}>"
