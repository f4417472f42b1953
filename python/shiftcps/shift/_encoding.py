"""Turn a table into a few hundred well-scaled columns at most, whatever it holds."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from ._narrowing import chance_limit, narrower
from ._table import Floats, Indices, Mask, Table, count_labels
from ._text import Words, is_text

_MAX_LEVELS = 200
_LEVEL_ROWS = 5
_KNOTS = 41


class Encoder:
    """Encode rows as `[1, scores, values, flags]`.

    `scores` are the numeric columns' normal scores, which tame any scale or tail. `values` are the
    same columns standardised and clipped, since a ratio is often simplest in the original units.
    `flags` mark two-valued columns, missing values and the levels of categories. Text counts as
    numeric columns, made from its words.
    """

    def __init__(
        self, table: Table, is_target: Mask, folds: Indices, rng: np.random.Generator
    ) -> None:
        self._narrow = narrower(table.numbers, is_target, folds, rng)
        self._texts = np.flatnonzero([is_text(column) for column in table.labels.T])
        if len(self._texts):
            texts = table.labels[:, self._texts]
            self._words = Words(texts)
            self._narrow_words = narrower(self._words.count(texts), is_target, folds, rng)
        numbers = self._numbers(table, folds)
        missing = np.isnan(numbers)
        self._gappy = np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))

        self._knots: dict[int, tuple[Floats, Floats]] = {}
        switches: dict[int, float] = {}
        spreads = []
        for j, column in enumerate(numbers.T):
            present = column[~missing[:, j]]
            values, counts = np.unique(present, return_counts=True)
            if len(values) == 2:
                switches[j] = values.mean()
            elif len(values) > 2:
                self._knots[j] = _normal_score_knots(values, counts)
                spreads.append(_clipped_spread(present))
        self._continuous = np.array(list(self._knots), dtype=np.intp)
        self._low, self._high, self._mean, self._scale = np.reshape(spreads, (-1, 4)).T
        self._switches = np.array(list(switches), dtype=np.intp)
        self._thresholds = np.array(list(switches.values()))
        self._levels = _choose_levels(table, is_target)

        k = len(self._knots)
        n_flags = len(switches) + len(self._gappy) + sum(map(len, self._levels))
        self.scores = np.arange(1, 1 + k)
        self.values = self.scores + k
        self.flags = np.arange(1 + 2 * k, 1 + 2 * k + n_flags)
        self.width = 1 + 2 * k + n_flags

    def transform(self, table: Table, folds: Indices) -> Floats:
        """Return the encoded rows, of shape (rows, width), with no missing value."""
        numbers = self._numbers(table, folds)
        encoded = np.zeros((len(table), self.width), order="F")
        encoded[:, 0] = 1
        for at, (j, knots) in enumerate(self._knots.items(), start=1):
            encoded[:, at] = np.interp(numbers[:, j], *knots)
        k = len(self._knots)
        clipped = numbers[:, self._continuous].clip(self._low, self._high)
        encoded[:, 1 + k : 1 + 2 * k] = (clipped - self._mean) / self._scale
        start = 1 + 2 * k + len(self._switches) + len(self._gappy)
        if start > 1 + 2 * k:
            flags = numbers[:, self._switches] > self._thresholds, np.isnan(numbers[:, self._gappy])
            encoded[:, 1 + 2 * k : start] = np.hstack(flags)
        for column, levels in zip(table.labels.T, self._levels, strict=True):
            codes = np.array([levels.get(label, -1) for label in column], dtype=np.intp)
            rows = np.flatnonzero(codes >= 0)
            encoded[rows, start + codes[rows]] = 1
            start += len(levels)
        encoded[np.isnan(encoded)] = 0
        return encoded

    def _numbers(self, table: Table, folds: Indices) -> Floats:
        numbers = self._narrow(table.numbers, folds)
        if not len(self._texts):
            return numbers
        counts = self._words.count(table.labels[:, self._texts])
        return np.hstack([numbers, self._narrow_words(counts, folds)])


def _normal_score_knots(values: Floats, counts: Indices) -> tuple[Floats, Floats]:
    scores = ndtri((counts.cumsum() - counts / 2) / counts.sum())
    if len(values) <= _KNOTS:
        return values, scores
    at = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], _KNOTS)))
    return values[at], scores[at]


def _clipped_spread(column: Floats) -> tuple[float, float, float, float]:
    """Return limits that leave a light-tailed column whole, and its mean and scale within them."""
    low, high = np.quantile(column, [0.05, 0.95])
    low, high = 2 * low - high, 2 * high - low
    clipped = column.clip(low, high)
    return low, high, clipped.mean(), clipped.std() or 1.0


def _choose_levels(table: Table, is_target: Mask) -> list[dict[str, int]]:
    """Pick the levels that get a flag: those that clearly moved, then the most frequent."""
    share = is_target.mean()
    ranked = []
    for j, column in enumerate(table.labels.T):
        pooled, in_target = count_labels(column), count_labels(column[is_target])
        for level, n in pooled.items():
            if _LEVEL_ROWS <= n < len(column):
                moved = (in_target[level] - n * share) ** 2 / (n * share * (1 - share))
                ranked.append((moved if moved > chance_limit(len(pooled)) else 0, n, j, level))
    levels: list[dict[str, int]] = [{} for _ in table.labels.T]
    for _, _, j, level in sorted(ranked, reverse=True)[:_MAX_LEVELS]:
        levels[j][level] = len(levels[j])
    return levels
