"""The same data in another form, changed state, and a hurried user's slips."""

import sys
import threading

import dask.dataframe as dd
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge

from shiftcps import (
    KernelRidgePredictionMachine,
    LeastSquaresPredictionMachine,
    NeighborDifficulty,
    PredictiveSystem,
    WeightedConformalClassifier,
    WeightedConformalRegressor,
)

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
RNG = np.random.default_rng(0)
X = RNG.normal(size=(1000, 2))
Y = 3 * X[:, 0] + RNG.normal(size=1000)
FRAME = pd.DataFrame(X, columns=["a", "b c"])
TARGET = pd.DataFrame(RNG.normal([0.6, 0], size=(500, 2)), columns=FRAME.columns)
LIGHT = {"n_estimators": 10, "verbose": -1, "n_jobs": 1}


def flipped(frame):
    return frame.iloc[:, ::-1]


def test_a_model_trained_elsewhere_gets_the_columns_in_its_own_order():
    trained = lightgbm.LGBMRegressor(**LIGHT).fit(FRAME[:500], Y[:500])
    for each in (trained, trained.booster_):
        model = WeightedConformalRegressor(each).calibrate(flipped(FRAME[500:]), Y[500:])
        for frame in (TARGET, flipped(TARGET)):
            np.testing.assert_array_equal(model.predict(frame), trained.predict(TARGET))


def test_label_shift_matches_columns_by_name():
    model = WeightedConformalClassifier(
        lightgbm.LGBMClassifier(**LIGHT), shift="label", random_state=0
    )
    found = [
        model.fit(FRAME, Y > 0, X_target=each).class_ratios_ for each in (TARGET, flipped(TARGET))
    ]
    np.testing.assert_array_equal(*found)


def test_a_dask_target_is_matched_by_name():
    model = WeightedConformalRegressor(Ridge(), random_state=0)
    found = [
        model.fit(FRAME, Y, X_target=each).predict_interval(TARGET)
        for each in (TARGET, dd.from_pandas(flipped(TARGET), 3))
    ]
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: WeightedConformalRegressor(Ridge()).fit(dd.from_pandas(FRAME, 2), Y), "^X is"),
        (
            lambda: WeightedConformalRegressor(Ridge()).fit(FRAME, dd.from_pandas(FRAME, 2).a),
            "^y is",
        ),
        (lambda: PredictiveSystem(pl.LazyFrame({"r": Y})), "^residuals is"),
        (lambda: LeastSquaresPredictionMachine().fit(np.ma.masked_greater(X, 2), Y), "X.*mask"),
        (
            lambda: LeastSquaresPredictionMachine().fit(X, Y).predict(np.ma.masked_greater(X, 2)),
            "X.*mask",
        ),
        (lambda: WeightedConformalRegressor(Ridge()).fit(np.ma.masked_greater(X, 2), Y), "X.*mask"),
        (
            lambda: WeightedConformalRegressor(FrozenEstimator(Ridge().fit(X, Y))).fit(
                X, Y, X_targt=X
            ),
            "X_targt",
        ),
        (lambda: LeastSquaresPredictionMachine().fit(X, Y, X_targt=X), "X_targt"),
        (lambda: WeightedConformalRegressor(Ridge()).fit(X, Y, x_target=X), "mean X_target"),
        (lambda: LeastSquaresPredictionMachine().fit(X, Y, verbose=1), "no model"),
        (lambda: LeastSquaresPredictionMachine().fit(X, Y, fit_params={}), "no model"),
        (
            lambda: WeightedConformalRegressor(Ridge(), ratio=lambda x: np.exp(x[0] @ [1, 0])).fit(
                X, Y
            ),
            "all the rows at once",
        ),
        (
            lambda: WeightedConformalRegressor(Ridge(), difficulty=lambda x: abs(x[0, 0])).fit(
                X, Y
            ),
            "all the rows at once",
        ),
        (
            lambda: WeightedConformalRegressor(Ridge(), binning=lambda x: x[0, 0] > 0).fit(X, Y),
            "all the rows at once",
        ),
        (
            lambda: WeightedConformalRegressor(
                Ridge(), ratio=lambda x: x[:, 0] ** 2 / (x[:, 0] ** 2).sum()
            ).fit(X, Y),
            "different batches",
        ),
        (lambda: NeighborDifficulty().fit([{"a": each} for each in Y], Y), "records"),
        (lambda: LeastSquaresPredictionMachine(0.0).fit(X * 1e-320, Y), "X.*scale"),
    ],
)
def test_slips_are_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("renamed", ["C", "c ", "high"])
def test_a_class_under_another_name_is_refused(renamed):
    y = np.array(["a", "b", "c"])[np.digitize(Y, [-2, 2])]
    model = WeightedConformalClassifier(LogisticRegression().fit(X, y))
    with pytest.raises(ValueError, match=f"'{renamed}'.*seems to be its 'c'"):
        model.calibrate(X, np.where(y == "c", renamed, y))


def test_missing_values_are_a_bin_and_several_columns_make_bins():
    frame = FRAME.assign(zone=np.where(X[:, 1] > 0, 1.0, np.nan), side=X[:, 0] > 0)
    model = WeightedConformalRegressor(
        lightgbm.LGBMRegressor(**LIGHT), binning="zone", random_state=0
    )
    assert len(model.fit(frame, Y).system_.bins) == 2
    assert np.isfinite(model.predict_interval(frame)).all()
    assert len(model.set_params(binning=["zone", "side"]).fit(frame, Y).system_.bins) == 4


class Holder:
    def __init__(self, model):
        self.model = model

    def predict(self, X):
        return self.model.predict(X)


@pytest.mark.parametrize("wrap", [lambda model: model, FrozenEstimator, Holder])
def test_training_the_user_s_models_again_changes_nothing(wrap):
    ridge, difficulty = Ridge().fit(X, Y), Ridge().fit(X, 9 + X[:, 1])
    model = WeightedConformalRegressor(wrap(ridge), difficulty=wrap(difficulty)).calibrate(X, Y)
    before = model.predict_interval(X)
    ridge.fit(X, Y + 5), difficulty.fit(X, 1 + 0 * Y)
    np.testing.assert_array_equal(model.predict_interval(X), before)


def test_threads_see_one_state_or_the_other():
    model = WeightedConformalRegressor(Ridge().fit(X, Y), binning=2)
    states = [(X[:500], Y[:500]), (X[500:] + 1, 9 * Y[500:])]
    expected = [model.calibrate(*state).predict_interval(X[:40]).tolist() for state in states]
    answers, done = [], threading.Event()

    def ask():
        while not done.is_set():
            answers.append(model.predict_interval(X[:40]).tolist())

    interval, threads = sys.getswitchinterval(), [threading.Thread(target=ask) for _ in range(2)]
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for turn in range(60):
            model.calibrate(*states[turn % 2])
    finally:
        done.set()
        sys.setswitchinterval(interval)
        for thread in threads:
            thread.join()
    assert answers
    assert all(answer in expected for answer in answers)


def test_a_seed_gives_each_row_its_own_smoothing_in_any_batch():
    y = RNG.integers(2, size=1000)
    blind = LogisticRegression(C=1e-300).fit(0 * X, np.arange(1000) % 2)
    model = WeightedConformalClassifier(blind).calibrate(X[:500], y[:500])
    alone = np.vstack(
        [model.predict_set(row[None], smoothing=True, random_state=3) for row in X[500:]]
    )
    assert alone[np.arange(500), y[500:]].mean() == pytest.approx(0.9, abs=0.04)
    np.testing.assert_array_equal(alone, model.predict_set(X[500:], smoothing=True, random_state=3))


def test_the_report_counts_sets_that_bins_leave_full():
    model = WeightedConformalClassifier(LogisticRegression(), binning=60, random_state=0)
    report = model.fit(X, Y > 0).diagnose(X)
    assert report.verdict == "weak"
    assert report.unbounded_share() == pytest.approx(model.predict_set(X).all(axis=1).mean())


@pytest.mark.parametrize("machine", [LeastSquaresPredictionMachine, KernelRidgePredictionMachine])
@pytest.mark.parametrize("scale", [1e300, 1e-300])
def test_the_machines_deviation_at_any_scale(machine, scale):
    plain, scaled = (
        machine().fit(X[:99], Y[:99] * each).predict_distribution(X[:3]).std()
        for each in (1, scale)
    )
    np.testing.assert_allclose(scaled, plain * scale, rtol=1e-6)
