"""P-values, percentiles and whole distributions from residuals."""

from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import floats
from .._inputs.options import RandomState
from ..evaluation.metrics import DECILES
from ._cpds import cpds
from ._metrics import Metrics, Results, interval_results, timed, times, true_labels, wanted
from ._predictor import ResidualPredictor, limits

_PERCENT = floats.Domain(0.0, 100.0, "between 0 and 100")


class ConformalPredictiveSystem(ResidualPredictor):
    """Predictive distributions, with the guarantee of `PredictiveSystem`.

    Examples
    --------
    >>> system = ConformalPredictiveSystem().fit(range(1, 100))
    >>> system.predict([0], lower_percentiles=5, higher_percentiles=[50, 95])
    array([[ 5., 50., 95.]])
    """

    @timed("time_predict")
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
        dist = self._distribution(y_hat, sigmas, bins, likelihood_ratios)
        columns = [] if y is None else [dist.p_value(y, random_state=random_state)]
        for name, side, percentiles in (
            ("lower_percentiles", "lower", lower_percentiles),
            ("higher_percentiles", "upper", higher_percentiles),
        ):
            if percentiles is not None:
                levels = floats.vector(percentiles, name, _PERCENT) / 100
                bounds = dist.quantile(levels, side=side, **limits(y_min, y_max))
                dist = dist if floats.all_finite(bounds) else dist.quiet()  # one warning a call
                columns.extend(bounds.T)
        results = np.column_stack(columns) if len(columns) > 1 else next(iter(columns), None)
        if not return_cpds:
            return results
        atoms = cpds(dist, self._system.calibration, cpds_by_bins)
        return atoms if results is None else (results, atoms)

    @timed("time_evaluate")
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
        names, dist = wanted(metrics), self._distribution(y_hat, sigmas, bins, likelihood_ratios)
        labels, results = true_labels(y, len(dist)), {}
        if {"error", "eff_mean", "eff_med"}.intersection(names):
            bounds, dist = dist.interval(confidence, **limits(y_min, y_max)), dist.quiet()
            results = interval_results(bounds, labels, names)
        if "CRPS" in names:
            results["CRPS"] = float(dist.crps(labels).mean())
        if "coverage_q" in names:
            deciles = dist.quiet().quantile(DECILES, side="lower", **limits(y_min, y_max))
            shares = np.mean(labels[:, None] <= deciles, axis=0).tolist()
            results |= {f"coverage_q{tenth}0": share for tenth, share in enumerate(shares, 1)}
        if "dispersion" in names:
            results["dispersion"] = float(dist.p_value(labels, random_state=random_state).var())
        return results | times(self, names)
