"""Empty, odd and bad input to the adapter."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

from shiftcps.crepes_weighted import base, extras

R = np.arange(1.0, 100)
X = R[:, None]
pytestmark = pytest.mark.usefixtures("_on_each_backend")


class Sampler:
    def predict(self, X):
        return np.asarray(X) + np.arange(3.0)


def test_no_rows_give_empty_results():
    plain, binned = (base.ConformalPredictiveSystem().fit(R, bins=bins) for bins in (None, 0))
    results, cpds = plain.predict([], y=[], lower_percentiles=[5, 10], return_cpds=True)
    assert (results.shape, cpds.shape) == ((0, 3), (0, 99, 2))
    assert binned.predict([], bins=[], return_cpds=True) == []
    assert base.ConformalRegressor().fit(R).predict([]).shape == (0, 2)
    classifier, none = base.ConformalClassifier().fit(R), np.empty((0, 3))
    assert classifier.predict_p(none).shape == classifier.predict_set(none).shape == (0, 3)
    steps = base.ConformalPredictiveSystemWithCDF().fit(R / 100)
    assert steps.predict(none, y=[], higher_percentiles=90).shape == (0, 2)
    sampler = base.WrapProbabilisticRegressor(Sampler()).calibrate(X, R)
    assert sampler.predict_cps(X[:0], return_cpds=True).shape == (0, 99, 2)
    assert extras.DifficultyEstimator().fit(X).apply(X[:0]).shape == (0,)
    assert extras.hinge(none, ["a", "b", "c"], []).shape == extras.binning([], [0, 1]).shape == (0,)


def test_frames_and_categories_give_the_same_answer_as_arrays():
    frame = pd.DataFrame({"x": R, "z": R % 7}, index=R[::-1])
    y = pd.Series(np.where(R % 3 == 0, "no", "yes"), index=frame.index, dtype="category")
    results = [
        (
            base.WrapClassifier(LogisticRegression().fit(rows, labels))
            .calibrate(rows, labels, class_cond=True, nc=extras.margin)
            .predict_p(rows, random_state=0),
            extras.DifficultyEstimator().fit(rows, y=values, scaler=True).apply(rows),
        )
        for rows, labels, values in ((frame, y, frame["z"]), (frame.to_numpy(), list(y), R % 7))
    ]
    for from_frame, from_array in zip(*results, strict=True):
        assert_allclose(from_frame, from_array)


def test_a_failed_calibration_changes_nothing():
    model = base.WrapRegressor(LinearRegression().fit(X, R / 2)).calibrate(X, R)
    before = copy.deepcopy(model).predict_int(X)
    with pytest.raises(ValueError, match="sigmas"):
        model.calibrate(X, R, sigmas=0 * R, cps=True)
    assert_array_equal(model.predict_int(X), before)


def fitted():
    return base.ConformalPredictiveSystem().fit(R)


def wrapped():
    return base.WrapRegressor(LinearRegression().fit(X, R))


def forest():
    return RandomForestRegressor(2, random_state=0).fit(X, R)


BAD = {
    "call fit first": lambda: base.ConformalRegressor().predict([0]),
    "ConformalClassifier is not fitted": lambda: base.ConformalClassifier().predict_p([[0]]),
    "DifficultyEstimator is not fitted": lambda: extras.DifficultyEstimator().apply(X),
    "call calibrate first": lambda: wrapped().evaluate(X, R),
    "cps=True": lambda: wrapped().calibrate(X, R).predict_cps(X, y=R),
    "oob_score=True": lambda: wrapped().calibrate(X, R, oob=True),
    "y has length 98": lambda: wrapped().calibrate(X, R[1:]),
    "Did you mean 0.95": lambda: wrapped().calibrate(X, R).predict_int(X, confidence=95),
    "position 1 is 101": lambda: fitted().predict([0], higher_percentiles=[50, 101]),
    "y_min must not exceed": lambda: fitted().predict([0], lower_percentiles=5, y_min=1, y_max=0),
    "no rows": lambda: fitted().evaluate([], []),
    "position 1 is 'c'": lambda: extras.hinge([[1, 0], [0, 1]], ["a", "b"], ["a", "c"]),
    "each of the 2 columns once": lambda: extras.margin([[1, 0]], ["a", "a"], ["a"]),
    "increasing boundaries": lambda: extras.binning(R, [3, 1]),
    "trained ensemble": lambda: extras.DifficultyEstimator().fit(learner=LinearRegression()),
    "left out by one": lambda: extras.DifficultyEstimator().fit(X, learner=forest(), oob=True),
    "unless fit had oob": lambda: extras.DifficultyEstimator().fit(X).apply(),
    r"shape \(rows, 1\)": lambda: extras.DifficultyEstimator().fit(X).apply([[1, 2]]),
    r"\(rows, samples\)": lambda: base.ConformalPredictiveSystemWithCDF().fit(R).predict(R),
}


@pytest.mark.parametrize(("message", "call"), BAD.items(), ids=list(BAD))
def test_bad_input_names_its_cause(message, call):
    with pytest.raises((ValueError, RuntimeError), match=message):
        call()
