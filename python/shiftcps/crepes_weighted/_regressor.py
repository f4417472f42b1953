"""Symmetric intervals from residuals."""

from math import inf

from numpy.typing import ArrayLike

from .._typing import Array
from ._metrics import Metrics, Results, interval_results, timed, times
from ._predictor import ResidualPredictor


class ConformalRegressor(ResidualPredictor):
    """Intervals centred on the predictions, under the assumptions of `PredictiveSystem`.

    Examples
    --------
    >>> ConformalRegressor().fit(range(1, 10)).predict([100], confidence=0.9)
    array([[ 91., 109.]])
    """

    _symmetric = True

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
        return self._intervals((y_hat, sigmas, bins, likelihood_ratios), confidence, y_min, y_max)

    @timed("time_evaluate")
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
        bounds = self.predict(y_hat, sigmas, bins, likelihood_ratios, confidence, y_min, y_max)
        return interval_results(bounds, y, metrics) | times(self, metrics)
