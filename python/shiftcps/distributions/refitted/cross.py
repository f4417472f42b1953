"""The distribution of a cross-conformal system: one sorted table for each fold."""

from typing import Any, Self

import numpy as np

from ... import _engine
from ..._engine.caching import cached_property
from ..._engine.protocol import Runs, Table
from ..._engine.sums import running_sums
from ..._typing import Array, Codes, Floats, Indices, Rows, Side
from ..base import PredictiveDistribution
from ..calibration import Calibration, Columns
from .weights import Weights

#: Fewer searches than this do not repay a call to the engine, so small folds are asked together.
_SEARCHES = 8192


class Folds:
    """Each row's out-of-fold score and weight, in order of fold and score. It never changes."""

    def __init__(self, scores: Array, weights: Weights, codes: Codes, scaled: bool) -> None:
        self._given, self.weights = (scores, weights, codes, scaled), weights
        backend = _engine.backend()
        self.engine = _engine.load(backend)
        self._sorted = Calibration(Columns(scores, weights.values, codes), None, scaled, backend)
        self.table = self._sorted.table
        self.scores, self.sorted_weights, self.edges = self.table.points()
        self.sizes = np.diff(self.edges)
        self.codes = np.arange(len(self.sizes), dtype=np.uint32)
        self.totals = np.add.reduceat(self.sorted_weights, self.edges[:-1])

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), self._given

    @cached_property
    def tables(self) -> list[Table]:
        """A table for each fold alone, which a large batch searches faster than a bin of one."""
        columns = (np.split(each, self.edges[1:-1]) for each in (self.scores, self.sorted_weights))
        return [
            self.engine.Table(
                scores, weights if weights.any() else weights + 1, None, self._given[3]
            )
            for scores, weights in zip(*columns, strict=True)
        ]

    @cached_property
    def runs(self) -> Runs:
        """The scores that have weight, for the engine's quantiles."""
        kept = np.flatnonzero(self.sorted_weights)
        edges = np.searchsorted(kept, self.edges).astype(np.int64)
        return self.scores[kept], running_sums(self.sorted_weights[kept], edges), edges

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each fold's mean and standard deviation, as columns; zero for one without weight."""
        means, deviations = np.nan_to_num(self._sorted.moments)[:, :-1, None]
        return means, deviations


class CrossDistribution(PredictiveDistribution):
    """The atoms ``y_hat + sigma * score`` of every fold, each with its own model's `y_hat`.

    `y_hat` and `sigmas` are (K, m). Pooling gives all folds one test weight. Averaging gives each
    its own, which comes to the same as pooling with fold k's weights divided by ``W_k + v``.
    """

    def __init__(
        self, folds: Folds, y_hat: Array, sigmas: Array | None, test: Floats, averaged: bool
    ) -> None:
        self._folds, self._y_hat, self._sigmas = folds, y_hat, sigmas
        self._test, self._averaged = test, averaged

    def __len__(self) -> int:
        return int(self._y_hat.shape[1])

    def _take(self, rows: Indices) -> Self:
        sigmas = None if self._sigmas is None else self._sigmas.take(rows, axis=1)
        test = self._test if isinstance(self._test, float) else self._test[rows]
        return type(self)(self._folds, self._y_hat.take(rows, axis=1), sigmas, test, self._averaged)

    def _masses(self) -> tuple[Array, Any, Any]:
        """Return the folds' weights, (K, 1) or (K, m), their sum and the test weight."""
        totals = self._folds.totals[:, None]
        if not self._averaged:
            return totals, self._folds.weights.total, self._test
        # A fold without weight places nothing, whatever the test row's own.
        test = np.where(totals > 0, np.broadcast_to(self._test, len(self)), 1.0)
        masses = totals / (totals + test)
        return masses, masses.sum(axis=0), (test / (totals + test)).sum(axis=0)

    def _shares(self, masses: Array) -> Array:
        """Return what each fold's weights are multiplied by, for them to sum to `masses`."""
        totals = self._folds.totals[:, None]
        return np.asarray(masses / np.where(totals > 0, totals, 1.0))

    def _test_mass(self) -> Array:
        _, total, test = self._masses()
        return np.full(len(self), test / (total + test))

    def _cdf(self, y: Floats, tau: Floats) -> Array:
        masses, total, test = self._masses()
        shape = () if isinstance(y, float) else y.shape[1:]
        # Queries of several labels a row are transposed, so that rows lie along the last axis.
        placed = np.zeros((*shape, len(self)))
        if 2 * placed.size > _SEARCHES:
            for fold, table in enumerate(self._folds.tables):
                sigmas = None if self._sigmas is None else self._sigmas[fold]
                below = table.cdf(Rows(self._y_hat[fold], 0.0, sigmas), y, tau).T
                placed += np.multiply(below, masses[fold], out=below)
        elif placed.size:
            for start in range(0, len(masses), step := _SEARCHES // placed.size):
                group = slice(start, start + step)
                placed += (self._cdfs(group, y, tau) * masses[group]).sum(axis=-2)
        placed += tau * test
        placed /= total + test
        return np.ascontiguousarray(np.minimum(placed, 1.0, out=placed).T)

    def _cdfs(self, group: slice, y: Floats, tau: Floats) -> Array:
        """Ask several folds at once for the share of their weight below `y`: ([k,] folds, m)."""
        y_hat, codes = self._y_hat[group], self._folds.codes[group]
        sigmas = None if self._sigmas is None else self._sigmas[group].ravel()
        rows = Rows(y_hat.ravel(), 0.0, sigmas, codes.repeat(len(self)))
        below = self._folds.table.cdf(rows, _repeated(y, len(codes)), _repeated(tau, len(codes)))
        return below.T.reshape(below.shape[1:] + y_hat.shape)

    def _bounds(self, levels: Array, side: Side) -> Array:
        return self._select(levels[None], side)

    def _draw(self, levels: Array) -> Array:
        return self._select(levels, "point")

    def _select(self, levels: Array, side: Side) -> Array:
        masses, _, test = self._masses()
        shares = self._shares(masses) if self._averaged else None
        return self._folds.engine.pooled_quantiles(
            self._folds.runs, self._y_hat, self._sigmas, shares, test, levels, side
        )

    @property
    def _atom_count(self) -> int:
        return len(self._folds.scores)

    def _atoms(self) -> tuple[Array, Array]:
        folds, (masses, total, _) = self._folds, self._masses()
        values = self._y_hat.T.repeat(folds.sizes, axis=1)
        if self._sigmas is None:
            values += folds.scores
        else:
            values += self._sigmas.T.repeat(folds.sizes, axis=1) * folds.scores
        weights = self._shares(masses / total).T.repeat(folds.sizes, axis=1) * folds.sorted_weights
        return values, np.broadcast_to(weights, values.shape)

    def _crps(self, y: Floats) -> Array:
        out = np.full(len(self), y)
        for rows, values, weights in self._atom_chunks():
            own = weights if self._averaged else weights[0]
            out[rows] = self._folds.engine.listed_crps(values, own, out[rows])
        return out

    def _mean(self) -> Array:
        masses, total, _ = self._masses()
        return np.asarray((masses / total * self._fold_moments()[0]).sum(axis=0))

    def _std(self) -> Array:
        (masses, total, _), (means, deviations) = self._masses(), self._fold_moments()
        spread = np.sqrt(masses / total) * np.hypot(means - self._mean(), deviations)
        return np.asarray(np.hypot.reduce(spread, axis=0))

    def _fold_moments(self) -> tuple[Array, Array]:
        means, deviations = self._folds.moments
        sigmas = 1.0 if self._sigmas is None else self._sigmas
        return self._y_hat + sigmas * means, sigmas * deviations

    def _cause_of_unbounded(self) -> str:
        return " Averaging the folds needs more of it than pooling them." * self._averaged


def _repeated(values: Floats, times: int) -> Floats:
    """Repeat an input for each of several folds, unless it stands for every row."""
    if isinstance(values, float) or values.shape[:-1] == (1,):
        return values
    if values.shape == (1,):
        return float(values[0])
    return values[None].repeat(times, axis=0).reshape(-1, *values.shape[1:])
