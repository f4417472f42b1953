"""The dictionary of terms from which a log ratio is built."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ._encoding import Encoder
from ._table import Floats, Indices, Mask

_MAX_PAIRS = 100
_HINGES = [(-np.inf, -1.3), (-np.inf, -0.6), (0.0, np.inf), (0.6, np.inf), (1.3, np.inf)]
_RAMPS = [(-1.4, -0.7), (-0.7, 0.0), (0.0, 0.7), (0.7, 1.4)]


class Kind(IntEnum):
    """What a term can express."""

    INTERCEPT = 0
    LINEAR = 1
    RAW = 2
    SQUARE = 3
    PAIR = 4
    SPLINE = 5


@dataclass(frozen=True)
class Terms:
    """Terms of the form `clip(encoded[left], low, high) * encoded[right]`, in order of kind.

    Encoded column 0 is one, so this one form gives lines, linear splines, squares and products.
    """

    kind: Indices
    left: Indices
    right: Indices
    low: Floats
    high: Floats

    def __getitem__(self, at: Indices) -> Terms:
        return Terms(self.kind[at], self.left[at], self.right[at], self.low[at], self.high[at])

    def evaluate(self, encoded: Floats) -> Floats:
        """Return the value of each term in each row."""
        design = encoded[:, self.left]
        products, splines = self.kind.searchsorted([Kind.SQUARE, Kind.SPLINE])
        if products < splines:
            design[:, products:splines] *= encoded[:, self.right[products:splines]]
        if splines < len(self.kind):
            part = design[:, splines:]
            part.clip(self.low[splines:], self.high[splines:], out=part)
        return design


def candidate_terms(encoder: Encoder, encoded: Floats, is_target: Mask) -> tuple[Terms, Floats]:
    """Return the terms worth trying, and the score statistic that each needs to be selected.

    That cost grows with the number of terms of its kind, so that noise seldom pays it.
    """
    scores = encoder.scores
    linear = np.concatenate([scores, encoder.flags])
    left, right = _promising_pairs(encoded, linear, is_target)
    whole = (-np.inf, np.inf)
    n_splines = len(scores) * len(_HINGES + _RAMPS)
    groups: list[tuple[Kind, Indices, Indices | int, tuple[float, float], int]] = [
        (Kind.INTERCEPT, np.array([0]), 0, whole, 1),
        (Kind.LINEAR, linear, 0, whole, len(linear)),
        (Kind.RAW, encoder.values, 0, whole, len(linear)),
        (Kind.SQUARE, scores, scores, whole, 2 * len(scores)),
        (Kind.PAIR, left, right, whole, len(linear) ** 2 // 2),
        *((Kind.SPLINE, scores, 0, limits, 2 * n_splines) for limits in _HINGES + _RAMPS),
    ]
    columns = [
        np.broadcast_arrays(int(kind), first, second, *limits, 2 * np.log(max(rivals, 1)) + 4)
        for kind, first, second, limits, rivals in groups
    ]
    *fields, cost = map(np.concatenate, zip(*columns, strict=True))
    return Terms(*fields), cost


def _promising_pairs(encoded: Floats, columns: Indices, is_target: Mask) -> tuple[Indices, Indices]:
    """Return the pairs of columns whose covariance differs most between the samples."""
    centred = encoded[:, columns]
    for sample in (is_target, ~is_target):
        centred[sample] -= centred[sample].mean(axis=0)
    change = (centred.T * (is_target - is_target.mean())) @ centred
    squares = centred**2
    statistic = change**2 / (squares.T @ squares + 1)
    together = (encoded[:, columns] != 0).astype(float)
    left, right = np.nonzero(np.triu(together.T @ together, 1))
    top = np.argsort(-statistic[left, right], kind="stable")[:_MAX_PAIRS]
    return columns[left[top]], columns[right[top]]
