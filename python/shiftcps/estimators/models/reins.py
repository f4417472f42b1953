"""Keep a smooth model from running away along a column that does not matter.

A linear model gives a date a slope that is mere noise, and ten years on that noise is the whole
prediction. So such a column is clipped to the source's range, once that is shown to be harmless.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.rows import as_frame, is_sparse, row_count, take_rows
from ..._inputs.tables import Schema
from ..._typing import Array, Indices

_PROBED_ROWS, _PROBED_COLUMNS = 200, 32
#: A model relies on a column if pinning it moves predictions by this share of its mean error.
_RELIANCE = 0.5


@dataclass(frozen=True)
class Reins:
    """The range that each of some `columns` is clipped to, as cells and as the table's `values`."""

    columns: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    low: Array = field(default_factory=lambda: np.empty(0))
    high: Array = field(default_factory=lambda: np.empty(0))
    values: tuple[tuple[Any, Any], ...] = ()

    def __call__(self, schema: Schema, X: Any) -> Any:
        """Return checked rows as they are, or a copy if some cell is out of range."""
        if not len(self.columns) or is_sparse(X):
            return X
        cells = schema.read(X, "X", self.columns)
        outside = np.flatnonzero(((cells < self.low) | (cells > self.high)).any(axis=0))
        return _clipped(X, {int(self.columns[at]): self.values[at] for at in outside})


class Probed(NamedTuple):
    """The reins, and the columns that the model relies on after all."""

    reins: Reins
    relied_on: Indices


def probe(
    predict: Callable[[Any], Array], X: Any, cells: Any, columns: Indices, mean_error: float
) -> Probed:
    """Pin each of the first `columns` at values of the source, and see what the model does."""
    ends: dict[int, Indices] = {}
    for column in [at for at in columns.tolist() if _can_clip(X, at)][:_PROBED_COLUMNS]:
        values, rows = np.unique(cells[:, column], return_index=True)
        # An encoder may read a column of few values as a category, which has no range.
        if len(rows := rows[np.isfinite(values)]) > 20:
            ends[column] = rows[[0, -2, -1]]
    if not ends:
        return Probed(Reins(), columns[:0])
    sample = take_rows(X, np.arange(0, row_count(X), 1 + row_count(X) // _PROBED_ROWS))
    own = {at: [_value(X, int(row), at) for row in rows] for at, rows in ends.items()}

    def pinned(chosen: Any, end: int) -> Array:
        return predict(_clipped(sample, {at: (own[at][end],) * 2 for at in chosen}))

    if np.array_equal(pinned(own, 1), pinned(own, 2)):  # Trees are level beyond their last split.
        return Probed(Reins(), columns[:0])
    free = predict(sample)
    reined: list[int] = []
    relied_on: list[int] = []
    for at in own:
        if moved := max(np.abs(pinned([at], end) - free).mean() for end in (0, 2)):
            (reined if moved <= _RELIANCE * mean_error else relied_on).append(at)
    low, high = (np.array([cells[ends[at][end], at] for at in reined]) for end in (0, 2))
    limits = tuple((own[at][0], own[at][2]) for at in reined)
    return Probed(
        Reins(np.array(reined, np.int64), low, high, limits), np.array(relied_on, np.int64)
    )


def _can_clip(X: Any, column: int) -> bool:
    if (frame := as_frame(X)) is None:
        return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "iuf"
    kind = frame.schema[frame.columns[column]]
    return bool(kind.is_numeric() or kind.is_temporal())


def _value(X: Any, row: int, column: int) -> Any:
    value = X[row, column] if (frame := as_frame(X)) is None else frame.item(row, column)
    return value.item() if isinstance(value, np.number) else value


def _clipped(X: Any, ends: Mapping[int, tuple[Any, Any]]) -> Any:
    if not ends:
        return X
    if (frame := as_frame(X)) is not None:
        clipped = (frame.get_column(frame.columns[at]).clip(*pair) for at, pair in ends.items())
        return frame.with_columns(*clipped).to_native()
    copy = np.array(X, None if isinstance(X, np.ndarray) and X.dtype.kind == "f" else object)
    for at, pair in ends.items():
        copy[:, at] = copy[:, at].clip(*pair)
    return copy.astype(X.dtype) if isinstance(X, np.ndarray) else copy.tolist()
