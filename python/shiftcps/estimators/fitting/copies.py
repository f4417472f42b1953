"""Telling copies of a row, as a join or oversampling leaves them, from rows equal by chance.

A model that trains on one copy has seen the others, so copies must stay on one side of a split.
Rows of discrete columns repeat by chance, as new rows will, and holding all of them out would hide
their value from the model. So rows count as copies only if they repeat far more often than their
columns' own frequencies explain, and are not so many as to be a point mass.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..._inputs.rows import Hashes, is_sparse, mixed, row_hashes
from ..._inputs.tables import Schema
from ..._typing import Array, Indices, Mask

#: How many times more repeats than chance would give make them copies.
_EXCESS = 20
#: Equal rows are a point mass if they exceed both this number and this share.
_MASS_ROWS, _MASS_SHARE = 20, 0.02
_FEW_VALUES = 50


def with_labels(inputs: Hashes, labels: Array) -> Hashes:
    """Hash rows together with their (n, k) labels."""
    return mixed(inputs + mixed(row_hashes(labels)))


def copy_keys(
    schema: Schema, cells: Any, labels: Array, inputs: Hashes, recurs: Callable[[float], bool]
) -> Hashes | None:
    """Return a value that only the copies of a row share, or None if there are no copies.

    `inputs` hash the cells. `recurs` says whether new rows meet these inputs again, given the share
    of these rows that do. Then rows with equal inputs are copies only if their labels are too.
    """
    is_category = np.array(schema.kinds, str) == "category"
    if np.diff(np.sort(inputs)).all():
        # A join may leave a column that tells the copies apart, and that no model reads.
        shared = None if is_sparse(cells) else _shared_columns(cells, labels)
        if shared is None or np.diff(np.sort(inputs := row_hashes(cells[:, shared]))).all():
            return None
        cells, is_category, recurs = cells[:, shared], is_category[shared], lambda _: True
    keys = with_labels(inputs, labels)
    repeats, exact_repeats = _repeats(inputs), _repeats(keys)
    # Where equal inputs have equal labels, a category with many levels is a text or an identifier.
    labels_follow = exact_repeats.sum() >= 0.95 * repeats.sum()
    chance = _log_chances(cells, ~is_category | labels_follow)
    same_inputs = _are_copies(repeats, chance) & (not recurs(float(np.mean(repeats > 0))))
    exact = _are_copies(
        exact_repeats, chance + _log_chances(labels, np.ones(labels.shape[1], bool))
    )
    if not (same_inputs | exact).any():
        return None
    return np.where(
        same_inputs, inputs, np.where(exact, keys, mixed(~np.arange(len(keys), dtype="u8")))
    )


def joined_groups(groups: Indices, copies: Indices) -> Indices:
    """Join groups that hold copies of one row, unless chance would chain most of them together."""
    first = int(groups.max()) + 1
    size = first + int(copies.max()) + 1
    links = coo_array((np.ones(len(groups)), (groups, first + copies)), (size, size))
    joined: Indices = connected_components(links, directed=False)[1][groups]
    largest = max(2 * np.bincount(groups).max(), len(groups) / 20)
    return joined if np.bincount(joined).max() <= largest else groups


def _shared_columns(cells: Array, labels: Array) -> Mask | None:
    """Choose the columns that copies would agree in, if they are some but not all."""
    shared = np.ones(cells.shape[1], bool)
    for at in np.flatnonzero((np.rint(head := cells[:64]) == head).all(axis=0)):
        if np.diff(np.sort(head[:, at])).all():
            shared[at] = not np.diff(np.sort(cells[:, at])).all()  # an identifier
    ties = np.count_nonzero(np.diff(np.sort(labels[:, 0])) == 0)
    if len(cells) / 10 < ties < len(cells) - _FEW_VALUES:
        # Rows with one label of many are copies if they nearly always agree in a measurement too.
        order = labels[:, 0].argsort()
        pairs = np.flatnonzero(np.diff(labels[order, 0]) == 0)[:: 1 + ties // 1000]
        first, second = cells[order[pairs]], cells[order[pairs + 1]]
        follows = (first == second).mean(axis=0) > 0.9
        if (follows & ((first == np.roll(second, len(pairs) // 2, 0)).mean(axis=0) < 0.05)).any():
            shared &= follows
    return shared if shared.any() and not shared.all() else None


def _repeats(values: Any) -> Indices:
    """Count the other rows that equal each."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(counts[codes] - 1)


def _are_copies(repeats: Indices, log_chances: Array) -> Mask:
    rows = len(repeats)
    is_mass = repeats >= max(_MASS_ROWS, _MASS_SHARE * rows)
    return np.asarray((repeats > _EXCESS * rows * np.exp(log_chances)) & ~is_mass)


def _log_chances(cells: Any, measured: Mask) -> Array:
    """Return the log chance that a new row equals each, were the columns independent."""
    rows = cells.shape[0]
    if is_sparse(cells):
        filled = (cells != 0).astype(np.float64)
        shares = (filled.sum(axis=0) + 0.5) / (rows + 1)
        return np.asarray(np.log1p(-shares).sum() + filled @ np.log(shares / (1 - shares)))
    total = np.zeros(rows)
    for column, is_measured in zip(cells.T, measured, strict=True):
        values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        total += np.log(counts / rows)[codes]
        if is_measured and len(values := values[np.isfinite(values)]) > _FEW_VALUES:
            # Values that fill little of their finest grid are measurements, which seldom recur.
            gaps = np.diff(values / 2)
            fill = min(1.0, max(gaps.min() / gaps.mean(), 1e-9) * 3)
            total += np.where(counts[codes] < max(_MASS_ROWS, _MASS_SHARE * rows), np.log(fill), 0)
    return total
