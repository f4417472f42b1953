"""Difficulty from the nearest neighbours among rows of any kind."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..._inputs import floats, options
from ..._inputs.rows import dense, row_count
from ..._inputs.tables import Schema
from ..._inputs.tags import AnyTableMixin
from ..._typing import Array, Indices
from .sigmas import floor_for, typical_rows

#: With more columns than this, comparing all pairs is faster than a tree.
_TREE_WIDTH = 12
#: Distances held at a time when comparing all pairs.
_CHUNK_PAIRS = 1 << 20
#: The most frequent levels of a category each get a column; the rest look alike.
_MAX_LEVELS = 64
# Standardised values lie on a grid, on which a matrix product is exact. Otherwise its rounding,
# and so the choice among equally near rows, would depend on the other rows in the batch.
_GRID, _FARTHEST = 2.0**12, 2.0**9
#: Infinities become the most extreme values whose squares still sum without overflow.
_LARGEST = 1e140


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


class NeighborIndex:
    """Reference rows, searched by Euclidean distance.

    A missing number counts as its column's mean, and categories are one-hot. Sparse input is
    never rescaled, since its columns usually share a unit.
    """

    def __init__(self, X: Any, standardize: bool) -> None:
        self._schema = schema = Schema.of(X)
        if "other" in schema.kinds:
            raise ValueError(
                f"column {schema.name(schema.kinds.index('other'))!r} holds records, vectors or "
                "mixed values, which have no distance. Give a table of numbers and categories."
            )
        cells, self._is_category = schema.read(X), np.array(schema.kinds, str) == "category"
        self._sparse, self._scale = sparse.issparse(cells), None
        self._levels = [_commonest(cells[:, at]) for at in np.flatnonzero(self._is_category)]
        if not self._sparse:
            numbers = np.ma.masked_invalid(cells[:, ~self._is_category].clip(-_LARGEST, _LARGEST))
            self._mean = numbers.mean(axis=0).filled(0.0)
            if standardize:
                varies = np.ma.filled(np.ma.ptp(numbers, axis=0) > 0, False)
                self._scale = np.where(varies, numbers.std(axis=0).filled(1.0), 1.0)
        self._points = points = self._encode(cells)
        self._tree = None if self._sparse or points.shape[1] > _TREE_WIDTH else KDTree(points)
        self._norms = _squared_norms(points)

    def __getstate__(self) -> dict[str, Any]:
        # skops, with which MLflow saves, cannot hold the tree.
        return vars(self) | {"_tree": self._tree is not None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _tree=KDTree(state["_points"]) if state["_tree"] else None)

    def __len__(self) -> int:
        return len(self._norms)

    def query(self, X: Any, k: int) -> tuple[Array, Indices]:
        """Return the (m, k) distances and positions of each row's nearest reference rows.

        With `X` None, answer for the reference rows, leaving each out of its own neighbours.
        """
        if X is not None:
            return self._nearest(self._encode(self._schema.read(X)), k)
        distances, positions = self._nearest(self._points, k + 1)
        own = positions == np.arange(len(self))[:, None]
        own[~own.any(axis=1), -1] = True  # it was crowded out by its duplicates
        return distances[~own].reshape(-1, k), positions[~own].reshape(-1, k)

    def _nearest(self, points: Any, k: int) -> tuple[Array, Indices]:
        rows = points.shape[0]
        if self._tree is not None:
            distances, positions = self._tree.query(points, k)
            return distances.reshape(rows, k), positions.reshape(rows, k)
        squares, positions = np.empty((rows, k)), np.empty((rows, k), np.int64)
        step = max(1, _CHUNK_PAIRS // len(self))
        for start in range(0, rows, step):
            part = slice(start, start + step)
            pairs = dense((-2 * points[part]) @ self._points.T)
            pairs += self._norms
            positions[part] = np.argpartition(pairs, k - 1, axis=1)[:, :k]
            squares[part] = np.take_along_axis(pairs, positions[part], axis=1)
        squares += _squared_norms(points)[:, None]
        return np.sqrt(np.maximum(squares, 0.0)), positions

    def _encode(self, cells: Any) -> Any:
        if self._sparse:
            points = sparse.csr_array(cells)
            points.data = np.nan_to_num(points.data).clip(-_LARGEST, _LARGEST)
            return points
        cells = dense(cells)
        numbers = cells[:, ~self._is_category].clip(-_LARGEST, _LARGEST) - self._mean
        numbers[np.isnan(numbers)] = 0.0
        if self._scale is not None:
            numbers = np.rint((numbers / self._scale).clip(-_FARTHEST, _FARTHEST) * _GRID) / _GRID
        columns = zip(np.nan_to_num(cells[:, self._is_category]).T, self._levels, strict=True)
        return np.hstack([numbers, *(column[:, None] == levels for column, levels in columns)])


def _commonest(column: Array) -> Array:
    levels, counts = np.unique(np.nan_to_num(column), return_counts=True)
    return np.asarray(levels[np.argsort(-counts, kind="stable")[:_MAX_LEVELS]])


def _squared_norms(points: Any) -> Array:
    return np.asarray((points * points).sum(axis=1)).reshape(-1)
