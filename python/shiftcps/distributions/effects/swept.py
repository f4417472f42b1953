"""The distribution of more differences than a table can list, from passes over both arms."""

from collections.abc import Callable
from math import inf
from typing import Any, Self

import numpy as np

from ..._engine.levels import slack, weight_at
from ..._typing import Array, Floats, Indices, Rows, Side
from ..base import PredictiveDistribution
from ..broadcast import by_row
from ..primitives import CHUNK_ATOMS
from ..summaries import MAX_ATOMS
from .difference import Difference


class SweptDifference(PredictiveDistribution):
    """What a split system would give from all the pairs, for predictions of zero."""

    def __init__(self, difference: Difference, test_weights: Array) -> None:
        self._difference, self._tests = difference, test_weights
        self._total = difference.terms[0].total * difference.terms[1].total

    def __len__(self) -> int:
        return len(self._tests)

    def _take(self, rows: Indices) -> Self:
        return type(self)(self._difference, self._tests[rows])

    def _cdf(self, y: Floats, tau: Floats) -> Array:
        share, test = by_row(tau, y), by_row(self._tests, y)
        weight = share * test
        if np.any(share < 1):
            weight = weight + (1 - share) * self._weight_up_to(np.nextafter(y, -inf))
        if np.any(share > 0):
            weight = weight + share * self._weight_up_to(y)
        return np.asarray(np.minimum(weight / (self._total + test), 1.0))

    def _test_mass(self) -> Array:
        return self._tests / (self._total + self._tests)

    def _share_up_to(self, y: Floats) -> Array:
        shares = np.minimum(self._weight_up_to(y) / self._total, 1.0)
        return np.asarray(shares + by_row(np.zeros(len(self)), y))

    def _one_sided(self, levels: Array, side: Side) -> Array:
        total, test = self._total, self._tests[:, None]
        if side == "lower":
            targets = np.nextafter(weight_at(levels + slack(levels), 1.0, total, test), inf)
            beyond = targets > total
        else:
            targets = weight_at(levels - slack(levels), 0.0, total, test)
            targets[:, levels == 1] = inf
            beyond = (targets > total) & (test > 0)
        return np.where(beyond, inf, np.where(targets <= 0, -inf, self._select(targets)))

    def _draw(self, levels: Array) -> Array:
        targets = np.where(levels == 1, inf, (levels - slack(levels)) * self._total)
        return np.broadcast_to(self._select(targets), (len(self), levels.shape[1])).copy()

    def _crps(self, y: Floats) -> Array:
        return self._difference.listed.table.crps(Rows(np.zeros(len(self)), 0.0), y)

    def _expect(self, f: Callable[..., Array], *columns: Array) -> Array:
        if self._atom_count > MAX_ATOMS:
            raise ValueError(
                f"each row has {self._atom_count:,} pairs of outcomes, but an exact expectation "
                f"takes at most {MAX_ATOMS:,}. Average over sample(size) instead."
            )
        out, (a, b) = np.zeros(len(self)), self._difference.terms
        step = max(1, CHUNK_ATOMS // len(b.values))
        for start in range(0, len(a.values), step):
            values, weights = self._pairs(slice(start, start + step))
            values, weights = values[None, weights > 0], weights[weights > 0]
            for row in range(len(self)):
                outcomes = f(values, *(column[row : row + 1, None] for column in columns))
                out[row] += np.broadcast_to(outcomes, values.shape)[0] @ weights
        return out

    @property
    def _atom_count(self) -> int:
        return self._difference.size

    def _atoms(self) -> tuple[Array, Array]:
        values, weights = self._pairs(slice(None))
        shape = len(self), len(values)
        return np.broadcast_to(values, shape), np.broadcast_to(weights, shape)

    def _pairs(self, treated: slice) -> tuple[Array, Array]:
        """List the differences and the masses of some treated scores' pairs."""
        a, b = self._difference.terms
        masses = np.outer(a.weights[treated] / a.total, b.weights / b.total)
        return np.add.outer(a.values[treated], b.values).ravel(), masses.ravel()

    def _weight_up_to(self, limits: Any) -> Array:
        return self._difference.pairs.weight_up_to(np.ravel(limits)).reshape(np.shape(limits))

    def _select(self, targets: Array) -> Array:
        return self._difference.pairs.select(targets.ravel()).reshape(targets.shape)
