"""The labelled rows that an estimator is given, and what it is told of the target."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import column_or_1d

from ..._engine.caching import cached_property
from ..._inputs import floats
from ..._inputs.labels import Labels
from ..._inputs.rows import (
    Hashes,
    SeveralInputs,
    collected,
    row_count,
    row_hashes,
    take_rows,
)
from ..._inputs.tables import Schema, category_code
from ..._typing import Array, Indices, Vector
from .copies import copy_keys, joined_groups, with_labels


class Target(NamedTuple):
    """The ways to describe a target, as `fit` and `retarget` were given them."""

    X: Any = None
    #: Labels, missing where there is none.
    y: Any = None
    groups: Any = None
    weights: Any = None
    means: Any = None
    #: Those of the source rows.
    likelihood_ratios: Any = None


@dataclass(frozen=True)
class Source:
    """Labelled rows. Every field but the schema has a value for each row, or is None."""

    schema: Schema
    X: Any
    y: Vector
    #: Each row's group: its own whole number, or else a hash of its label.
    groups: Hashes | None = None
    #: How many units of its population each row stands for.
    weights: Array | None = None
    #: The arm of a study that each row is in, from zero up.
    arms: Indices | None = None
    #: Unlabelled target rows, which show whether repeated inputs recur in new data too.
    X_target: Any = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Indices) -> Source:
        """Copy some rows."""
        names = "X", "y", "groups", "weights", "arms"
        columns = {name: getattr(self, name) for name in names}
        taken = {name: take_rows(each, rows) for name, each in columns.items() if each is not None}
        return replace(self, **taken)

    @cached_property
    def group_codes(self) -> Indices | None:
        """Each row's group, numbered from zero up in order of appearance."""
        return None if self.groups is None else numbered(self.groups)

    @property
    def group_sizes(self) -> Array | float:
        """The number of rows in each row's group."""
        codes = self.group_codes
        return 1.0 if codes is None else np.bincount(codes)[codes].astype(np.float64)

    @cached_property
    def units(self) -> Indices:
        """Numbers that rows share if no split may part them: a group, or copies of one row."""
        cells, groups = self.schema.read(self.X), self.group_codes
        copies = copy_keys(self.schema, cells, self.label_cells, self._inputs, self._recurs)
        if copies is None:
            return np.arange(len(self)) if groups is None else groups
        return numbered(copies if groups is None else joined_groups(groups, numbered(copies)))

    @cached_property
    def keys(self) -> Hashes:
        """A fingerprint of each row with its label, which is the same in any container."""
        return with_labels(self._inputs, self.label_cells)

    @cached_property
    def label_cells(self) -> Array:
        """The labels as an (n, k) matrix, with a class as its hash."""
        if self.y.dtype.kind in "biuf":
            return self.y.astype(np.float64, copy=False).reshape(len(self), -1)
        labels, codes = Labels.of_rows(self.y, "y", len(self))
        return np.array([category_code(label) for label in labels.codes])[codes, None]

    @cached_property
    def _inputs(self) -> Hashes:
        return row_hashes(self.schema.read(self.X))

    def _recurs(self, share: float) -> bool:
        """Say whether new rows will meet these inputs again, as a share of these rows do."""
        if self.X_target is None or self.groups is not None:
            return self.groups is not None  # groups already say which rows belong together
        met = np.isin(row_hashes(self.schema.read(self.X_target)), self._inputs)
        return bool(met.mean() >= share / 2)


def numbered(keys: Vector) -> Indices:
    """Number distinct keys from zero up, in order of appearance."""
    rows = len(keys)
    if keys[-1] == rows - 1 and np.array_equal(keys, np.arange(rows)):
        return keys.astype(np.int64, copy=False)
    is_dense = keys.max() < 4 * rows
    codes = keys.astype(np.int64) if is_dense else np.unique(keys, return_inverse=True)[1]
    first = np.full(codes.max() + 1, rows)
    np.minimum.at(first, codes, np.arange(rows))
    first = first[codes]
    return np.asarray((first == np.arange(rows)).cumsum()[first] - 1)


def group_keys(groups: Any, name: str, rows: int) -> Hashes | None:
    """Check a ``groups`` argument, and return a number for each row's group."""
    if groups is None:
        return None
    if not np.ndim(groups):
        raise ValueError(f"{name} must have a label for each row, got {groups!r:.60}")
    dtype = None if np.ma.is_masked(groups) else getattr(groups, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "iu" and groups.shape == (rows,):
        return np.asarray(groups).astype(np.uint64)
    labels, codes = Labels.of_rows(groups, name, rows)
    return np.array([_group_key(label) for label in labels.codes], np.uint64)[codes]


def _group_key(label: Any) -> int:
    is_whole = isinstance(label, int) or (isinstance(label, float) and label.is_integer())
    return int(label if is_whole else category_code(label)) % 2**64


def checked_rows(schema: Schema, X: Any, argument: str = "X") -> Any:
    """Return rows as a model may have them: in their own form, with the columns of `fit`."""
    floats.refuse_masked(X, argument)
    floats.refuse_lazy(X, argument)
    return schema.align(X, argument)


def accept_rows(X: Any, y: Any, X_target: Any, schema: Schema | None) -> tuple[Schema, Any, Any]:
    """Settle the columns, unless training has, and return them with the source and target rows."""
    if schema is None:
        X = SeveralInputs(X) if _are_several_inputs(X, y) else X
    else:
        X = checked_rows(schema, X)
    if not row_count(X):
        raise ValueError("X has 0 samples: calibration needs at least one row")
    X_target = collected(X_target)
    schema = schema or Schema.of(X, X_target)
    if X_target is not None:
        X_target = checked_rows(schema, X_target, "X_target")
    return schema, checked_rows(schema, X), X_target


def _are_several_inputs(X: Any, y: Any) -> bool:
    """Tell a list of inputs, each with a part of every row, from a list of rows."""
    if (
        not isinstance(X, list | tuple)
        or not X
        or not hasattr(y, "__len__")
        or len(X) == (rows := len(y))
    ):
        return False
    return all(tuple(getattr(part, "shape", ()))[:1] == (rows,) for part in X)


def numeric_labels(y: Any, rows: int) -> Array:
    """Check the labels of a regression."""
    floats.refuse_lazy(y, "y")
    if np.iscomplexobj(given := np.asarray(y)):
        raise ValueError("Complex data not supported: y must hold real numbers")
    if given.ndim == 0:
        raise ValueError(f"y must have one value for each of {rows} rows, got {y!r:.40}")
    labels = floats.vector(y, "y", rows=rows, copy=True)
    if given.ndim == 2:
        column_or_1d(labels[:, None], warn=True)
    return labels
