"""Calibration and test rows of several shapes, and a model that takes no time."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from shiftcps import PredictiveDistribution, PredictiveSystem

from .baseline import Array, Baseline

SHAPES: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy-tailed": lambda rng, n: rng.standard_cauchy(n),
    "clustered": lambda rng, n: rng.integers(5, size=n) ** 3 + 1e-4 * rng.normal(size=n),
}


class Workload:
    """n calibration rows and m test rows, with log-normal likelihood ratios."""

    def __init__(self, n: int, m: int, shape: str = "normal") -> None:
        rng = np.random.default_rng(0)
        self.residuals, self.y_hat = SHAPES[shape](rng, n), rng.normal(size=m)
        self.y, self.tau = self.y_hat + SHAPES[shape](rng, m), rng.random(m)
        self.ratios, self.test_ratios = rng.lognormal(size=n), rng.lognormal(size=m)

    def calibrate(self) -> PredictiveSystem:
        return PredictiveSystem(self.residuals, likelihood_ratios=self.ratios)

    def predict(self) -> PredictiveDistribution:
        return self.system.predict(self.y_hat, likelihood_ratios=self.test_ratios)

    @cached_property
    def system(self) -> PredictiveSystem:
        return self.calibrate()

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline(self.residuals, self.ratios)


class Column(RegressorMixin, BaseEstimator):
    """Predicts one column of its input, so that only the calibration is timed."""

    def __init__(self, position: int = 0) -> None:
        self.position = position

    def fit(self, X: Array, y: Array) -> Self:
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X: Array) -> Array:
        return X[:, self.position]
