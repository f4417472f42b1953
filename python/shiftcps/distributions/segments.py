"""Summaries of distributions whose labels are a broken line of their scores.

The k levels cut the scores into k + 1 segments, on each of which a row's label is linear. So a few
sums over each segment's calibration scores give any row's mean, variance and CRPS in O(k).
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .._typing import Array, Indices
    from .scores import Scores


class Segments:
    """Sums for each bin and segment. The methods take rows' bins, knots and (m, k + 1) slopes."""

    def __init__(self, scores: Scores, levels: Array) -> None:
        values, weights, edges = scores._points
        sizes, width = np.diff(edges), len(levels) + 1
        segments = levels.searchsorted(values, "right")
        cells = np.repeat(np.arange(len(sizes)) * width, sizes) + segments

        def sums(terms: Array) -> Any:  # a last row of zeros stands for unseen bins
            return np.bincount(cells, terms, (len(sizes) + 1) * width).reshape(-1, width)

        self._levels = levels
        #: The knot from which each segment's scores are measured.
        self._anchors = np.maximum(np.arange(width) - 1, 0)
        offsets = values - levels[self._anchors[segments]]
        self._mass = sums(weights)
        divisors = np.where(self._mass > 0, self._mass, 1.0)
        self._offset = sums(weights * offsets) / divisors
        self._variance = sums(weights * (offsets - self._offset.take(cells)) ** 2) / divisors

        # With F a bin's distribution function, each score is a step in F**2 and in (1 - F)**2.
        total = np.cumsum(weights)
        middles = total - weights / 2 - np.repeat((total - weights)[edges[:-1]], sizes)
        rises, falls = 2 * weights * middles, 2 * weights * (1 - middles)
        to_end = levels[np.minimum(segments, width - 2)] - values
        lengths = np.diff(levels, prepend=levels[0], append=levels[-1])
        risen, to_fall = sums(rises).cumsum(axis=1), sums(falls)[:, ::-1].cumsum(axis=1)[:, ::-1]
        #: The integrals of F**2 and of (1 - F)**2 over each segment where they are finite.
        self._left, self._right = sums(rises * to_end), sums(falls * offsets)
        self._left[:, 1:] += risen[:, :-1] * lengths[1:]
        self._right[:, :-1] += to_fall[:, 1:] * lengths[:-1]
        self._left[:, -1] = self._right[:, 0] = 0.0

    def mean(self, bins: Indices, knots: Array, slopes: Array) -> Array:
        """Return the (m,) means; NaN for a row without atoms."""
        mass, centres = self._centres(bins, knots, slopes)
        return np.asarray(knots[:, 0] + (mass * centres).sum(axis=1))

    def std(self, bins: Indices, knots: Array, slopes: Array) -> Array:
        """Return the (m,) standard deviations; NaN for a row without atoms."""
        mass, centres = self._centres(bins, knots, slopes)
        centres -= (mass * centres).sum(axis=1, keepdims=True)
        spreads = np.hypot(centres, slopes * np.sqrt(_of_bins(self._variance, bins)))
        return np.asarray(np.hypot.reduce(np.sqrt(mass) * spreads, axis=1))

    def crps(self, bins: Indices, slopes: Array, scores: Array, score_crps: Array) -> Array:
        """Return the (m,) CRPS of labels, from their scores and the CRPS of those.

        The CRPS is an integral over labels, to which each segment gives its slope times its part
        of the integral over scores. The label's own segment has what the others leave.
        """
        own = self._levels.searchsorted(scores, "right")[:, None]
        segments = np.arange(slopes.shape[1])
        parts = np.where(segments < own, _of_bins(self._left, bins), _of_bins(self._right, bins))
        np.put_along_axis(parts, own, 0.0, axis=1)
        bounded = np.isfinite(score_crps)
        rest = np.where(bounded, np.maximum(score_crps - parts.sum(axis=1), 0.0), 0.0)
        np.put_along_axis(parts, own, rest[:, None], axis=1)
        return np.where(bounded, np.einsum("ij,ij->i", parts, slopes), score_crps)

    def _centres(self, bins: Indices, knots: Array, slopes: Array) -> tuple[Array, Array]:
        """Return each segment's mass, and its mean label less the row's first knot."""
        mass = _of_bins(self._mass, bins)
        centres = knots[:, self._anchors] - knots[:, :1] + slopes * _of_bins(self._offset, bins)
        return np.where(mass.any(axis=1, keepdims=True), mass, np.nan), centres


def _of_bins(table: Array, bins: Indices) -> Array:
    return table.take(bins, axis=0, mode="clip")
