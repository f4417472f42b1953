import pickle

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import QuantileRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from shiftcps import QuantileSystem, WeightedConformalQuantileRegressor

RNG = np.random.default_rng(0)
X = RNG.uniform(1, 3, size=(240, 2))
Y = X[:, 0] + X[:, 1] * RNG.normal(size=240)
LEVELS = [0.1, 0.5, 0.9]


class Quantiles:
    calls = 0

    def predict(self, X):
        self.calls += 1
        return X[:, :1] + X[:, 1:] * [-1.3, 0, 1.3]


def linear(level=0.5):
    return QuantileRegressor(quantile=level, alpha=0)


@parametrize_with_checks([WeightedConformalQuantileRegressor(linear(), levels=[0.25, 0.75])])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("binning", [2, ("difficulty", 2)])
def test_it_is_the_system_built_by_hand_and_calls_the_model_once(binning):
    model = WeightedConformalQuantileRegressor(
        Quantiles(), levels=LEVELS, ratio=lambda X: X[:, 0], binning=binning
    ).calibrate(X, Y)
    intervals = model.predict_interval(X, 0.8)
    assert model.estimator.calls == 2
    cut, knots = X[:, int(binning != 2)], Quantiles().predict(X)
    extras = {"likelihood_ratios": X[:, 0], "bins": cut > np.median(cut)}
    expected = QuantileSystem(Y, knots, levels=LEVELS, **extras).predict(knots, **extras)
    np.testing.assert_array_equal(intervals, expected.interval(0.8))
    np.testing.assert_array_equal(model.predict(X), X[:, 0])
    assert model.evaluate(X, Y).crps == pytest.approx(expected.crps(Y).mean())
    assert model.predict_interval(X[:0]).shape == (0, 2)


@pytest.mark.parametrize(
    "base",
    [
        make_pipeline(StandardScaler(), linear()),
        GradientBoostingRegressor(loss="quantile", n_estimators=10, learning_rate=0.3),
        HistGradientBoostingRegressor(loss="quantile", max_iter=10, learning_rate=0.3),
        LGBMRegressor(
            objective="quantile", n_estimators=10, learning_rate=0.3, verbose=-1, n_jobs=1
        ),
    ],
)
def test_a_model_of_one_quantile_is_copied_for_each_level(base):
    model = WeightedConformalQuantileRegressor(base, random_state=0).fit(X, Y)
    assert model.levels_.tolist() == [0.05, 0.25, 0.5, 0.75, 0.95]
    below = [np.mean(each.predict(X) > Y) for each in model.estimator_]
    np.testing.assert_allclose(below, model.levels_, atol=0.1)


def test_a_list_in_any_order_matches_the_copies():
    copied = WeightedConformalQuantileRegressor(linear(), levels=LEVELS, random_state=0).fit(X, Y)
    listed = WeightedConformalQuantileRegressor([*map(linear, [0.9, 0.1, 0.5])], random_state=0)
    for model in (clone(listed).fit(X, Y), pickle.loads(pickle.dumps(copied))):
        np.testing.assert_array_equal(model.predict_interval(X), copied.predict_interval(X))
    frozen = WeightedConformalQuantileRegressor([*map(FrozenEstimator, copied.estimator_)])
    assert len(frozen.fit(X, Y).system_) == len(X)
    assert frozen.levels_.tolist() == LEVELS


def test_without_levels_predictions_are_samples():
    model = WeightedConformalQuantileRegressor(Quantiles()).calibrate(X, Y)
    np.testing.assert_allclose(model.levels_, [1 / 6, 1 / 2, 5 / 6])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"estimator": [linear()] * 2}, "has 2 models for levels"),
        ({"estimator": [], "levels": None}, "has 0 models"),
        ({"estimator": Ridge()}, "shape \\(rows, 3\\).*has shape \\(60, 1\\)"),
        ({"estimator": Quantiles()}, "no fit method"),
        ({"levels": [0.5, 0.5]}, "distinct"),
        ({"calibration": "oob"}, "not available"),
    ],
)
def test_a_failed_fit_changes_nothing(parameters, message):
    model = WeightedConformalQuantileRegressor(Quantiles(), levels=LEVELS).calibrate(X, Y)
    before = model.predict_interval(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X, Y)
    np.testing.assert_array_equal(model.predict_interval(X), before)
