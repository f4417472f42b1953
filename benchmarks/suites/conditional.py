"""Difficulties, bins and models of quantiles beside crepes and MAPIE, around instant models."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, Self

import crepes
import numpy as np
from crepes.extras import DifficultyEstimator, MondrianCategorizer
from mapie.conformity_scores import ResidualNormalisedScore
from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import RandomForestRegressor

from shiftcps import (
    NeighborDifficulty,
    WeightedConformalQuantileRegressor,
    WeightedConformalRegressor,
)

from ..baseline import Array
from ..harness import Case, Figure, peak_bytes
from ..workload import count

CALIBRATION, SIZES = 10**4, (1, 100, 10**4, 10**6)
LOW, MIDDLE, HIGH, SIGMA = range(4)
Job = Callable[[Array], object]


class Column(RegressorMixin, BaseEstimator):
    """Predicts one column of its input."""

    def __init__(self, position: int) -> None:
        self.position = position

    def fit(self, X: Array, y: Array) -> Self:
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X: Array) -> Array:
        return X[:, self.position]


@cache
def sample(rows: int, seed: int = 0) -> tuple[Array, Array]:
    rng = np.random.default_rng([rows, seed])
    centres, sigmas = rng.normal(size=rows), 10 ** rng.random(rows)
    X = np.array([centres - sigmas, centres, centres + sigmas, sigmas]).T
    return X, centres + sigmas * rng.normal(size=rows)


def column(position: int) -> Column:
    return Column(position).fit(*sample(1))


def races(name: str, ours: Any, peers: dict[str, Job], limit: int = 10**6) -> Iterator[Case]:
    """Race `predict_interval` against each peer's function of rows, on up to `limit` of them."""
    for m in (size for size in SIZES if size <= limit):
        rows = sample(m, 1)[0]
        for peer, job in peers.items():
            jobs = partial(ours.predict_interval, rows), partial(job, rows)
            yield Case(f"{name}, m = {count(m)}", *jobs, peer, units=m)


def crepes_intervals(model: Column, **options: object) -> Job:
    wrapper = crepes.WrapRegressor(model).calibrate(*sample(CALIBRATION), **options)
    return partial(wrapper.predict_int, confidence=0.9)


def difficulties() -> Iterator[Case]:
    (X, y), model, sigma = sample(CALIBRATION), column(MIDDLE), column(SIGMA)
    score = ResidualNormalisedScore(sigma, prefit=True)
    peers = {
        "crepes": crepes_intervals(model, de=DifficultyEstimator().fit(f=sigma.predict)),
        "MAPIE": SplitConformalRegressor(model, conformity_score=score)
        .conformalize(X, y)
        .predict_interval,
    }
    ours = WeightedConformalRegressor(model, difficulty=sigma.predict).calibrate(X, y)
    yield from races("intervals with a given difficulty", ours, peers)

    X_train, y_train = sample(CALIBRATION, 2)
    residuals = y_train - model.predict(X_train)
    neighbours = NeighborDifficulty(standardize=False).fit(X_train, residuals)
    ours = WeightedConformalRegressor(model, difficulty=neighbours).calibrate(X, y)
    rival = crepes_intervals(model, de=DifficultyEstimator().fit(X_train, residuals=residuals))
    yield from races("intervals with neighbours' residuals", ours, {"crepes": rival}, 10**4)

    forest = RandomForestRegressor(20, max_depth=8, random_state=0).fit(X[:2000], y[:2000])
    ours = WeightedConformalRegressor(forest, difficulty="ensemble").calibrate(X, y)
    rival = DifficultyEstimator().fit(learner=forest)
    for m in SIZES[:3]:
        jobs = (partial(job, sample(m, 1)[0]) for job in (ours.difficulty_, rival.apply))
        yield Case(f"spread of a forest, m = {count(m)}", *jobs, "crepes", units=m)


def bins() -> Iterator[Case]:
    (X, y), model = sample(CALIBRATION), column(MIDDLE)
    ours = WeightedConformalRegressor(model, binning=10).calibrate(X, y)
    rival = crepes_intervals(model, mc=MondrianCategorizer().fit(X, f=model.predict, no_bins=10))
    yield from races("intervals in ten bins of the prediction", ours, {"crepes": rival})


def quantiles() -> Iterator[Case | Figure]:
    (X, y), models = sample(CALIBRATION), [column(LOW), column(HIGH), column(MIDDLE)]

    def calibrate() -> WeightedConformalQuantileRegressor:
        return WeightedConformalQuantileRegressor(models, levels=[0.05, 0.95, 0.5]).calibrate(X, y)

    def by_mapie() -> ConformalizedQuantileRegressor:
        return ConformalizedQuantileRegressor(models, prefit=True).conformalize(X, y)

    yield Case("calibrate three quantiles, n = 10⁴", calibrate, by_mapie, "MAPIE", units=len(X))
    # MAPIE leaves the ordering of its scores to each prediction.
    yield Case(
        "calibrate three quantiles and give one interval, n = 10⁴",
        lambda: calibrate().predict_interval(X[:1]),
        lambda: by_mapie().predict_interval(X[:1]),
        "MAPIE",
        units=len(X),
    )
    ours = calibrate()
    yield from races("intervals from three quantiles", ours, {"MAPIE": by_mapie().predict_interval})
    rows, labels = sample(10**6, 1)
    used = peak_bytes(lambda: ours.predict_distribution(rows).crps(labels)) / len(rows)
    yield Figure("memory of CRPS from three quantiles, m = 10⁶", f"{used:.0f} B a row", used < 400)


def cases() -> Iterator[Case | Figure]:
    yield from difficulties()
    yield from bins()
    yield from quantiles()
