"""`difficulty=`, `binning=` and `calibration="oob"` of the regressor."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from shiftcps import (
    InsufficientCalibrationWarning,
    NeighborDifficulty,
    PredictiveSystem,
    WeightedConformalRegressor,
)
from shiftcps.estimators.models.difficulty import BUILT_IN

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 2))
Y = X[:, 0] + np.exp(X[:, 1] / 2) * RNG.normal(size=400)


def tilt(X):
    return np.exp(X[:, 0] / 4)


def noise(X):
    return np.exp(X[:, 1] / 2)


def forest(trees=20, **options):
    return RandomForestRegressor(trees, random_state=0, **options)


class Counting:
    calls = 0

    def predict(self, X):
        self.calls += 1
        return X[:, :1]


@parametrize_with_checks(
    [
        WeightedConformalRegressor(Ridge(), difficulty=Ridge(), binning=2),
        WeightedConformalRegressor(forest(5), calibration="oob"),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_functions_give_the_system_built_by_hand():
    def side(X):
        return np.where(X[:, 0] > 0, "right", "left")

    model = WeightedConformalRegressor(Counting(), ratio=tilt, difficulty=noise, binning=side)
    extras = {"likelihood_ratios": tilt(X), "sigmas": noise(X), "bins": side(X)}
    expected = PredictiveSystem(Y - X[:, 0], **extras).predict(X[:, 0], **extras).interval(0.8)
    np.testing.assert_array_equal(model.calibrate(X, Y).predict_interval(X, 0.8), expected)
    assert model.predict_interval(X[:0]).shape == (0, 2)


@pytest.mark.parametrize("binning", [4, ("difficulty", 4)])
def test_equal_mass_bins_cost_no_second_call_of_the_model(binning):
    model = WeightedConformalRegressor(Counting(), difficulty=noise, binning=binning)
    assert (model.calibrate(X, Y).predict_distribution(X).test_mass == 1 / 101).all()
    assert model.estimator.calls == 2


def test_equal_predictions_make_one_bin():
    model = WeightedConformalRegressor(Counting(), binning=2)
    assert len(model.calibrate(np.full((4, 1), 7.0), [1, 2, 3, 4]).system_.bins) == 1


def test_small_and_unseen_bins_of_a_column():
    shops = pd.DataFrame({"shop": ["a"] * 99 + ["b"] * 3})
    zero = DummyRegressor(strategy="constant", constant=0).fit(shops, np.zeros(102))
    model = WeightedConformalRegressor(zero, binning="shop")
    model.calibrate(shops, [*range(1, 100), 101, 102, 103])
    with pytest.warns(InsufficientCalibrationWarning, match="2 of 3 rows.*bin 'c'"):
        intervals = model.predict_interval(pd.DataFrame({"shop": ["a", "b", "c"]}))
    assert intervals.tolist() == [[5, 95], [-np.inf, np.inf], [-np.inf, np.inf]]


@pytest.mark.parametrize("difficulty", [*BUILT_IN, KNeighborsRegressor(1)])
@pytest.mark.parametrize("trained", [False, True])
def test_calibration_labels_shape_neither_sigmas_nor_bins(difficulty, trained):
    base = FrozenEstimator(forest(5).fit(-X, -Y)) if trained else forest(5)
    seen = []

    def fitted(y, binning):
        return WeightedConformalRegressor(
            base, difficulty=difficulty, binning=binning, random_state=0
        ).fit(X, y)

    fitted(Y, lambda rows: seen.append(rows[:, 0]) or 0)
    calibrating = np.isin(X[:, 0], seen[-1])
    assert calibrating.sum() == (100 if not trained else 400 if difficulty == "ensemble" else 200)
    first, second = (fitted(y, ("difficulty", 3)) for y in (Y, Y + 50 * calibrating))
    np.testing.assert_array_equal(first.difficulty_(X), second.difficulty_(X))
    np.testing.assert_array_equal(*(each.fitted_.binning.rule for each in (first, second)))


def test_calibrating_again_keeps_the_trained_difficulty_and_uses_every_row():
    model = WeightedConformalRegressor(Ridge(), difficulty="knn_residuals").fit(X, Y)
    model = pickle.loads(pickle.dumps(model))
    sigmas = model.difficulty_(X)
    assert len(model.calibrate(-X, -Y).system_) == 400
    np.testing.assert_array_equal(model.difficulty_(X), sigmas)
    model.set_params(difficulty=noise).calibrate(-X, -Y)
    np.testing.assert_array_equal(model.difficulty_(X), noise(X))
    assert model.set_params(difficulty=None).calibrate(-X, -Y).difficulty_ is None


def test_a_trained_difficulty_beside_a_trained_model_is_used_as_it_is():
    difficulty = NeighborDifficulty().fit(-X, Y)
    model = WeightedConformalRegressor(Counting(), difficulty=difficulty).calibrate(X, Y)
    assert len(model.system_) == 400
    np.testing.assert_array_equal(model.difficulty_(X), difficulty.predict(X))


def test_out_of_bag_residuals_are_scikit_learn_s():
    model = WeightedConformalRegressor(forest(30, oob_score=True), calibration="oob")
    model.fit(X, Y, likelihood_ratios=tilt(X))
    expected = PredictiveSystem(Y - model.estimator_.oob_prediction_, likelihood_ratios=tilt(X))
    np.testing.assert_allclose(
        model.system_.interval_one(0, 0.8, 1), expected.interval_one(0, 0.8, 1)
    )


@pytest.mark.parametrize("difficulty", [None, "ensemble", noise])
def test_rows_that_every_tree_saw_do_not_calibrate(difficulty):
    model = WeightedConformalRegressor(
        forest(3), ratio=tilt, difficulty=difficulty, calibration="oob"
    ).fit(X, Y)
    in_every_bag = set.intersection(*map(set, model.estimator_.estimators_samples_))
    assert len(model.system_) == 400 - len(in_every_bag) < 400


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"calibration": "oob"}, "members train on samples.*Ridge"),
        ({"calibration": "oob", "estimator": forest(2, bootstrap=False)}, "bootstrap=True"),
        ({"calibration": "bag"}, "a number of rows, a splitter or 'oob'"),
        ({"difficulty": "hard"}, "difficulty must be one of"),
        ({"difficulty": lambda X: X[:, 0]}, "difficulty\\(X\\) must be finite and above zero"),
        ({"binning": ("difficulty", 2), "difficulty": None}, "needs a difficulty"),
    ],
)
def test_a_failed_fit_changes_nothing(parameters, message):
    model = WeightedConformalRegressor(Ridge(), difficulty=noise, binning=2).fit(X, Y)
    before = model.predict_interval(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X, -Y)
    np.testing.assert_array_equal(model.predict_interval(X), before)
