"""Assign rows to folds by a hash of their values.

A row's fold is then a fixed function of the row. Scoring it with the model trained without that
fold is out of sample whether the row is new, was given to `fit`, or is a copy of such a row.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._table import Floats, Indices, Mask, Table

N_FOLDS = 5
_COMMON_COPIES = 8
_DOMINANT_SHARE = 0.1

Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class RowHasher:
    """A salted hash that is the same in every process and for every container of a row."""

    keys: Hashes
    origin: Floats | None

    @classmethod
    def fit(cls, table: Table, rng: np.random.Generator) -> RowHasher:
        """Draw a salt for each column."""
        width = table.numbers.shape[1] + table.labels.shape[1]
        keys = rng.integers(2**64, size=width, dtype=np.uint64)
        if sparse.issparse(table.numbers):
            return cls(keys, None)
        # Values are hashed at single precision, which cannot tell apart those of a column such
        # as a timestamp unless it is measured from a nearby origin.
        low, high = np.fmin.reduce(table.numbers), np.fmax.reduce(table.numbers)
        far = (high > low) & (np.abs(low) > 1e3 * (high - low))
        return cls(keys, np.where(far, low, 0.0) if far.any() else None)

    def hashes(self, table: Table) -> Hashes:
        """Return one hash for each row: a sum over its cells, to which zeros add nothing."""
        numbers = table.numbers if self.origin is None else table.numbers - self.origin
        n_numbers = numbers.shape[1]
        if sparse.issparse(numbers):
            cells = _hash_numbers(numbers.data, self.keys[numbers.indices])
            running = np.concatenate([np.zeros(1, np.uint64), cells.cumsum()])
            total = np.diff(running[numbers.indptr])
        else:
            total = _hash_numbers(numbers, self.keys[:n_numbers]).sum(axis=1)
        for column, key in zip(table.labels.T, self.keys[n_numbers:], strict=True):
            codes = (crc32(label.encode(errors="replace")) for label in column)
            total += _mix(np.fromiter(codes, np.uint64, len(column)) ^ key)
        return np.asarray(total)

    def folds(self, table: Table) -> Indices:
        """Return the fold whose model scores each row."""
        return (self.hashes(table) % N_FOLDS).astype(np.intp)


class Split(NamedTuple):
    """The fold that each row is held out of, and how far copies inflate a count's variance."""

    folds: Indices
    redundancy: float


def split_rows(hashes: Hashes, is_target: Mask) -> Split:
    """Assign the training rows to folds.

    Copies stay together, so that no model can memorise a resampled row. The exception is a value
    that is a point mass of the population, such as a level of a lone categorical column. Hiding it
    would hide its ratio, so its many copies are dealt out among the folds.
    """
    _, value, copies = np.unique(hashes, return_inverse=True, return_counts=True)
    in_target = np.bincount(value[is_target], minlength=len(copies))
    in_source = copies - in_target
    source_share, target_share = in_source / in_source.sum(), in_target / in_target.sum()
    shared = (in_source > 0) & (in_target > 0)
    discrete = min(source_share[shared].sum(), target_share[shared].sum()) > 0.25
    dominant = np.maximum(source_share, target_share) >= _DOMINANT_SHARE
    common = (copies >= _COMMON_COPIES) & (shared | dominant | discrete)

    folds = (hashes % N_FOLDS).astype(np.intp)
    rows = np.flatnonzero(common[value])
    folds[rows[np.argsort(value[rows], kind="stable")]] = np.arange(len(rows)) % N_FOLDS
    # The design effect of the copies that stay together, on a difference of the samples' means.
    variance = np.where(common, 1, in_source) @ source_share / in_source.sum()
    variance += np.where(common, 1, in_target) @ target_share / in_target.sum()
    redundancy = variance / (1 / in_source.sum() + 1 / in_target.sum())
    return Split(folds, 1.0 if discrete else float(redundancy))


def _hash_numbers(values: Floats, keys: Hashes) -> Hashes:
    # Rounding to 24 bits puts a float32 copy of a row in the same fold as the row.
    bits: Any = (np.where(np.isnan(values), np.inf, values).view(np.uint64) + (1 << 28)) >> 29
    return np.asarray(_mix(bits ^ keys) * (values != 0))


def _mix(bits: Any) -> Hashes:
    """Scramble 64-bit words with the SplitMix64 finaliser."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> 31))
