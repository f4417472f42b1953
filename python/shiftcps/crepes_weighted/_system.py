"""P-values, percentiles and whole distributions from residuals."""

from __future__ import annotations

from math import inf
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._inputs import floats
from .._inputs.options import taus
from ..distributions.system import PredictiveSystem
from ..distributions.unbounded import clip
from ..evaluation.metrics import DECILES
from ._arguments import levels, limits
from ._cpds import cpds
from ._metrics import (
    INTERVAL_METRICS,
    Metrics,
    Results,
    interval_results,
    timed,
    true_labels,
    wanted,
)
from ._predictor import ConformalPredictor

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array
    from ..distributions.base import PredictiveDistribution

_DECILE_NAMES = [f"coverage_q{percent}" for percent in range(10, 100, 10)]


class ConformalPredictiveSystem(ConformalPredictor):
    """Predictive distributions, with the guarantee of `PredictiveSystem`.

    Examples
    --------
    >>> system = ConformalPredictiveSystem().fit(range(1, 100))
    >>> system.predict([0], lower_percentiles=5, higher_percentiles=[50, 95])
    array([[ 5., 50., 95.]])
    """

    def fit(
        self,
        residuals: ArrayLike,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
    ) -> Self:
        """Calibrate.

        Parameters
        ----------
        residuals : array-like of shape (n,)
            ``y - y_hat`` on rows that the model never saw.
        sigmas, bins, likelihood_ratios : array-like of shape (n,), optional
            Whichever are given here must be given at prediction too, and no other.

        Returns
        -------
        self
        """
        started = perf_counter()
        system = PredictiveSystem(
            residuals, likelihood_ratios=likelihood_ratios, sigmas=sigmas, bins=bins
        )
        return self._adopt(system, started)

    def predict(
        self,
        y_hat: ArrayLike,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        y: ArrayLike | None = None,
        lower_percentiles: ArrayLike | None = None,
        higher_percentiles: ArrayLike | None = None,
        y_min: ArrayLike | None = -inf,
        y_max: ArrayLike | None = inf,
        return_cpds: bool = False,
        cpds_by_bins: bool = False,
        *,
        random_state: RandomState = None,
    ) -> Any:
        """Give p-values, percentiles, whole distributions, or several of these.

        Parameters
        ----------
        y_hat : array-like of shape (m,)
        sigmas, bins, likelihood_ratios : array-like of shape (m,), optional
        y : float or array-like of shape (m,), optional
            Labels to give smoothed p-values for.
        lower_percentiles, higher_percentiles : float or array-like, optional
            From 0 to 100. They are the ``"lower"`` and ``"upper"`` quantiles of
            `PredictiveDistribution.quantile`, and may be infinite.
        y_min, y_max : float, optional
            The range that labels are known to lie in. Percentiles are clipped to it.
        return_cpds, cpds_by_bins : bool, default=False
        random_state : int, Generator or None, default=None
            For the p-values.

        Returns
        -------
        results : ndarray of shape (m, columns), or (m,) for one column
            The p-value, the lower percentiles and the higher ones; only if any were asked for.
        cpds : ndarray of shape (m, n, 2), list or dict
            Each row's atoms and their masses; only with `return_cpds`, and for at most 100 million
            atoms. With bins it is a list of one (atoms, 2) array for each row or, with
            `cpds_by_bins`, a dict from a bin's position in `alphas` to its rows' array.
        """
        started = perf_counter()
        dist = self._distribution(y_hat, sigmas, bins, likelihood_ratios)
        results = None
        if lower_percentiles is not None or higher_percentiles is not None:
            results = _percentiles(dist, lower_percentiles, higher_percentiles, y_min, y_max)
        if y is not None:
            rows = len(dist)
            p = dist._p_values(floats.column(y, "y", floats.NUMBER, rows), taus(rows, random_state))
            results = p if results is None else np.concatenate([p[:, None], results], axis=1)
        elif results is not None and results.shape[1] == 1:
            results = results[:, 0]
        answer: Any = results
        if return_cpds:
            atoms = cpds(dist, cpds_by_bins)
            answer = atoms if results is None else (results, atoms)
        self.time_predict = perf_counter() - started
        return answer

    def evaluate(
        self,
        y_hat: ArrayLike,
        y: ArrayLike,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        confidence: float = 0.95,
        y_min: ArrayLike | None = -inf,
        y_max: ArrayLike | None = inf,
        metrics: Metrics = None,
        *,
        random_state: RandomState = None,
    ) -> Results:
        """Score the distributions against the true labels `y`, of shape (m,).

        Returns
        -------
        dict
            Those named in `metrics`, or all, of: ``"error"``, ``"eff_mean"`` and ``"eff_med"``,
            the share of labels outside their central interval and its mean and median width;
            ``"CRPS"``; ``"coverage_q"``, which gives the shares of labels at or below the lower
            deciles, as ``"coverage_q10"`` to ``"coverage_q90"``; ``"dispersion"``, the variance of
            the p-values; ``"time_fit"`` and ``"time_evaluate"``, in seconds.

        Examples
        --------
        >>> ConformalPredictiveSystem().fit([-1, 1]).evaluate([0], [0], metrics=["CRPS"])
        {'CRPS': 0.5}
        """
        started, names = perf_counter(), wanted(metrics)
        dist = self._distribution(y_hat, sigmas, bins, likelihood_ratios)
        labels = true_labels(y, rows := len(dist))
        low, high = limits(y_min, y_max)
        results: Results = {}
        if names & INTERVAL_METRICS:
            bounds = dist.interval(confidence, y_min=low, y_max=high)
            results = interval_results(bounds, labels, names)
        if "CRPS" in names:
            # The intervals have already warned of any row without atoms.
            scores = dist._crps(labels) if results else dist.crps(labels)
            results["CRPS"] = float(scores.sum()) / rows
        if "coverage_q" in names:
            deciles = dist._bounds(DECILES, "lower")
            if low is not None or high is not None:
                clip(deciles, low, high)
            shares = np.ones(rows) @ (labels[:, None] <= deciles) / rows
            results.update(zip(_DECILE_NAMES, shares.tolist(), strict=True))
        if "dispersion" in names:
            results["dispersion"] = float(dist._p_values(labels, taus(rows, random_state)).var())
        return timed(results, names, self.time_fit, self, started)

    def _distribution(self, y_hat: Any, sigmas: Any, bins: Any, ratios: Any) -> Any:
        return self._system.predict(y_hat, likelihood_ratios=ratios, sigmas=sigmas, bins=bins)


def _percentiles(
    dist: PredictiveDistribution, lower: Any, higher: Any, y_min: Any, y_max: Any
) -> Array | None:
    """Return both kinds side by side, with one warning for the two; None if there are none."""
    lows, highs = levels(lower, "lower_percentiles"), levels(higher, "higher_percentiles")
    if not lows and not highs:
        return None
    if not lows or not highs:
        bounds, finite = dist._quantiles(np.array(lows + highs), "lower" if lows else "upper")
    elif max(lows) < 0.5 < min(highs):
        bounds, finite = dist._quantiles(np.array(lows + highs), "outer")
    else:
        parts = dist._bounds(np.array(lows), "lower"), dist._bounds(np.array(highs), "upper")
        bounds, finite = np.hstack(parts), False
    return dist._finish(bounds, finite, *limits(y_min, y_max))
