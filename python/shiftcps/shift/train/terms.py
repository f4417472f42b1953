"""The dictionary of terms from which a log ratio is built."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from ..._typing import Array, Indices, Mask, Vector
from ...ratios.maps import Map
from .logistic import chance_limit
from .samples import Pooled

_KNOTS = 41
_LEVEL_ROWS = 5
_COMMON_LEVELS = 12
_MAX_LEVELS = 100
_MAX_PAIRS = 100
_HINGES = [(-np.inf, -1.3), (-np.inf, -0.6), (0.0, np.inf), (0.6, np.inf), (1.3, np.inf)]
_RAMPS = [(-1.4, -0.7), (-0.7, 0.0), (0.0, 0.7), (0.7, 1.4)]


class Shape(IntEnum):
    """What a term can express. The first three are features too.

    A score is a number's normal score, which tames any scale or tail. A value is the number
    standardised and clipped, since a ratio is often simplest in the original units. A flag marks a
    level, a missing cell, or the higher of two values.
    """

    SCORE = 0
    VALUE = 1
    FLAG = 2
    SQUARE = 3
    PAIR = 4
    SPLINE = 5
    INTERCEPT = 6


class Features(NamedTuple):
    """Well-scaled functions of one input each, and their (features, rows) values.

    Those of one input share their knots, so that they can be added up.
    """

    maps: list[Map]
    shapes: Indices
    values: Vector

    @classmethod
    def of(cls, pooled: Pooled, inputs: dict[int, Array], categories: dict[int, Array]) -> Features:
        """Encode the cells of some numeric columns or projections, and of some categories."""
        found = [each for column, cells in inputs.items() for each in _of_number(column, cells)]
        found += _of_levels(pooled, categories)
        cells, values = inputs | categories, np.empty((len(found), len(pooled)), np.float32)
        for row, (_, feature) in zip(values, found, strict=True):
            row[:] = feature(cells[feature.column])
        return cls(
            [each for _, each in found], np.array([shape for shape, _ in found], int), values
        )

    def where(self, *shapes: Shape) -> Indices:
        """Return the positions of the features of these shapes."""
        return np.flatnonzero(np.isin(self.shapes, shapes))


@dataclass(frozen=True)
class Terms:
    """Terms of the form ``clip(features[left], low, high) * features[right]``, where -1 is one."""

    shape: Indices
    left: Indices
    right: Indices
    low: Array
    high: Array
    #: The score statistic that a term needs. It grows with its rivals, so noise seldom pays it.
    cost: Array

    @classmethod
    def candidates(cls, features: Features, values: Array, is_target: Mask) -> Terms:
        """Return the terms worth trying, given the features' `values` in some rows."""
        scores, linear = features.where(Shape.SCORE), features.where(Shape.SCORE, Shape.FLAG)
        left, right = _promising_pairs(values[linear], is_target)
        whole, splines = (-np.inf, np.inf), _HINGES + _RAMPS
        groups: list[tuple[Any, ...]] = [
            (Shape.INTERCEPT, [-1], -1, *whole, 1),
            (features.shapes, np.arange(len(values)), -1, *whole, len(linear)),
            (Shape.SQUARE, scores, scores, *whole, 2 * len(scores)),
            (Shape.PAIR, linear[left], linear[right], *whole, len(linear) ** 2 // 2),
            *(
                (Shape.SPLINE, scores, -1, *ends, 2 * len(scores) * len(splines))
                for ends in splines
            ),
        ]
        columns = zip(*(np.broadcast_arrays(*group) for group in groups), strict=True)
        shape, left, right, low, high, rivals = map(np.concatenate, columns)
        return cls(shape, left, right, low, high, 2 * np.log(np.maximum(rivals, 1)) + 4)

    def __getitem__(self, at: Indices) -> Terms:
        return Terms(*(field[at] for field in vars(self).values()))

    def evaluate(self, values: Array) -> Array:
        """Return the (terms, rows) design, from the features' values."""
        design = np.ones((len(self.left), values.shape[1]), values.dtype)
        design[self.left >= 0] = values[self.left[self.left >= 0]]
        design[self.right >= 0] *= values[self.right[self.right >= 0]]
        for at in np.flatnonzero(self.shape == Shape.SPLINE):
            design[at].clip(self.low[at], self.high[at], out=design[at])
        return design

    def curves(self, features: Features, coefficients: Array) -> Iterator[Map]:
        """Add up the terms of one feature, which leaves one map for each input."""
        sums: dict[int, Array | float] = defaultdict(float)
        maps = {}
        for at in np.flatnonzero((self.shape != Shape.PAIR) & (self.left >= 0)):
            each = features.maps[self.left[at]]
            outputs = np.append(each.values, each.missing).clip(self.low[at], self.high[at])
            sums[each.column] += coefficients[at] * outputs ** (1 + (self.right[at] >= 0))
            maps[each.column] = each
        for column, each in maps.items():
            total = np.asarray(sums[column])
            yield each._replace(values=total[:-1], missing=total[-1])


def _of_number(column: int, cells: Array) -> Iterator[tuple[Shape, Map]]:
    ordered = np.sort(cells)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    if not len(ordered):
        return
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    knots = ordered[starts]
    if len(knots) == 2:
        yield Shape.FLAG, Map(column, knots, np.array([0.0, 1.0]))
    elif len(knots) > 2:
        scores = ndtri((starts + np.append(starts[1:], len(ordered))) / (2 * len(ordered)))
        if len(knots) > _KNOTS:
            grid = np.linspace(scores[0], scores[-1], _KNOTS)
            knots, first = np.unique(np.interp(grid, scores, knots), return_index=True)
            scores = grid[first]
        yield Shape.SCORE, Map(column, knots, scores)
        # These limits leave a light-tailed column whole.
        low, high = ordered[len(ordered) // 20], ordered[-1 - len(ordered) // 20]
        if high > low:
            clipped = (ordered.clip(2 * low - high, 2 * high - low) - low) / (high - low)
            values = (knots.clip(2 * low - high, 2 * high - low) - low) / (high - low)
            yield Shape.VALUE, Map(column, knots, (values - clipped.mean()) / clipped.std())
    if len(ordered) < len(cells):
        yield Shape.FLAG, Map(column, knots, np.zeros(len(knots)), missing=1.0)


def _of_levels(pooled: Pooled, categories: dict[int, Array]) -> Iterator[tuple[Shape, Map]]:
    """Flag the levels that clearly moved, then each column's most frequent."""
    ranked = []
    for column, cells in categories.items():
        levels, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
        noise = (
            np.bincount(codes, pooled.weights) / len(pooled.source.rows) / len(pooled.target.rows)
        )
        moved = np.bincount(codes, pooled.masses) ** 2 / (noise * pooled.redundancy)
        moved[moved < chance_limit(len(levels))] = 0
        for at in np.lexsort((-counts, -moved))[:_COMMON_LEVELS]:
            if _LEVEL_ROWS <= counts[at] < len(cells):
                ranked.append((moved[at], counts[at], column, np.nan_to_num(levels[at], nan=-1)))
    flagged = sorted(ranked, reverse=True)[:_MAX_LEVELS]
    for column in categories:
        levels = np.sort([level for _, _, each, level in flagged if each == column])
        knots = levels[levels >= 0]
        for level in levels:
            yield Shape.FLAG, Map(column, knots, 1.0 * (knots == level), float(level < 0), True)


def _promising_pairs(values: Array, is_target: Mask) -> tuple[Indices, Indices]:
    """Return the pairs of features whose covariance differs most between the samples."""
    present = (values != 0).astype(values.dtype)
    left, right = np.nonzero(np.triu(present @ present.T, 1))
    source, target = (
        part - part.mean(axis=1, keepdims=True)
        for part in (values[:, ~is_target], values[:, is_target])
    )
    change = target @ target.T / target.shape[1] - source @ source.T / source.shape[1]
    squares = np.hstack([source, target]) ** 2
    statistic = change**2 / (squares @ squares.T + 1)
    top = np.argsort(-statistic[left, right], kind="stable")[:_MAX_PAIRS]
    return left[top], right[top]
