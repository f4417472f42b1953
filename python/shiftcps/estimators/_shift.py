"""The three ways to give a shift, for every estimator."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import count
from math import gcd
from typing import Any, cast

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._inputs import floats
from .._inputs.options import RandomState
from .._typing import Array, Floats, Indices
from ..shift._diagnosis import CalibrationSample, diagnose
from ..shift._table import Schema
from ..shift.ratio import LikelihoodRatioEstimator
from ..shift.report import ShiftReport
from ._data import row_count, take_rows

#: The most calibration rows that an estimator keeps a copy of, for `diagnose`.
KEPT_ROWS = 5000


@dataclass(frozen=True)
class Shift:
    """How a fitted estimator obtains likelihood ratios."""

    #: Those of the calibration rows, or None without a shift.
    calibration_ratios: Array | None = None
    #: Maps rows to their ratios. Without it, a weighted estimator is given them by the caller.
    function: Callable[[Any], Any] | None = None
    #: Calibration rows to compare a target with.
    sample: CalibrationSample | None = None
    #: What learnt `function`, if anything did, and the calibration ratios before its `clip`.
    learner: LikelihoodRatioEstimator | None = None
    unclipped_ratios: Array | None = None

    @property
    def needs_ratios(self) -> bool:
        """Whether the caller must give test rows' ratios."""
        return self.function is None and self.calibration_ratios is not None

    def test_ratios(self, X: Any, likelihood_ratios: Any) -> Any:
        """Return the ratios of test rows, or None without a shift."""
        if self.function is None:
            if likelihood_ratios is None and self.needs_ratios:
                raise ValueError(
                    "likelihood_ratios must be given at prediction, as it was at calibration"
                )
            if likelihood_ratios is not None and self.calibration_ratios is None:
                raise ValueError(
                    "likelihood_ratios was not given at calibration, so it cannot be used now"
                )
            return likelihood_ratios
        if likelihood_ratios is not None:
            raise ValueError(
                "likelihood_ratios conflicts with the ratio that this estimator was calibrated "
                "with, which it applies by itself"
            )
        return _apply(self.function, X)

    def diagnose(self, X_target: Any, likelihood_ratios: Any, least_masses: Floats) -> ShiftReport:
        """Report on how well the calibration rows stand in for `X_target`."""
        if self.sample is None:
            raise ValueError("diagnose is for a shift in X, which this estimator does not weight")
        report = partial(diagnose, self.sample, X_target, least_masses=least_masses)
        if self.learner is not None and likelihood_ratios is None:
            learnt, clip = self.learner.ratio_, self.learner.clip_
            target = learnt(X_target, "X_target")
            return report(self.unclipped_ratios, target, learnt, clip)
        if self.function is None and likelihood_ratios is None:
            return report(self.calibration_ratios)
        rows = row_count(X_target, "X_target")
        given = self.test_ratios(X_target, likelihood_ratios)
        target = floats.vector(given, "likelihood_ratios", floats.RATIO, rows=rows)
        return report(self.calibration_ratios, target)


def _apply(function: Any, X: Any) -> Floats:
    rows = row_count(X)
    return floats.column(function(X), "ratio(X)", floats.RATIO, rows) if rows else 1.0


def resolve_shift(
    X: Any,
    calibration_rows: Indices | None,
    *,
    ratio: Any,
    X_target: Any,
    likelihood_ratios: Any,
    random_state: RandomState,
) -> Shift:
    """Settle the shift from an estimator's arguments.

    `X` holds all source rows, and `likelihood_ratios` has one for each of them.
    `calibration_rows` are the positions that calibrate, or None for all.
    """
    if likelihood_ratios is not None and (ratio is not None or X_target is not None):
        other = "X_target" if ratio is None else "ratio"
        raise ValueError(f"likelihood_ratios and {other} both describe the shift; give only one")
    learner = _fitted_learner(ratio, X, X_target, random_state)
    sample = _keep_sample(X, calibration_rows)
    if learner is not None:
        held_out = X if calibration_rows is None else take_rows(X, calibration_rows)
        unclipped = learner.predict_unclipped(held_out)
        return Shift(unclipped.clip(*learner.clip_), learner.predict, sample, learner, unclipped)
    if ratio is not None:
        likelihood_ratios = _apply(ratio, X)
    if likelihood_ratios is None:
        return Shift(sample=sample)
    ratios = floats.vector(
        likelihood_ratios, "likelihood_ratios", floats.RATIO, rows=row_count(X), copy=True
    )
    return Shift(ratios if calibration_rows is None else ratios[calibration_rows], ratio, sample)


def check_target_columns(X: Any, X_target: Any) -> None:
    """Refuse a table whose columns are not the source's, without waiting for a model to train."""
    if all(len(getattr(table, "shape", ())) == 2 for table in (X, X_target)):
        Schema.of(take_rows(X, np.arange(1)), X_target)


def _fitted_learner(
    ratio: Any, X: Any, X_target: Any, random_state: RandomState
) -> LikelihoodRatioEstimator | None:
    """Return what predicts the ratio, or None if the ratio is known or there is none."""
    learner = ratio.estimator if isinstance(ratio, FrozenEstimator) else ratio
    is_learner = isinstance(learner, LikelihoodRatioEstimator)
    if not (ratio is None or is_learner or callable(ratio)):
        raise ValueError(
            f"ratio must be a function of X or a LikelihoodRatioEstimator, got {ratio!r:.80}. "
            "A classifier goes inside one: LikelihoodRatioEstimator(classifier)."
        )
    if X_target is None:
        if not is_learner:
            return None
        if not learner.__sklearn_is_fitted__():
            raise ValueError("ratio is a LikelihoodRatioEstimator, so it needs X_target to learn")
        # A copy, so that fitting the caller's object again does not change this estimator.
        return cast(LikelihoodRatioEstimator, copy(learner))
    if callable(ratio) or learner is not ratio:
        raise ValueError("X_target and a known ratio both describe the shift; give only one")
    fresh: LikelihoodRatioEstimator = clone(ratio) if is_learner else LikelihoodRatioEstimator()
    if fresh.random_state is None:
        fresh.set_params(random_state=random_state)
    return fresh.fit(X, X_target)


def _keep_sample(X: Any, calibration_rows: Indices | None) -> CalibrationSample:
    size = row_count(X) if calibration_rows is None else len(calibration_rows)
    positions = np.arange(size) if size <= KEPT_ROWS else _scattered(size)
    rows = positions if calibration_rows is None else calibration_rows[positions]
    return CalibrationSample(take_rows(X, rows), positions, size)


def _scattered(size: int) -> Indices:
    """Pick `KEPT_ROWS` distinct positions by golden-ratio steps, which favour no trend or cycle."""
    step = next(step for step in count(round(size * 0.6180339887)) if gcd(step, size) == 1)
    return np.arange(0, KEPT_ROWS * step, step, dtype=np.int64) % size
