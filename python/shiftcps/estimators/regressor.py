"""Split conformal predictive distributions around any point predictor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..distributions.system import PredictiveSystem
from ._base import DistributionRegressor
from ._data import numeric_labels, predictions
from ._split import SplitEstimator

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._engine.protocol import Array
    from .._inputs.options import RandomState
    from ..distributions.split import SplitDistribution
    from ._shift import Shift


class WeightedConformalRegressor(DistributionRegressor, SplitEstimator):
    """Wrap a regressor so that it predicts distributions that stay calibrated under a shift.

    Give the shift in one of three ways: unlabelled rows as ``X_target``, a known function as
    `ratio`, or ``likelihood_ratios`` for each row. With none, this is an ordinary conformal
    predictive system. With the true ratio, p-values are exactly uniform and intervals cover at
    least as stated, on average over calibration sets and target rows, provided that the label
    depends on the inputs in the same way in source and target. With a learnt ratio, they are off
    by at most half of its mean absolute error.

    Parameters
    ----------
    estimator : object
        A regressor or a pipeline. For `calibrate` alone, any trained object with ``predict``.
    ratio : callable or LikelihoodRatioEstimator, optional
        A function from `X` to each row's target density over its source density, up to a
        constant; or the estimator that learns it from ``X_target``.
    calibration : float or int, default=0.25
        The share, or the number, of the rows given to `fit` that calibrate.
    random_state : int, Generator or None, default=None
        For the split, the learnt ratio and the p-values of `evaluate`.

    Attributes
    ----------
    estimator_ : object
        The trained model.
    system_ : PredictiveSystem
        The calibrated system, which can be saved and served without scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 1))
    >>> y = X[:, 0] + rng.normal(size=2000)
    >>> model = WeightedConformalRegressor(
    ...     Ridge(), ratio=lambda X: np.exp(X[:, 0] / 2), random_state=0
    ... ).fit(X, y)
    >>> model.predict_interval(np.array([[2.0]]), 0.9).round()
    array([[0., 4.]])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        ratio: Any = None,
        calibration: float = 0.25,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.ratio = ratio
        self.calibration = calibration
        self.random_state = random_state

    def predict(self, X: Any) -> Array:
        """Give the wrapped model's point predictions.

        Parameters
        ----------
        X : array-like of shape (m, d)

        Returns
        -------
        ndarray of shape (m,)
        """
        self._fitted_shift()
        return predictions(self.estimator_, X)

    def predict_distribution(
        self, X: Any, *, likelihood_ratios: ArrayLike | None = None
    ) -> SplitDistribution:
        """Give a calibrated distribution for each row.

        Parameters
        ----------
        X : array-like of shape (m, d)
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, calibration was given them.

        Returns
        -------
        PredictiveDistribution
        """
        shift = self._fitted_shift()
        y_hat = predictions(self.estimator_, X)
        return self.system_.predict(
            y_hat, likelihood_ratios=shift.test_ratios(X, likelihood_ratios)
        )

    def _check_labels(self, y: Any, rows: int) -> Array:
        return numeric_labels(y, rows)

    def _calibrate(self, X: Any, labels: Array, shift: Shift) -> None:
        residuals = labels - predictions(self.estimator_, X)
        self.system_ = PredictiveSystem(residuals, likelihood_ratios=shift.calibration_ratios)
