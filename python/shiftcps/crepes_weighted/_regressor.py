"""Symmetric intervals from residuals."""

from __future__ import annotations

from math import inf
from time import perf_counter
from typing import TYPE_CHECKING, Self

import numpy as np

from .._inputs import floats
from ..distributions.system import PredictiveSystem
from ._arguments import limits
from ._metrics import Metrics, Results, interval_results, timed, true_labels, wanted
from ._predictor import ConformalPredictor

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._typing import Array


class ConformalRegressor(ConformalPredictor):
    """Intervals centred on the predictions, under the assumptions of `PredictiveSystem`.

    Examples
    --------
    >>> ConformalRegressor().fit(range(1, 10)).predict([100], confidence=0.9)
    array([[ 91., 109.]])
    """

    _descending = True

    def fit(
        self,
        residuals: ArrayLike,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
    ) -> Self:
        """Calibrate.

        Parameters
        ----------
        residuals : array-like of shape (n,)
            ``y - y_hat`` on rows that the model never saw.
        sigmas, bins, likelihood_ratios : array-like of shape (n,), optional
            Whichever are given here must be given at prediction too, and no other.

        Returns
        -------
        self
        """
        started = perf_counter()
        sizes = np.abs(floats.vector(residuals, "residuals"))
        return self._adopt(
            PredictiveSystem(sizes, likelihood_ratios=likelihood_ratios, sigmas=sigmas, bins=bins),
            started,
        )

    def predict(
        self,
        y_hat: ArrayLike,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        confidence: float = 0.95,
        y_min: ArrayLike | None = -inf,
        y_max: ArrayLike | None = inf,
    ) -> Array:
        """Give closed intervals that cover with probability at least `confidence`.

        Parameters
        ----------
        y_hat : array-like of shape (m,)
        sigmas, bins, likelihood_ratios : array-like of shape (m,), optional
        confidence : float, default=0.95
        y_min, y_max : float, optional
            The range that labels are known to lie in. Results are clipped to it.

        Returns
        -------
        ndarray of shape (m, 2)
        """
        started = perf_counter()
        low, high = limits(y_min, y_max)
        bounds = self._system.predict(
            y_hat, likelihood_ratios=likelihood_ratios, sigmas=sigmas, bins=bins
        ).symmetric_interval(confidence, y_min=low, y_max=high)
        self.time_predict = perf_counter() - started
        return bounds

    def evaluate(
        self,
        y_hat: ArrayLike,
        y: ArrayLike,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        confidence: float = 0.95,
        y_min: ArrayLike | None = -inf,
        y_max: ArrayLike | None = inf,
        metrics: Metrics = None,
    ) -> Results:
        """Score the intervals of `predict` against the true labels `y`, of shape (m,).

        Returns
        -------
        dict
            Those named in `metrics`, or all, of: ``"error"``, the share of labels outside;
            ``"eff_mean"`` and ``"eff_med"``, the mean and median width; ``"time_fit"`` and
            ``"time_evaluate"``, in seconds.

        Examples
        --------
        >>> regressor = ConformalRegressor().fit(range(1, 10))
        >>> regressor.evaluate([0, 0], [5, 50], confidence=0.9, metrics=["error", "eff_med"])
        {'error': 0.5, 'eff_med': 18.0}
        """
        started, names = perf_counter(), wanted(metrics)
        bounds = self.predict(y_hat, sigmas, bins, likelihood_ratios, confidence, y_min, y_max)
        results = interval_results(bounds, true_labels(y, len(bounds)), names)
        return timed(results, names, self.time_fit, self, started)
