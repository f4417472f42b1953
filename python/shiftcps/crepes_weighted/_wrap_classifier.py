"""A classifier with its conformal predictor."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.options import RandomState
from .._inputs.rows import row_hashes
from .._typing import Array, Indices
from ..estimators.models.classes import class_labels
from ._classifier import ConformalClassifier, RowSeed
from ._metrics import Metrics, Results, timed
from ._wrapper import Wrapper
from .extras import _class_columns, hinge


class WrapClassifier(Wrapper):
    """Give a classifier p-values and sets, as `ConformalClassifier` does for scores.

    Parameters
    ----------
    learner : object with ``predict_proba`` and, once trained, ``classes_``

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[-2], [-1], [1], [2]] * 5, ["a", "a", "b", "b"] * 5
    >>> model = WrapClassifier(LogisticRegression()).fit([[-5], [5]], ["a", "b"]).calibrate(X, y)
    >>> model.predict_set([[-3], [3]], confidence=0.9)
    array([[1, 0],
           [0, 1]])
    """

    _labels, _own_out_of_bag = staticmethod(class_labels), "oob_decision_function_"
    nc: Any = None

    @property
    def cc(self) -> ConformalClassifier | None:
        """The calibrated predictor."""
        return self._predictor  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> Any:
        """Give the learner's own probabilities."""
        return self._ask("predict_proba", X)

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
            Predict the training rows, each without itself. The guarantee is then approximate.
        class_cond : bool, default=False
            Calibrate each class on its own rows, within each bin if there are bins.
        nc : callable, default=hinge
            A score with the signature of `hinge`.
        """
        given = {"bins": bins, "likelihood_ratios": likelihood_ratios}
        model, proba, (labels, bins, ratios) = self._held_out(X, y, oob, **given)
        alphas = nc(proba, classes := model.learner.classes_, labels)
        columns = _class_columns(classes, labels, np.shape(proba)) if class_cond else None
        predictor = ConformalClassifier()._fit(alphas, bins, ratios, columns, classes)
        self._state = model._replace(predictor=predictor, score=nc)
        self.nc, self.class_cond = nc, class_cond
        return self

    @timed("time_predict")
    def predict_p(
        self,
        X: Any,
        bins: ArrayLike | None = None,
        *,
        likelihood_ratios: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> Array:
        """Give (m, classes) smoothed p-values, as `ConformalClassifier.predict_p` does."""
        predictor, alphas, given = self._question(X, likelihood_ratios, random_state)
        return np.asarray(predictor.predict_p(alphas, bins, **given))

    @timed("time_predict")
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
        predictor, alphas, given = self._question(X, likelihood_ratios, random_state)
        return np.asarray(predictor.predict_set(alphas, bins, confidence, smoothing, **given))

    @timed("time_evaluate")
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
        predictor, alphas, given = self._question(X, likelihood_ratios, random_state)
        asked = predictor._class_labels, y, bins, confidence, smoothing, metrics
        return dict(predictor.evaluate(alphas, *asked, **given))

    def _question(self, X: Any, ratios: Any, seed: Any) -> tuple[Any, Array, dict[str, Any]]:
        predictor, alphas = self._outputs(X)
        if isinstance(seed, Integral) and (state := self._state) and state.schema.width:
            # Rows that a coarse model scores alike must not share one random number.
            seed = RowSeed(int(seed), row_hashes(state.schema.read(X)))
        return predictor, alphas, {"likelihood_ratios": ratios, "random_state": seed}

    @staticmethod
    def _call(learner: Any, X: Any) -> Any:
        return learner.predict_proba(X)
