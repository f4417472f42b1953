"""The three ways to give a shift, for every estimator."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from .._engine.protocol import Array, Floats, Indices
from .._inputs import floats
from .._inputs.options import RandomState
from ..shift.ratio import LikelihoodRatioEstimator
from ._data import row_count


@dataclass(frozen=True)
class Shift:
    """How a fitted estimator obtains likelihood ratios."""

    #: Those of the calibration rows, or None without a shift.
    calibration_ratios: Array | None = None
    #: Maps rows to their ratios. Without it, a weighted estimator is given them by the caller.
    function: Any = None

    def test_ratios(self, X: Any, likelihood_ratios: Any) -> Any:
        """Return the ratios of test rows, or None without a shift."""
        if self.function is None:
            if likelihood_ratios is None and self.calibration_ratios is not None:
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

    def diagnose(self, X_target: Any) -> Any:
        """Report on how well the calibration rows stand in for `X_target`."""
        raise NotImplementedError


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
    function = ratio
    if X_target is not None:
        if ratio is not None and not isinstance(ratio, LikelihoodRatioEstimator):
            raise ValueError("X_target and a known ratio both describe the shift; give only one")
        learner = LikelihoodRatioEstimator(random_state=random_state) if ratio is None else ratio
        function = clone(learner).fit(X, X_target).predict
    elif ratio is not None and not callable(ratio):
        raise ValueError(f"ratio must be a function of X, got {ratio!r}")
    if function is not None:
        likelihood_ratios = _apply(function, X)
    if likelihood_ratios is None:
        return Shift()
    ratios = floats.vector(
        likelihood_ratios, "likelihood_ratios", floats.RATIO, rows=row_count(X), copy=True
    )
    return Shift(ratios if calibration_rows is None else ratios[calibration_rows], function)
