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
#: A summary has at most this many bins of a number, and none of fewer rows.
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
    """The distinct `values` of a column, or its hashed words, with their rows and shares.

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
        values, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
        level_of, pairs = (
            (codes, np.arange(len(codes))) if groups is None else pair_codes(codes, groups)
        )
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
        if self.kind != "number":
            kept = np.append(
                self.values[self.counts >= _BIN_ROWS], [_RARE] * (self.kind != "words")
            )
            values = np.unique(kept)
        else:
            present = ~np.isnan(self.values)
            step = max(_BIN_ROWS, self.counts.sum() // _BINS)
            below, ends, last = self.counts[present].cumsum(), [], 0
            while (at := below.searchsorted(last + step)) < len(below) and below[-1] - below[
                at
            ] >= _BIN_ROWS:
                ends.append(at)
                last = below[at]
            edges = (
                self.values[ends] + self.values[np.add(ends, 1, dtype=np.int64, casting="unsafe")]
            ) / 2
            values = np.append(edges, [np.inf, np.nan])
        coarse = replace(self, values=values, is_coarse=True)
        return replace(coarse, **coarse.spread(self, values))

    def spread(self, other: Histogram, values: Array) -> dict[str, Any]:
        """Return the other's counts, shares and noise at `values`, as coarse as this one's."""
        at = values.searchsorted(other.values)
        listed = np.ones(len(at), bool)
        if self.is_coarse and self.kind != "number":
            found = np.append(values, _RARE)[at]
            listed = (found == other.values) | (np.isnan(found) & np.isnan(other.values))
        at, used = at * listed, listed | (self.kind == "category")

        def totals(amounts: Array) -> Array:
            return np.bincount(at[used], amounts[used], len(values)).astype(float)

        rows = {
            name: np.array([*map(totals, getattr(other, name))]) for name in ("shares", "noise")
        }
        return {"counts": totals(other.counts), **rows}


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
    values = (
        source.values if source.is_coarse else np.unique(np.append(source.values, target.values))
    )
    ours, theirs = source.spread(source, values), source.spread(target, values)
    gaps = theirs["shares"] - ours["shares"]
    if source.kind == "number":
        found, change = _number_gaps(values, gaps)
    elif source.kind == "words":
        found, change = _word_gaps(values, gaps, texts())
    else:
        common = np.argsort(-ours["counts"] - theirs["counts"], kind="stable")[:_LEVELS]
        pooled = np.column_stack([gaps[:, common], -gaps[:, common].sum(axis=1)])
        found, grew = np.abs(pooled).sum(axis=1) / 2, int(pooled[0].argmax())
        rows = np.nan_to_num(cells, nan=-2) == np.nan_to_num(
            np.append(values[common], _RARE)[grew], nan=-2
        )
        change = f"more often {texts()[rows.argmax()]!r:.40}" if rows.any() else "more rare levels"
        new = theirs["shares"][0] @ (ours["counts"] == 0) - source.novelty
        if new > found[0] and not source.is_coarse:
            return FeatureBalance(name, float(new), float(max(new, found[1])), "new levels")
    if source.kind == "category" or (source.kind == "number" and not (target.values % 1 > 0).any()):
        scattered = _scattered_gaps(
            gaps, theirs["counts"] + ours["counts"], theirs["noise"] + ours["noise"]
        )
        if scattered[0] > 1.5 * found[0] + 0.02:
            change = "other levels are common"
        found = np.where(scattered > 1.5 * found + 0.02, scattered, found)
    return FeatureBalance(
        name, float(found[0]), float(found[1]), change if found[0] > 1e-9 else "the same"
    )


def _number_gaps(values: Array, shares: Array) -> tuple[Array, str]:
    gaps = shares.cumsum(axis=1)
    found = np.abs(gaps).max(axis=1)
    lower, higher = gaps[0].max(), -gaps[0].min()
    if np.isnan(values[-1]) and abs(shares[0, -1]) > found[0] / 2:
        return found, "more often missing" if shares[0, -1] > 0 else "less often missing"
    if min(lower, higher) > found[0] / 3:
        return found, "more spread out" if gaps[0].argmax() < gaps[
            0
        ].argmin() else "less spread out"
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
