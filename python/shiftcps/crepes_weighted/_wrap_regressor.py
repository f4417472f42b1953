"""A regressor with its conformal predictor."""

from __future__ import annotations

from math import inf
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._inputs import floats
from ..estimators.models.wrapped import predictions
from ._arguments import limits
from ._regressor import ConformalRegressor
from ._samples import InterpolatingSystem, refuse_sigmas, sample_matrix
from ._system import ConformalPredictiveSystem
from ._wrapper import Wrapper

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array
    from ._metrics import Metrics, Results


class _RegressionWrapper(Wrapper):
    """The queries, which are the same for a learner of points and a learner of samples."""

    @property
    def cps(self) -> ConformalPredictiveSystem | None:
        """The calibrated predictive system, if there is one."""
        return self._predictor if isinstance(self._predictor, ConformalPredictiveSystem) else None

    def predict_int(
        self,
        X: Any,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        confidence: float = 0.95,
        y_min: ArrayLike | None = -inf,
        y_max: ArrayLike | None = inf,
        *,
        y: ArrayLike | None = None,
    ) -> Array:
        """Give closed intervals that cover with probability at least `confidence`.

        They are central for a predictive system, and otherwise centred on the prediction.

        Parameters
        ----------
        X : m rows, in any form that the learner takes
        sigmas, bins, likelihood_ratios : array-like of shape (m,), optional
            Whichever the calibration had.
        confidence : float, default=0.95
        y_min, y_max : float, optional
            The range that labels are known to lie in. Results are clipped to it.
        y : optional
            Not used. The method's authors pass it in their published example.

        Returns
        -------
        ndarray of shape (m, 2)
        """
        predictor, outputs = self._calibration(), self._outputs(X)
        if isinstance(predictor, ConformalRegressor):
            return predictor.predict(
                outputs, sigmas, bins, likelihood_ratios, confidence, y_min, y_max
            )
        started, (low, high) = perf_counter(), limits(y_min, y_max)
        dist = predictor._distribution(outputs, sigmas, bins, likelihood_ratios)
        bounds: Array = dist.interval(confidence, y_min=low, y_max=high)
        predictor.time_predict = perf_counter() - started
        return bounds

    def predict_cps(
        self,
        X: Any,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        y: ArrayLike | None = None,
        lower_percentiles: ArrayLike | None = None,
        higher_percentiles: ArrayLike | None = None,
        y_min: ArrayLike | None = -inf,
        y_max: ArrayLike | None = inf,
        return_cpds: bool = False,
        cpds_by_bins: bool = False,
        *,
        random_state: RandomState = None,
    ) -> Any:
        """Give p-values, percentiles or atoms, as `ConformalPredictiveSystem.predict` does."""
        predictor = self._calibration()
        if isinstance(predictor, ConformalRegressor):
            raise RuntimeError("predict_cps needs a predictive system: calibrate with cps=True")
        return predictor.predict(
            self._outputs(X), sigmas, bins, likelihood_ratios, y, lower_percentiles,
            higher_percentiles, y_min, y_max, return_cpds, cpds_by_bins, random_state=random_state,
        )  # fmt: skip

    def evaluate(
        self,
        X: Any,
        y: ArrayLike,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        confidence: float = 0.95,
        y_min: ArrayLike | None = -inf,
        y_max: ArrayLike | None = inf,
        metrics: Metrics = None,
        *,
        random_state: RandomState = None,
    ) -> Results:
        """Score the predictions against the true labels, with the predictor's own ``evaluate``."""
        predictor = self._calibration()
        seed = {} if isinstance(predictor, ConformalRegressor) else {"random_state": random_state}
        results: Results = predictor.evaluate(
            self._outputs(X), y, sigmas, bins, likelihood_ratios, confidence, y_min, y_max, metrics,
            **seed,
        )  # fmt: skip
        return results

    def _outputs(self, X: Any) -> Array:
        return predictions(self.learner, X)


class WrapRegressor(_RegressionWrapper):
    """Give a regressor intervals or distributions, with the guarantee of `PredictiveSystem`.

    Parameters
    ----------
    learner : object with ``predict``

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> model = WrapRegressor(DummyRegressor()).fit([[0]], [0])
    >>> model = model.calibrate([[0]] * 99, range(1, 100), likelihood_ratios=[1] * 99, cps=True)
    >>> model.predict_int([[0], [0]], likelihood_ratios=[1, 4], confidence=0.9)
    array([[ 5., 95.],
           [ 2., 98.]])
    """

    @property
    def cr(self) -> ConformalRegressor | None:
        """The calibrated conformal regressor, if there is one."""
        return self._predictor if isinstance(self._predictor, ConformalRegressor) else None

    def calibrate(
        self,
        X: Any,
        y: ArrayLike,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        oob: bool = False,
        cps: bool = False,
    ) -> Self:
        """Calibrate on rows that the learner never saw.

        Parameters
        ----------
        X : n rows, in any form that the learner takes
        y : array-like of shape (n,)
        sigmas, bins, likelihood_ratios : array-like of shape (n,), optional
            Whichever are given here must be given at prediction too, and no other.
        oob : bool, default=False
            Use the training rows' out-of-bag predictions. The guarantee is then approximate.
        cps : bool, default=False
            Whether to make a `ConformalPredictiveSystem` and not a `ConformalRegressor`.

        Returns
        -------
        self
        """
        if oob:
            y_hat = floats.vector(self._out_of_bag("oob_prediction_"), "oob_prediction_")
        else:
            y_hat = self._outputs(X)
        residuals = floats.vector(y, "y", rows=len(y_hat)) - y_hat
        predictor = ConformalPredictiveSystem() if cps else ConformalRegressor()
        self._predictor = predictor.fit(residuals, sigmas, bins, likelihood_ratios)
        return self


class WrapProbabilisticRegressor(_RegressionWrapper):
    """Calibrate a model that predicts samples, as `QuantileSystem` does and with its guarantee.

    Parameters
    ----------
    learner : object whose ``predict`` gives an array of shape (rows, samples)

    Examples
    --------
    >>> class Sampler:
    ...     def predict(self, X):
    ...         return np.add(X, np.arange(100.0))
    >>> model = WrapProbabilisticRegressor(Sampler()).calibrate([[0]] * 99, range(99))
    >>> model.predict_int([[1000]], confidence=0.9).round()
    array([[1004., 1094.]])
    """

    def predict(self, X: Any) -> Array:
        """Give the mean of each row's samples, of shape (m,)."""
        return np.asarray(self._outputs(X).mean(axis=1))

    def calibrate(
        self,
        X: Any,
        y: ArrayLike,
        sigmas: None = None,
        bins: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
    ) -> Self:
        """Calibrate on rows that the learner never saw, as `WrapRegressor.calibrate` does."""
        refuse_sigmas(sigmas)
        self._predictor = InterpolatingSystem(y, self._outputs(X), bins, likelihood_ratios)
        return self

    def _outputs(self, X: Any) -> Array:
        return sample_matrix(self.learner.predict(X), "the model's prediction")
