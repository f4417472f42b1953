"""A regressor with its conformal predictor."""

from math import inf
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.options import RandomState
from .._typing import Array
from ._metrics import Metrics, Results
from ._regressor import ConformalRegressor
from ._samples import InterpolatingSystem, refuse_sigmas, sample_matrix
from ._system import ConformalPredictiveSystem
from ._wrapper import Wrapper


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
        """Give (m, 2) intervals for m rows `X`, as `ConformalRegressor.predict` does.

        They are central for a predictive system. `y` is not used: the method's authors pass it in
        their published example.
        """
        predictor, outputs = self._outputs(X)
        rows = outputs, sigmas, bins, likelihood_ratios
        return np.asarray(predictor._intervals(rows, confidence, y_min, y_max))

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
        predictor, outputs = self._outputs(X)
        if isinstance(predictor, ConformalRegressor):
            raise RuntimeError("predict_cps needs a predictive system: calibrate with cps=True")
        return predictor.predict(
            outputs, sigmas, bins, likelihood_ratios, y, lower_percentiles,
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
        predictor, outputs = self._outputs(X)
        seed = {} if isinstance(predictor, ConformalRegressor) else {"random_state": random_state}
        given = sigmas, bins, likelihood_ratios, confidence, y_min, y_max, metrics
        return dict(predictor.evaluate(outputs, y, *given, **seed))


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
            Predict the training rows, each without itself. The guarantee is then approximate.
        cps : bool, default=False
            Whether to make a `ConformalPredictiveSystem` and not a `ConformalRegressor`.
        """
        given = {"sigmas": sigmas, "bins": bins, "likelihood_ratios": likelihood_ratios}
        model, y_hat, (labels, *others) = self._held_out(X, y, oob, **given)
        predictor = ConformalPredictiveSystem() if cps else ConformalRegressor()
        self._state = model._replace(predictor=predictor.fit(labels - y_hat, *others))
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
        return np.asarray(sample_matrix(super().predict(X), "the model's prediction").mean(axis=1))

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
        given = {"bins": bins, "likelihood_ratios": likelihood_ratios}
        model, samples, (labels, *others) = self._held_out(X, y, False, **given)
        predictor = InterpolatingSystem()._calibrate(labels, samples, *others)
        self._state = model._replace(predictor=predictor)
        return self

    @staticmethod
    def _call(learner: Any, X: Any) -> Array:
        return sample_matrix(learner.predict(X), "the model's prediction")
