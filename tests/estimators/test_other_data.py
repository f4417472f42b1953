"""Labelled target rows, survey weights and several outputs, each beside a control that fails."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.multioutput import MultiOutputRegressor

from shiftcps import (
    CrossConformalRegressor,
    LeastSquaresPredictionMachine,
    WeightedConformalQuantileRegressor,
    WeightedConformalRegressor,
)

pytestmark = [
    pytest.mark.once,
    pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning"),
    pytest.mark.filterwarnings("ignore::shiftcps.NoOverlapWarning"),
]


class Zero:
    def predict(self, X):
        return np.zeros(len(X))


def noisy(rng, rows, mean=0.0):
    X = rng.normal(mean, size=(rows, 1))
    return X, np.exp(X[:, 0] / 2) * rng.normal(size=rows)


def inside(bounds, y):
    return (bounds[..., 0] <= y) & (y <= bounds[..., 1])


@pytest.mark.parametrize(("mean", "known"), [(2.0, True), (2.0, False), (9.0, False)])
def test_a_few_target_labels_give_finite_intervals_that_cover(mean, known):
    rng, found = np.random.default_rng(0), []
    ratio = (lambda X: np.exp(mean * X[:, 0])) if known else None
    for _ in range(300 if known else 60):
        (X, y), (target, y_target) = noisy(rng, 200), noisy(rng, 200, mean)
        model = WeightedConformalRegressor(Zero(), ratio=ratio, random_state=0)
        labels = np.where(np.arange(200) < 20, y_target, np.nan)
        pooled = model.calibrate(X, y, X_target=target, y_target=labels).predict_interval(
            target[20:]
        )
        plain = WeightedConformalRegressor(Zero()).calibrate(X, y).predict_interval(target[20:])
        assert np.isfinite(pooled).all()
        found.append([inside(each, y_target[20:]).mean() for each in (pooled, plain)])
    pooled, plain = np.mean(found, axis=0)
    assert 0.88 < pooled < 0.94
    assert plain < 0.65


def test_target_labels_in_any_form():
    (X, y), (target, y_target) = (
        noisy(np.random.default_rng(0), 200),
        noisy(np.random.default_rng(1), 50, 1),
    )
    labels = np.where(np.arange(50) % 2, y_target, np.nan)
    found = [
        WeightedConformalRegressor(Zero(), random_state=0)
        .calibrate(X, y, X_target=target, y_target=each)
        .predict_interval(target)
        for each in (
            labels,
            pd.Series(labels, dtype="Float64"),
            np.ma.masked_invalid(labels),
            [None if np.isnan(v) else v for v in labels],
        )
    ]
    np.testing.assert_array_equal(found[1:], found[:1] * 3)
    with pytest.raises(ValueError, match="y_target has length 20"):
        WeightedConformalRegressor(Zero()).calibrate(X, y, X_target=target, y_target=labels[:20])


@pytest.mark.parametrize("side", ["source", "target", "both"])
def test_survey_weights_reach_the_population_that_the_samples_stand_for(side):
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        # Both populations have mean one. A surveyed side is sampled around zero instead.
        means = 0.0 if side != "target" else 0.5, 0.0 if side != "source" else 1.0
        (X, y), (target, _) = noisy(rng, 1000, means[0]), noisy(rng, 500, means[1])
        weights = {"source_weight": np.exp(X[:, 0]), "target_weight": np.exp(target[:, 0])}
        weights = weights if side == "both" else {f"{side}_weight": weights[f"{side}_weight"]}
        X_target, (new, y_new) = None if side == "source" else target, noisy(rng, 1000, 1.0)
        model = WeightedConformalRegressor(Zero(), random_state=0)
        found.append(
            [
                inside(
                    model.calibrate(X, y, X_target=X_target, **each).predict_interval(new), y_new
                ).mean()
                for each in (weights, {})
            ]
        )
    weighted, ignored = np.mean(found, axis=0)
    assert weighted == pytest.approx(0.9, abs=0.02)
    assert ignored < 0.82


def horizons(rng, rows, mean=0.0):
    X = rng.normal(mean, size=(rows, 1))
    steps = np.exp(X / 2) * rng.normal(size=(rows, 3))
    return X, X + steps.cumsum(axis=1) * [1, 10, 100]


def tilt(X):
    return np.exp(0.7 * X[:, 0])


SEVERAL = {
    "split": WeightedConformalRegressor(LinearRegression()),
    "difficulty": WeightedConformalRegressor(
        LinearRegression(), difficulty="knn_residuals", binning=2
    ),
    "together": WeightedConformalRegressor(MultiOutputRegressor(LinearRegression())),
    "cross": CrossConformalRegressor(LinearRegression(), cv=3),
}


@pytest.mark.parametrize("name", SEVERAL)
def test_a_box_covers_all_outputs_together(name):
    rng, model, found = (
        np.random.default_rng(0),
        SEVERAL[name].set_params(ratio=tilt, random_state=0),
        [],
    )
    for _ in range(12):
        (X, Y), (new, Y_new) = horizons(rng, 2000), horizons(rng, 500, 0.7)
        apart = np.stack(
            [each.interval(0.9) for each in model.fit(X, Y).predict_distribution(new)], 1
        )
        box, alone = inside(model.predict_interval(new), Y_new), inside(apart, Y_new)
        found.append(
            [
                box.all(axis=1).mean(),
                alone.all(axis=1).mean(),
                *alone.mean(axis=0),
                *box.mean(axis=0),
            ]
        )
    joint, separate, *each = np.mean(found, axis=0)
    assert 0.88 < joint < 0.93
    assert separate < 0.85
    np.testing.assert_allclose(each[:3], 0.905, atol=0.025)
    assert max(each[3:]) < 0.98  # no output's side is far wider than it need be


def test_a_box_without_the_weights_misses():
    rng = np.random.default_rng(0)
    (X, Y), (new, Y_new) = horizons(rng, 4000), horizons(rng, 2000, 0.7)
    model = WeightedConformalRegressor(LinearRegression(), random_state=0).fit(X, Y)
    assert inside(model.predict_interval(new), Y_new).all(axis=1).mean() < 0.83


@pytest.mark.parametrize(
    "model",
    [
        WeightedConformalRegressor(HistGradientBoostingRegressor(max_iter=3), y_min=-1e4),
        WeightedConformalQuantileRegressor(QuantileRegressor(alpha=0), levels=[0.1, 0.9]),
        CrossConformalRegressor(LinearRegression(), cv=2, difficulty=tilt),
    ],
)
def test_each_output_is_as_if_fitted_alone(model):
    rng = np.random.default_rng(0)
    (X, Y), (new, Y_new) = horizons(rng, 400), horizons(rng, 100, 0.3)
    labels = np.where(np.arange(100)[:, None] < 25, Y_new, np.nan)
    model.set_params(random_state=0)
    expected = model.fit(X, Y[:, 1], X_target=new, y_target=labels[:, 1]).predict_interval(new)
    model.fit(X, pd.DataFrame(Y)).calibrate(X, Y)
    loaded = pickle.loads(pickle.dumps(model.retarget(new, y_target=labels)))
    np.testing.assert_allclose(loaded.predict_distribution(new)[1].interval(0.9), expected)
    assert loaded.predict(new).shape == (100, 3)
    boxes = loaded.predict_interval(new, [0.5, 0.8])
    np.testing.assert_array_equal(boxes[:, 1], loaded.predict_interval(new, 0.8))
    assert [result.rows for result in loaded.evaluate(new, Y_new)] == [100] * 3
    assert loaded.diagnose(new).unbounded_share() == 0
    assert Y[0, 0].tobytes() not in pickle.dumps(loaded)


class Trajectory:
    calls = 0

    def predict(self, X):
        self.calls += 1
        return X * [1, 1, 1]


def test_a_trained_model_of_all_outputs_is_called_once():
    X, Y = horizons(np.random.default_rng(0), 400)
    model = WeightedConformalRegressor(Trajectory(), random_state=0).calibrate(X, Y)
    for ask in (model.predict, model.predict_interval, model.predict_distribution):
        before = model.estimator.calls
        ask(X)
        assert model.estimator.calls == before + 1
    with pytest.raises(ValueError, match=r"must have shape \(400, 2\)"):
        model.calibrate(X, Y[:, :2])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LeastSquaresPredictionMachine(), "one value for each row"),
        (WeightedConformalRegressor(LinearRegression(), calibration="oob"), "for one output"),
        (
            WeightedConformalQuantileRegressor(FrozenEstimator(LinearRegression())),
            "one number for each",
        ),
    ],
)
def test_what_cannot_take_several_outputs_says_so(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*horizons(np.random.default_rng(0), 40))
