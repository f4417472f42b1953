"""What all estimators share, and what all that predict distributions share."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from .._inputs import options
from ..distributions.split import SplitDistribution
from ..evaluation.metrics import Evaluation, evaluate

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from numpy.typing import ArrayLike

    from .._typing import Array, Floats
    from ..distributions.base import PredictiveDistribution
    from ..shift.report import ShiftReport
    from ._shift import Shift


class ShiftEstimator(BaseEstimator, metaclass=ABCMeta):
    """An estimator that is calibrated for a shift. It is fitted once it has `shift_`."""

    shift_: Shift

    @property
    def ratio_(self) -> Callable[[Any], ArrayLike] | None:
        """The known or learnt function from `X` to the likelihood ratios that ``system_`` takes.

        It is None without a covariate shift, or if ratios were given for each row.
        """
        return self._fitted_shift().function

    def diagnose(self, X_target: Any, *, likelihood_ratios: ArrayLike | None = None) -> ShiftReport:
        """Report how well the calibration rows can stand in for unlabelled target rows.

        For an unweighted estimator, the report shows what weighting would do. To make it, every
        estimator keeps a copy of up to 5,000 calibration rows.

        Parameters
        ----------
        X_target : array-like of shape (m, d)
            The target given at calibration, or another, to see whether the ratios still suit it.
        likelihood_ratios : array-like of shape (m,), optional
            Those of the target rows, if calibration was given them. The default is to learn them.

        Returns
        -------
        ShiftReport
        """
        shift = self._fitted_shift()
        masses = self._least_test_masses(X_target, likelihood_ratios)
        return shift.diagnose(X_target, likelihood_ratios, masses)

    def _least_test_masses(self, X: Any, likelihood_ratios: Any) -> Floats:
        """Return the rows' test masses, if the ratios alone would understate them."""
        return 0.0

    def _fitted_shift(self) -> Shift:
        # `check_is_fitted` would add a fifth to the time of a linear model's one-row prediction.
        try:
            return self.shift_
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call fit, or calibrate "
                "if it wraps a trained model."
            ) from None

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Undo the block's changes to attributes if it fails."""
        before = dict(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "shift_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(model := getattr(self, "estimator", None), BaseEstimator):
            # X reaches the model untouched, so this estimator takes whatever the model does.
            tags.input_tags = get_tags(model).input_tags
        return tags


class DistributionRegressor(RegressorMixin, ShiftEstimator):
    """A regressor that predicts distributions, from which intervals and metrics follow."""

    @abstractmethod
    def predict_distribution(
        self, X: Any, *, likelihood_ratios: ArrayLike | None = None
    ) -> PredictiveDistribution:
        """Give a calibrated distribution for each row."""

    def predict_interval(
        self,
        X: Any,
        confidence: float = 0.9,
        *,
        kind: Literal["central", "symmetric"] = "central",
        likelihood_ratios: ArrayLike | None = None,
        y_min: ArrayLike | None = None,
        y_max: ArrayLike | None = None,
    ) -> Array:
        """Give a closed interval for each row's label.

        Parameters
        ----------
        X : array-like of shape (m, d)
        confidence : float, default=0.9
        kind : {"central", "symmetric"}, default="central"
            A central interval misses with half of ``1 - confidence`` on each side. A symmetric one
            is centred on the point prediction; only `WeightedConformalRegressor` gives it.
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, calibration was given them.
        y_min, y_max : float or array-like of shape (m,), optional
            The range that labels are known to lie in. Results are clipped to it.

        Returns
        -------
        ndarray of shape (m, 2)

        Warns
        -----
        InsufficientCalibrationWarning
            If an end is infinite.
        """
        if kind == "central":
            return self._central_intervals(X, confidence, likelihood_ratios, y_min, y_max)
        options.choice(kind, "kind", ("central", "symmetric"))
        distribution = self.predict_distribution(X, likelihood_ratios=likelihood_ratios)
        if not isinstance(distribution, SplitDistribution):
            raise ValueError(f"{type(self).__name__} gives only kind='central' intervals")
        return distribution.symmetric_interval(confidence, y_min=y_min, y_max=y_max)

    def evaluate(
        self,
        X: Any,
        y: ArrayLike,
        *,
        confidence: float = 0.9,
        likelihood_ratios: ArrayLike | None = None,
    ) -> Evaluation:
        """Score the distributions on labelled target rows that played no part in fitting.

        Parameters
        ----------
        X : array-like of shape (m, d)
        y : array-like of shape (m,)
        confidence : float, default=0.9
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, calibration was given them.

        Returns
        -------
        Evaluation
        """
        distribution = self.predict_distribution(X, likelihood_ratios=likelihood_ratios)
        return evaluate(distribution, y, confidence=confidence, random_state=self.random_state)

    def _central_intervals(
        self, X: Any, confidence: float, likelihood_ratios: Any, y_min: Any, y_max: Any
    ) -> Array:
        distribution = self.predict_distribution(X, likelihood_ratios=likelihood_ratios)
        return distribution.interval(confidence, y_min=y_min, y_max=y_max)

    def _divides_calibration_rows(self) -> bool:
        """Say whether a test row is set against only some calibration rows at a time."""
        return getattr(self, "binning_", None) is not None

    def _least_test_masses(self, X: Any, likelihood_ratios: Any) -> Floats:
        lacks_ratios = self.shift_.needs_ratios and likelihood_ratios is None
        if lacks_ratios or not self._divides_calibration_rows():
            return 0.0
        return self.predict_distribution(X, likelihood_ratios=likelihood_ratios).test_mass
