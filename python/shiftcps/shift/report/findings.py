"""What a shift report can find, each with its code and what to do next."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from ..._inputs.rows import dense
from ..._reports import Finding
from ..._typing import Indices
from ...ratios import overlap
from ..train.learnt import LearntRatio
from .balance import FeatureBalance

_ENOUGH_TARGET_ROWS = 50
_TOLERATED_GAP = 0.1
_TOLERATED_OPTIMISM = 0.3
ALL_IS_WELL = Finding(
    "ok",
    "The calibration rows can stand in for the target. Coverage holds if Y given X is unchanged, "
    "which only labels can show: evaluate on some when you have them.",
)


def no_overlap_message(share: float) -> str:
    """Say what a lack of overlap means and what to do about it."""
    return (
        f"There is no overlap for {share:.0%} of the target rows: they lie where the source has "
        "almost no rows, and no weighting can calibrate them. Label some target rows and give them "
        "as y_target. If the cause is a column that does not bear on the label, such as an "
        "identifier or a date, drop it, or name it in LikelihoodRatioEstimator(ignore=...)."
    )


def no_overlap(share: float, balance: tuple[FeatureBalance, ...]) -> Finding:
    """Name the columns that are most likely to blame."""
    moved = [
        b.feature for b in balance[:3] if b.before > max(_TOLERATED_GAP, balance[0].before / 2)
    ]
    advice = f" Look first at {_names(moved)}." if moved else ""
    return Finding("no_overlap", no_overlap_message(share) + advice)


def mismatches(
    balance: tuple[FeatureBalance, ...],
    categories: Collection[str],
    auc_left: float,
    noise: float,
    weighted: bool,
    for_this_target: bool,
) -> Iterator[Finding]:
    """Find differences from the target that weighting leaves, beyond sampling noise."""
    # The Dvoretzky-Kiefer-Wolfowitz bound, at 0.2% over all the features. Levels add up more noise.
    square = np.log(1000 * max(len(balance), 1)) / 2
    off = [
        b.feature
        for b in balance
        if (b.after if weighted else b.before)
        > max(_TOLERATED_GAP, noise * np.sqrt(square + 2 * (b.feature in categories)))
    ]
    # A change of correlation moves no single feature, but a classifier sees it.
    if not off and auc_left - 0.5 <= max(_TOLERATED_GAP / 2, 3.5 * noise / np.sqrt(12)):
        return
    where = f" in {_names(off[:3])}" if off else ""
    left = (
        f"After weighting, the calibration rows still differ from this target{where}, so coverage "
        "may be off."
    )
    if not weighted:
        yield Finding(
            "recalibrate",
            f"The target differs from the calibration rows{where}, and the predictions are not "
            "weighted. Call retarget(X_target).",
        )
    elif for_this_target:
        yield Finding("imbalance", f"{left} Give more rows, or label some of the target's.")
    else:
        yield Finding("recalibrate", f"{left} Call retarget(X_target).")


def shortages(worth: float, unbounded: float, tails: int, has_groups: bool) -> Iterator[Finding]:
    """Find too few effective rows, and too many unbounded answers."""
    units = "groups" if has_groups else "rows"
    if worth < overlap.ENOUGH_EFFECTIVE_ROWS:
        yield Finding(
            "too_few_rows",
            f"The calibration {units} are worth only {worth:.0f} unweighted ones, so 90% coverage "
            f"can be off by about {0.3 / np.sqrt(worth):.0%}. Calibrate on more {units}, above all "
            "ones like the target's.",
        )
    if unbounded > overlap.TOLERATED_UNBOUNDED:
        answer = "an unbounded 90% interval" if tails == 2 else "a 90% set that holds every class"
        yield Finding(
            "unbounded",
            f"{unbounded:.0%} of the target rows have too few calibration {units} like them, and "
            f"get {answer}. Label more rows like those, use fewer bins or folds if there are any, "
            "or lower the confidence.",
        )


def doubts(learnt: LearntRatio) -> Iterator[Finding]:
    """Find a ratio that had too few rows to learn from, or that passes over a part of the shift."""
    if learnt.n_target < _ENOUGH_TARGET_ROWS:
        yield Finding(
            "few_target_rows",
            f"The ratio was learnt from only {learnt.n_target} target rows or groups, which can "
            "hide a large shift. Give more as X_target: they need no labels.",
        )
    if learnt.optimism > _TOLERATED_OPTIMISM:
        yield Finding(
            "noisy_ratio",
            "The shift is spread over too many levels or columns for these rows to pin down, so "
            "part of it may stay uncorrected. Give more rows, or coarser features.",
        )
    if learnt.rescued > 2 * overlap.TOLERATED_UNBOUNDED:
        yield Finding(
            "smoothed",
            f"In fine detail, {learnt.rescued:.0%} of the target rows resemble very few source "
            "rows. The ratio passes over that detail, so coverage may be off if it bears on the "
            "label. Label some target rows to check.",
        )


def repeats(source: Any, target: Any, numbers: Indices) -> Iterator[Finding]:
    """Find that a row's nearest neighbour is in its own sample far more often than its 30th.

    Under a smooth shift the two are about as likely to be.
    """
    points = np.vstack([dense(part[:5000][:, numbers[:200]]) for part in (source, target)])
    if not len(numbers) or len(points) < 100:
        return
    points = np.nan_to_num(points).clip(-1e100, 1e100)
    points = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-300)
    is_target, asked = np.arange(len(points)) >= source.shape[0], np.s_[:: 1 + len(points) // 500]
    near = NearestNeighbors(n_neighbors=36, algorithm="brute").fit(points).kneighbors(points[asked])
    strangers = is_target[near[1]] != is_target[asked, None]
    if strangers[:, 1].mean() < strangers[:, 26:].mean() / 2 - is_target.var() / 3:
        yield Finding(
            "repeated_rows",
            "The rows come in clumps, as the visits of one patient do, and each clump looks like a "
            "shift. If so, give groups= and target_groups=.",
        )


def notes(uncompared: list[str], left_out: dict[str, str], clipped: float) -> Iterator[Finding]:
    """Tell what does not change the verdict."""
    if uncompared:
        yield Finding(
            "not_compared",
            f"Values are too seldom repeated to compare in {_names(uncompared[:10])}. That is "
            "right for an identifier. If they are dates or numbers that bear on the label, convert "
            "them.",
        )
    for name, why in left_out.items():
        yield Finding("left_out", f"The ratio leaves out {name!r}: {why}")
    if clipped:
        yield Finding(
            "clipped",
            f"clip changes the ratios of {clipped:.1%} of the target rows, which weakens the "
            "guarantee. These figures are from before clipping.",
        )


def _names(features: list[str]) -> str:
    return ", ".join(map(repr, features))
