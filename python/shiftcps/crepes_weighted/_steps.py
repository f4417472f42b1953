"""The distribution of a system whose score is the share of a row's samples at or below a label."""

from math import inf

import numpy as np

from .._typing import Array, Floats
from ..distributions import MappedDistribution, SplitDistribution


class StepDistribution(MappedDistribution):
    """Distributions of such scores, mapped to labels by (m, M) `samples` in any order.

    All labels from one sample up to the next share a score. So a lower bound is the start of its
    score's step and an upper bound is the end. An atom sits at the start, or the first sample.
    """

    inner: SplitDistribution
    per_row = ("_samples",)

    def __init__(self, inner: SplitDistribution, samples: Array) -> None:
        self.inner, self._samples = inner, np.sort(samples, axis=1)
        self._steps = np.arange(samples.shape[1] + 1) / samples.shape[1]

    def to_inner(self, y: Floats, outward: float) -> Floats:
        if np.ndim(y) == 2:
            return np.column_stack([self.to_inner(each, outward) for each in np.transpose(y)])
        return np.asarray(self._steps[(self._samples <= np.reshape(y, (-1, 1))).sum(axis=1)])

    def from_inner(self, values: Array, outward: Array) -> Array:
        ranks = self._steps.searchsorted(np.where(outward > 0, np.nextafter(values, inf), values))
        ranks = np.where(outward == 0, ranks.clip(1, self._atom_count), ranks)
        ends = np.pad(self._samples, ((0, 0), (1, 1)), constant_values=(-inf, inf))
        return np.take_along_axis(ends, ranks, axis=1)

    @property
    def _atom_count(self) -> int:
        return int(self._samples.shape[1])

    def _atoms(self) -> tuple[Array, Array]:
        # Equal scores make one atom, so there are M of them however many rows calibrated.
        ends = np.append(np.nextafter(self._steps[1:-1], inf), inf)
        masses = np.diff(self.inner.cdf(ends[None], 0.0), prepend=0.0)
        placed = masses.sum(axis=1, keepdims=True)
        return self._samples, np.divide(masses, placed, out=masses, where=placed > 0)

    def _cause_of_unbounded(self) -> str:
        return super()._cause_of_unbounded() or " Labels may lie outside the samples too often."
