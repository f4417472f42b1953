"""The distribution of a system whose score is the share of a row's samples at or below a label."""

from __future__ import annotations

from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, Self

import numpy as np

from .base import PredictiveDistribution

if TYPE_CHECKING:
    from .._typing import Array, Floats, Indices, Side
    from .split import SplitDistribution


class StepDistribution(PredictiveDistribution):
    """Distributions of such scores, mapped to labels by (m, M) `samples` in any order.

    All labels from one sample up to the next share a score. So a lower bound is the start of its
    score's step and an upper bound is the end. An atom sits at the start, or the first sample.
    """

    def __init__(self, of_scores: SplitDistribution, samples: Array) -> None:
        self._of_scores, self._samples = of_scores, samples

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self._samples, axis=1)

    @property
    def _steps(self) -> Array:
        """The M + 1 values that a score can take."""
        width = self._samples.shape[1]
        return np.asarray(np.arange(width + 1) / width)

    def __len__(self) -> int:
        return len(self._of_scores)

    def _take(self, rows: Indices) -> Self:
        return type(self)(self._of_scores._take(rows), self._samples[rows])

    def _cdf(self, y: Floats, tau: Floats) -> Array:
        if np.ndim(y) == 2:
            return np.column_stack([self._cdf(column, tau) for column in np.transpose(y)])
        at_or_below = (self._samples <= np.reshape(y, (-1, 1))).sum(axis=1)
        return self._of_scores._cdf(at_or_below / self._samples.shape[1], tau)

    def _test_mass(self) -> Array:
        return self._of_scores._test_mass()

    def _one_sided(self, levels: Array, side: Side) -> Array:
        scores, width = self._of_scores._bounds(levels, side), self._atom_count
        ranks = self._steps.searchsorted(scores, "right" if side == "upper" else "left")
        bounds = self._sorted[np.arange(len(self))[:, None], (ranks - 1) % width]
        bounds[ranks == 0], bounds[ranks > width] = -inf, inf
        return bounds

    def _place(self, scores: Array) -> Array:
        """Return the (m, k) atoms that stand for k scores."""
        ranks = self._steps.searchsorted(scores).clip(1, self._samples.shape[1])
        return np.asarray(self._sorted.take(ranks - 1, axis=1))

    @property
    def _atom_count(self) -> int:
        return int(self._samples.shape[1])

    def _atoms(self) -> tuple[Array, Array]:
        # Equal scores make one atom, so there are M of them however many rows calibrated.
        ends = np.nextafter(self._steps[1:], inf)
        ends[-1] = inf
        masses = np.diff(self._of_scores._cdf(ends[None], 0.0), prepend=0.0)
        placed = masses.sum(axis=1, keepdims=True)
        return self._sorted, np.divide(masses, placed, out=masses, where=placed > 0)

    def _cause_of_unbounded(self) -> str:
        return (
            self._of_scores._cause_of_unbounded()
            or " Labels may lie outside the samples too often."
        )
