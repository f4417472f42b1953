import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from shiftcps import InsufficientCalibrationWarning, ShiftRegressor, WeightedConformalRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 2))
Y = X[:, 0] + RNG.normal(size=400)


def tilt(X):
    return np.exp(np.asarray(X)[:, 0] / 2)


class Zero:
    """Has nothing but predict, and answers with a column."""

    calls = 0

    def predict(self, X):
        self.calls += 1
        return np.zeros((len(X), 1))


@pytest.mark.once
@parametrize_with_checks([WeightedConformalRegressor(Ridge()), ShiftRegressor(Ridge())])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_symmetric_intervals_around_a_bare_model():
    model = WeightedConformalRegressor(Zero()).calibrate(["text"] * 9, range(1, 10))
    assert model.predict_interval(["text"], kind="symmetric").tolist() == [[-9, 9]]
    assert model.estimator.calls == 2
    model.calibrate([[0]] * 4, [1, 2, 3, 4], likelihood_ratios=[1, 1, 1, 5])
    intervals = model.predict_interval([[0]], 0.5, kind="symmetric", likelihood_ratios=[2])
    assert intervals.tolist() == [[-4, 4]]


def test_a_function_and_its_values_give_the_same_answer():
    by_function = WeightedConformalRegressor(Ridge(), ratio=tilt, random_state=0).fit(X, Y)
    by_row = WeightedConformalRegressor(Ridge(), random_state=0)
    by_row.fit(X, Y, likelihood_ratios=tilt(X))
    np.testing.assert_array_equal(
        by_function.predict_interval(X, 0.5),
        by_row.predict_interval(X, 0.5, likelihood_ratios=tilt(X)),
    )


def test_training_and_calibration_rows_are_apart():
    rows = np.arange(100.0)
    model = WeightedConformalRegressor(DummyRegressor(), random_state=0)
    model.fit(rows[:, None], rows, sample_weight=rows)
    held_out = model.predict_distribution([[0]]).atoms()[0][0].round()
    trained = np.setdiff1d(rows, held_out)
    assert len(held_out) == 25
    assert model.predict([[0]])[0] == pytest.approx(np.average(trained, weights=trained))


def test_a_frozen_model_calibrates_on_every_row():
    model = WeightedConformalRegressor(FrozenEstimator(Ridge().fit(X[:9], Y[:9]))).fit(X, Y)
    assert len(model.system_) == len(X)


def test_rows_match_by_position_in_any_container():
    def intervals(X, y):
        ridge = Ridge(fit_intercept=False, solver="cholesky")
        return WeightedConformalRegressor(ridge, random_state=0).fit(X, y).predict_interval(X)

    index = RNG.permutation(400)
    expected = intervals(X, Y)
    np.testing.assert_allclose(
        intervals(pd.DataFrame(X, index), pd.Series(Y, index[::-1])), expected
    )
    np.testing.assert_allclose(intervals(sparse.coo_array(X), Y.tolist()), expected)


def test_search_clone_and_pickle_around_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), Ridge())
    model = WeightedConformalRegressor(pipeline, ratio=tilt, random_state=0)
    search = GridSearchCV(model, {"estimator__ridge__alpha": [1e6, 1.0]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"estimator__ridge__alpha": 1.0}
    best = search.best_estimator_
    for copy in (pickle.loads(pickle.dumps(best)), clone(best).fit(X, Y)):
        np.testing.assert_array_equal(copy.predict_interval(X, 0.5), best.predict_interval(X, 0.5))


def test_no_test_rows():
    model = WeightedConformalRegressor(Ridge(), ratio=tilt).fit(X, Y)
    assert model.predict_interval(X[:0]).shape == (0, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.fit(X, Y[:-1]), "y has length 399"),
        (lambda m: m.fit(X, np.column_stack([Y, Y])[1:]), r"shape \(400, outputs\)"),
        (lambda m: m.fit(X[:, :1], -Y, likelihood_ratios=np.zeros(400)), "all zero"),
        (lambda m: m.fit(X, Y, likelihood_ratios=tilt(X), X_target=X), "give only one"),
        (lambda m: m.calibrate(X, np.where(Y > 2, np.nan, Y)), "y must be finite"),
        (lambda m: m.predict_interval(X, likelihood_ratios=1), "not given at calibration"),
        (lambda m: m.predict_interval(X, kind="wide"), "kind must be"),
        (lambda m: m.set_params(calibration=1.0).fit(X, Y), "calibration must be"),
        (lambda m: m.set_params(ratio=lambda X: -tilt(X)).fit(X, Y), "ratio.*position 0"),
    ],
)
def test_a_failed_call_changes_nothing(call, message):
    model = WeightedConformalRegressor(Ridge()).fit(X, Y)
    before = model.predict_interval(X)
    with pytest.raises(ValueError, match=message):
        call(model)
    np.testing.assert_array_equal(model.predict_interval(X), before)
    assert model.n_features_in_ == 2


def test_an_untrained_model_cannot_be_calibrated():
    model = WeightedConformalRegressor(Ridge())
    with pytest.raises(NotFittedError):
        model.calibrate(X, Y)
    with pytest.raises(NotFittedError):
        model.predict_interval(X)


@pytest.mark.parametrize("calibration", [0.25, "oob"])
@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_calibrating_on_the_rows_of_fit_leaves_the_training_rows_out(form, calibration):
    forest = RandomForestRegressor(20, random_state=0)
    model = WeightedConformalRegressor(forest, calibration=calibration, random_state=0)
    direct = clone(model).fit(form(X), Y, likelihood_ratios=tilt(X))
    moved = pickle.loads(pickle.dumps(model.fit(form(X), Y)))
    moved.calibrate(form(X), Y.tolist(), likelihood_ratios=tilt(X))
    np.testing.assert_array_equal(
        *(each.predict_interval(X, likelihood_ratios=1) for each in (moved, direct))
    )


def test_other_rows_with_the_same_labels_all_calibrate():
    model = WeightedConformalRegressor(Ridge(), random_state=0).fit(X, Y)
    assert len(model.calibrate(X + 1, Y).system_) == len(X)
    assert len(model.calibrate(X, Y).system_) == len(X) / 4


def test_a_class_in_place_of_a_model_is_named():
    with pytest.raises(ValueError, match=r"as in Ridge\(\)"):
        WeightedConformalRegressor(Ridge).fit(X, Y)


def test_the_fitted_parts_serve_the_same_intervals():
    model = WeightedConformalRegressor(Ridge(), difficulty="knn_labels", binning=2, random_state=0)
    assert model.fit(X, Y).ratio_ is None
    model.fit(X, Y, X_target=X + 0.5)
    y_hat, sigmas = model.estimator_.predict(X), model.difficulty_(X)
    served = model.system_.predict(
        y_hat,
        likelihood_ratios=model.ratio_(X),
        sigmas=sigmas,
        bins=model.binning_(X, y_hat, sigmas),
    )
    np.testing.assert_array_equal(served.interval(0.2), model.predict_interval(X, 0.2))


def test_one_row_is_answered_as_in_a_batch():
    model = WeightedConformalRegressor(DummyRegressor()).fit(X, Y, likelihood_ratios=tilt(X))
    batch = model.predict_interval(X[:2], likelihood_ratios=2)
    for ratio in (2, [2], np.array([2.0]), pd.Series([2.0])):
        assert model.predict_interval(X[:1], likelihood_ratios=ratio).tolist() == batch[:1].tolist()
    with pytest.warns(InsufficientCalibrationWarning, match="1 of 1 rows"):
        assert np.isinf(model.predict_interval(X[:1], likelihood_ratios=1e6)).all()
    with pytest.raises(ValueError, match="likelihood_ratios has length 2"):
        model.predict_interval(X[:1], likelihood_ratios=[1, 2])
