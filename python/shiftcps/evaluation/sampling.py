"""Means over test rows, and how far luck can move them.

Test rows share one calibration set, whose luck does not average out however many they are. So
each error has two parts: one from the test rows, and one from the calibration rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._engine.caching import cached_property
from .._inputs import floats
from .._inputs.labels import Labels

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterator

    from .._typing import Array, Codes, Indices, Mask

MAX_SUBGROUPS = 1_000


@dataclass(frozen=True)
class Sample:
    """How the test rows were drawn, and what calibrated their predictions."""

    #: Of the test rows; they sum to one.
    weights: Array
    groups: Codes | None
    #: Of the calibration rows, in order of score; they sum to one.
    calibration_weights: Array
    #: How many independent rows the calibration set is worth.
    calibration_size: float

    @classmethod
    def of(
        cls, rows: int, groups: Any, target_weight: Any, calibration_weights: Any, size: Any
    ) -> Self:
        """Check a user's description of the rows."""
        if not rows:
            raise ValueError("y is empty: there are no rows to evaluate")
        given = 1.0 if target_weight is None else target_weight
        weights = floats.vector(given, "target_weight", floats.RATIO, rows=rows)
        if not weights.any():
            raise ValueError("target_weight is zero for every row: there is nothing to evaluate")
        codes = None if groups is None else Labels.of_rows(groups, "groups", rows)[1]
        shares = _shares(floats.vector(calibration_weights, "calibration_weights", floats.RATIO))
        worth = 1 / (shares @ shares) if shares.any() else np.inf
        if size is not None:
            worth = min(worth, floats.scalar(size, "calibration_size", floats.POSITIVE))
        return cls(_shares(weights), codes, shares, float(worth))

    def take(self, rows: Indices | Mask) -> Self:
        """Keep some test rows."""
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, weights=_shares(self.weights[rows]), groups=groups)

    def subgroups(self, by: Any) -> Iterator[tuple[Hashable, Indices]]:
        """Give each value of `by` that has weight, with its rows."""
        labels, codes = Labels.of_rows(by, "by", len(self.weights))
        if len(labels.codes) > MAX_SUBGROUPS:
            raise ValueError(
                f"by has {len(labels.codes):,} different values, and the limit is "
                f"{MAX_SUBGROUPS:,}. Cut a continuous column into bins first."
            )
        parts = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
        for label, rows in zip(labels.codes, parts, strict=True):
            if self.weights[rows].any():
                yield label, rows

    def mean(self, values: Array | Mask) -> float:
        """Average a value of each test row, skipping rows without weight; NaN if none has any."""
        if self._equal:
            return float(values.mean())
        counted = self.weights > 0
        return float(self.weights[counted] @ values[counted]) if counted.any() else np.nan

    def coverage_error(self, covered: Mask, confidence: float, tails: int) -> float:
        """Estimate the standard error of a measured coverage around its nominal value."""
        miss = 1 - confidence
        missed = _outer_share(self._ranks(), tails) < miss
        return float(np.sqrt(self._variance(covered, np.subtract(missed, miss), miss * confidence)))

    def p_unchanged(self, p_values: Array, tails: int) -> float:
        """Test whether p-values lie further out than uniform ones, by Fisher's combination.

        Each ``-log p`` has mean and variance one. Their mean is compared with a gamma variable of
        its variance, which is Fisher's chi-squared if the calibration set is endless.
        """
        from scipy.special import gammaincc

        # No p-value is known more finely than the calibration set resolves it.
        floor = 1e-3 / max(len(self.calibration_weights), len(p_values))
        tests, calibration = (
            -np.log(np.maximum(_outer_share(p, tails), floor)) for p in (p_values, self._ranks())
        )
        shape = 1 / self._variance(tests, calibration - 1, 1.0)
        return float(gammaincc(shape, shape * self.mean(tests)))

    @cached_property
    def _equal(self) -> bool:
        return bool(len(self.weights) and 0 < self.weights.min() == self.weights.max())

    def _ranks(self) -> Array:
        return np.asarray(self.calibration_weights.cumsum() - self.calibration_weights / 2)

    def _variance(self, values: Array | Mask, deviations: Array, nominal: float) -> float:
        """Return the variance of the mean of `values`, of which each has the `nominal` variance.

        `deviations` are those of the calibration rows' own values from the nominal mean.
        """
        tests = nominal * float(self.weights @ self.weights)
        if self.groups is not None:
            shares = np.bincount(self.groups, self.weights)
            totals = np.bincount(self.groups, self.weights * (values - self.mean(values)))
            spare = 1 - shares @ shares
            # One group says nothing of how groups differ, so it counts as one row.
            tests = max(tests, float(totals @ totals / spare)) if spare > 1e-9 else nominal
        calibration = np.square(self.calibration_weights * deviations).sum()
        return float(tests + max(calibration, nominal / self.calibration_size))


def ks_distance(p_values: Array, weights: Array | None = None) -> float:
    """Return the Kolmogorov-Smirnov distance of a sample from the uniform distribution."""
    if weights is None or weights.min() == weights.max():
        ordered, shares = np.sort(p_values), np.full(len(p_values), 1 / len(p_values))
    else:
        order = np.argsort(p_values)
        ordered, shares = p_values[order], weights[order]
    shortfall = shares.cumsum() - ordered
    return float(max(shortfall.max(), (shares - shortfall).max()))


def _outer_share(p_values: Array, tails: int) -> Array:
    """Return the chance of a p-value as far out: in the lower tail, or in either."""
    return p_values if tails == 1 else np.asarray(2 * np.minimum(p_values, 1 - p_values))


def _shares(weights: Array) -> Array:
    relative = weights / (weights.max(initial=0) or 1)
    return np.asarray(relative / (relative.sum() or 1))
