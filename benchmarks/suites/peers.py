"""Other libraries, around models that take no time.

Both sides get the same rows and the same weights, or none. Where a library rounds a rank its own
way or draws its own ties, the answers must agree to within that.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import crepes
import crepes_weighted
import mapie.classification
import mapie.regression
import numpy as np
import online_cp
from mapie.conformity_scores import AbsoluteConformityScore
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import KFold

import shiftcps

from ..baseline import Array
from ..harness import Case, count
from ..workload import Column, Workload

CLASSES = 10
SIGNED = AbsoluteConformityScore(sym=False)


class Echo(ClassifierMixin, BaseEstimator):
    """Takes its input for its probabilities."""

    def fit(self, X: Array, y: Array) -> Self:
        self.classes_, self.n_features_in_ = np.arange(CLASSES), CLASSES
        return self

    def predict_proba(self, X: Array) -> Array:
        return X

    def predict(self, X: Array) -> Array:
        return X.argmax(axis=1)


def near(gap: float) -> Callable[[Array, Array], bool]:
    """Compare answers whose mean difference may be `gap`."""
    return lambda a, b: a.shape == b.shape and np.abs(a.astype(float) - b).mean() <= gap


def regression(rows: int, seed: int) -> tuple[Array, Array]:
    """Return labels, and three of their quantiles as the columns: 0.05, 0.95 and 0.5."""
    centres, noise = np.random.default_rng(seed).normal(size=(2, rows))
    return np.asfortranarray(centres[:, None] + [-1.6, 1.6, 0]), centres + noise


def classification(rows: int, seed: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    X = softmax(2 * rng.normal(size=(rows, CLASSES)), axis=1)
    return X, (X.cumsum(axis=1)[:, :-1] < rng.random((rows, 1))).sum(axis=1)


def mapie_intervals(model: Any, X: Array) -> Array:
    return model.predict_interval(X)[1][:, :, 0]


def weighted() -> Iterator[Case]:
    work, size = Workload(5000, 5000), "n = m = 5,000"
    rival = crepes_weighted.ConformalPredictiveSystem()
    rival.fit(work.residuals, likelihood_ratios=work.ratios)
    rows = {"y_hat": work.y_hat, "likelihood_ratios": work.test_ratios}
    case = partial(Case, rival_name="crepes-weighted", agree=near(0.01))
    yield case(
        f"Weighted p-values, {size}",
        lambda: work.predict().p_value(work.y),
        lambda: rival.predict(y=work.y, **rows).ravel(),
    )
    yield case(
        f"Weighted intervals, {size}",
        lambda: work.predict().interval(0.9),
        partial(rival.predict, lower_percentiles=5, higher_percentiles=95, **rows),
    )
    yield case(
        f"Weighted CRPS, {size}",
        lambda: work.predict().crps(work.y).mean(),
        lambda: rival.evaluate(y=work.y, metrics=["CRPS"], **rows)["CRPS"],
    )


def unweighted() -> Iterator[Case]:
    work = Workload(10**4, 10**4)
    ours = partial(shiftcps.PredictiveSystem, work.residuals)
    theirs = partial(crepes.ConformalPredictiveSystem().fit, work.residuals)
    system, rival = ours(), theirs()
    yield Case(
        "Calibration, n = 10⁴",
        ours,
        theirs,
        "crepes",
        lambda a, b: near(0.01)(
            a.predict(work.y_hat).interval(0.9), b.predict_int(work.y_hat, confidence=0.9)
        ),
    )
    yield Case(
        "P-values, n = m = 10⁴",
        lambda: system.predict(work.y_hat).p_value(work.y),
        partial(rival.predict_p, work.y_hat, work.y),
        "crepes",
        near(1e-4),
    )


def regressors() -> Iterator[Case]:
    (X, y), test = regression(10**4, 0), regression(10**6, 1)[0]
    models = [Column(position).fit(X, y) for position in range(3)]
    ours = shiftcps.WeightedConformalRegressor(models[2]).calibrate(X, y)
    rival = mapie.regression.SplitConformalRegressor(models[2]).conformalize(X, y)
    for m in (1, 10**4, 10**6):
        yield Case(
            f"Symmetric `predict_interval`, n = 10⁴, m = {count(m)}",
            partial(ours.predict_interval, test[:m], kind="symmetric"),
            partial(mapie_intervals, rival, test[:m]),
            "MAPIE",
        )
    ours = shiftcps.WeightedConformalQuantileRegressor(models, levels=[0.05, 0.95, 0.5])
    rival = mapie.regression.ConformalizedQuantileRegressor(models, prefit=True)
    yield Case(
        "Intervals from three quantiles, n = m = 10⁴",
        partial(ours.calibrate(X, y).predict_interval, test[: 10**4]),
        partial(mapie_intervals, rival.conformalize(X, y), test[: 10**4]),
        "MAPIE",
        near(0.01),
    )
    X, y, test, folds = X[:1000], y[:1000], test[:1000], KFold(10)
    ours = shiftcps.CrossConformalRegressor(Column(2), cv=folds).fit(X, y)
    rival = mapie.regression.CrossConformalRegressor(Column(2), conformity_score=SIGNED, cv=folds)
    yield Case(
        "Cross-conformal intervals, ten folds, n = m = 10³",
        partial(ours.predict_interval, test),
        partial(mapie_intervals, rival.fit_conformalize(X, y), test),
        "MAPIE",
        near(0.01),
    )


def classifiers() -> Iterator[Case]:
    (X, y), test = classification(10**4, 0), classification(10**4, 1)[0]
    model = Echo().fit(X, y)
    ours = shiftcps.WeightedConformalClassifier(model).calibrate(X, y)
    rival = mapie.classification.SplitConformalClassifier(model).conformalize(X, y)
    for m in (1, 10**4):
        yield Case(
            f"Sets of ten classes, n = 10⁴, m = {count(m)}",
            partial(ours.predict_set, test[:m]),
            lambda m=m: rival.predict_set(test[:m])[1][:, :, 0],
            "MAPIE",
            near(1e-3),
        )
    wrapper = crepes.WrapClassifier(model).calibrate(X, y)
    yield Case(
        "P-values of ten classes, n = 10⁴, m = 10³",
        partial(ours.predict_p, test[:1000]),
        partial(wrapper.predict_p, test[:1000], smoothing=False),
        "crepes",
    )


def machines() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    X, test = rng.normal(size=(2000, 10)), rng.normal(size=(100, 10))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    ours = shiftcps.LeastSquaresPredictionMachine(1.0, fit_intercept=False).fit(X, y)
    rival = online_cp.RidgePredictionMachine(a=1.0)
    rival.learn_initial_training_set(X, y)
    yield Case(
        "Full conformal least squares CDF, n = 2,000, m = 100",
        lambda: ours.predict_distribution(test).cdf(0.0),
        lambda: [rival.predict_cpd(row)(0.0, 0.5) for row in test],
        "online-cp",
    )


def cases() -> Iterator[Case]:
    for group in (weighted, unweighted, regressors, classifiers, machines):
        yield from group()
