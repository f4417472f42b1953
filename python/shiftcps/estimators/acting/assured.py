"""What ``delta=`` asks for: coverage for this calibration set, and not on average over them."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._inputs import floats
from ..._inputs.caller import warn
from ..._inputs.labels import Labels
from ...acting.thinning import Tolerance, one_of_each, tolerance
from ...distributions import InsufficientCalibrationWarning, PredictiveSystem
from ..fitting.records import rows_of_each
from ..fitting.tempered import TemperedRatio

if TYPE_CHECKING:
    from ..._inputs.options import RandomState
    from ..._typing import Array, Indices
    from ...distributions import PredictiveDistribution
    from ..fitting.fitted import AskedRows, Fitted

RATE = floats.Domain(1e-300, 1 - 1e-12, "above 0 and below 1")
#: Keeps the draws apart from those of the same seed that split the rows, or simulated them.
_OWN_STREAM = 0x7468696E


class Draw(NamedTuple):
    """Independent calibration rows, and what thins them to a sample of the target."""

    rows: Indices
    ratios: Array
    bound: float | None
    delta: float
    rng: np.random.Generator


def uncapped(fitted: Fitted) -> Fitted:
    """Lift a cap on the weights. It was chosen for average coverage, and would bias other risks."""
    if not isinstance(ratio := fitted.ratio, TemperedRatio) or ratio.pooling:
        return fitted
    lifted = replace(ratio.tempering, cap=ratio.tempering.limit)
    before, after = (each.capped(ratio.before_cap) for each in (ratio.tempering, lifted))
    factors = after / np.where(before > 0, before, 1.0)
    ratios, weights = (factors * np.asarray(each) for each in (fitted.ratios, fitted.weights))
    return replace(fitted, ratio=replace(ratio, tempering=lifted), ratios=ratios, weights=weights)


def draw(fitted: Fitted, delta: Any, ratio_bound: Any, random_state: RandomState) -> Draw | None:
    """Check the arguments, and take one row of each group; None without `delta`.

    Every call draws the same, since one who could retry would keep the luckiest draw.
    """
    if delta is None:
        if ratio_bound is not None:
            raise ValueError("ratio_bound is used only with delta")
        return None
    delta = floats.scalar(delta, "delta", RATE)
    seed = random_state if isinstance(random_state, int | np.integer) else 0
    rng = np.random.default_rng([_OWN_STREAM, int(seed)])
    count, groups, _ = fitted.draws()
    rows = np.arange(count) if groups is None else one_of_each(groups, rng)
    ratio, ratios = fitted.ratio, np.ones(count) if fitted.ratios is None else fitted.ratios
    bound = None
    if ratio_bound is not None:
        bound = float(ratio.weigh(floats.scalar(ratio_bound, "ratio_bound", floats.POSITIVE)))
        if isinstance(ratio, TemperedRatio):
            bound = float(ratio.tempering.capped(np.asarray(bound)))
    if ratio.kind == "class" or ratio.scale != 1:
        # A test row's class or survey weight is unknown, so none can be told to exceed a bound.
        bound = max(bound or 0.0, float(ratios.max()))
    return Draw(rows, ratios[rows], bound, delta, rng)


def row_weights(rows: AskedRows) -> Array:
    """Return each test row's weight, which is one where they have none."""
    return np.full(len(rows.outputs.values), 1.0 if rows.weights is None else rows.weights)


def score_limits(
    fitted: Fitted,
    rows: AskedRows,
    scores: Array,
    sample: Draw,
    confidence: float,
    tails: int,
    classes: Indices | None = None,
    width: int = 1,
) -> Array:
    """Return the (m, width, 2) least and greatest scores, from each calibration row's `scores`.

    Each bin, and each of `width` `classes`, has its own, and they share `delta`.
    """
    miss, weights = 1 - floats.scalar(confidence, "confidence", RATE), row_weights(rows)
    count, cells, bins = 1, np.zeros(len(scores), np.int64), np.zeros(len(weights), np.int64)
    if fitted.bins is not None:
        labels, codes = Labels.of_rows(fitted.bins, "bins", len(scores))
        count, cells = len(labels.codes), codes.astype(np.int64)
        bins[:] = labels.encode_rows(rows.bins, "bins", len(weights))[0].clip(max=count)
    cells = (cells * width + (0 if classes is None else classes))[sample.rows]
    scores, delta = scores[sample.rows], sample.delta / (count * width)
    found = [
        tolerance(scores[at], sample.ratios[at], miss, delta, tails, sample.bound, sample.rng)
        for at in rows_of_each(cells, count * width)
    ]
    found += [Tolerance(-np.inf, np.inf, 0.0)] * width  # for a bin that calibration never saw
    limits = np.reshape(found, (count + 1, width, 3))[bins]
    is_above = (weights[:, None] > limits[..., 2]) & (fitted.ratio.kind != "class")
    return np.where(is_above[..., None], [-np.inf, np.inf], limits[..., :2])


def assured_intervals(
    fitted: Fitted,
    rows: AskedRows,
    distribution: PredictiveDistribution,
    sample: Draw,
    confidence: Any,
    kind: str,
) -> Array:
    """Return (m, 2) intervals, or (m, k, 2) for k confidences."""
    scores, symmetric = fitted.draws().scores, kind == "symmetric"
    assert scores is not None
    if kind == "shortest" or (symmetric and not isinstance(fitted.system, PredictiveSystem)):
        raise ValueError(f"with delta, this estimator gives no kind={kind!r} intervals")
    scores, found = np.abs(scores) if symmetric else scores, []
    for level in np.ravel(confidence).tolist():
        same = sample._replace(rng=deepcopy(sample.rng))
        limits = score_limits(fitted, rows, scores, same, level, 1 if symmetric else 2)[:, 0]
        found.append(
            distribution.labels_at(limits[:, 1:] * [-1, 1] if symmetric else limits, [-1, 1])
        )
    bounds = np.stack(found, axis=1)
    warn_of_safe_answers(
        np.isinf(bounds).any(axis=(1, 2)), "have no finite answer", "less confidence"
    )
    return bounds if np.ndim(confidence) else bounds[:, 0]


def warn_of_safe_answers(rows: Any, answer: str, remedy: str) -> None:
    """Say that too few calibration rows left some test rows nothing but the safe `answer`."""
    if rows.any():
        warn(
            f"{np.count_nonzero(rows)} of {len(rows)} rows {answer}: too few calibration rows are "
            f"like them to keep the promise otherwise. Calibrate on more, or ask for {remedy}.",
            InsufficientCalibrationWarning,
        )
