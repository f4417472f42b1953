"""Reduce very many columns to a few inputs that keep their shift."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from ..._inputs.rows import is_sparse
from ..._typing import Array, Indices
from ...ratios.maps import Projection
from .logistic import chance_limit, z_score
from .samples import LARGEST, Pooled

#: More numeric columns than this are reduced.
WIDE = 200
_MAX_COLUMNS = 20_000
_MOVED_COLUMNS = 32
_COMPONENTS = 6
_BANDS = (0, 16, 64)
_SKETCH_ROWS = 2000
_CHUNK_ROWS = 256
_FOLDS = 5


class Reduced(NamedTuple):
    """The columns that clearly moved, the first principal components, and the move of the mean.

    Its directions would overfit badly, so their `values` are found without each row's fold.
    """

    moved: Indices
    projection: Projection
    values: Array


def reduce(pooled: Pooled, columns: Indices, rng: np.random.Generator) -> Reduced:
    """Reduce some numeric columns."""
    frame, scale = standardiser(pooled, columns)
    if not len(frame.columns):
        return Reduced(frame.columns, Projection.none(), np.empty((0, len(pooled))))
    scaled = _standardised(pooled, frame, scale)
    folds = pooled.folds(_FOLDS, rng)
    # Row k gives each row its share of its sample, among the rows outside fold k.
    shares = pooled.masses * (folds != np.arange(-1, _FOLDS)[:, None])
    for side in pooled.sides:
        shares[:, side] /= np.abs(shares[:, side]).sum(axis=1, keepdims=True) + 1e-300
    shares = shares.astype(np.float32)
    moves, middles = np.split(np.vstack([shares, np.abs(shares) / 2]) @ scaled, 2)
    variance = _variance(scaled)
    spread = np.sqrt(variance + 0.01)
    sketch = scaled[:: 1 + len(pooled) // (2 * _SKETCH_ROWS)] * (1 / spread).astype(np.float32)
    rank = min(_BANDS[-1], len(pooled) // 10, len(scale))
    _, sizes, axes = randomized_svd(sketch, rank, n_iter=2, random_state=rng.integers(2**32))
    sizes, axes = (each[sizes > 1e-4 * sizes[0]] for each in (sizes, axes))
    weights = list(axes[:_COMPONENTS] / spread)
    values = list((scaled @ (axes[:_COMPONENTS] / spread).T.astype(np.float32)).T)

    # Fisher's discriminant within each band of components, then in all that they leave.
    along = (moves / spread) @ axes.T
    bands = [slice(low, high) for low, high in pairwise(_BANDS) if low < len(axes)]
    parts = [along[:, at] * (sketch.shape[0] / sizes[at] ** 2) @ axes[at] for at in bands]
    parts += [moves / spread - along @ axes] * (len(axes) < len(scale))
    for k, part in enumerate(parts if pooled.has_safe_folds else ()):
        directions = part / spread
        centres = (directions * middles).sum(axis=1)
        scores = scaled @ directions.T.astype(np.float32) - centres
        held_out = scores[np.arange(len(folds)), 1 + folds]
        # A band is too narrow to overfit much, so once held-out rows confirm it, it is not shrunk.
        is_clear = k < len(bands) and z_score(held_out * pooled.masses, pooled.clusters) > 3
        weights.append(directions[0])
        values.append((scores[:, 0] if is_clear else held_out) + centres[0])

    sizes = np.abs(scaled, out=scaled) if isinstance(scaled, np.ndarray) else abs(scaled)
    moved = np.maximum(moves[0] ** 2 / variance, (shares[0] @ sizes) ** 2 / _variance(sizes))
    moved /= pooled.redundancy * (1 / len(pooled.source.rows) + 1 / len(pooled.target.rows))
    top = np.argsort(-moved, kind="stable")[:_MOVED_COLUMNS]
    clear = top[moved[top] > chance_limit(2 * len(scale))]
    return Reduced(
        frame.columns[clear],
        replace(frame, weights=np.reshape(weights, (-1, len(scale))) / scale),
        np.array(values, float),
    )


def standardiser(pooled: Pooled, columns: Indices) -> tuple[Projection, Array]:
    """Return a projection with no sums that centres and clips these columns, and their scales."""
    if is_sparse(pooled.source.cells) and len(columns) > WIDE:
        cells = _sparse_rows(pooled)[:, columns]
        size = np.abs(np.nan_to_num(cells.data).clip(-LARGEST, LARGEST))
        filled = np.bincount(cells.indices, size > 0, len(columns))
        # Hashed features have a million columns, nearly all of them empty.
        kept = np.sort(np.argsort(-filled, kind="stable")[: min(_MAX_COLUMNS, (filled > 1).sum())])
        scale = np.bincount(cells.indices, size, len(columns))[kept] / filled[kept]
        columns, centre = columns[kept], np.zeros(len(kept))
    else:
        source, target = (each.thinned(_SKETCH_ROWS // 2) for each in pooled.samples)
        cells = np.sort(replace(pooled, source=source, target=target).columns(columns))
        present = (~np.isnan(cells)).sum(axis=1)
        centre = np.nan_to_num(cells[np.arange(len(cells)), np.maximum(present - 1, 0) // 2])
        size = np.nan_to_num(np.abs(cells - centre[:, None]), copy=False)
        scale = size.sum(axis=1) / np.maximum((size > 0).sum(axis=1), 1)
        scale[scale < 1e-300] = 1
    limits = centre - 5 * scale, centre + 5 * scale
    return Projection(columns, *limits, centre, np.empty((0, len(columns)))), scale


def _sparse_rows(pooled: Pooled) -> Any:
    parts = [sparse.csr_array(each.chosen(each.cells)) for each in pooled.samples]
    return sparse.csr_array(sparse.vstack(parts))


def _standardised(pooled: Pooled, frame: Projection, scale: Array) -> Any:
    """Return the (rows, columns) terms at single precision, which halves the memory."""
    if is_sparse(pooled.source.cells):
        scaled = frame.centred(_sparse_rows(pooled))
        scaled.data /= scale[scaled.indices]
        return scaled.astype(np.float32)
    scaled = np.empty((len(pooled), len(scale)), np.float32)
    for side, sample in zip(pooled.sides, pooled.samples, strict=True):
        for start in range(0, len(sample.rows), _CHUNK_ROWS):
            part = slice(start, start + _CHUNK_ROWS)
            np.divide(frame.centred(sample.cells[sample.rows[part]]), scale, scaled[side][part])
    return scaled


def _variance(matrix: Any) -> Array:
    if not is_sparse(matrix):
        matrix = matrix[:: 1 + len(matrix) // _SKETCH_ROWS]
    variance = (matrix * matrix).mean(axis=0) - matrix.mean(axis=0) ** 2
    return np.asarray(np.maximum(variance, 1 / matrix.shape[0]))
