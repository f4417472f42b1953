"""What the labels show: their range, their point masses and a scale that suits them."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

import numpy as np
from scipy import stats

from .._typing import Array
from ..shapes import LabelRange

#: Labels that it takes to show anything.
_ENOUGH = 10
#: The share that makes a point mass of a value.
_MASS = 0.02
#: Where the logarithm takes over from a straight line, in deviations from its origin.
_BENDS = (3.0, 1.0, 0.3, 0.1, 0.03)
_WARP_KNOTS = 24
#: How many of the labels' ranges the scale goes on for, on an open side.
_REACH = 1e3


def label_range(y: Array, y_min: float | None = None, y_max: float | None = None) -> LabelRange:
    """Infer the ends that are not given, and whether the labels are whole numbers.

    An end is inferred only where the labels press against it. Merely being on one side of zero, or
    having a largest value, shows nothing.
    """
    low, high, middle = float(y.min()), float(y.max()), float(np.median(y))
    whole = len(y) >= _ENOUGH and low < high and bool((y == y.round()).all())
    # A tail like the upper one would have crossed zero, or labels crowd against it.
    is_stopped = max((y > 2 * middle).sum(), (y <= 0.05 * middle).sum()) >= _ENOUGH
    firm_low = 0.0 if low >= 0 and (is_stopped or low == 0 < high) else -inf
    firm_low, firm_high = firm_low if y_min is None else y_min, inf if y_max is None else y_max
    heavy = max(_ENOUGH, _MASS * len(y)) if low < high else inf
    least = low if y_min is None and (y == low).sum() >= heavy else firm_low
    most = high if y_max is None and (y == high).sum() >= heavy else firm_high
    for full in (1.0, 100.0):  # Shares and percentages.
        if most == inf and low >= 0 and high <= full:
            most = full if (full - y <= 0.05 * (full - middle)).sum() >= _ENOUGH else inf
    return LabelRange(float(least), float(most), float(firm_low), float(firm_high), whole)


def point_masses(y: Array, ends: LabelRange) -> Array:
    """Return the common values that are an end of the range, or far commoner than those nearby."""
    values, counts = np.unique(y, return_counts=True)
    padded = np.pad(counts, 1)
    stands_out = counts >= 5 * np.maximum(padded[:-2], padded[2:])
    is_end = np.isin(values, [ends.low, ends.high])
    is_common = counts >= max(_ENOUGH, _MASS * len(y))
    return np.asarray(values[is_common & (is_end | (stands_out & (counts >= 0.1 * len(y))))])


class Warp(NamedTuple):
    """An increasing broken line from `labels` to `values`, which are about one in size."""

    labels: Array
    values: Array
    is_straight: bool

    def __call__(self, y: Array) -> Array:
        """Map labels, or predictions of them."""
        return np.interp(y, self.labels, self.values)

    def inverse(self, ends: LabelRange) -> tuple[Array, Array]:
        """Return the knots of the inverse, which goes on straight until an end of the range."""
        reach = _REACH * (self.labels[-1] - self.labels[0])
        slopes = np.diff(self.values)[[0, -1]] / np.diff(self.labels)[[0, -1]]
        labels = np.r_[self.labels[0] - reach, self.labels, self.labels[-1] + reach]
        values = np.r_[self.values[0], self.values, self.values[-1]]
        values[[0, -1]] += reach * slopes * [-1, 1]
        kept = np.unique(labels.clip(ends.low, ends.high))
        warped = np.interp(kept, labels, values)
        # A label may be too near an end of the range for its value to differ.
        is_apart = np.r_[True, (warped[1:-1] > warped[0]) & (warped[1:-1] < warped[-1]), True]
        return (warped[is_apart], kept[is_apart]) if len(kept) > 1 else (warped, kept)


def best_warp(y: Array, y_hat: Array) -> Warp:
    """Choose between a line and logarithms, by the likelihood of Laplace errors on each scale."""
    low, deviation = y.min(), _deviation(y)
    span, middle = (y.max() - low) / deviation, (np.median(y) - low) / deviation
    steps = [np.array([0, span or 1.0])]
    grids = [steps[0]]
    for bend in _BENDS if span else ():
        # A logarithm from the least label, for one long tail, and from the median, for two.
        steps.append(np.linspace(0, np.log1p(span / bend), _WARP_KNOTS))
        grids.append(bend * np.expm1(steps[-1]))
        first, last = np.arcsinh(-middle / bend), np.arcsinh((span - middle) / bend)
        steps.append(np.linspace(first, last, _WARP_KNOTS))
        grids.append(np.r_[0, middle + bend * np.sinh(steps[-1][1:])])
    # The model may be curved where it should be straight, so any smooth function of it will do.
    curves = np.cos(np.pi * np.outer(stats.rankdata(y_hat) / len(y), np.arange(6)))
    best, most = None, -inf
    for values, grid in zip(steps, grids, strict=True):
        labels = low + deviation * grid
        if (np.diff(labels) <= 0).any():
            continue
        warped, predicted = np.interp(y, labels, values), np.interp(y_hat, labels, values)
        mean, size = warped.mean(), warped.std() or 1.0
        design = np.column_stack([curves, predicted])
        errors = warped - design @ np.linalg.lstsq(design, warped, rcond=None)[0]
        slopes = (np.diff(values) / np.diff(grid))[labels[1:-1].searchsorted(y)]
        likelihood = np.log(slopes).mean() - np.log(np.abs(errors).mean() + 1e-9 * size)
        if likelihood > most:
            best, most = Warp(labels, (values - mean) / size, len(grid) == 2), likelihood
    assert best is not None
    return best


def _deviation(y: Array) -> float:
    """Return the standard deviation without overflow, or for equal labels a size like theirs."""
    size = float(np.abs(y).max()) or 1.0
    return size * float((y / size).std()) if y.min() < y.max() else size
