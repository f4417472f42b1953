"""One record for every way in which a fitted model weighs a test row."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from sys import float_info
from typing import Any, Literal

import numpy as np

from .._inputs import floats
from .._inputs.rows import row_count
from .._typing import Array, Floats


@dataclass(frozen=True)
class Ratio:
    """Where a row's likelihood ratio comes from, and how it becomes the row's weight.

    ========  ==========================================================================
    none      Nothing is weighted.
    equal     Only calibration rows are, for their groups or their survey weights.
    given     The caller gives a value for each row.
    known     `function` is the user's own.
    learnt    `function` was learnt, from target rows or from their means.
    class     The weight depends on the class and not on the inputs: see `by_class`.
    ========  ==========================================================================
    """

    kind: Literal["none", "equal", "given", "known", "learnt", "class"] = "none"
    function: Callable[[Any], Any] | None = None
    #: The `LikelihoodRatioEstimator` behind a learnt function, if there is one.
    learner: Any = None
    #: Each class's ratio, or NaN where it is unknown.
    by_class: Array | None = None
    #: A ratio r weighs ``min(t / (1 + pooling * t), cap)``, where ``t = scale * r``. The scale is
    #: a test row's survey weight, and the other two make room for labelled target rows.
    scale: float = 1.0
    pooling: float = 0.0
    cap: float = inf
    #: The argument by which a caller gives values.
    argument: str = "likelihood_ratios"

    def __call__(self, X: Any) -> Array:
        """Return the (m,) weights of rows, where the caller need give nothing."""
        return np.full(row_count(X), self.weights(X, None))

    @property
    def is_clipped(self) -> bool:
        """Whether a learner's ``clip`` hides the ratios that a report should judge."""
        return self.learner is not None and self.learner.clip_ != (0, inf) and not self.pooling

    def values(self, X: Any, given: Any) -> Any:
        """Return the function's values or the caller's, unchecked, and refuse the wrong one."""
        if self.kind == "given":
            if given is None:
                raise ValueError(
                    f"{self.argument} must be given at prediction, as it was at calibration"
                )
            return given
        if given is None:
            return self.function(X) if self.function and row_count(X) else None
        if self.by_class is not None:
            raise ValueError(
                f"{self.argument} is not used at prediction with shift='label': the estimator "
                "applies each class's ratio by itself"
            )
        if self.function is None:
            raise ValueError(
                f"{self.argument} was not given at calibration, so it cannot be used now"
            )
        raise ValueError(f"{self.argument} conflicts with what this estimator applies by itself")

    def raw(self, X: Any, given: Any) -> Floats:
        """Return the checked likelihood ratios of rows, which are one without a shift."""
        values, name = self.values(X, given), self.argument if self.kind == "given" else "ratio(X)"
        return 1.0 if values is None else floats.column(values, name, floats.RATIO, row_count(X))

    def weights(self, X: Any, given: Any) -> Floats | None:
        """Return the weights of test rows, or None where their inputs have none."""
        raw = self.raw(X, given)
        return None if self.kind in ("none", "class") else self.weigh(raw)

    def weigh(self, raw: Floats, scale: Floats | None = None) -> Floats:
        """Turn ratios into weights, with the rows' own survey weights if they are known."""
        if scale is None and (self.scale, self.pooling, self.cap) == (1, 0, inf):
            return raw
        with np.errstate(over="ignore", divide="ignore"):
            scaled = np.minimum(raw * (self.scale if scale is None else scale), float_info.max)
            pooled = 1 / (1 / scaled + self.pooling) if self.pooling else scaled
        weights = np.minimum(pooled, self.cap)
        return np.asarray(weights) if np.ndim(weights) else float(weights)
