"""Predictive systems for a model that predicts samples."""

from math import inf
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import floats
from .._inputs.options import RandomState
from .._typing import Array
from ..distributions import QuantileSystem
from ._metrics import Metrics, Results, timed
from ._steps import StepDistribution
from ._system import ConformalPredictiveSystem


class ConformalPredictiveSystemWithCDF(ConformalPredictiveSystem):
    """A predictive system for a model that predicts samples.

    Fit it on each calibration row's share of samples at or below its label. Where the labels fall
    outside the samples too often, bounds are infinite. `WrapProbabilisticRegressor` avoids that.

    Examples
    --------
    >>> system = ConformalPredictiveSystemWithCDF().fit([0.25, 0.5, 0.75])
    >>> system.predict([[10, 20, 30, 40]], lower_percentiles=25, higher_percentiles=75)
    array([[10., 40.]])
    """

    def predict(  # type: ignore[override]
        self,
        pred_cdf: ArrayLike,
        sigmas: None = None,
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
        """As `ConformalPredictiveSystem.predict`, from (m, samples) `pred_cdf` in any order."""
        return super().predict(
            pred_cdf, sigmas, bins, likelihood_ratios, y, lower_percentiles, higher_percentiles,
            y_min, y_max, return_cpds, cpds_by_bins, random_state=random_state,
        )  # fmt: skip

    def evaluate(  # type: ignore[override]
        self,
        pred_cdf: ArrayLike,
        y: ArrayLike,
        sigmas: None = None,
        bins: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        confidence: float = 0.95,
        y_min: ArrayLike | None = -inf,
        y_max: ArrayLike | None = inf,
        metrics: Metrics = None,
        *,
        random_state: RandomState = None,
    ) -> Results:
        """As `ConformalPredictiveSystem.evaluate`, from (m, samples) `pred_cdf` in any order."""
        return super().evaluate(
            pred_cdf, y, sigmas, bins, likelihood_ratios, confidence, y_min, y_max, metrics,
            random_state=random_state,
        )  # fmt: skip

    def _distribution(self, y_hat: Any, sigmas: Any, bins: Any, ratios: Any) -> Any:
        refuse_sigmas(sigmas)
        samples = sample_matrix(y_hat, "pred_cdf")
        ranks = super()._distribution(np.zeros(len(samples)), None, bins, ratios)
        return StepDistribution(ranks, samples)


class InterpolatingSystem(ConformalPredictiveSystemWithCDF):
    """The system of a `WrapProbabilisticRegressor`, which is a `QuantileSystem` of its samples."""

    @timed("time_fit")
    def _calibrate(self, y: Any, samples: Array, bins: Any, ratios: Any) -> Self:
        self._of_samples = QuantileSystem(y, samples, likelihood_ratios=ratios, bins=bins)
        return self._adopt(self._of_samples.score_system)

    def fit(self, *_: Any, **__: Any) -> NoReturn:
        """Refuse scores, which only the wrapper can compute."""
        raise RuntimeError("this system belongs to a wrapper: call the wrapper's calibrate")

    def _distribution(self, y_hat: Any, sigmas: Any, bins: Any, ratios: Any) -> Any:
        refuse_sigmas(sigmas)
        return self._of_samples.predict(y_hat, likelihood_ratios=ratios, bins=bins)


def refuse_sigmas(sigmas: Any) -> None:
    """Refuse what crepes-weighted's signatures offer but nothing here can use."""
    if sigmas is not None:
        raise ValueError("sigmas cannot be used with samples, whose spread already sets the scale")


def sample_matrix(samples: Any, name: str) -> Array:
    """Check the samples that a model predicted."""
    matrix = floats.array(samples, name)
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise ValueError(f"{name} must have shape (rows, samples), but has shape {matrix.shape}")
    return matrix
