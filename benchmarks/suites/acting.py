"""Flags and selection, around a model that takes no time."""

from collections.abc import Iterator
from functools import partial
from typing import Self

import numpy as np
from mapie.risk_control import MultiLabelClassificationController
from scipy.special import expit
from sklearn.base import BaseEstimator

from shiftcps import WeightedConformalClassifier, WeightedConformalRegressor

from ..baseline import Array
from ..harness import Case, count
from ..workload import Column

LABELS = 10


class Echo(BaseEstimator):
    """Takes its first columns for its probabilities."""

    def __init__(self, width: int = LABELS) -> None:
        self.width = width

    def fit(self, X: Array, y: Array) -> Self:
        return self

    def predict_proba(self, X: Array) -> Array:
        return X[:, : self.width]


def selection(rows: int) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    X, X_test = rng.normal(size=(2, rows, 1))
    y, ratios = X[:, 0] + rng.normal(size=rows) / 2, rng.lognormal(sigma=0.5, size=(2, rows))
    plain = WeightedConformalRegressor(Column()).calibrate(X, y)
    weighted = WeightedConformalRegressor(Column()).calibrate(X, y, likelihood_ratios=ratios[0])

    def benjamini_hochberg() -> Array:
        nulls, order = np.sort(-X[y <= 0.5, 0]), np.argsort(-X_test[:, 0])
        p_values = (nulls.searchsorted(-X_test[order, 0], "right") + 1) / (rows + 1)
        last = np.flatnonzero(p_values <= 0.1 * np.arange(1, rows + 1) / rows)[-1]
        return X_test[:, 0] >= X_test[order[last], 0]

    size = f"n = m = {count(rows)}"
    yield Case(f"select, {size}", partial(plain.select, X_test, above=0.5), benjamini_hochberg)
    yield Case(
        f"select with weights, {size}",
        partial(weighted.select, X_test, above=0.5, likelihood_ratios=ratios[1]),
        lambda: (np.argsort(X[:, 0]), np.argsort(X_test[:, 0])),
        "argsort of both",
        # The ratios are noise, so about as many rows are selected as without them.
        lambda ours, _: abs(ours.mean() - benjamini_hochberg().mean()) < 0.01,
    )


def miss_rate(rows: int) -> Case:
    rng = np.random.default_rng(0)
    X, X_test = expit(2 * rng.normal(size=(2, rows, LABELS)))
    y = (rng.random(X.shape) < X).astype(int)
    y[np.arange(rows), X.argmax(axis=1)] = 1

    def ours() -> Array:
        return WeightedConformalClassifier(Echo()).calibrate(X, y).flag(X_test, miss_rate=0.1)

    def mapie() -> Array:
        controller = MultiLabelClassificationController(
            Echo().predict_proba, risk="recall", method="crc", target_level=0.9
        )
        return controller.calibrate(X, y).predict(X_test)[:, :, 0]

    name = f"calibrate and flag {LABELS} labels by miss rate, n = m = {count(rows)}"
    # MAPIE tries thresholds 0.01 apart.
    return Case(name, ours, mapie, "MAPIE", lambda a, b: np.mean(a != b) < 0.01)


def cases() -> Iterator[Case]:
    yield from selection(10**6)
    yield miss_rate(10**4)
