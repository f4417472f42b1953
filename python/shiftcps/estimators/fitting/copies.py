"""Telling copies of a row, as a join or oversampling leaves them, from rows equal by chance.

A model that trains on one copy has seen the others, so copies must stay on one side of a split.
Rows of discrete columns repeat by chance, as new rows will, and holding all of them out would hide
their value from the model. So rows count as copies only if they repeat far more often than their
columns' own frequencies explain, and are not so many as to be a point mass.
"""

from typing import Any

import numpy as np

from ..._inputs.rows import Hashes, is_sparse
from ..._inputs.tables import Schema
from ..._typing import Array, Indices, Mask

#: How many times more repeats than chance would give make them copies.
_EXCESS = 20
#: Equal rows are a point mass if they exceed both this number and this share.
_MASS_ROWS, _MASS_SHARE = 20, 0.02
_FEW_VALUES = 50


def units_of_copies(
    schema: Schema, cells: Any, labels: Array, inputs: Hashes, keys: Hashes, target: Hashes | None
) -> Hashes:
    """Return a value that the copies of a row share, and that no other row has.

    `inputs` hash the cells, `keys` the cells with the labels, and `target` the target's cells.
    """
    repeats, exact_repeats = _repeats(inputs), _repeats(keys)
    # Where equal inputs have equal labels, a category with many levels is a text or an identifier.
    labels_follow = exact_repeats.sum() >= 0.95 * repeats.sum()
    measured = [kind != "category" or labels_follow for kind in schema.kinds]
    chance = _log_chances(cells, measured)
    same_inputs = _are_copies(repeats, chance)
    if target is not None and np.isin(target, inputs).mean() >= np.mean(repeats > 0) / 2:
        same_inputs[:] = False  # the target meets the same inputs again, so calibration should too
    exact = _are_copies(exact_repeats, chance + _log_chances(labels, [True] * labels.shape[1]))
    return np.where(same_inputs, inputs, np.where(exact, keys, np.arange(len(keys), dtype="u8")))


def _repeats(values: Any) -> Indices:
    """Count the other rows that equal each."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(counts[codes] - 1)


def _are_copies(repeats: Indices, log_chances: Array) -> Mask:
    rows = len(repeats)
    is_mass = repeats >= max(_MASS_ROWS, _MASS_SHARE * rows)
    return np.asarray((repeats > _EXCESS * rows * np.exp(log_chances)) & ~is_mass)


def _log_chances(cells: Any, measured: list[bool]) -> Array:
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
