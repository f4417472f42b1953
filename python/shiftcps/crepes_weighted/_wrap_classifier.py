"""A classifier with its conformal predictor."""

from __future__ import annotations

from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

from ._arguments import class_columns
from ._classifier import ConformalClassifier
from ._metrics import Metrics, Results, timed, wanted
from ._wrapper import Wrapper
from .extras import hinge

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array, Indices


class WrapClassifier(Wrapper):
    """Give a classifier p-values and sets, as `ConformalClassifier` does for scores.

    Parameters
    ----------
    learner : object with ``predict_proba`` and, once trained, ``classes_``

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[-2], [-1], [1], [2]] * 5, ["a", "a", "b", "b"] * 5
    >>> model = WrapClassifier(LogisticRegression()).fit(X, y).calibrate(X, y)
    >>> model.predict_set([[-3], [3]], confidence=0.9)
    array([[1, 0],
           [0, 1]])
    """

    def __init__(self, learner: Any) -> None:
        super().__init__(learner)
        self.nc: Any = None

    @property
    def cc(self) -> ConformalClassifier | None:
        """The calibrated predictor."""
        return self._predictor  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> Any:
        """Give the learner's own probabilities."""
        return self.learner.predict_proba(X)

    def calibrate(
        self,
        X: Any,
        y: ArrayLike,
        bins: ArrayLike | None = None,
        oob: bool = False,
        class_cond: bool = False,
        nc: Callable[..., ArrayLike] = hinge,
        *,
        likelihood_ratios: ArrayLike | None = None,
    ) -> Self:
        """Calibrate on rows that the learner never saw.

        Parameters
        ----------
        X : n rows, in any form that the learner takes
        y : array-like of shape (n,)
        bins, likelihood_ratios : array-like of shape (n,), optional
            Whichever are given here must be given at prediction too, and no other.
        oob : bool, default=False
            Use the training rows' out-of-bag probabilities. The guarantee is then approximate.
        class_cond : bool, default=False
            Calibrate each class on its own rows, within each bin if there are bins.
        nc : callable, default=hinge
            A score with the signature of `hinge`.

        Returns
        -------
        self
        """
        proba = self._out_of_bag("oob_decision_function_") if oob else self.predict_proba(X)
        classes = self.learner.classes_
        columns = class_columns(classes, y, (len(proba), len(classes))) if class_cond else None
        self._predictor = ConformalClassifier()._fit(
            nc(proba, classes, y), bins, likelihood_ratios, columns, classes
        )
        self.nc, self.class_cond = nc, class_cond
        return self

    def predict_p(
        self,
        X: Any,
        bins: ArrayLike | None = None,
        *,
        likelihood_ratios: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> Array:
        """Give (m, classes) smoothed p-values, as `ConformalClassifier.predict_p` does."""
        started, predictor = perf_counter(), self._calibration()
        p: Array = predictor.predict_p(
            self._alphas(X), bins, likelihood_ratios=likelihood_ratios, random_state=random_state
        )
        self.time_predict = perf_counter() - started
        return p

    def predict_set(
        self,
        X: Any,
        bins: ArrayLike | None = None,
        confidence: float = 0.95,
        smoothing: bool = False,
        *,
        likelihood_ratios: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> Indices:
        """Give (m, classes) sets, as `ConformalClassifier.predict_set` does."""
        started, predictor = perf_counter(), self._calibration()
        sets: Indices = predictor.predict_set(
            self._alphas(X), bins, confidence, smoothing,
            likelihood_ratios=likelihood_ratios, random_state=random_state,
        )  # fmt: skip
        self.time_predict = perf_counter() - started
        return sets

    def evaluate(
        self,
        X: Any,
        y: ArrayLike,
        bins: ArrayLike | None = None,
        confidence: float = 0.95,
        smoothing: bool = False,
        metrics: Metrics = None,
        *,
        likelihood_ratios: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> Results:
        """Score the sets against the true classes, as `ConformalClassifier.evaluate` does."""
        started, predictor, names = perf_counter(), self._calibration(), wanted(metrics)
        results = predictor.evaluate(
            self._alphas(X), self.learner.classes_, y, bins, confidence, smoothing, names,
            likelihood_ratios=likelihood_ratios, random_state=random_state,
        )  # fmt: skip
        return timed(results, names, predictor.time_fit, self, started)

    def _alphas(self, X: Any) -> Any:
        return self.nc(self.learner.predict_proba(X))
