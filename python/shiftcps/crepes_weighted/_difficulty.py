"""crepes-weighted's difficulty, on shiftcps's neighbours and ensembles."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._inputs import floats, options
from .._inputs.rows import row_count
from ..estimators.models.ensemble import Ensemble
from ..estimators.models.neighbors import NeighborDifficulty

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._typing import Array
    from ..distributions.class_system import Mask


class DifficultyEstimator:
    """Estimate sigmas from nearest neighbours, or from the variance of an ensemble.

    Examples
    --------
    >>> X = [[0.0], [1.0], [10.0], [11.0]]
    >>> DifficultyEstimator().fit(X, residuals=[1, -1, 4, -6], k=2).apply([[0.5], [12.0]])
    array([1.01, 5.01])
    """

    def __init__(self) -> None:
        self.fitted = False
        self.estimator_type: str | None = None

    def fit(
        self,
        X: Any = None,
        y: ArrayLike | None = None,
        residuals: ArrayLike | None = None,
        learner: Any = None,
        k: int = 25,
        scaler: bool = False,
        beta: float = 0.01,
        oob: bool = False,
    ) -> Self:
        """Choose a measure by the first of `learner`, `residuals` and `y` that is given.

        Parameters
        ----------
        X : array-like of shape (n, d), optional
            The model's training rows. Neighbours are found with each column scaled to [0, 1].
            With nothing else, the measure is the sum of the distances to them.
        y : array-like of shape (n,), optional
            The measure is the standard deviation of the neighbours' labels.
        residuals : array-like of shape (n,), optional
            The measure is the neighbours' mean absolute residual.
        learner : trained ensemble, optional
            The measure is the variance of its members. It needs `X` only with `scaler` or `oob`.
        k : int, default=25
            The number of neighbours; all rows if there are fewer.
        scaler : bool, default=False
            Whether to scale the measure to [0, 1], by its range on `X`.
        beta : float, default=0.01
            Added last, to keep sigmas above zero.
        oob : bool, default=False
            Whether to keep the measure of each row of `X`, made without that row, for `apply`.

        Returns
        -------
        self
        """
        beta, own = floats.scalar(beta, "beta", floats.RATIO), None
        if X is None and (learner is None or oob or scaler):
            raise ValueError("X is needed, except for a learner with oob=False and scaler=False")
        measure: _Neighbors | _Variance
        if learner is None:
            measure = _Neighbors(X, y, residuals, options.count(k, "k", 1))
            own = measure(None) if oob or scaler else None
            self.target_type = measure.target_type
        else:
            measure = _Variance(learner, X if oob else None)
            own = measure.of_training_rows(X, oob) if oob or scaler else None
        self._measure, self._own = measure, own
        self._range = _UnitRange(own) if scaler and own is not None else None
        self.y, self.residuals, self.learner = y, residuals, learner
        self.k, self.scaler, self.beta, self.oob = k, scaler, beta, oob
        self.estimator_type, self.fitted = "knn" if learner is None else "variance", True
        return self

    def apply(self, X: Any = None) -> Array:
        """Give each row's sigma.

        Parameters
        ----------
        X : array-like of shape (m, d), optional
            By default the rows of `fit`, each measured without itself; that needs ``oob=True``.

        Returns
        -------
        ndarray of shape (m,)
        """
        if not self.fitted:
            raise RuntimeError("this DifficultyEstimator is not fitted: call fit first")
        if X is None and not self.oob:
            raise ValueError("X is needed, unless fit had oob=True")
        sigmas: Any = self._own if X is None else self._measure(X)
        return np.asarray((sigmas if self._range is None else self._range(sigmas)) + self.beta)

    def __repr__(self) -> str:
        state = f"fitted={self.fitted}"
        if self.fitted:
            state += f", type={self.estimator_type}"
            state += f", k={self.k}, target={self.target_type}" if self.learner is None else ""
            state += f", scaler={self.scaler}, beta={self.beta}, oob={self.oob}"
        return f"DifficultyEstimator({state})"


class _UnitRange:
    """Maps each column's range to [0, 1], and clips what lies beyond."""

    def __init__(self, values: Array) -> None:
        self._low = values.min(axis=0)
        span = values.max(axis=0) - self._low
        self._span = np.where(span > 0, span, 1.0)

    def __call__(self, values: Array) -> Array:
        return np.asarray(((values - self._low) / self._span).clip(0.0, 1.0))


class _Neighbors:
    def __init__(self, X: Any, y: Any, residuals: Any, k: int) -> None:
        points = floats.array(X, "X")
        if points.ndim != 2 or not points.size:
            raise ValueError(f"X must have rows and columns, but has shape {points.shape}")
        self.target_type = (
            "residuals" if residuals is not None else "none" if y is None else "labels"
        )
        self._range, self._shape, self._k = _UnitRange(points), points.shape, k
        measure: Any = "distance" if self.target_type == "none" else self.target_type
        self._difficulty = NeighborDifficulty(measure, n_neighbors=k, standardize=False)
        self._difficulty.fit(self._range(points), y if residuals is None else residuals)

    def __call__(self, X: Any) -> Array:
        points, (rows, width) = None, self._shape
        if X is not None:
            points = floats.array(X, "X")
            if points.shape[1:] != (width,):
                raise ValueError(f"X must have shape (rows, {width}), but has shape {points.shape}")
            points = self._range(points)
        measure = self._difficulty.predict_raw(points)
        return measure * min(self._k, rows - (X is None)) if self.target_type == "none" else measure


class _Variance:
    def __init__(self, learner: Any, training_rows: Any) -> None:
        self._ensemble = Ensemble(learner)
        if not self._ensemble.has_members:
            raise ValueError(
                "learner must be a trained ensemble whose estimators_ each predict the label, "
                f"such as a random forest; got {type(learner).__name__}"
            )
        self._training_rows = None if training_rows is None else np.array(training_rows)

    def __call__(self, X: Any) -> Array:
        if not row_count(X):
            return np.empty(0)
        # Members agree too well on rows that they were trained on.
        if self._training_rows is not None and np.array_equal(self._training_rows, X):
            return self.of_training_rows(X, True)
        return np.square(self._ensemble.spread(X))

    def of_training_rows(self, X: Any, oob: bool) -> Array:
        """Measure rows out of bag where that can be done, and insist on it with `oob`."""
        ensemble = self._ensemble
        if ensemble.is_bagged and getattr(ensemble.model, "_n_samples", None) == row_count(X):
            spread = ensemble.out_of_bag(X)[1]
            if floats.all_finite(spread):
                return np.square(spread)
        if oob:
            raise ValueError(
                "oob=True needs a bagged learner, the rows that it was trained on, and enough "
                "members that each row is left out by one"
            )
        return np.square(ensemble.spread(X))


class _Bootstrap(threading.local):
    """Each thread's generator, as seeding one again is much quicker than making one."""

    def __init__(self) -> None:
        self.generator = np.random.RandomState()


_bootstrap = _Bootstrap()


def get_oob(seed: int, n_samples: int) -> Mask:
    """Say which of `n_samples` rows a scikit-learn tree with this seed left out of its bootstrap.

    Returns
    -------
    ndarray of bool, of shape (n_samples,)

    Examples
    --------
    >>> get_oob(0, 4)
    array([False, False,  True, False])
    """
    rows = options.count(n_samples, "n_samples", 1)
    left_out = np.ones(rows, bool)
    _bootstrap.generator.seed(seed)
    left_out[_bootstrap.generator.randint(0, rows, rows)] = False
    return left_out
