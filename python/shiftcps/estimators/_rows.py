"""Dividing rows between training and calibration, and knowing them when they come again."""

from __future__ import annotations

from math import ceil
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs import options
from ..shift._folds import RowHasher
from ..shift._table import Schema
from ._data import take_rows

if TYPE_CHECKING:
    from .._inputs.options import RandomState
    from .._typing import Indices

#: Rows that are compared to tell whether two data sets of one size are the same.
_WITNESSES = 64


def split_rows(rows: int, share: Any, random_state: RandomState) -> tuple[Indices, Indices]:
    """Return the positions that train, and those that calibrate."""
    if isinstance(share, Integral) and not isinstance(share, bool) and int(share) > 0:
        size = int(share)
    elif isinstance(share, Real) and 0 < float(share) < 1:
        size = ceil(round(float(share) * rows, 6))
    else:
        raise ValueError(
            f"calibration must be a share between 0 and 1, a number of rows or 'oob'; got {share!r}"
        )
    if size >= rows:
        raise ValueError(f"calibration={share!r} leaves nothing to train on with n_samples={rows}")
    held_out = np.zeros(rows, bool)
    held_out[options.generator(random_state).permutation(rows)[:size]] = True
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


class FittedRows:
    """The rows that `fit` was given. If they come to `calibrate`, only `held_out` may be used."""

    def __init__(self, X: Any, labels: Any, held_out: Indices, out_of_bag: bool = False) -> None:
        self.held_out, self.out_of_bag, self._size = held_out, out_of_bag, len(labels)
        self._at = held_out[:: ceil(len(held_out) / _WITNESSES)]
        self._X, self._labels = take_rows(X, self._at), labels[self._at]

    def are(self, X: Any, labels: Any) -> bool:
        """Say whether these are the same rows, in the same order and in any container."""
        if len(labels) != self._size or not np.array_equal(labels[self._at], self._labels):
            return False
        again = take_rows(X, self._at)
        schema = Schema.of(self._X, again)
        before, now = (schema.read(rows, "X") for rows in (self._X, again))
        hasher = RowHasher.fit(before, np.random.default_rng(0))
        return np.array_equal(hasher.hashes(before), hasher.hashes(now))
