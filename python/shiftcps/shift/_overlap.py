"""Summaries of the ratios of source rows and of target rows."""

from __future__ import annotations

import numpy as np

from ._support import UNSUPPORTED
from ._table import Floats

# Overlap is a property of the populations, so a small sample is judged as if it were this large.
_REFERENCE_ROWS = 500


def share_above(
    source: Floats, target: Floats, mass: float, n_rows: int, least: Floats | float = 0.0
) -> float:
    """Return the share of target rows whose test mass exceeds `mass`, beside `n_rows` rows.

    `least` is a floor under each row's test mass, such as the one that its bin gives it.
    """
    top = source.max()
    total = (source / top).mean() * n_rows
    with np.errstate(over="ignore"):
        heavy = target / top * (1 - mass) > mass * total * (1 + 1e-12)
    return float(np.mean(heavy | (least > mass * (1 + 1e-12))))


def auc(source: Floats, target: Floats, weights: Floats | None = None) -> float:
    """Return the chance that a target row outscores a (weighted) source row; a tie counts half."""
    order = np.argsort(source)
    mass = np.ones(len(source)) if weights is None else weights[order] / weights.max()
    below = np.concatenate([[0], mass.cumsum()]) / mass.sum()
    left, right = (np.searchsorted(source[order], target, side) for side in ("left", "right"))
    return float((below[left] + below[right]).mean() / 2)


def share_without_overlap(source: Floats, target: Floats, n_rows: int) -> float:
    """Return the share of the target that learnt ratios put out of reach, if that is too much.

    Otherwise return zero. Half of the target may be merely far out, but only a tenth may have
    values that the source never takes.
    """
    far = share_above(source, target, 0.05, max(n_rows, _REFERENCE_ROWS))
    return far if far >= 0.5 or np.mean(target >= UNSUPPORTED) >= 0.1 else 0.0


def no_overlap_message(share: float) -> str:
    """Say what a lack of overlap means and what to do about it."""
    return (
        f"There is no overlap for {share:.0%} of the target rows: they lie where the source has "
        "almost no rows, and no weighting can calibrate them. Label some target rows and calibrate "
        "on those. If the cause is a column that does not bear on the label, such as an identifier "
        "or a date, drop it, or name it in LikelihoodRatioEstimator(ignore=...)."
    )
