"""Columns of levels: which are identifiers, and a ratio for each level where there are many."""

from __future__ import annotations

import numpy as np

from ..._typing import Array, Indices, Vector
from ...ratios.maps import Map
from .logistic import Logistic
from .samples import Pooled, numbered, pair_codes

_SIGNIFICANT = 4.0
#: A level's prior variance is this multiple of its estimate. In a weight, noise only costs
#: effective sample size, while a signal that is shrunk away costs coverage.
_UNSHRINK = 4.0


def is_identifier(*cells: Array, groups: tuple[Indices | None, Indices | None]) -> bool:
    """Tell whether the source's and target's levels are too seldom repeated to compare.

    Repeats within one group do not count.
    """
    source, target = cells
    if np.isin(target, source).mean() > 0.2 and len(np.unique(source)) < 0.8 * len(source):
        return False
    sides = [(c, g) for c, g in zip(cells, groups, strict=True) if g is not None]
    sides = sides or [(c, np.arange(len(c))) for c in cells]
    draws = sum(len(pair_codes(numbered(c), g)[0]) for c, g in sides)
    return len(np.unique(np.concatenate([c for c, _ in sides]))) > draws / 2


def are_codes(cells: Array) -> bool:
    """Tell whether numbers may name things: they are whole, and often repeated."""
    head = cells[:64]
    if (head != np.rint(head))[~np.isnan(head)].any():
        return False
    levels = np.unique(cells)
    return bool(3 < len(levels) <= len(cells) / 2 and not (levels % 1 > 0).any())


def level_effects(
    pooled: Pooled, column: int, cells: Array, logits: Array
) -> tuple[Map, Array] | None:
    """Return a lookup of each level's own log ratio, if levels differ by more than chance.

    Also return how much each row added to its own level's.
    """
    problem = Logistic(pooled.is_target, pooled.weights)
    levels, codes = np.unique(cells, return_inverse=True)
    level_of, pairs = pair_codes(codes, pooled.clusters)

    def products(values: Vector) -> Vector:
        """Sum, for each level, the products of different clusters' totals."""
        return np.bincount(level_of, values) ** 2 - np.bincount(level_of, values**2)

    totals: list[Vector] = [np.bincount(pairs, each) for each in problem.residuals(logits)]
    residuals, variances = totals
    scale = 1 / (np.bincount(level_of, variances) + 1)
    excess = scale @ products(residuals)
    noise = np.sqrt(2 * scale**2 @ np.maximum(products(residuals**2), 0))
    if not pooled.has_safe_folds:
        excess -= (pooled.redundancy - 1) * scale @ np.bincount(level_of, residuals**2)
        noise *= pooled.redundancy
    if excess <= _SIGNIFICANT * noise + 1:
        return None

    penalty = max(float(scale @ products(variances) / excess / _UNSHRINK), 0.1)
    effects = np.zeros(len(levels))
    for _ in range(8):
        residuals, variances = problem.residuals(logits + effects[codes])
        curvature = np.bincount(codes, variances) + penalty
        effects += ((np.bincount(codes, residuals) - penalty * effects) / curvature).clip(-1, 1)
    known = ~np.isnan(levels)
    lookup = Map(column, levels[known], effects[known], effects[~known].sum(), exact=True)
    return lookup, residuals / (curvature[codes] - variances)
