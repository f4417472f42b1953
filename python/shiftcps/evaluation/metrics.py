"""How well predictive distributions match the labels that came true."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._inputs import floats, options
from .._reports import Finding
from .sampling import Sample, ks_distance
from .summary import Summary

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterator

    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array, Indices
    from ..distributions import PredictiveDistribution

DECILES = np.arange(1, 10) / 10


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Evaluation(Summary):
    """The quality of predictive distributions on labelled rows. It prints as a table.

    Attributes
    ----------
    rows : int
    confidence : float
    coverage, coverage_error : float
        The share of labels inside their central interval, infinite ones included, and its standard
        error, from both the test rows and the calibration set.
    bounded_coverage, bounded_coverage_error : float
        The same among the bounded intervals; NaN if there are none.
    width : float
        The mean width of the bounded intervals; infinite if there are none.
    unbounded : float
        The share of intervals with an infinite end.
    crps : float
        The mean CRPS.
    interval_score, bounded_interval_score : float
        The mean of the width plus ``2 / (1 - confidence)`` times the distance of a label outside
        its interval: over all rows, and so infinite if any interval is, and over the bounded ones.
    ks : float
        The Kolmogorov-Smirnov distance of the p-values from uniform.
    p_unchanged : float
        An approximate p-value for "the label depends on the inputs as it did in the source, and
        the ratios are right". It is small if labels lie further out than calibration allows.
    decile_coverage : ndarray of shape (9,)
        The share of p-values at or below 0.1, 0.2, ..., 0.9.
    p_values : ndarray of shape (m,)
    by : dict of Evaluation
        One for each subgroup, if any were asked for.
    findings : tuple of (code, message)
        The codes are ``"low_coverage"``, ``"changed"``, ``"too_few_rows"``,
        ``"low_subgroup_coverage"``, ``"unbounded"`` and ``"low_bounded_coverage"``.
    """

    bounded_coverage: float
    bounded_coverage_error: float
    width: float
    unbounded: float
    crps: float
    interval_score: float
    bounded_interval_score: float
    decile_coverage: Array

    def _findings(self) -> Iterator[Finding]:
        yield from super()._findings()
        if self.unbounded > 1 - self.confidence:
            yield Finding(
                "unbounded",
                f"{self.unbounded:.0%} of the intervals are unbounded, and count as covering. "
                "Calibrate on more rows that are like theirs.",
            )
        if self.unbounded and self._is_low(self.bounded_coverage, self.bounded_coverage_error):
            yield Finding(
                "low_bounded_coverage",
                f"The bounded intervals cover only {self.bounded_coverage:.3f}, which is too low "
                "to be noise. Do not rely on them alone.",
            )

    def __repr__(self) -> str:
        bounded = f"{self.bounded_coverage:.3f} +/- {self.bounded_coverage_error:.3f}"
        score = "bounded interval score" if self.unbounded else "interval score"
        return self._layout(
            "intervals",
            {
                **({"bounded coverage": bounded} if 0 < self.unbounded < 1 else {}),
                "mean bounded width": f"{self.width:.4g}",
                "share unbounded": f"{self.unbounded:.3f}",
                "CRPS": f"{self.crps:.4g}",
                score: f"{self.bounded_interval_score:.4g}",
                "decile": " ".join(f"{level:.2f}" for level in DECILES),
                "decile coverage": " ".join(f"{share:.2f}" for share in self.decile_coverage),
            },
        )


def evaluate(
    distribution: PredictiveDistribution,
    y: ArrayLike,
    *,
    confidence: float = 0.9,
    by: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    target_weight: ArrayLike | None = None,
    calibration_size: float | None = None,
    random_state: RandomState = None,
) -> Evaluation:
    """Score predictive distributions against their true labels.

    Parameters
    ----------
    distribution : PredictiveDistribution
        Of m rows.
    y : array-like of shape (m,)
    confidence : float, default=0.9
        Of the central intervals.
    by : array-like of shape (m,), optional
        Each row's subgroup, of at most 1,000. Each is also scored on its own.
    groups : array-like of shape (m,), optional
        Rows of one group, such as a patient's visits, are not counted as independent in the
        standard errors and `p_unchanged`.
    target_weight : array-like of shape (m,), optional
        How many units of the target each row stands for.
    calibration_size : float, optional
        How many independent rows the calibration set is worth, if its rows came in groups.
    random_state : int, Generator or None, default=None
        For the p-values.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from shiftcps import PredictiveSystem
    >>> dist = PredictiveSystem(range(1, 100)).predict([0, 0, 0, 0])
    >>> result = evaluate(dist, [10, 50, 90, 99], by=["a", "a", "b", "b"], random_state=0)
    >>> result.coverage, result.width, result.by["b"].coverage
    (0.75, 90.0, 0.5)
    """
    rows = len(distribution)
    labels = floats.vector(y, "y", rows=rows)
    confidence = floats.scalar(confidence, "confidence", floats.PROBABILITY)
    distribution = distribution.quiet()
    weights = distribution.calibration_weights() if rows else ()
    sample = Sample.of(rows, groups, target_weight, weights, calibration_size)
    low, high = distribution.interval(confidence).T
    outside = np.maximum(np.maximum(low - labels, labels - high), 0.0)
    covered, widths = outside == 0, high - low
    penalties = 2 / (1 - confidence) * outside if confidence < 1 else np.where(covered, 0, np.inf)
    crps = distribution.crps(labels)
    p_values = distribution.p_value(labels, tau=options.taus(rows, random_state))

    def summarise(part: Sample, at: Indices | slice, by: dict[Hashable, Evaluation]) -> Evaluation:
        hits, width, p = covered[at], widths[at], p_values[at]
        scores, finite = width + penalties[at], np.isfinite(width)
        bounded = part if finite.all() else part.take(finite)
        any_bounded = bounded.weights.any()
        return Evaluation(
            rows=len(p),
            confidence=confidence,
            coverage=part.mean(hits),
            coverage_error=part.coverage_error(hits, confidence, tails=2),
            bounded_coverage=bounded.mean(hits[finite]),
            bounded_coverage_error=(
                bounded.coverage_error(hits[finite], confidence, tails=2) if any_bounded else np.nan
            ),
            width=bounded.mean(width[finite]) if any_bounded else np.inf,
            unbounded=part.mean(~finite),
            crps=part.mean(crps[at]),
            interval_score=part.mean(scores),
            bounded_interval_score=bounded.mean(scores[finite]) if any_bounded else np.inf,
            ks=ks_distance(p, part.weights),
            p_unchanged=part.p_unchanged(p, tails=2),
            decile_coverage=np.array([part.mean(p <= level) for level in DECILES]),
            p_values=p,
            by=by,
        )

    subgroups = () if by is None else sample.subgroups(by)
    parts = {label: summarise(sample.take(at), at, {}) for label, at in subgroups}
    return summarise(sample, slice(None), parts)
