"""Seeded answers of release 0.1.0, which no change of design may move.

The fixture was written by that release, with ``np.savez(FIXTURE, **{name: answer(name) ...})``.
"""

from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.naive_bayes import GaussianNB

import shiftcps

FIXTURE = Path(__file__).parents[1] / "fixtures" / "answers-v1.npz"
RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(800, 2)), RNG.normal(0, 0.5, size=(20, 2))
Y = X[:, 0] + np.exp(X[:, 1] / 2) * RNG.normal(size=800)
TREATED = RNG.random(800) < 0.5
LINE = LinearRegression()


def tilt(X):
    return np.exp(X[:, 1] / 2)


MODELS = {
    "split": shiftcps.WeightedConformalRegressor(LINE),
    "bins": shiftcps.WeightedConformalRegressor(LINE, binning=2, calibration=300),
    "neighbours": shiftcps.WeightedConformalRegressor(LINE, difficulty="knn_labels"),
    "quantile": shiftcps.WeightedConformalQuantileRegressor(
        QuantileRegressor(alpha=0), levels=[0.1, 0.9]
    ),
    "cross": shiftcps.CrossConformalRegressor(LINE, difficulty=tilt),
    "average": shiftcps.CrossConformalRegressor(LINE, cv=3, aggregation="average"),
    "least squares": shiftcps.LeastSquaresPredictionMachine(),
    "kernel": shiftcps.KernelRidgePredictionMachine(),
    "classifier": shiftcps.WeightedConformalClassifier(GaussianNB(), conformity="aps"),
    "treatment": shiftcps.TreatmentEffectRegressor(LINE, propensity=0.5, calibration=0.5),
}


def answer(name):
    model = MODELS[name].set_params(ratio=tilt, random_state=0)
    if name == "classifier":
        return model.fit(X, np.digitize(Y, [-1, 1])).predict_p(NEW)
    if name == "treatment":
        dist = model.fit(X, Y, TREATED).predict_effect(NEW)
    else:
        dist = model.fit(X, Y).predict_distribution(NEW)
    return np.column_stack([dist.interval(0.8), dist.cdf(0.3), dist.mean(), dist.crps(0.3)])


@pytest.mark.parametrize("name", MODELS)
def test_the_answers_are_those_of_the_release(name):
    with np.load(FIXTURE) as released:
        np.testing.assert_allclose(answer(name), released[name], rtol=1e-6, atol=1e-9)
