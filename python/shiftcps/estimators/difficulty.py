"""Difficulty: how large a row's residual is expected to be, up to a constant."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .._inputs import floats, options
from ..shift._tags import AnyTableMixin
from ._data import predictions, row_count, take_fit_params, take_rows, trained_copy
from ._ensemble import Ensemble
from ._neighbors import NeighborIndex

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array

BUILT_IN = ("knn_distance", "knn_labels", "knn_residuals", "ensemble")
#: A learnt sigma is at least this share of a typical one, so no score is divided by zero.
_FLOOR = 0.05
#: The share of rows whose mean error is the least that a learner may predict.
_EASIEST = 0.1
#: The rows that a typical sigma is measured on.
_TYPICAL_ROWS = 500
#: Copies of the model that are trained to get out-of-sample residuals.
_FOLDS = 3


class NeighborDifficulty(AnyTableMixin, BaseEstimator):
    """Estimate each row's difficulty from its nearest neighbours.

    Pass it as ``difficulty=``, and it is trained on the right rows and residuals. Or fit it
    yourself, on rows that will not calibrate, and give its predictions as ``sigmas=``.

    Parameters
    ----------
    measure : {"residuals", "labels", "distance"}, default="residuals"
        The neighbours' mean absolute residual, the standard deviation of their labels, or the
        mean distance to them.
    n_neighbors : int, default=25
        All rows, if there are fewer.
    standardize : bool, default=True
        Whether to scale dense numeric columns to unit variance. Strings and categories are
        one-hot, and a missing number counts as its column's mean.

    Attributes
    ----------
    floor_ : float
        The least sigma that `predict` gives: a twentieth of the training rows' mean.

    Examples
    --------
    >>> X = [[0.0], [1.0], [10.0], [11.0]]
    >>> difficulty = NeighborDifficulty("residuals", n_neighbors=2).fit(X, [1, -1, 4, -6])
    >>> difficulty.predict([[0.5], [12.0]])
    array([1., 5.])
    """

    def __init__(
        self,
        measure: Literal["residuals", "labels", "distance"] = "residuals",
        *,
        n_neighbors: int = 25,
        standardize: bool = True,
    ) -> None:
        self.measure = measure
        self.n_neighbors = n_neighbors
        self.standardize = standardize

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Store the reference rows.

        Parameters
        ----------
        X : array, data frame, sparse matrix or list, of shape (n, d)
        y : array-like of shape (n,), optional
            Out-of-sample residuals, or labels, as `measure` says. Not used for ``"distance"``.

        Returns
        -------
        self
        """
        options.choice(self.measure, "measure", ("residuals", "labels", "distance"))
        neighbors = options.count(self.n_neighbors, "n_neighbors", 1)
        if not (rows := row_count(X)):
            raise ValueError("X has 0 samples: a difficulty needs at least one row to learn from")
        values = np.empty(0)
        if self.measure != "distance":
            values = floats.vector(y, f"y (the {self.measure})", rows=rows, copy=True)
        self._index = NeighborIndex(X, self.standardize)
        self._values, self._neighbors, self._measure = values, min(neighbors, rows), self.measure
        self.floor_ = floor_for(self.predict_raw(typical_rows(X)))
        return self

    def predict(self, X: Any = None) -> Array:
        """Give each row's sigma, which is above zero.

        Parameters
        ----------
        X : table of shape (m, d), optional
            By default the training rows, each left out of its own neighbours.

        Returns
        -------
        ndarray of shape (m,)
        """
        return np.asarray(np.maximum(self.predict_raw(X), self.floor_))

    def predict_raw(self, X: Any = None) -> Array:
        """Give the measure itself, as `predict` does but without the floor."""
        check_is_fitted(self)
        neighbors = self._neighbors if X is not None else min(self._neighbors, len(self._index) - 1)
        if not neighbors:
            raise ValueError("leaving a row out of its own neighbours needs at least two rows")
        distances, positions = self._index.query(X, neighbors)
        if self._measure == "distance":
            return np.asarray(distances.mean(axis=1))
        near = self._values[positions]
        return np.asarray(near.std(axis=1) if self._measure == "labels" else abs(near).mean(axis=1))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_index")


@dataclass(frozen=True)
class Difficulty:
    """A fitted difficulty. Call it on rows to get their sigmas, (m,) and above zero."""

    function: Callable[[Any], Any]
    #: None for a user's own function, whose zeros are an error and not ours to mend.
    floor: float | None = None

    def __call__(self, X: Any) -> Array:
        """Return the sigmas of some rows."""
        if not (rows := row_count(X)):
            return np.empty(0)
        if self.floor is None:
            return floats.vector(self.function(X), "difficulty(X)", floats.POSITIVE, rows=rows)
        return np.maximum(floats.vector(self.function(X), "difficulty(X)", rows=rows), self.floor)


def floor_for(sigmas: Array) -> float:
    """Return the least sigma to allow, given some typical ones."""
    return _FLOOR * float(np.abs(sigmas).mean()) or 1.0


def typical_rows(X: Any) -> Any:
    """Return a few hundred rows, evenly spaced."""
    rows = row_count(X)
    return take_rows(X, np.arange(0, rows, max(1, rows // _TYPICAL_ROWS)))


def learner_of(difficulty: Any) -> Any:
    """Check a ``difficulty=`` argument, and return what it needs trained on rows, or None."""
    if isinstance(difficulty, str):
        options.choice(difficulty, "difficulty", BUILT_IN)
        measure: Any = difficulty.removeprefix("knn_")
        return None if difficulty == "ensemble" else NeighborDifficulty(measure)
    if isinstance(difficulty, type) or not (
        difficulty is None or callable(difficulty) or hasattr(difficulty, "predict")
    ):
        raise ValueError(
            f"difficulty must be a function of X, a regressor or one of {BUILT_IN}; "
            f"got {difficulty!r:.60}"
        )
    trainable = hasattr(difficulty, "fit") and not isinstance(difficulty, FrozenEstimator)
    return clone(difficulty, safe=False) if trainable else None


def frozen_if_trained(difficulty: Any) -> Any:
    """Protect a scikit-learn estimator that is already trained from being trained again."""
    if isinstance(difficulty, BaseEstimator) and hasattr(difficulty, "fit"):
        with suppress(NotFittedError):
            check_is_fitted(difficulty)
            return FrozenEstimator(difficulty)
    return difficulty


def fit_difficulty(
    difficulty: Any,
    model: Any,
    X: Any,
    y: Array,
    *,
    y_hat: Array | None = None,
    fit_params: dict[str, Any] | None = None,
    random_state: RandomState = None,
) -> Difficulty | None:
    """Turn a ``difficulty=`` argument into a function from rows to sigmas, or None for None.

    `X` and `y` are rows that will not calibrate: those that trained `model`, with `fit_params`,
    or else rows whose out-of-sample predictions are `y_hat`. Labels are read only if `learner_of`
    gives a learner.
    """
    learner = learner_of(difficulty)
    if difficulty is None:
        return None
    if learner is not None:
        if isinstance(learner, NeighborDifficulty) and learner.measure != "residuals":
            return Difficulty(learner.fit(X, y).predict)
        if y_hat is None:
            y_hat = _out_of_sample(model, X, y, fit_params or {}, random_state)
        errors = np.abs(y - y_hat)
        learner.fit(X, errors)
        return Difficulty(learner.predict, _learnt_floor(learner, X, errors))
    if isinstance(difficulty, str):
        ensemble = Ensemble(model)
        if not ensemble.has_members:
            raise ValueError(
                "difficulty='ensemble' needs a model with several members that each predict the "
                f"label, such as a random forest; got {type(ensemble.model).__name__}"
            )
        function = ensemble.spread
    elif hasattr(difficulty, "predict"):
        function = difficulty.predict
    else:
        return Difficulty(difficulty)
    return Difficulty(function, floor_for(Difficulty(function, 0.0)(typical_rows(X))))


def _learnt_floor(learner: Any, X: Any, errors: Array) -> float:
    """Return the mean error of the rows that a learner calls easiest, as the least sigma to allow.

    A stiff learner, such as a line fitted to a curve, predicts far too little there, or below zero.
    """
    sigmas = floats.vector(learner.predict(typical_rows(X)), "difficulty(X)")
    easiest = typical_rows(errors)[sigmas <= np.quantile(sigmas, _EASIEST)]
    return max(floor_for(errors), float(easiest.mean()))


def _out_of_sample(
    model: Any, X: Any, y: Array, fit_params: dict[str, Any], random_state: RandomState
) -> Array:
    """Predict each training row without it, since a model's own residuals are too small."""
    if (ensemble := Ensemble(model)).is_bagged:
        y_hat = ensemble.out_of_bag(X)[0]
        if floats.all_finite(y_hat):
            return y_hat
    rows = len(y)
    if rows < 2:
        raise ValueError("learning a difficulty needs at least 2 training rows, but n_samples=1")
    folds, y_hat = options.generator(random_state).permutation(rows) % _FOLDS, np.empty(rows)
    for fold in range(min(_FOLDS, rows)):
        training, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        params = take_fit_params(fit_params, training, rows)
        copy = trained_copy(model, take_rows(X, training), y[training], params)
        y_hat[held_out] = predictions(copy, take_rows(X, held_out))
    return y_hat
