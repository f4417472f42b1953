"""`WeightedConformalRegressor` beside its peers' wrappers, around a model that takes no time."""

from collections.abc import Iterator
from functools import partial
from typing import Self

import crepes
import crepes_weighted
import numpy as np
from mapie.regression import SplitConformalRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge

from shiftcps import WeightedConformalRegressor

from ..baseline import Array
from ..harness import Case
from ..workload import count


class FirstColumn(RegressorMixin, BaseEstimator):
    def fit(self, X: Array, y: Array) -> Self:
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X: Array) -> Array:
        return X[:, 0].copy()


def sample(rows: int) -> tuple[Array, Array, Array]:
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, 4))
    return X, X[:, 0] + rng.normal(size=rows), np.exp(X[:, 1] / 2)


def overhead() -> Iterator[Case]:
    (X, y, ratios), row = sample(10**4), sample(1)[0]
    for name, given, asked in [
        ("unweighted", {}, {}),
        ("weighted", {"likelihood_ratios": ratios}, {"likelihood_ratios": ratios[:1]}),
    ]:
        model = WeightedConformalRegressor(Ridge(), random_state=0).fit(X, y, **given)
        yield Case(
            f"{name} predict_interval around Ridge, one row",
            partial(model.predict_interval, row, 0.9, **asked),
            partial(model.estimator_.predict, row),
            "Ridge.predict",
            target=1 / 1.15,
        )


def cases() -> Iterator[Case]:
    yield from overhead()
    X, y, ratios = sample(10**4)
    model = FirstColumn().fit(X, y)
    calibrations = {
        "MAPIE": lambda: SplitConformalRegressor(model).conformalize(X, y),
        "crepes": lambda: crepes.WrapRegressor(model).calibrate(X, y, cps=True),
        "shiftcps": lambda: WeightedConformalRegressor(model).calibrate(X, y),
    }
    for peer in ("MAPIE", "crepes"):
        jobs = calibrations["shiftcps"], calibrations[peer]
        yield Case("calibrate, n = 10⁴", *jobs, peer, units=len(X))
    mapie, plain, ours = (calibrate() for calibrate in calibrations.values())
    weighted = WeightedConformalRegressor(model).calibrate(X, y, likelihood_ratios=ratios)
    rival = crepes_weighted.WrapRegressor(model)
    rival.calibrate(X, y, likelihood_ratios=ratios)
    for m in (1, 100, 10**4, 10**6):
        (rows, _, test_ratios), few = sample(m), min(m, 1000)
        name, job = f"predict_interval, m = {count(m)}", partial(ours.predict_interval, rows, 0.9)
        yield Case(name, job, partial(mapie.predict_interval, rows), "MAPIE", units=m)
        yield Case(name, job, partial(plain.predict_int, rows, confidence=0.9), "crepes", units=m)
        yield Case(
            f"weighted symmetric {name}",
            partial(
                weighted.predict_interval, rows, kind="symmetric", likelihood_ratios=test_ratios
            ),
            partial(rival.predict_int, rows[:few], None, None, test_ratios[:few], 0.9),
            "crepes-weighted",
            units=m,
            rival_units=few,
        )
