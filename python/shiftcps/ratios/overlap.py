"""The one rule for whether weighted calibration rows can stand in for a population."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from .._typing import Array, Floats
from .support import UNSUPPORTED

Verdict: TypeAlias = Literal["ok", "weak", "no overlap"]

#: Each tail of the central 90% interval, by which overlap is judged.
TAIL = 0.05
#: Weights are weak if they are worth fewer rows than this, or leave a larger share unbounded.
ENOUGH_EFFECTIVE_ROWS = 50
TOLERATED_UNBOUNDED = 0.05
#: Overlap is a property of the populations, so a small sample is judged as if it were this large.
REFERENCE_ROWS = 500


def effective_size(weights: Array) -> float:
    """Return Kish's effective sample size, for weights that are not all zero."""
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / (scaled @ scaled))


@np.errstate(over="ignore", divide="ignore")
def masses_beside(ratios: Array, total: float) -> Array:
    """Return the test masses of rows, beside calibration weights that sum to `total`."""
    return np.asarray(1 / (1 + total / ratios))


def masses_among(source: Array, target: Array, n_rows: float, shares: Array | None = None) -> Array:
    """Return the target rows' test masses, beside `n_rows` rows with ratios like the source's."""
    top = source.max()
    with np.errstate(over="ignore"):
        return masses_beside(target / top, float(np.average(source / top, weights=shares)) * n_rows)


def share_unbounded(masses: Floats, tail: float = TAIL, shares: Array | None = None) -> float:
    """Return the (weighted) share of rows whose test mass exceeds a tail, and so have no bound."""
    return float(np.average(np.asarray(masses) > tail * (1 + 1e-12), weights=shares))


def share_without_overlap(
    source: Array,
    target: Array,
    n_rows: float,
    source_shares: Array | None = None,
    target_shares: Array | None = None,
) -> float:
    """Return the share of the target that learnt ratios put out of reach, if that is too much.

    Otherwise return zero. Half of the target may be merely far out, but only a tenth may have
    values that the source never takes.
    """
    masses = masses_among(source, target, max(n_rows, REFERENCE_ROWS), source_shares)
    far = share_unbounded(masses, TAIL, target_shares)
    unsupported = np.average(target >= UNSUPPORTED, weights=target_shares)
    return far if far >= 0.5 or unsupported >= 0.1 else 0.0
