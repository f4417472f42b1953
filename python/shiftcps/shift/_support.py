"""Find where the target has rows and the source has none.

A smooth model gives such rows a ratio that is merely large. The true one is infinite, or at least
as large as counting shows, so the counts set a floor under the model.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ._table import Floats, Indices, Table, count_labels, dense

# Finite, yet so large that the row takes all the mass beside any calibration set.
UNSUPPORTED = 1e12
_FALSE_ALARM = 1e-3
_RARE = 0.002
_EXCESS = 0.1


@dataclass(frozen=True)
class _Fences:
    """Limits on numeric columns, each with the least ratio of a row that is past it."""

    columns: Indices
    low: Floats
    high: Floats
    floor: Floats
    never_missing: Indices


@dataclass(frozen=True)
class _Vocabulary:
    """The levels of a column that are supported (if `closed`) or unsupported (if not)."""

    levels: frozenset[str]
    closed: bool


@dataclass(frozen=True)
class Support:
    """The region that the source rows cover, one column at a time."""

    fences: _Fences
    vocabularies: tuple[_Vocabulary, ...]

    @classmethod
    def fit(cls, source: Table, target: Table, redundancy: float) -> Support:
        """Keep the limits that more target rows cross than chance explains."""
        # Without a shift, k given rows all come from the target with this probability ** k.
        target_share = len(target) / (len(source) + len(target))

        def too_many(n_tests: int) -> float:
            return redundancy * float(np.log(_FALSE_ALARM / max(n_tests, 1)) / np.log(target_share))

        share_error = np.sqrt(redundancy * (1 / len(source) + 1 / len(target))) / 2
        vocabularies = []
        for in_source, in_target in zip(source.labels.T, target.labels.T, strict=True):
            known, seen = count_labels(in_source), count_labels(in_target)
            # Where new levels are to be expected, as with postcodes, only an excess matters.
            expected, found = new_level_shares(known, seen)
            if expected <= _RARE or found - expected > _EXCESS + 3 * share_error:
                vocabularies.append(_Vocabulary(frozenset(known), closed=True))
            else:
                least = too_many(len(seen))
                new = (level for level, n in seen.items() if n >= least and level not in known)
                vocabularies.append(_Vocabulary(frozenset(new), closed=False))
        fences = _fences(source.numbers, target.numbers, too_many(2 * source.numbers.shape[1]))
        return cls(fences, tuple(vocabularies))

    def floor(self, table: Table) -> Floats:
        """Return the least ratio of each row, which is zero inside the support."""
        floor = np.zeros(len(table))
        fences = self.fences
        if len(fences.columns):
            values = dense(table.numbers[:, fences.columns])
            floor = (((values < fences.low) | (values > fences.high)) * fences.floor).max(axis=1)
        if len(fences.never_missing):
            floor[np.isnan(dense(table.numbers[:, fences.never_missing])).any(axis=1)] = UNSUPPORTED
        for column, vocabulary in zip(table.labels.T, self.vocabularies, strict=True):
            listed = np.fromiter(map(vocabulary.levels.__contains__, column), bool, len(column))
            floor[listed != vocabulary.closed] = UNSUPPORTED
        return floor


def new_level_shares(source: Counter[str], target: Counter[str]) -> tuple[float, float]:
    """Return the share of target rows with a new level: as expected without a shift, and as found.

    The expectation is Good and Turing's: the share of source rows whose level is seen once.
    """
    once = sum(n == 1 for n in source.values())
    new = sum(n for level, n in target.items() if level not in source)
    return once / source.total(), new / target.total()


def _fences(source: Any, target: Any, too_many: float) -> _Fences:
    low, high = _column_range(source)
    target_low, target_high = _column_range(target)
    candidates = np.flatnonzero((target_low < low) | (target_high > high))
    rows = [np.empty((0, 4))]
    margin = (high - low) / 2
    for lower, upper, far in [
        (low, np.full_like(high, np.inf), False),
        (np.full_like(low, -np.inf), high, False),
        (low - margin, high + margin, True),
    ]:
        count = _count_outside(target[:, candidates], lower[candidates], upper[candidates])
        columns, count = candidates[count >= too_many], count[count >= too_many]
        # At most 3 source rows in n lie past the most extreme of n, with 95% confidence.
        floor = np.where(far, UNSUPPORTED, count / target.shape[0] * source.shape[0] / 3)
        rows.append(np.column_stack([columns, lower[columns], upper[columns], floor]))
    columns, lower, upper, floor = np.vstack(rows).T
    never_missing = (_count_missing(source) == 0) & (_count_missing(target) >= too_many)
    return _Fences(columns.astype(np.intp), lower, upper, floor, np.flatnonzero(never_missing))


def _column_range(numbers: Any) -> tuple[Floats, Floats]:
    if sparse.issparse(numbers):
        return dense(numbers.nanmin(axis=0)).ravel(), dense(numbers.nanmax(axis=0)).ravel()
    return np.fmin.reduce(numbers), np.fmax.reduce(numbers)


def _count_outside(numbers: Any, low: Floats, high: Floats) -> Indices:
    if not sparse.issparse(numbers):
        return np.asarray(((numbers < low) | (numbers > high)).sum(axis=0))
    at = numbers.indices
    stored = np.bincount(at[(numbers.data < low[at]) | (numbers.data > high[at])], None, len(low))
    zeros = numbers.shape[0] - np.bincount(at, None, len(low))
    return np.asarray(stored + zeros * ((low > 0) | (high < 0)))


def _count_missing(numbers: Any) -> Indices:
    if sparse.issparse(numbers):
        return np.bincount(numbers.indices[np.isnan(numbers.data)], None, numbers.shape[1])
    return np.asarray(np.isnan(numbers).sum(axis=0))
