"""Nearest neighbours among rows of any kind."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from .._typing import Array, Indices
from ..shift._table import Schema, Table, count_labels, dense

#: With more columns than this, comparing all pairs is faster than a tree.
_TREE_WIDTH = 12
#: Distances held at a time when comparing all pairs.
_CHUNK_PAIRS = 1 << 20
#: The most frequent levels of a category each get a column; the rest look alike.
_MAX_LEVELS = 64
# Standardised values lie on a grid, on which a matrix product is exact. Otherwise its rounding,
# and so the choice among equally near rows, would depend on the other rows in the batch.
_GRID, _FARTHEST = 2.0**12, 2.0**9


class NeighborIndex:
    """Reference rows, searched by Euclidean distance.

    A missing number counts as its column's mean, and categories are one-hot. Sparse input is
    never rescaled, since its columns usually share a unit.
    """

    def __init__(self, X: Any, standardize: bool) -> None:
        self._schema = Schema.of(X, X)
        table = self._schema.read(X, "X")
        self._sparse = sparse.issparse(table.numbers)
        self._scale = None
        if not self._sparse:
            numbers = np.ma.masked_invalid(table.numbers)
            self._mean = numbers.mean(axis=0).filled(0.0)
            if standardize:
                varies = np.ma.filled(np.ma.ptp(numbers, axis=0) > 0, False)
                self._scale = np.where(varies, numbers.std(axis=0).filled(1.0), 1.0)
        self._levels = [
            {level: at for at, (level, _) in enumerate(counts.most_common(_MAX_LEVELS))}
            for counts in map(count_labels, table.labels.T)
        ]
        self._points = points = self._encode(table)
        self._tree = None if self._sparse or points.shape[1] > _TREE_WIDTH else KDTree(points)
        self._norms = _squared_norms(points)

    def __len__(self) -> int:
        return len(self._norms)

    def query(self, X: Any, k: int) -> tuple[Array, Indices]:
        """Return the (m, k) distances and positions of each row's nearest reference rows.

        With `X` None, answer for the reference rows, leaving each out of its own neighbours.
        """
        if X is not None:
            return self._nearest(self._encode(self._schema.read(X, "X")), k)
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

    def _encode(self, table: Table) -> Any:
        if self._sparse:
            points = sparse.csr_array(table.numbers)
            points.data = np.nan_to_num(points.data)
            return points
        numbers = dense(table.numbers) - self._mean
        numbers[np.isnan(numbers)] = 0.0
        if self._scale is not None:
            numbers = np.rint((numbers / self._scale).clip(-_FARTHEST, _FARTHEST) * _GRID) / _GRID
        blocks = [numbers]
        for column, levels in zip(table.labels.T, self._levels, strict=True):
            codes = np.array([levels.get(label, -1) for label in column], dtype=np.intp)
            blocks.append(codes[:, None] == np.arange(len(levels)))
        return np.hstack(blocks)


def _squared_norms(points: Any) -> Array:
    return np.asarray((points * points).sum(axis=1)).reshape(-1)
