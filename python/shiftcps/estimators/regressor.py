"""Split conformal predictive distributions around any point predictor."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .._inputs import floats
from ..distributions.system import PredictiveSystem
from ._base import DistributionRegressor
from ._data import numeric_labels, predictions
from ._split import HeldOut, SplitEstimator
from .binning import fit_binning, parse_binning
from .difficulty import fit_difficulty, frozen_if_trained, learner_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array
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
    difficulty : callable, regressor or str, optional
        Gives each row a sigma that scales its distribution. A function of `X`; a regressor, which
        is trained on out-of-sample absolute residuals; ``"knn_residuals"``, ``"knn_labels"`` or
        ``"knn_distance"`` (see `NeighborDifficulty`); or ``"ensemble"``, the spread of a forest's
        trees. It is learnt from the training rows. Where there are none apart from calibration
        (`calibrate` alone, a `FrozenEstimator`, ``"oob"``), a random half of the rows trains it
        and the other half calibrates. A trained regressor beside a trained model is used as it is.
    binning : callable, str, int or tuple, optional
        Mondrian bins, each calibrated on its own rows, so that the guarantee holds in each. A
        function of `X`; a column's name or ``("column", position)``; a number of equal-mass bins
        of the prediction; or ``("difficulty", number)``. Equal-mass edges come from the calibration
        rows' inputs, never their labels, which makes the guarantee inexact by a row at each edge.
    calibration : float, int or "oob", default=0.25
        The share, or the number, of the rows given to `fit` that calibrate. ``"oob"`` trains a
        bagged model on all rows and calibrates on its out-of-bag predictions. That is approximate:
        it has no guarantee, and tends to be a little wide.
    random_state : int, Generator or None, default=None
        For the split, the learnt ratio and the p-values of `evaluate`.

    Attributes
    ----------
    estimator_ : object
        The trained model.
    system_ : PredictiveSystem
        The calibrated system, which can be saved and served without scikit-learn.
    ratio_ : callable or None
        ``ratio_(X)`` gives the likelihood ratios that `system_` takes.
    difficulty_ : callable or None
        ``difficulty_(X)`` gives the sigmas that `system_` takes.
    binning_ : callable or None
        ``binning_(X, y_hat, sigmas)`` gives the bins that `system_` takes.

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
        difficulty: Any = None,
        binning: Any = None,
        calibration: float | Literal["oob"] = 0.25,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.ratio = ratio
        self.difficulty = difficulty
        self.binning = binning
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
        y_hat, ratios, sigmas, bins = self._test_rows(X, likelihood_ratios)
        return self.system_.predict(y_hat, likelihood_ratios=ratios, sigmas=sigmas, bins=bins)

    def _central_intervals(
        self, X: Any, confidence: float, likelihood_ratios: Any, y_min: Any, y_max: Any
    ) -> Array:
        y_hat, ratios, sigmas, bins = self._test_rows(X, likelihood_ratios)
        if len(y_hat) == 1 and sigmas is bins is y_min is y_max is None:
            # A request's one row needs no distribution, unless there is a warning to give.
            if ratios is not None:
                ratios = floats.column(ratios, "likelihood_ratios", floats.RATIO, 1)
                ratios = ratios if isinstance(ratios, float) else ratios.item()
            low, high = self.system_.interval_one(y_hat.item(), confidence, ratios)
            if high - low < inf:
                return np.array([[low, high]])
        dist = self.system_.predict(y_hat, likelihood_ratios=ratios, sigmas=sigmas, bins=bins)
        return dist.interval(confidence, y_min=y_min, y_max=y_max)

    def _test_rows(self, X: Any, likelihood_ratios: Any) -> tuple[Array, Any, Array | None, Any]:
        """Call the model once, and return the rows' predictions, ratios, sigmas and bins."""
        shift = self._fitted_shift()
        y_hat = predictions(self.estimator_, X)
        sigmas = None if self.difficulty_ is None else self.difficulty_(X)
        bins = None if self.binning_ is None else self.binning_(X, y_hat, sigmas)
        return y_hat, shift.test_ratios(X, likelihood_ratios), sigmas, bins

    def _check_params(self) -> None:
        learner_of(self.difficulty)
        if self.binning is not None:
            parse_binning(self.binning, self.difficulty is not None)

    def _check_labels(self, y: Any, rows: int) -> Array:
        return numeric_labels(y, rows)

    def _train(self, X: Any, labels: Array, fit_params: dict[str, Any]) -> None:
        super()._train(X, labels, fit_params)
        #: The parameter that `difficulty_` was learnt for from the training rows, if it was.
        self._trained_difficulty = None if self._is_out_of_bag() else self.difficulty
        self.difficulty_ = fit_difficulty(
            self._trained_difficulty,
            self.estimator_,
            X,
            labels,
            fit_params=fit_params,
            random_state=self.random_state,
        )

    def _has_difficulty(self) -> bool:
        """Say whether training has settled `difficulty_`."""
        return (
            self._fitted_rows is not None
            and self.difficulty is not None
            and self._trained_difficulty is self.difficulty
        )

    def _given_difficulty(self) -> Any:
        return self.difficulty if self._fitted_rows else frozen_if_trained(self.difficulty)

    def _needs_spare_rows(self, X_target: Any) -> bool:
        return not self._has_difficulty() and learner_of(self._given_difficulty()) is not None

    def _learn_from_spare(self, spare: HeldOut, X_target: Any) -> None:
        self._settle_difficulty(spare, self._held_out_predictions(spare))

    def _settle_difficulty(self, rows: HeldOut, y_hat: Array) -> None:
        self._trained_difficulty = None
        self.difficulty_ = fit_difficulty(
            self._given_difficulty(), self.estimator_, rows.X, rows.labels, y_hat=y_hat
        )

    def _held_out_predictions(self, rows: HeldOut) -> Array:
        return rows.out_of_bag[0] if rows.out_of_bag else predictions(self.estimator_, rows.X)

    def _calibrate(self, rows: HeldOut, shift: Shift) -> None:
        y_hat = self._held_out_predictions(rows)
        if not (self._has_difficulty() or self._needs_spare_rows(None)):
            self._settle_difficulty(rows, y_hat)  # nothing to train, so no label is read
        if self.difficulty_ is None:
            sigmas = None
        elif rows.out_of_bag and self.difficulty == "ensemble":
            sigmas = np.maximum(rows.out_of_bag[1], self.difficulty_.floor or 0.0)
        else:
            sigmas = self.difficulty_(rows.X)
        self.binning_ = fit_binning(self.binning, y_hat, sigmas)
        self.system_ = PredictiveSystem(
            rows.labels - y_hat,
            likelihood_ratios=shift.calibration_ratios,
            sigmas=sigmas,
            bins=None if self.binning_ is None else self.binning_(rows.X, y_hat, sigmas),
        )
