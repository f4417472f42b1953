"""crepes-weighted's difficulty, on shiftcps's neighbours and ensembles."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import floats, options
from .._inputs.rows import row_count, row_hashes
from .._inputs.tables import Schema
from .._typing import Array, Mask
from ..estimators.models.neighbors import NeighborDifficulty
from ..estimators.wrapped.calls import in_training_order, snapshot
from ..estimators.wrapped.ensemble import Ensemble


class DifficultyEstimator:
    """Estimate sigmas from nearest neighbours, or from the variance of an ensemble.

    With neighbours it keeps the rows of `fit`, and so does its pickle.

    Examples
    --------
    >>> X = [[0.0], [1.0], [10.0], [11.0]]
    >>> DifficultyEstimator().fit(X, residuals=[1, -1, 4, -6], k=2).apply([[0.5], [12.0]])
    array([1.01, 5.01])
    """

    fitted: bool = False
    estimator_type: str | None = None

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
        """
        beta = floats.scalar(beta, "beta", floats.RATIO)
        if X is None and (learner is None or oob or scaler):
            raise ValueError("X is needed, except for a learner with oob=False and scaler=False")
        schema = None if X is None else Schema.of(X)
        measure = _Neighbors(X, y, residuals, k) if learner is None else _Variance(learner)
        has_labels = learner is None and (y is not None or residuals is not None)
        own = measure.of_own_rows(X, oob) if oob or scaler or has_labels else None
        self._measure, self._schema, self._own, self._seen = measure, schema, own, None
        if schema is not None and (has_labels or (oob and learner is not None)):
            self._seen = np.unique(row_hashes(schema.read(X)), return_index=True)
        self._range = _UnitRange(own) if scaler and own is not None else np.asarray
        self.target_type = (
            "residuals" if residuals is not None else "none" if y is None else "labels"
        )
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
        sigmas: Any = self._own if X is None else self._measured(X)
        return np.asarray(self._range(sigmas) + self.beta)

    def _measured(self, X: Any) -> Array:
        if not row_count(X):
            return np.empty(0)
        floats.refuse_masked(X, "X")
        if self._schema is None:
            return self._measure(X)
        sigmas = self._measure(X := self._schema.align(X))
        if self._seen is not None and self._own is not None:
            # A row of `fit` is measured without itself, or its sigma would know its label.
            (keys, places), asked = self._seen, row_hashes(self._schema.read(X))
            at = keys.searchsorted(asked).clip(max=len(keys) - 1)
            sigmas = np.where(keys[at] == asked, self._own[places[at]], sigmas)
        return sigmas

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
        self._range, self._shape, self._k = (
            _UnitRange(points),
            points.shape,
            options.count(k, "k", 1),
        )
        measure: Any = (
            "residuals" if residuals is not None else "distance" if y is None else "labels"
        )
        self._difficulty = NeighborDifficulty(measure, n_neighbors=k, standardize=False)
        self._difficulty.fit(self._range(points), y if residuals is None else residuals)

    def __call__(self, X: Any) -> Array:
        points = floats.array(X, "X")
        if points.shape[1:] != (width := self._shape[1],):
            raise ValueError(f"X must have shape (rows, {width}), but has shape {points.shape}")
        return self._summed(self._difficulty.predict_raw(self._range(points)), self._shape[0])

    def of_own_rows(self, X: Any, oob: bool) -> Array:
        return self._summed(self._difficulty.predict_raw(), self._shape[0] - 1)

    def _summed(self, means: Array, rows: int) -> Array:
        return means * min(self._k, rows) if self._difficulty.measure == "distance" else means


class _Variance(Ensemble):
    def __init__(self, learner: Any) -> None:
        super().__init__(snapshot(learner))
        if not self.has_members:
            raise ValueError(
                "learner must be a trained ensemble whose estimators_ each predict the label, "
                f"such as a random forest; got {type(learner).__name__}"
            )

    def members(self, X: Any) -> Array:
        """Count a classifier's member as the position of its class, as crepes-weighted does."""
        outputs = super().members(in_training_order(self.model, X))
        return outputs if outputs.ndim == 2 else outputs.argmax(axis=2).astype(np.float64)

    def __call__(self, X: Any) -> Array:
        return np.square(self.spread(X))

    def of_own_rows(self, X: Any, oob: bool) -> Array:
        """Measure rows out of bag where that can be done, and insist on it with `oob`."""
        has_trees = hasattr(self.model.estimators_[0], "tree_")
        if self.is_bagged and (self.was_trained_on(X) if has_trees else oob):
            variances = np.square(self.out_of_bag(X)[1])
            if floats.all_finite(variances):
                return variances
        if oob:
            raise ValueError(
                "oob=True needs a bagged learner, the rows that it was trained on, and enough "
                "members that each row is left out by one"
            )
        return self(X)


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
    return np.isin(np.arange(rows), np.random.RandomState(seed).randint(0, rows, rows), invert=True)
