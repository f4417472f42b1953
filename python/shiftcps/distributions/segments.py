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
from .broadcast import take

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
        self._scores = scores
        # Complex numbers sort by their real part first.
        self._keys = np.repeat(np.arange(len(sizes)), sizes) + 1j * scores

    def position(self, bins: Indices, scores: Floats) -> Any:
        """Return the place in the sums before which lie a bin's lower scores."""
        if len(self.medians) == 1:
            return _search(self._scores, np.asarray(scores))
        keys = np.empty(np.broadcast(bins, scores).shape, complex)
        keys.real, keys.imag = (bins := np.minimum(bins, len(self.medians) - 1)), scores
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

    def total(self, masses: Array, moments: Array) -> Array:
        """Weigh the labels, less the origin."""
        return _total(masses * self.offsets + moments * self.slopes)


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
        out = np.empty(len(self.knots))
        for pieces in self._pieces(low, high):
            sums = _between(self.segments.masses[:2], pieces.cuts)
            out[pieces.rows] = pieces.origin + pieces.total(*sums)
        return self._where_weighted(np.clip(out, low, high, out=out), np.nan)

    def std(self, low: Floats = -inf, high: Floats = inf) -> Array:
        """Return the (m,) standard deviations; NaN for a row without atoms."""
        out = np.empty(len(self.knots))
        for pieces in self._pieces(low, high):
            mass, first, second = _between(self.segments.masses, pieces.cuts)
            offsets = (pieces.offsets - pieces.total(mass, first)) * (mass > 0)
            slopes = pieces.slopes * (mass > 0)
            scale = np.maximum(np.abs(offsets), slopes).max(axis=0, initial=1e-305)
            offsets, slopes = offsets / scale, slopes / scale
            variance = _total(offsets * (mass * offsets + 2 * first * slopes) + second * slopes**2)
            out[pieces.rows] = scale * np.sqrt(np.maximum(variance, 0))
        return self._where_weighted(out, np.nan)

    def crps(self, y: Floats, low: Floats = -inf, high: Floats = inf) -> Array:
        """Return the (m,) integrals of F**2 up to `y` and of (1 - F)**2 from there on."""
        out, segments = np.empty(len(self.knots)), self.segments
        inside = np.clip(np.where(np.isinf(y), 0.0, y) + np.zeros(len(out)), low, high)
        places = segments.position(self.bins, self.to_scores(inside))
        for pieces in self._pieces(low, high):
            below = _between(segments.rises, np.minimum(pieces.cuts, places[pieces.rows]))
            above = _between(segments.falls, np.maximum(pieces.cuts, places[pieces.rows]))
            np.subtract(pieces.offsets, inside[pieces.rows] - pieces.origin, out=pieces.offsets)
            out[pieces.rows] = pieces.total(above[0] - below[0], above[1] - below[1])
        return self._where_weighted(np.maximum(out, 0) + np.abs(y - inside), inf)

    def _pieces(self, low: Floats, high: Floats) -> Iterator[_Pieces]:
        segments, levels = self.segments, self.levels
        bins, which = np.unique(
            np.minimum(self.bins, len(segments.medians) - 1), return_inverse=True
        )
        edges = np.r_[-inf, -inf, levels, inf, inf][:, None]
        bin_cuts = np.broadcast_to(segments.position(bins, edges), (len(edges), len(bins)))
        to_median = segments.medians[bins] - np.append(levels[0], levels)[:, None]
        # Each limit that any row has, with its place in the sums.
        limits = [
            (side, np.atleast_1d(limit), segments.position(self.bins, self.to_scores(limit)))
            for side, limit in ((0, low), (-1, high))
            if np.isfinite(limit).any()
        ]
        for start in range(0, len(self.knots), step := 1 + _CACHED // len(edges)):
            rows = slice(start, start + step)
            knots, own = self.knots[rows].T, take(which, rows)
            cuts, origin = (
                bin_cuts.take(own, axis=1),
                knots[0].clip(take(low, rows), take(high, rows)),
            )
            offsets, slopes = np.zeros((2, len(edges) - 1, len(origin)))
            slopes[1:-1], offsets[1], offsets[2:-1] = self.slopes[rows].T, knots[0], knots
            offsets[1:-1] -= origin
            offsets[1:-1] += slopes[1:-1] * to_median.take(own, axis=1)
            slopes *= segments.unit
            for side, limit, places in limits:
                inner = (np.minimum if side else np.maximum)(cuts[1:-1], places[rows])
                cuts = np.broadcast_to(cuts, (len(edges), len(origin))).copy()
                cuts[1:-1], ends = inner, take(limit, rows)
                offsets[side] = np.where(np.isinf(ends), 0, ends - origin)
            yield _Pieces(rows, cuts, origin, offsets, slopes)

    def _where_weighted(self, values: Array, otherwise: float) -> Array:
        return np.where(self.segments.has_weight.take(self.bins, mode="clip"), values, otherwise)


class StraightLine(BrokenLine):
    """A line of one slope through one knot at level zero, whose mean needs no segments."""

    def mean(self, low: Floats = -inf, high: Floats = inf) -> Array:
        """Return the (m,) means; NaN for a row without atoms."""
        segments, (masses, moments, _) = self.segments, self.segments.masses
        places, out = [segments.position(self.bins, end) for end in (-inf, inf)], 0.0
        for side, limit in enumerate((low, high)):
            if np.isfinite(limit).any():
                end, places[side] = (
                    places[side],
                    segments.position(self.bins, self.to_scores(limit)),
                )
                beyond = np.abs(masses.take(places[side]) - masses.take(end))
                out = out + beyond * np.where(np.isinf(limit), 0, limit)
        mass, moment = (each.take(places[1]) - each.take(places[0]) for each in (masses, moments))
        inside = mass * segments.medians.take(self.bins, mode="clip") + segments.unit * moment
        means = out + mass * self.knots[:, 0] + self.slopes[:, 0] * inside
        return self._where_weighted(np.clip(means, low, high, out=means), np.nan)


def _search(table: Array, values: Array) -> Any:
    """Search for the values in order, which is faster even with the sort."""
    order, found = values.argsort(axis=None), np.empty(values.shape, np.intp)
    found.reshape(-1)[order] = table.searchsorted(values.take(order))
    return found


def _between(running: list[Array], cuts: Indices) -> list[Array]:
    return [np.diff(each.take(cuts), axis=0) for each in running]


def _total(terms: Array) -> Array:
    """Add up each column in order, which `sum` does not do for a lone column."""
    return np.asarray(terms.sum(axis=0) if terms.shape[1] > 1 else terms.cumsum(axis=0)[-1])
