import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, ndtr
from sklearn.linear_model import LogisticRegression, Ridge

from shiftcps import InsufficientCalibrationWarning, ShiftClassifier, ShiftRegressor

pytestmark = [
    pytest.mark.once,
    pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning"),
]


def draw(rows, seed, move=0.0):
    """The chance rises at both ends of the second column, which a linear model cannot learn."""
    rng = np.random.default_rng(seed)
    X = rng.normal([0, move], size=(rows, 2))
    chances = expit(2 * X[:, 0] + X[:, 1] ** 2 - 1.5)
    return X, rng.random(rows) < chances, chances


(X, Y, _), (TARGET, Y_TARGET, CHANCES) = draw(3000, 0), draw(3000, 1, 1.0)


@pytest.fixture(scope="module")
def model():
    return ShiftClassifier(LogisticRegression(), random_state=0).fit(X, Y, X_target=TARGET)


def test_probabilities_are_calibrated_for_the_target(model):
    own, calibrated = (each.predict_proba(TARGET)[:, 1] for each in (model.estimator_, model))
    # The source's labels, under the true ratio, are all that can be known of the target's rate.
    rate = CHANCES.mean() + np.average(Y - draw(3000, 0)[2], weights=np.exp(X[:, 1]))
    assert abs(calibrated.mean() - rate) < 0.01 < 0.08 < abs(own.mean() - rate)
    assert np.square(calibrated - CHANCES).mean() < np.square(own - CHANCES).mean() / 5
    assert_array_equal(model.predict(TARGET), calibrated > 0.5)


def test_the_rules_hold_on_the_target(model):
    assert model.evaluate(TARGET, Y_TARGET).coverage == pytest.approx(0.9, abs=0.025)
    assert 0.9 < model.predict_set(TARGET, delta=0.05)[np.arange(3000), Y_TARGET * 1].mean() < 0.98
    missed = ~model.flag(TARGET, miss_rate=0.1)
    assert np.average(missed, weights=CHANCES) == pytest.approx(0.1, abs=0.025)
    assert 0.7 < CHANCES[model.flag(TARGET, precision=0.7)].mean() < 0.85
    score = model.estimate_score(TARGET, confidence=0.999)
    assert score.low < model.score(TARGET, Y_TARGET) < score.high < score.low + 0.1


def test_the_cap_on_the_weights_does_not_reach_the_miss_rate():
    def missed(seed):
        rng = np.random.default_rng(seed)
        X, target = (rng.normal([0, move], size=(1500, 2)) for move in (0, 1.5))
        own, chances = (ndtr(2 * (x[:, 0] - x[:, 1]) / np.exp(x[:, 1] / 2)) for x in (X, target))
        model = ShiftClassifier(LogisticRegression(), cv=2, ratio=tilt, random_state=0)
        flags = model.fit(X, rng.random(1500) < own).flag(target, miss_rate=0.1)
        return np.average(~flags, weights=chances)

    def tilt(X):
        return np.exp(1.5 * X[:, 1])

    assert 0.03 < np.mean([missed(seed) for seed in range(10)]) < 0.115


def test_a_saved_one_answers_alike_on_either_backend(model, monkeypatch):
    expected, loaded = model.predict_proba(TARGET), pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.flag(TARGET, precision=0.7), model.flag(TARGET, precision=0.7))
    assert loaded.flag(TARGET[:0], miss_rate=0.1).shape == (0,)
    monkeypatch.setattr("shiftcps._engine.backend", lambda: "numpy")
    assert_allclose(loaded.predict_proba(TARGET), expected, rtol=1e-9)


def test_only_a_column_that_matters_costs_the_answer():
    def frame(X, day):
        return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "day": day + np.arange(len(X)) % 50})

    model = ShiftClassifier(LogisticRegression(), random_state=0)
    model.fit(frame(X, 0), Y, X_target=(later := frame(TARGET, 5000)))
    assert list(model.fitted_.left_out) == ["day"]
    assert model.evaluate(later, Y_TARGET).coverage == pytest.approx(0.9, abs=0.025)
    assert model.predict_set(later[later.b < 3]).mean() < 0.7
    with pytest.warns(InsufficientCalibrationWarning):
        assert model.predict_set(later[:5].assign(a=50.0)).all()


def test_a_forest_does_not_learn_a_groups_class_from_its_other_rows():
    rng, groups = np.random.default_rng(0), np.arange(150).repeat(10)
    rows, y = X[groups] + 1e-3 * rng.normal(size=(1500, 2)), rng.random(150)[groups] < 0.5
    model = ShiftClassifier(LogisticRegression(), random_state=0)
    assert model.fit(rows, y, groups=groups).predict_proba(X[200:])[:, 1].std() < 0.1
    assert model.fit(rows, y).predict_proba(X[200:])[:, 1].std() > 0.2


def test_the_default_model_takes_any_table_and_several_labels():
    table = pd.DataFrame({"a": X[:400, 0], "zone": np.where(X[:400, 1] > 0, "north", None)})
    labels = np.column_stack([table.a > 0, table.zone.isna()])
    model = ShiftClassifier(cv=2, random_state=0).fit(table, labels)
    assert np.mean(model.predict(table) == labels) > 0.98
    assert np.mean(model.flag(table, miss_rate=0.1)[labels]) > 0.85


def test_the_regressor_selects_and_estimates():
    rng = np.random.default_rng(0)
    y, y_target = (x[:, 0] + np.exp(x[:, 1] / 2) * rng.normal(size=3000) for x in (X, TARGET))
    model = ShiftRegressor(Ridge(), random_state=0).fit(X, y, X_target=TARGET)
    chosen = y_target[model.select(TARGET, above=0, fdr=0.2)]
    assert len(chosen) > 200
    assert np.mean(chosen <= 0) < 0.25
    low, high = model.predict_interval(TARGET[TARGET[:, 1] < 3], delta=0.1).T
    inside = (low <= y_target[TARGET[:, 1] < 3]) & (y_target[TARGET[:, 1] < 3] <= high)
    assert 0.88 < inside.mean() < 0.95
    crps = model.predict_distribution(TARGET).quiet().crps(y_target).mean()
    for metric, truth in {
        "mae": np.abs(y_target - model.predict(TARGET)).mean(),
        "crps": crps,
    }.items():
        score = model.estimate_score(TARGET, metric, confidence=0.999)
        assert score.source < score.low < truth < score.high
