"""Predicted quantiles or samples in, distributions out."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _engine
from .._engine.levels import outward_sign
from .._inputs import floats
from .._io import Part
from .._typing import Array, Backend, Side
from ..scores import KnotScore, checked_levels, knot_matrix, levels_for
from ..scores.knots import LEAST_SHARE
from .calibration import Calibration
from .draws import row_uniforms
from .knots import KnotDistribution
from .system import PredictiveSystem, ScoreSystem

_WIDTH = floats.Domain(1e-290, 1e290, "a positive width")


class QuantileSystem(ScoreSystem):
    """A weighted conformal predictive system around a model that predicts quantiles or samples.

    A label's score is its level on the broken line through its row's sorted predictions, which
    goes on beyond both ends. So each distribution keeps the shape that the model gave its row, and
    is calibrated as `PredictiveSystem`'s are, under the same assumptions, however wrong the model.

    Crossing quantiles are sorted. Equal ones make a point mass, whose size is only as fine as the
    levels. A row that is much narrower than the calibration rows' mean width borrows the slope of
    its tails from that mean, in which no label plays a part.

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
    spread_ties : bool, default=False
        Whether a label on equal quantiles scores a random level among theirs, and not the middle
        one. That suits a model whose point masses are about right: rows without one then keep
        their own coverage. The middle corrects a model whose masses are wrong.
    backend : {"rust", "numpy"}, optional

    Examples
    --------
    >>> system = QuantileSystem(range(-9, 10), [[-1, 1]] * 19, levels=[0.1, 0.9])
    >>> system.predict([[-1, 1], [8, 12]]).interval(0.8).round(6)
    array([[-8.,  8.],
           [-6., 26.]])
    """

    kind = "quantile"
    score: KnotScore

    def __init__(
        self,
        y: ArrayLike,
        predictions: ArrayLike,
        *,
        levels: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        spread_ties: bool = False,
        backend: Backend | None = None,
    ) -> None:
        backend = _engine.resolve(backend)
        expected = None if levels is None else len(checked_levels(levels))
        knots = knot_matrix(predictions, "predictions", expected, backend)
        rows, count = knots.shape
        if not rows:
            raise ValueError("predictions is empty: calibration needs at least one row")
        labels = floats.vector(y, "y", rows=rows)
        self.score = KnotScore.of(knots, levels_for(levels, count), bool(spread_ties), backend)
        if spread_ties:
            scores = self.score.spread(knots, labels, row_uniforms(0, knots, labels))
        else:
            scores = self.score.scores(knots, labels)
        self._system = PredictiveSystem(
            floats.vector(scores, "y over the predictions' width"),
            likelihood_ratios=likelihood_ratios,
            bins=bins,
            backend=backend,
        )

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
        knots = self.checked(predictions)
        scores = self._of_scores(len(knots), likelihood_ratios, bins)
        return KnotDistribution(self.score, knots, scores)

    def cdf_one(
        self,
        y: float,
        predictions: ArrayLike,
        likelihood_ratio: float | None = None,
        tau: float = 0.5,
        *,
        bin: Hashable = None,
    ) -> float:
        """As `PredictiveSystem.cdf_one`, from one row's k predictions."""
        knots = self._checked_one(predictions)
        row = KnotDistribution(self.score, knots, self._of_scores(1, likelihood_ratio, bin))
        return row.cdf(floats.scalar(y, "y", floats.NUMBER), tau).item()

    def quantile_one(
        self,
        q: float,
        predictions: ArrayLike,
        likelihood_ratio: float | None = None,
        *,
        side: Side = "outer",
        bin: Hashable = None,
    ) -> float:
        """As `PredictiveSystem.quantile_one`, from one row's k predictions."""
        score = self._system.quantile_one(q, 0.0, likelihood_ratio, side=side, bin=bin)
        outward = outward_sign(floats.vector(q, "q"), side)
        return self.score.labels(
            self._checked_one(predictions), np.array([[score]]), outward
        ).item()

    def interval_one(
        self,
        predictions: ArrayLike,
        confidence: float = 0.9,
        likelihood_ratio: float | None = None,
        *,
        bin: Hashable = None,
    ) -> tuple[float, float]:
        """As `PredictiveSystem.interval_one`, from one row's k predictions.

        Examples
        --------
        >>> system = QuantileSystem(range(-9, 10), [[-1, 1]] * 19, levels=[0.1, 0.9])
        >>> [round(end, 6) for end in system.interval_one([8, 12], 0.8)]
        [-6.0, 26.0]
        """
        scores = np.array([self._system.interval_one(0.0, confidence, likelihood_ratio, bin=bin)])
        ends = self.score.labels(self._checked_one(predictions), scores, np.array([-1.0, 1.0]))
        return ends.item(0), ends.item(1)

    def checked(self, predictions: ArrayLike) -> Array:
        """Check test rows' predictions, and return them as `score` takes them."""
        return knot_matrix(predictions, "predictions", len(self.score.levels), self.backend)

    @property
    def levels(self) -> Array:
        """The level of each sorted prediction: ``(j + 0.5) / k`` for samples."""
        return self.score.levels.copy()

    def _checked_one(self, predictions: Any) -> Array:
        return self.checked(floats.array(predictions, "predictions").reshape(1, -1))

    def _fields(self) -> dict[str, Any]:
        names = "levels", "typical_width", "least_width", "spread_ties"
        return {name: getattr(self.score, name) for name in names}

    def _restore(self, calibration: Calibration, part: Part) -> None:
        super()._restore(calibration, part)
        typical, least = (
            floats.scalar(part.get(name, (int, float)), name, _WIDTH)
            for name in ("typical_width", "least_width")
        )
        levels = checked_levels(part.array("levels", np.float64))
        self.score = KnotScore(levels, typical, least, part.get("spread_ties", bool), self.backend)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if old := state.pop("_scale", None):  # from release 0.1.0
            width = old.typical_width
            state["score"] = KnotScore(old.levels, width, LEAST_SHARE * width)
        vars(self).update(state)
