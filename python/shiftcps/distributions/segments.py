"""Summaries of distributions whose labels are a broken line of their scores, perhaps clipped.

The k levels cut the scores into k + 1 segments, on each of which a row's label is linear. A range
adds a flat one at each end. So running sums over the calibration scores give any row's mean,
variance and CRPS in O(k + log n).
"""

from collections.abc import Callable, Iterator
from math import inf
from typing import Any, NamedTuple

import numpy as np

from .._engine.sums import running_sums, running_sums_from_above
from .._typing import Array, Floats, Indices

#: Segments held at a time, so that temporaries stay in the cache.
_CACHED = 32_000


class Segments:
    """Running sums within each bin, of weights times powers of a score's distance from the median.

    They run outward from the median, so that an outlier spoils no sum that leaves it out.
    """

    def __init__(self, scores: Array, weights: Array, edges: Indices) -> None:
        starts, sizes = edges[:-1], np.diff(edges)
        up_to = running_sums(weights, edges)
        self.has_weight = np.append(up_to[edges[1:] - 1] > 0, False)
        self.medians = scores[starts + np.minimum(np.add.reduceat(up_to < 0.5, starts), sizes - 1)]
        distances = scores - np.repeat(self.medians, sizes)
        above, distances = distances >= 0, np.where(weights > 0, distances, 0.0)
        #: What the distances are divided by, so that their squares stay finite.
        self.unit = float(np.abs(distances).max()) or 1.0
        distances /= self.unit

        def sums(terms: Array, powers: int) -> list[Array]:
            return [
                np.insert(running_sums(each * above, edges), starts, 0)
                - np.insert(running_sums_from_above(each * ~above, edges), edges[1:], 0)
                for each in (terms * distances**power for power in range(powers))
            ]

        # With F a bin's distribution function, each score is a step in F**2 and in (1 - F)**2.
        middles = up_to - weights / 2
        self.masses = sums(weights, 3)
        self.rises, self.falls = (sums(2 * weights * each, 2) for each in (middles, 1 - middles))
        self._scores, self._edges = scores, edges
        # Complex numbers sort by their real part first.
        self._keys = np.repeat(np.arange(len(sizes)), sizes) + 1j * scores

    def position(self, bins: Indices, scores: Floats) -> Any:
        """Return the place in the sums before which lie a bin's lower scores."""
        if np.isinf(scores).all():
            return self._edges[bins + (scores > 0)] + bins
        if len(self._edges) == 2:
            return self._scores.searchsorted(scores)
        keys = np.empty(np.broadcast(bins, scores).shape, complex)
        keys.real, keys.imag = bins, scores
        return self._keys.searchsorted(keys) + bins


class _Pieces(NamedTuple):
    """Some rows' segments, one to a row of each array, with the flat ends first and last."""

    rows: slice
    #: The segments' edges, as positions in the sums.
    cuts: Indices
    #: A label is `origin`, plus its segment's offset, plus its slope times the score's distance.
    origin: Array
    offsets: Array
    slopes: Array

    def sums(self, running: list[Array]) -> list[Array]:
        return [np.diff(each.take(self.cuts), axis=0) for each in running]

    def average(self, running: list[Array]) -> Array:
        """Average the labels, less the origin, under weights that sum to one."""
        mass, moment = self.sums(running[:2])
        return _total(mass * self.offsets + moment * self.slopes)


class BrokenLine(NamedTuple):
    """A batch's labels as functions of scores. Summaries are of labels clipped to a range."""

    segments: Segments
    bins: Indices
    levels: Array
    knots: Array
    slopes: Array
    to_scores: Callable[[Floats], Array]

    def mean(self, low: Floats = -inf, high: Floats = inf) -> Array:
        """Return the (m,) means; NaN for a row without atoms."""
        return self._where_weighted(self._average(self.segments.masses, low, high), np.nan)

    def std(self, low: Floats = -inf, high: Floats = inf) -> Array:
        """Return the (m,) standard deviations; NaN for a row without atoms."""
        out = np.empty(len(self.knots))
        for pieces in self._pieces(low, high):
            mass, first, second = pieces.sums(self.segments.masses)
            mean = _total(mass * pieces.offsets + first * pieces.slopes)
            offsets, slopes = (pieces.offsets - mean) * (mass > 0), pieces.slopes * (mass > 0)
            scale = np.maximum(np.abs(offsets), slopes).max(axis=0, initial=1e-305)
            offsets, slopes = offsets / scale, slopes / scale
            variance = _total(offsets * (mass * offsets + 2 * first * slopes) + second * slopes**2)
            out[pieces.rows] = scale * np.sqrt(np.maximum(variance, 0))
        return self._where_weighted(out, np.nan)

    def crps(self, y: Floats, low: Floats = -inf, high: Floats = inf) -> Array:
        """Return the (m,) integrals of F**2 up to `y` and of (1 - F)**2 from there on."""
        inside = np.clip(np.where(np.isinf(y), 0.0, y), low, high)
        below = self._average(self.segments.rises, low, inside)
        above = self._average(self.segments.falls, inside, high)
        return self._where_weighted(above - below + np.abs(y - inside), inf)

    def _average(self, running: list[Array], low: Floats, high: Floats) -> Array:
        out = np.empty(len(self.knots))
        for pieces in self._pieces(low, high):
            out[pieces.rows] = pieces.origin + pieces.average(running)
        return np.clip(out, low, high, out=out)

    def _pieces(self, low: Floats, high: Floats) -> Iterator[_Pieces]:
        segments, count = self.segments, len(self.knots)
        bins = np.minimum(self.bins, len(segments.medians) - 1)
        used, which = np.unique(bins, return_inverse=True)
        ends = np.r_[-inf, -inf, self.levels, inf, inf][:, None]
        shared_cuts = np.broadcast_to(segments.position(used, ends), (len(ends), len(used)))
        anchors = np.maximum(np.arange(len(self.levels) + 1) - 1, 0)
        to_median = segments.medians[used] - self.levels[anchors, None]
        first, last = (
            segments.position(bins, end if np.isinf(end).all() else self.to_scores(end))
            for end in (low, high)
        )
        by_row = [np.broadcast_to(each, count) for each in (which, first, last, low, high)]
        for start in range(0, count, step := 1 + _CACHED // len(ends)):
            rows = slice(start, start + step)
            which, first, last, low, high = (each[rows] for each in by_row)
            cuts = shared_cuts.take(which, axis=1)
            np.minimum(np.maximum(cuts[1:-1], first), last, out=cuts[1:-1])
            knots = self.knots[rows].T[anchors]
            origin = np.minimum(np.maximum(knots[0], low), high)
            offsets, slopes = np.zeros((2, len(ends) - 1, len(origin)))
            slopes[1:-1] = self.slopes[rows].T
            offsets[1:-1] = knots - origin + slopes[1:-1] * to_median.take(which, axis=1)
            offsets[0], offsets[-1] = (np.where(np.isinf(at), 0, at - origin) for at in (low, high))
            yield _Pieces(rows, cuts, origin, offsets, slopes * segments.unit)

    def _where_weighted(self, values: Array, otherwise: float) -> Array:
        return np.where(self.segments.has_weight.take(self.bins, mode="clip"), values, otherwise)


def _total(terms: Array) -> Array:
    """Add up each column in order, which `sum` does not do for a lone column."""
    return np.asarray(terms.cumsum(axis=0)[-1])
