"""Cross-conformal queries, beside K split ones, NumPy and MAPIE's CV+.

The model only returns a column, so that its own time counts for neither side. MAPIE takes no
likelihood ratios; ours is given them.
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from mapie.regression import CrossConformalRegressor as MapieRegressor
from sklearn.base import BaseEstimator, RegressorMixin

from shiftcps import CrossConformalRegressor, PredictiveSystem

from ..baseline import Array
from ..harness import Case, Figure, peak_bytes
from ..workload import count

FOLDS = 10
SIZES = 1, 100, 10**4, 10**6
#: Rivals build rows times n values, so they are given no more rows than make this many.
RIVAL_VALUES = 10**6


class Column(RegressorMixin, BaseEstimator):
    def fit(self, X: Array, y: Array) -> Self:
        self.offset_ = y[::7].mean()
        return self

    def predict(self, X: Array) -> Array:
        return X[:, 0] + self.offset_


class Problem:
    def __init__(self, n: int) -> None:
        rng = np.random.default_rng(0)
        self.X, self.test = rng.normal(size=(n, 1)), rng.normal(size=(max(SIZES), 1))
        self.y, self.labels = (X[:, 0] + rng.normal(size=len(X)) for X in (self.X, self.test))
        self.ratios, self.test_ratios = (rng.lognormal(size=len(X)) for X in (self.X, self.test))
        self.n, self.name = n, f"K = {FOLDS}, n = {count(n)}"
        self.model, self.mapie = self.fit(), self.fit_mapie()
        self.split = PredictiveSystem(self.model.residuals_, likelihood_ratios=self.ratios)

    def fit(self) -> CrossConformalRegressor:
        model = CrossConformalRegressor(Column(), cv=FOLDS, random_state=0)
        return model.fit(self.X, self.y, likelihood_ratios=self.ratios)

    def fit_mapie(self) -> Any:
        return MapieRegressor(Column(), cv=FOLDS, random_state=0).fit_conformalize(self.X, self.y)

    def predict(self, m: int) -> Any:
        ratios = self.test_ratios[:m]
        return self.model.predict_distribution(self.test[:m], likelihood_ratios=ratios)

    def rival_rows(self, m: int) -> int:
        return min(m, RIVAL_VALUES // self.n)

    def cdf(self, m: int) -> Case:
        cross, y = self.predict(m), self.labels[:m]
        split = self.split.predict(self.test[:m, 0], likelihood_ratios=self.test_ratios[:m])

        def splits() -> None:
            for _ in range(FOLDS):
                split.cdf(y)

        name = f"CDF, {self.name}, m = {count(m)}"
        return Case(name, lambda: cross.cdf(y), splits, "K split CDFs", 1 / 1.5, m)

    def interval(self, m: int) -> Case:
        return Case(
            f"Interval, {self.name}, m = {count(m)}",
            lambda: self.predict(m).interval(0.9),
            lambda: self.mapie.predict_interval(self.test[: self.rival_rows(m)]),
            "MAPIE",
            units=m,
            rival_units=self.rival_rows(m),
        )

    def crps(self, m: int) -> Case:
        dist, y, model = self.predict(m), self.labels[:m], self.model
        y_hat = np.column_stack([each.predict(self.test[:m]) for each in model.estimators_])
        shares = self.ratios / self.ratios.sum()

        def by_sorting() -> Array:
            gaps = y_hat[:, model.folds_] + model.residuals_ - y[:, None]
            order = np.argsort(gaps, axis=1)
            gaps, weights = np.take_along_axis(gaps, order, 1), shares[order]
            return 2 * (weights * gaps * ((gaps > 0) - weights.cumsum(1) + weights / 2)).sum(1)

        np.testing.assert_allclose(dist.crps(y), by_sorting())
        return Case(f"CRPS, {self.name}, m = {count(m)}", lambda: dist.crps(y), by_sorting, units=m)

    def memory(self, m: int) -> Figure:
        each = peak_bytes(lambda: self.predict(m).interval(0.9)) / m
        name = f"Interval memory, {self.name}, m = {count(m)}"
        return Figure(name, f"{each:.0f} bytes a row", each < 16 * FOLDS)


def cases() -> Iterator[Case | Figure]:
    for n in (10**3, 10**5):
        problem = Problem(n)
        yield Case(f"Fit, {problem.name}", problem.fit, problem.fit_mapie, "MAPIE", units=n)
        yield from map(problem.cdf, SIZES)
        yield from map(problem.interval, SIZES if n == 10**3 else SIZES[:-1])
        yield from map(problem.crps, sorted({1, problem.rival_rows(100)}))
    yield problem.memory(10**4)
