"""A system's calibration scores: the engine's table, and what is derived from it on demand."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _engine

if TYPE_CHECKING:
    from .._engine.protocol import Table
    from .._inputs.labels import Labels
    from .._typing import Array, Backend, Codes, Indices


def effective_size(ratios: Array) -> float:
    """Return Kish's effective sample size, for ratios that are not all zero."""
    scaled = ratios / ratios.max()
    return float(scaled.sum() ** 2 / np.square(scaled).sum())


class Scores:
    """Checked scores with their ratios and bins. It never changes, so it is freely shared."""

    def __init__(
        self,
        scores: Array,
        ratios: Array | None,
        codes: Codes | None,
        labels: Labels | None,
        scaled: bool,
        backend: Backend,
    ) -> None:
        self.table = _engine.load(backend).Table(scores, ratios, codes, scaled)
        self.size, self.labels, self.backend = len(scores), labels, backend
        #: Whether test rows have ratios, sigmas and bins.
        self.given = ratios is not None, scaled, codes is not None

    def __reduce__(self) -> tuple[Any, ...]:
        from .state import from_state, to_state

        # A partition on its way to be merged may have no weight.
        return from_state, (to_state(self), None, False)

    def columns(self) -> tuple[Array, Array | None, Codes | None]:
        """Return the scores, ratios and bin codes, sorted by bin and score."""
        scores, ratios, edges = self.table.points()
        codes = None
        if self.given[2]:
            codes = np.repeat(np.arange(len(edges) - 1, dtype=np.uint32), np.diff(edges))
        return scores, ratios if self.given[0] else None, codes

    @cached_property
    def absolute_table(self) -> Table:
        """The table of the scores' absolute values."""
        scores, ratios, codes = self.columns()
        if scores.min() >= 0:
            return self.table
        return _engine.load(self.backend).Table(np.abs(scores), ratios, codes, self.given[1])

    @cached_property
    def effective_sample_size(self) -> float:
        """Kish's effective sample size of all the rows."""
        return effective_size(self.table.points()[1])

    @property
    def weights_by_rank(self) -> Array:
        """All the rows' weights, summing to one, in order of their rank within their own bin."""
        _, ratios, edges = self.table.points()
        ratios /= ratios.max()
        if len(edges) > 2:
            bins = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
            ratios = ratios[np.argsort(np.cumsum(self._points[1]) - bins)]
        return np.asarray(ratios / ratios.sum())

    @cached_property
    def _points(self) -> tuple[Array, Array, Indices]:
        """Sorted scores, weights that sum to one in each bin that has any, and the bins' edges."""
        scores, weights, edges = self.table.points()
        for reduce in (np.maximum, np.add):
            divisors = np.repeat(reduce.reduceat(weights, edges[:-1]), np.diff(edges))
            np.divide(weights, divisors, out=weights, where=divisors > 0)
        return scores, weights, edges

    @cached_property
    def distinct_atoms(self) -> tuple[Array, Array]:
        """The different scores that have weight, and their weights, in a system without bins."""
        scores, weights, _ = self._points
        scores, weights = scores[weights > 0], weights[weights > 0]
        starts = np.flatnonzero(scores != np.append(np.nan, scores[:-1]))
        return scores[starts], np.add.reduceat(weights, starts)

    @cached_property
    def largest_bin(self) -> int:
        """The most rows in any bin."""
        return self.size if self.labels is None else int(np.diff(self._points[2]).max())

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each bin's mean and standard deviation, and NaN for an unseen bin after them."""
        scores, weights, edges = self._points
        starts = edges[:-1]
        means = np.add.reduceat(weights * scores, starts)
        spread = np.sqrt(weights) * (scores - np.repeat(means, np.diff(edges)))
        weighted = np.append(np.add.reduceat(weights, starts) > 0, False)
        mean, deviation = (
            np.where(weighted, np.append(moment, 0), np.nan)
            for moment in (means, np.abs(np.hypot.reduceat(spread, starts)))
        )
        return mean, deviation

    def atoms(self, bins: Indices) -> tuple[Array, Array]:
        """Return the scores and weights of some bins, padded to `largest_bin` columns."""
        scores, weights, edges = self._points
        if self.labels is None:
            return scores[None], weights[None]
        starts, ends = (edges.take(bins + side, mode="clip")[:, None] for side in (0, 1))
        positions = starts + np.arange(self.largest_bin)
        inside, positions = positions < ends, np.minimum(positions, ends - 1)
        return scores[positions], np.where(inside, weights[positions], 0.0)
