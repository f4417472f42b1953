"""The differences between two arms' calibration scores, prepared on demand."""

from __future__ import annotations

from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from ... import _engine
from ..._engine.caching import cached_property
from ..._engine.protocol import Pairs
from ..._typing import Array, Floats
from ..calibration import Calibration, Columns

#: The most pairs that are listed in a table, where a query is one search.
MAX_LISTED = 1 << 20
#: Far above any calibration weight, and yet the product of two is finite.
_MAX_TEST_WEIGHT = 1e150


class Term(NamedTuple):
    """One arm's distinct scores in increasing order, with their positive weights."""

    values: Array
    weights: Array
    #: The ratio that has weight one, and the sum of the weights.
    scale: float
    total: float
    #: The largest magnitude of a score that several rows share, or zero.
    largest_tie: float

    @classmethod
    def of(cls, scores: Calibration) -> Term:
        """Merge the equal scores of a system without bins."""
        values, ratios, _ = scores.table.points()
        scale = float(ratios.max())
        ratios /= scale
        values, ratios = values[ratios > 0], ratios[ratios > 0]
        is_new = np.append(True, values[1:] != values[:-1])
        weights = np.add.reduceat(ratios, np.flatnonzero(is_new))
        largest_tie = float(np.abs(values[~is_new]).max(initial=0))
        return cls(values[is_new], weights, scale, float(weights.sum()), largest_tie)

    def negated(self) -> Term:
        """Return the term with the opposite sign."""
        return self._replace(values=0.0 - self.values[::-1], weights=self.weights[::-1].copy())

    def test_weights(self, ratios: Floats | None, rows: int) -> Array:
        """Put test rows' ratios on the scale of the weights."""
        most, weights = self.scale * _MAX_TEST_WEIGHT, np.empty(rows)
        np.minimum(1.0 if ratios is None else ratios, most, out=weights)
        return np.divide(weights, self.scale, out=weights)

    def coarsened(self, size: int) -> tuple[Array, Array]:
        """Replace runs of neighbours by their mean, to leave at most `size` values."""
        if len(self.values) <= size:
            return self.values, self.weights
        ranks = np.minimum((np.cumsum(self.weights) - self.weights / 2) / self.total, 1)
        # Runs hold less weight in the tails, where neighbours are further apart.
        runs = np.minimum(np.arcsin(np.sqrt(ranks)) * (2 * size / np.pi), size - 1).astype(int)
        starts = np.flatnonzero(np.diff(runs, prepend=-1))
        weights = np.add.reduceat(self.weights, starts)
        return np.add.reduceat(self.weights * self.values, starts) / weights, weights


class Difference:
    """Each treated score minus each control score. It never changes, so it is freely shared."""

    def __init__(self, treated: Calibration, control: Calibration) -> None:
        self._scores = treated, control

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._scores

    @cached_property
    def terms(self) -> tuple[Term, Term]:
        """The treated scores and the negated control scores, whose sums are the differences."""
        return Term.of(self._scores[0]), Term.of(self._scores[1]).negated()

    @property
    def size(self) -> int:
        """The number of pairs."""
        return len(self.terms[0].values) * len(self.terms[1].values)

    @cached_property
    def pairs(self) -> Pairs:
        """The differences, in linear memory."""
        return self._pair(*self.terms)

    @cached_property
    def negated_pairs(self) -> Pairs:
        """The differences with the opposite sign, whose lower tail is the upper one."""
        return self._pair(*(term.negated() for term in self.terms))

    @cached_property
    def listed(self) -> Calibration:
        """The differences in a table; of coarsened arms if there are more than `MAX_LISTED`."""
        smaller, larger = sorted(self.terms, key=lambda term: len(term.values))
        b, b_weights = smaller.coarsened(isqrt(MAX_LISTED))
        a, a_weights = larger.coarsened(MAX_LISTED // len(b))
        sums, weights = np.add.outer(a, b).ravel(), np.outer(a_weights, b_weights).ravel()
        return Calibration(Columns(sums, weights, None), None, False, self._scores[0].backend)

    @cached_property
    def scarcer_arm(self) -> tuple[str, Calibration]:
        """The name and the scores of the arm with the smaller effective sample."""
        arms = zip(("treated", "control"), self._scores, strict=True)
        return min(arms, key=lambda arm: arm[1].effective_sample_size)

    def _pair(self, a: Term, b: Term) -> Pairs:
        return _engine.load(self._scores[0].backend).Pairs(a[:2], b[:2])
