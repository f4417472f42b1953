"""Reduce a wide or sparse matrix to a few dense columns that keep its shift."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from ._folds import N_FOLDS
from ._table import Floats, Indices, Mask, dense

_WIDE = 200
_MAX_COLUMNS = 20_000
_MOVED_COLUMNS = 64
_COMPONENTS = 64


def chance_limit(n_tests: int) -> float:
    """Return a squared z-score that the largest of so many seldom reaches by chance."""
    return float(2 * np.log(n_tests) + 6)


def narrower(
    numbers: Any, is_target: Mask, folds: Indices, rng: np.random.Generator
) -> Callable[[Any, Indices], Floats]:
    """Return a function from rows like these, and their folds, to a narrow dense matrix."""
    return _Projection.fit(numbers, is_target, folds, rng) if numbers.shape[1] > _WIDE else _whole


def _whole(numbers: Any, folds: Indices) -> Floats:
    return dense(numbers)


@dataclass(frozen=True)
class _Projection:
    """Keep the columns that clearly moved, the principal components and the move of the mean.

    That last direction would overfit badly, so each fold has its own, found without that fold.
    """

    kept: Indices | None
    centre: Floats | None
    scale: Floats
    moved: Indices
    components: Floats
    directions: Floats
    offsets: Floats

    @classmethod
    def fit(
        cls, numbers: Any, is_target: Mask, folds: Indices, rng: np.random.Generator
    ) -> _Projection:
        kept = None
        if sparse.issparse(numbers) and numbers.shape[1] > _MAX_COLUMNS:
            # Hashed features have a million columns, nearly all of them empty.
            filled = np.bincount(numbers.indices[numbers.data != 0], minlength=numbers.shape[1])
            kept = np.sort(np.argsort(-filled, kind="stable")[:_MAX_COLUMNS])
            numbers = numbers[:, kept]
        width = numbers.shape[1]
        centre = None if sparse.issparse(numbers) else np.median(np.nan_to_num(numbers), axis=0)
        size = abs(_standardise(numbers, centre, np.ones(width), np.inf))
        scale = size.sum(axis=0) / np.maximum((size > 0).sum(axis=0), 1)
        scale[scale == 0] = 1
        scaled = _standardise(numbers, centre, scale)

        label = (is_target - is_target.mean()) / is_target.std()
        moved = np.zeros(width)
        for moment in (scaled, abs(scaled)):
            moved = np.maximum(moved, (label @ moment) ** 2 / _sum_of_squares(moment))
        top = np.argsort(-moved, kind="stable")[:_MOVED_COLUMNS]
        rank = min(_COMPONENTS, len(label) // 10)
        _, sizes, axes = randomized_svd(scaled, rank, n_iter=2, random_state=rng.integers(2**32))
        components = np.ascontiguousarray(axes[sizes > 1e-6 * sizes[0]].T)

        directions, offsets = np.empty((width, N_FOLDS)), np.empty(N_FOLDS)
        variance = _sum_of_squares(scaled) / len(label) + 0.01
        for k in range(N_FOLDS):
            samples = ((folds != k) & sample for sample in (~is_target, is_target))
            before, after = ((rows / rows.sum()) @ scaled for rows in samples)
            directions[:, k] = (after - before) / variance
            offsets[k] = directions[:, k] @ (after + before) / 2
        clear = top[moved[top] > chance_limit(2 * width)]
        return cls(kept, centre, scale, clear, components, directions, offsets)

    def __call__(self, numbers: Any, folds: Indices) -> Floats:
        numbers = numbers if self.kept is None else numbers[:, self.kept]
        scaled = _standardise(numbers, self.centre, self.scale)
        along = (scaled @ self.directions - self.offsets)[np.arange(len(folds)), folds]
        return np.column_stack([dense(numbers[:, self.moved]), scaled @ self.components, along])


def _sum_of_squares(matrix: Any) -> Floats:
    centred = (matrix * matrix).sum(axis=0) - matrix.sum(axis=0) ** 2 / matrix.shape[0]
    return np.asarray(np.maximum(centred, 1e-9))


def _standardise(numbers: Any, centre: Floats | None, scale: Floats, limit: float = 5.0) -> Any:
    """Scale and clip the columns, with zero for a missing value; a sparse matrix stays sparse."""
    if centre is not None:
        numbers = dense(numbers) - centre
    if not sparse.issparse(numbers):
        return np.nan_to_num(numbers / scale).clip(-limit, limit)
    scaled = numbers.copy()
    scaled.data = np.nan_to_num(scaled.data / scale[scaled.indices]).clip(-limit, limit)
    return scaled
