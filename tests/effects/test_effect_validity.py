"""The guarantees, with a fresh study for every test unit, beside controls that must fail."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import kstest

from shiftcps import TreatmentEffectRegressor

pytestmark = [
    pytest.mark.usefixtures("default_backend"),
    pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning"),
    pytest.mark.filterwarnings("ignore::shiftcps.NoOverlapWarning"),
]


class Zero:
    def predict(self, X):
        return np.zeros(len(X))


def propensity(X):
    return expit(1.5 * X[:, 0])


def draw(size, rng):
    """Whole-number outcomes, so with many ties, whose noise is perfectly opposed."""
    X, noise = rng.normal(size=(size, 1)), rng.normal(size=size)
    outcomes = np.round([2 * X[:, 0] + noise, 3 * X[:, 0] - noise])
    treated = rng.random(size) < propensity(X)
    return X, np.where(treated, outcomes[1], outcomes[0]), treated, outcomes


def p_values(given, trials, rng):
    """Return a column for each of the six outcomes, the two observed effects and the bounds."""
    for _ in range(trials):
        model = TreatmentEffectRegressor(Zero(), propensity=given).calibrate(*draw(60, rng)[:3])
        X, y, treated, outcomes = draw(60, rng)
        effects = outcomes[1] - outcomes[0]
        first = {"all": [0], "treated": [treated.argmax()], "control": [treated.argmin()]}
        both = first["treated"] + first["control"]
        questions = [
            (model.predict_outcome(X[unit], arm, population=population), outcomes[arm, unit])
            for population, unit in first.items()
            for arm in (0, 1)
        ]
        questions += [
            (model.predict_effect(X[both], y=y[both], treatment=treated[both]), effects[both]),
            (model.predict_effect(X[:1]), effects[:1]),
        ]
        yield np.concatenate([dist.p_value(truth, random_state=rng) for dist, truth in questions])


def test_p_values_are_uniform_only_with_the_propensity():
    rng = np.random.default_rng(0)
    *exact, bounded = np.transpose(list(p_values(propensity, 500, rng)))
    assert min(kstest(column, "uniform").pvalue for column in exact) > 0.001
    for tail in (0.05, 0.2, 0.4):
        assert max(np.mean(bounded <= tail), np.mean(bounded >= 1 - tail)) <= tail
    *plain, _ = np.transpose(list(p_values(0.5, 200, rng)))
    rejected = [kstest(column, "uniform").pvalue < 0.001 for column in plain]
    # An arm needs no weights to stand in for itself.
    assert rejected == [True, True, True, False, False, True, True, True]


def coverage(dist, truth):
    low, high = dist.interval(0.9).T
    return np.mean((low <= truth) & (truth <= high))


def test_opposite_biases_defeat_the_convolution_but_not_the_bounds():
    rng = np.random.default_rng(0)
    X, treated = rng.normal(size=(12_000, 1)), rng.random(12_000) < 0.5
    y0, y1 = [[-2], [2]] * X[:, 0] + rng.normal(size=(2, 12_000))  # independent, given X
    model = TreatmentEffectRegressor(Zero(), propensity=0.5)
    model.calibrate(X[:8000], np.where(treated, y1, y0)[:8000], treated[:8000])
    new, effects = X[8000:], (y1 - y0)[8000:]
    assert coverage(model.predict_effect(new, dependence="independent"), effects) < 0.85
    assert coverage(model.predict_effect(new), effects) >= 0.9


def test_robust_allows_for_a_hidden_confounder():
    rng = np.random.default_rng(0)
    y0, X = rng.normal(size=20_000), np.zeros((20_000, 1))
    # Extreme units are treated at four times the odds that we state, and the rest at a quarter.
    treated = rng.random(20_000) < np.where(abs(y0) > 0.7, 0.8, 0.2)
    model = TreatmentEffectRegressor(Zero(), propensity=0.5).calibrate(X, y0, treated)
    dist = model.predict_effect(X[treated], y=y0[treated], treatment=1)
    assert coverage(dist, 0.0) < 0.7
    assert coverage(dist.robust(4), 0.0) >= 0.88
