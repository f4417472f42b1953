"""How far each feature is from the target's distribution, before and after weighting."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..._inputs.rows import dense, is_sparse
from ..._typing import Array, Indices, Vector
from ..train.samples import LARGEST, pair_codes
from ..train.support import new_level_share
from ..train.text import WORDS, word_flags

_LEVELS = 10
#: A summary has at most this many bins of a number, and tells little of fewer rows.
_BINS, _BIN_ROWS = 100, 10
#: It stands for all the levels that a summary does not list.
_RARE = -1.0


@dataclass(frozen=True)
class FeatureBalance:
    """The gap between one feature's distributions in the calibration rows and in the target.

    A gap runs from 0 (the same) to 1 (disjoint). For a number it is the Kolmogorov-Smirnov
    distance, which also sees a change of spread. For a category it is the total variation
    distance, with all but the ten most frequent levels pooled, or else the excess share of new
    levels. Where many levels or whole-number codes differ by more than that, it is an estimate over
    all of them, less what chance would give.
    For text it is the largest difference in the share of rows that have a given word.

    Attributes
    ----------
    feature : str
        The column's name, or x0, x1, ... for an array.
    before, after : float
        The gap without and with the weights.
    change : str
        How the target differs, such as "higher" or "more spread out".
    """

    feature: str
    before: float
    after: float
    change: str


@dataclass(frozen=True, eq=False)
class Histogram:
    """The distinct `values` of a column, or its hashed words, with their groups and shares.

    `shares` and `noise` have a row for each way to weight. `noise` is a share's variance.
    """

    kind: Literal["number", "category", "words"]
    values: Array
    counts: Vector
    shares: Vector
    noise: Vector
    #: The share of new levels that is to be expected without a shift.
    novelty: float = 0.0
    #: Whether `values` are the upper edges of bins, or only the common levels.
    is_coarse: bool = False

    @classmethod
    def of(
        cls, cells: Array, masses: Array, groups: Indices | None, is_category: bool
    ) -> Histogram:
        """Count the cells of rows that have (ways, rows) masses."""
        values, codes = np.unique(cells, return_inverse=True)
        level_of, pairs = codes, np.arange(len(codes))
        if groups is not None:
            level_of, pairs = pair_codes(codes, groups)
        counts = np.bincount(level_of)
        shares = np.array([np.bincount(codes, mass) for mass in masses])
        noise = np.array([np.bincount(level_of, np.bincount(pairs, mass) ** 2) for mass in masses])
        if is_category:
            return cls("category", values, counts, shares, noise, new_level_share(codes, groups))
        return cls("number", values, counts, shares, noise)

    @classmethod
    def of_words(cls, texts: Vector, masses: Array) -> Histogram:
        """Count the rows that have each word."""
        flags = word_flags(texts)
        present = np.unique(flags.indices)
        shares = (masses @ flags)[:, present]
        return cls("words", 1.0 * present, flags.sum(axis=0)[present], shares, 0 * shares)

    def coarsened(self) -> Histogram:
        """Merge or drop values until none tells of only a few rows."""
        if self.kind == "number":
            values = np.append(self._edges(), [np.inf, np.nan])
        else:
            rare = [_RARE] * (self.kind == "category")
            values = np.append(rare, self.values[self.counts >= _BIN_ROWS])
        coarse = replace(self, values=values, is_coarse=True)
        counts, shares, noise = coarse.spread(self, values)
        if self.kind != "words":  # The weight of a few rows would lead to their scores.
            few = counts < _BIN_ROWS
            shares[1, few], noise[1, few] = shares[0, few], noise[0, few]
            shares[1] /= shares[1].sum()
        return replace(coarse, counts=counts, shares=shares, noise=noise)

    def _edges(self) -> Array:
        """Cut between values into bins of about equal counts, with a common value on its own."""
        present = ~np.isnan(self.values)
        values, counts = self.values[present], self.counts[present]
        step = max(_BIN_ROWS, counts.sum() // _BINS)
        is_cut = (np.diff((counts.cumsum() - counts) // step) > 0) | (counts[1:] >= step)
        return np.asarray((values[:-1] + values[1:])[is_cut] / 2)

    def spread(self, other: Histogram, values: Array) -> tuple[Array, ...]:
        """Return the other's counts, shares and noise at `values`, as coarse as this one's."""
        at = values.searchsorted(other.values)
        listed = np.ones(len(at), bool)
        if self.is_coarse and self.kind != "number":
            found = np.append(values, _RARE)[at]
            listed = (found == other.values) | (np.isnan(found) & np.isnan(other.values))
        at, used = at * listed, listed | (self.kind == "category")

        rows = np.vstack([other.counts, other.shares, other.noise])[:, used]
        totals = np.array([np.bincount(at[used], row, len(values)) for row in rows], float)
        return totals[0], *np.split(totals[1:], 2)


def columns_of(cells: Any, columns: Indices) -> Iterator[tuple[int, Array]]:
    """Yield some columns of dense or sparse cells."""
    chosen = cells[:, columns].tocsc() if is_sparse(cells) else None
    for at, column in enumerate(columns.tolist()):
        values = cells[:, column] if chosen is None else dense(chosen[:, [at]])[:, 0]
        yield column, values.clip(-LARGEST, LARGEST)


def compare(
    name: str, source: Histogram, target: Histogram, cells: Array, texts: Callable[[], Vector]
) -> FeatureBalance:
    """Compare one column. The target's `cells` and `texts` give the names of levels and words."""
    values = source.values if source.is_coarse else np.union1d(source.values, target.values)
    our_counts, ours, our_noise = source.spread(source, values)
    their_counts, theirs, their_noise = source.spread(target, values)
    gaps, counts = theirs - ours, our_counts + their_counts
    if source.kind == "number":
        found, change = _number_gaps(values, gaps)
    elif source.kind == "words":
        found, change = _word_gaps(values, gaps, texts())
    else:
        common = np.argsort(-counts, kind="stable")[:_LEVELS]
        pooled = np.column_stack([gaps[:, common], -gaps[:, common].sum(axis=1)])
        found, change = np.abs(pooled).sum(axis=1) / 2, "more rare levels"
        # A level of a few rows may be a person, so it is not named.
        if (grew := pooled[0].argmax()) < len(common) and their_counts[common[grew]] >= _BIN_ROWS:
            level = values[common[grew]]
            if (rows := np.isnan(cells) if np.isnan(level) else cells == level).any():
                change = f"more often {texts()[rows.argmax()]!r:.40}"
        new = theirs[0] @ (our_counts == 0) - source.novelty
        if new > found[0] and not source.is_coarse:
            return FeatureBalance(name, float(new), float(max(new, found[1])), "new levels")
    if source.kind != "words" and not (target.values % 1 > 0).any():
        scattered = _scattered_gaps(gaps, counts, our_noise + their_noise)
        is_larger = scattered > 1.5 * found + 0.02
        found = np.where(is_larger, scattered, found)
        change = "other levels are common" if is_larger[0] else change
    before, after = found.tolist()
    return FeatureBalance(name, before, after, change if before > 1e-9 else "the same")


def _number_gaps(values: Array, shares: Array) -> tuple[Array, str]:
    gaps = shares.cumsum(axis=1)
    found = np.abs(gaps).max(axis=1)
    lower, higher = gaps[0].max(), -gaps[0].min()
    if np.isnan(values[-1]) and abs(shares[0, -1]) > found[0] / 2:
        return found, "more often missing" if shares[0, -1] > 0 else "less often missing"
    if min(lower, higher) > found[0] / 3:
        is_wider = gaps[0].argmax() < gaps[0].argmin()
        return found, "more spread out" if is_wider else "less spread out"
    return found, "lower" if lower > higher else "higher"


def _word_gaps(buckets: Array, gaps: Array, texts: Vector) -> tuple[Array, str]:
    if not len(buckets):
        return np.zeros(2), "the same"
    moved = int(np.abs(gaps[0]).argmax())
    words = np.unique([word for text in texts[:1000] for word in WORDS.build_analyzer()(text)])
    named = words[word_flags(words).indices == buckets[moved]].tolist()
    word = f"{named[0]!r:.40}" if named else "one word"
    return np.abs(gaps).max(axis=1), f"{'more' if gaps[0, moved] > 0 else 'less'} often has {word}"


def _scattered_gaps(gaps: Array, counts: Array, noise: Array) -> Array:
    """Estimate the total variation over very many levels, where counting would give mostly noise.

    It is at most half the root of ``sum(gap**2 / share)``, from which the noise can be taken.
    """
    counts = np.maximum(counts, 1)
    shares, paired = counts / counts.sum(), 1 - 1 / counts
    excess = (gaps**2 - noise) @ (1 / shares)
    error = np.sqrt(2 * (noise / shares) ** 2 @ paired)
    # A level that is seen once shows nothing, so the others stand in for it.
    excess = np.where(excess > 4 * error + 1e-9, excess, 0) / max(shares @ paired, 0.5)
    return np.asarray(np.minimum(np.sqrt(excess) / 2, 1))
