"""How well predictive distributions match the labels that came true."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from .._inputs import floats, options

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array
    from ..distributions.base import PredictiveDistribution

DECILES = np.arange(1, 10) / 10


def coverage_error(weights: Array, rows: int, confidence: float) -> float:
    """Estimate the standard error of a measured coverage around its nominal value.

    Test rows share one calibration set, whose luck does not average out however many they are.
    Its part is the variance of a weighted share, and no less than its effective size implies.
    `weights` are the calibration rows', in order of score.
    """
    miss = 1 - confidence
    weights = weights / (weights.sum() or 1)
    missed = np.abs(np.cumsum(weights) - weights / 2 - 0.5) > confidence / 2
    squares = np.square(weights)
    calibration = max(miss * confidence * squares.sum(), squares @ np.square(missed - miss))
    return float(np.sqrt(calibration + miss * confidence / rows))


def ks_distance(p_values: Array) -> float:
    """Return the Kolmogorov-Smirnov distance of a sample from the uniform distribution."""
    excess = np.sort(p_values) - np.arange(len(p_values)) / len(p_values)
    return float(max(excess.max(), 1 / len(p_values) - excess.min()))


def table(title: str, lines: dict[str, str]) -> str:
    """Lay out named figures under a title."""
    width = max(map(len, lines))
    return "\n".join([title, *(f"  {name:<{width}}  {text}" for name, text in lines.items())])


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """The quality of predictive distributions on labelled rows. It prints as a table.

    Attributes
    ----------
    rows : int
    confidence : float
    coverage : float
        The share of labels inside their central interval.
    coverage_error : float
        The standard error of `coverage`, from both the test rows and the calibration set. A
        shortfall of several of these points to wrong ratios, or to a change in how the label
        depends on the inputs, which weighting cannot mend.
    width : float
        The mean width of the bounded intervals; infinite if there are none.
    unbounded : float
        The share of intervals with an infinite end.
    crps : float
        The mean CRPS.
    interval_score : float
        The mean of the width plus ``2 / (1 - confidence)`` times the distance of a label outside
        its interval. It is infinite if any interval is.
    ks : float
        The Kolmogorov-Smirnov distance of the p-values from uniform.
    decile_coverage : ndarray of shape (9,)
        The share of p-values at or below 0.1, 0.2, ..., 0.9.
    p_values : ndarray of shape (m,)
    """

    rows: int
    confidence: float
    coverage: float
    coverage_error: float
    width: float
    unbounded: float
    crps: float
    interval_score: float
    ks: float
    decile_coverage: Array
    p_values: Array = field(repr=False)

    def __repr__(self) -> str:
        coverage = f"{self.coverage:.3f} +/- {self.coverage_error:.3f}"
        if self.coverage < self.confidence - 3 * self.coverage_error:
            coverage += " (too low to be noise: the ratios are off, or Y given X has changed)"
        return table(
            f"{self.rows} rows, {100 * self.confidence:g}% intervals",
            {
                "coverage": coverage,
                "mean bounded width": f"{self.width:.4g}",
                "share unbounded": f"{self.unbounded:.3f}",
                "CRPS": f"{self.crps:.4g}",
                "interval score": f"{self.interval_score:.4g}",
                "KS distance": f"{self.ks:.3f}",
                "decile": " ".join(f"{level:.2f}" for level in DECILES),
                "decile coverage": " ".join(f"{share:.2f}" for share in self.decile_coverage),
            },
        )


def evaluate(
    distribution: PredictiveDistribution,
    y: ArrayLike,
    *,
    confidence: float = 0.9,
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
    random_state : int, Generator or None, default=None
        For the p-values.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from shiftcps import PredictiveSystem
    >>> dist = PredictiveSystem(range(1, 100)).predict([0, 0, 0, 0])
    >>> result = evaluate(dist, [10, 50, 90, 99], random_state=0)
    >>> result.coverage, result.width
    (0.75, 90.0)
    """
    rows = len(distribution)
    labels = floats.vector(y, "y", rows=rows)
    confidence = floats.scalar(confidence, "confidence", floats.PROBABILITY)
    if not rows:
        raise ValueError("y is empty: there are no rows to evaluate")
    (low, high), finite = (bounds := distribution._intervals(confidence))[0].T, bounds[1]
    widths = high - low
    bounded = widths if finite else widths[np.isfinite(widths)]
    outside = np.maximum(np.maximum(low - labels, labels - high), 0.0)
    distance = float(outside.mean())
    penalty = distance and (2 * distance / (1 - confidence) if confidence < 1 else np.inf)
    p_values = distribution._p_values(labels, options.taus(rows, random_state))
    return Evaluation(
        rows=rows,
        confidence=confidence,
        coverage=float((rows - np.count_nonzero(outside)) / rows),
        coverage_error=coverage_error(distribution._calibration_weights(), rows, confidence),
        width=float(bounded.mean()) if len(bounded) else np.inf,
        unbounded=(rows - len(bounded)) / rows,
        crps=float(distribution._crps(labels).mean()),
        interval_score=float(widths.mean()) + penalty,
        ks=ks_distance(p_values),
        decile_coverage=np.array([np.count_nonzero(p_values <= at) for at in DECILES]) / rows,
        p_values=p_values,
    )
