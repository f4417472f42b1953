"""Inputs as positions on a short scale, and ridge regression on additive functions of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._inputs.columns import Kind
from .._inputs.rows import dense
from .._typing import Array, Indices
from ..ratios.maps import Map, Maps
from ..shapes.shape import between_rows

#: A number's effect bends at the middle three quantiles. It runs on past the outer ones for three
#: times their distance from the next, which is most of the way to a thin tail's fence. It is then
#: level, so that a wild value does no harm.
_QUANTILES = (0.002, 0.02, 0.2, 0.5, 0.8, 0.98, 0.998)
#: A category needs this many units for a position of its own, so none singles out a row.
_LEAST_UNITS = 5
_MOST_LEVELS = 64
_PENALTIES = 10 ** np.arange(-1, 6, 0.5)


class Input(NamedTuple):
    """A map from cells to positions, and the value of each basis function at each position."""

    map: Map
    basis: Array


class Fit(NamedTuple):
    """An additive function, as effects at every input's positions, and its out-of-fold values."""

    effects: Array
    values: Array

    def plus(self, other: Fit) -> Fit:
        """Add another function."""
        return Fit(self.effects + other.effects, self.values + other.values)

    def times(self, factor: float) -> Fit:
        """Scale the function."""
        return Fit(factor * self.effects, factor * self.values)


def column_inputs(
    cells: Any, kinds: Sequence[Kind], columns: Indices, order_by: Array, units: Indices
) -> list[Input]:
    """Encode columns for trees and ridge alike. Categories go in order of their mean `order_by`."""
    chosen = dense(cells[:, columns])
    return [
        _category(column, values, order_by, units)
        if kinds[column] in ("category", "other")
        else number_input(column, values)
        for column, values in zip(columns.tolist(), chosen.T, strict=True)
    ]


def number_input(column: int, values: Array, *, logarithmic: bool = False) -> Input:
    """Place a number among its quantiles. A missing one comes after them, if any is missing."""
    finite = values[np.isfinite(values)]
    found = np.quantile(finite if len(finite) else [0.0], _QUANTILES, method="nearest")
    if not logarithmic:
        found[[0, -1]] += 3 * (found[[0, -1]] - found[[1, -2]])
    knots = np.unique(np.delete(found, [1, -2]))
    count, has_gaps = len(knots), bool(np.isnan(values).any())
    sizes = np.log(np.maximum(knots, 1e-4 * knots[-1] + 1e-300)) if logarithmic else knots
    sizes = np.divide(sizes, np.abs(sizes).max() or 1.0)
    bends = sizes[:, None] - sizes[1:-1]
    # Each bend acts on the nearer tail, so that shrinking it leaves the straight line.
    bends = np.where(np.arange(1, count - 1) < count // 2, bends.clip(max=0), bends.clip(min=0))
    basis = np.column_stack([sizes, bends])
    basis = np.vstack([basis, basis[count // 2]])
    positions = np.arange(count, dtype=np.float64)
    mapping = Map(column, knots, positions, float(count if has_gaps else count // 2))
    basis /= between_rows(basis[:, :1], mapping(values)).std() + 1e-12
    if has_gaps:
        basis = np.column_stack([basis, np.arange(count + 1) == count])
    return Input(mapping, basis)


def _category(column: int, values: Array, order_by: Array, units: Indices) -> Input:
    levels, codes = np.unique(values, return_inverse=True)
    seen_by = np.bincount(np.unique(units * len(levels) + codes) % len(levels))
    common = np.sort(np.argsort(-seen_by, kind="stable")[:_MOST_LEVELS])
    common = common[seen_by[common] >= _LEAST_UNITS]
    # The rest share the last code, with levels that are new.
    recoded = np.full(len(levels), len(common))
    recoded[common] = np.arange(len(common))
    codes, count = recoded[codes], len(common) + 1
    sums = np.bincount(codes, order_by - order_by.mean(), count)
    places = (sums / (np.bincount(codes, None, count) + 1)).argsort(kind="stable").argsort()
    present = ~np.isnan(levels[common])
    missing = places[-1 if present.all() else -2]
    mapping = Map(
        column,
        levels[common][present],
        places[:-1][present].astype(float),
        missing,
        True,
        places[-1],
    )
    return Input(mapping, np.eye(max(count, 2)))


class Additive:
    """Fits functions of the same inputs, each with the penalty that does best out of fold."""

    def __init__(self, inputs: Sequence[Input], cells: Any, extra: Array, folds: Indices) -> None:
        self.maps = Maps.of([each.map for each in inputs])
        self.positions = self.maps(cells, extra)
        self.starts = np.cumsum([0, *(len(each.basis) for each in inputs)], dtype=np.int64)
        self._bases, self._folds = [each.basis for each in inputs], folds
        self._blocks = list(map(between_rows, self._bases, self.positions))

    def line(self, which: int, intercept: float, slope: float) -> Fit:
        """Return a straight line in one input's position."""
        effects, (start, stop) = np.zeros(self.starts[-1]), self.starts[which : which + 2]
        effects[start:stop] = intercept + slope * np.arange(stop - start)
        return Fit(effects, intercept + slope * self.positions[which])

    def ridge(self, y: Array, weights: Array, count: int | None = None) -> Fit:
        """Regress on the first `count` inputs, or all of them."""
        blocks, weights = self._blocks[:count], weights / weights.mean()
        design = np.hstack([*blocks, np.zeros((len(y), 1))])
        means, level = weights @ design / len(y), float(weights @ y / len(y))
        design -= means
        scaled, centred = design * weights[:, None], y - level
        folds = [np.flatnonzero(self._folds == fold) for fold in np.unique(self._folds)]
        grams = [scaled[rows].T @ design[rows] for rows in folds]
        moments = [centred[rows] @ scaled[rows] for rows in folds]
        gram, moment = np.sum(grams, 0), np.sum(moments, 0)
        tried = np.empty((len(y), len(_PENALTIES)))
        for rows, its_gram, its_moment in zip(folds, grams, moments, strict=True):
            # Scaled up to all the rows, so that a penalty shrinks each fit as much as the last.
            scale = len(y) / (len(y) - len(rows))
            solutions = _solutions(scale * (gram - its_gram), scale * (moment - its_moment))
            tried[rows] = design[rows] @ solutions
        best = (weights @ (tried - centred[:, None]) ** 2).argmin()
        solution = _solutions(gram, moment)[:, best]
        fit = self.line(0, level - means @ solution, 0.0)
        parts = np.split(solution, np.cumsum([block.shape[1] for block in blocks], dtype=int))
        for start, basis, part in zip(self.starts, self._bases, parts[:-1], strict=False):
            fit.effects[start : start + len(basis)] += basis @ part
        return Fit(fit.effects, level + tried[:, best])


def _solutions(gram: Array, moment: Array) -> Array:
    values, vectors = np.linalg.eigh(gram)
    return np.asarray(vectors @ ((moment @ vectors)[:, None] / (abs(values[:, None]) + _PENALTIES)))
