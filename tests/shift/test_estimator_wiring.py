"""From unlabelled target rows to intervals and a report, through an estimator."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression

from shiftcps import (
    CrossConformalRegressor,
    LikelihoodRatioEstimator,
    NoOverlapWarning,
    WeightedConformalRegressor,
)

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")

ZERO = DummyRegressor(strategy="constant", constant=0).fit([[0]], [0])
X, NOISE = np.random.default_rng(0).normal(size=(2, 600, 2))
Y = np.random.default_rng(1).normal(size=600)
TARGET = NOISE + np.array([0.8, 0])


def true_ratio(X, move=0.8):
    return 7 * np.exp(move * X[:, 0])


def calibrated(ratio=None, X=X, **shift):
    model = WeightedConformalRegressor(ZERO, ratio=ratio, random_state=0)
    return model.calibrate(X, np.resize(Y, len(X)), **shift)


@pytest.mark.parametrize(
    ("mix", "noise"),
    [
        (np.diag([1.4, 1.4]), lambda X: 0.2 + (X**2).sum(axis=1)),
        (np.array([[1, 0.8], [0, 0.6]]), lambda X: np.exp(X[:, 0] * X[:, 1])),
    ],
    ids=["variance", "correlation"],
)
def test_a_learnt_ratio_restores_coverage(mix, noise):
    covered = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        source, target = rng.normal(size=(500, 2)), rng.normal(size=(400, 2)) @ mix
        y, y_target = (noise(rows) * rng.normal(size=len(rows)) for rows in (source, target))
        model = WeightedConformalRegressor(ZERO, random_state=seed)
        for X_target in (None, target):
            low, high = model.calibrate(source, y, X_target=X_target).predict_interval(target).T
            covered.append(np.mean((low <= y_target) & (y_target <= high)))
    assert np.mean(covered[::2]) < 0.84
    assert 0.875 < np.mean(covered[1::2]) < 0.94


@pytest.mark.parametrize("method", ["fit", "calibrate"])
def test_no_overlap_warns_once_at_the_callers_line(method):
    model = WeightedConformalRegressor(ZERO, random_state=0)
    with pytest.warns(NoOverlapWarning) as caught:
        getattr(model, method)(X, Y, X_target=NOISE + 9)
    assert [warning.filename for warning in caught] == [__file__]
    assert np.isinf(model.predict_interval(NOISE + 9)).all()


def test_a_target_with_other_columns_is_refused_before_training():
    class Untrainable(DummyRegressor):
        def fit(self, X, y):
            pytest.fail("the model was trained")

    source = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match=r"X_target .* unexpected \['y'\]"):
        WeightedConformalRegressor(Untrainable()).fit(source, Y, X_target=source.assign(y=Y))


def test_a_new_category_gets_an_unbounded_interval_and_other_rows_do_not():
    source = pd.DataFrame({"x": X[:, 0], "kind": ["a", "b"] * 300})
    target = pd.DataFrame({"x": NOISE[:, 0], "kind": ["new"] * 40 + ["a", "b"] * 280})
    model = calibrated(X=source, X_target=target)
    np.testing.assert_array_equal(
        np.isinf(model.predict_interval(target)[:, 1]), target.kind == "new"
    )
    assert model.diagnose(target).verdict == "weak"


@pytest.mark.parametrize(
    "shift",
    [{"X_target": NOISE + np.array([1.8, 0])}, {"ratio": partial(true_ratio, move=1.8)}],
    ids=["learnt", "known"],
)
def test_the_report_describes_the_intervals(shift):
    model, target = calibrated(**shift), NOISE + np.array([1.8, 0])
    report = pickle.loads(pickle.dumps(model)).diagnose(target)
    assert report.effective_sample_size == pytest.approx(model.system_.effective_sample_size)
    for confidence in (0.8, 0.95):
        infinite = np.isinf(model.predict_interval(target, confidence)[:, 1]).mean()
        assert report.unbounded_share(confidence) == infinite > 0


@pytest.mark.parametrize(
    "shift",
    [{"X_target": TARGET}, {"ratio": true_ratio}, {"likelihood_ratios": true_ratio(X)}],
    ids=["learnt", "known", "per row"],
)
def test_every_way_of_giving_the_shift_can_be_diagnosed(shift):
    model = calibrated(**shift)
    report = model.diagnose(TARGET)
    assert (report.verdict, report.balance[0].feature) == ("ok", "x0")
    assert report.domain_auc == pytest.approx(0.71, abs=0.04)
    relative = np.median(report.target_ratios) / report.calibration_ratios.mean()
    assert relative == pytest.approx(np.exp(0.32), rel=0.25)
    assert model.diagnose(NOISE - np.array([0.8, 0])).verdict == "weak"
    assert model.diagnose(NOISE + np.array([0, 9])).verdict == "no overlap"
    with pytest.raises(ValueError, match="X_target has 3 features"):
        model.diagnose(np.ones((50, 3)))
    with pytest.raises(ValueError, match="X_target"):
        model.diagnose(TARGET[:0])


def test_the_targets_own_ratios_can_be_given():
    model = calibrated(likelihood_ratios=true_ratio(X))
    report = model.diagnose(TARGET, likelihood_ratios=true_ratio(TARGET))
    np.testing.assert_array_equal(report.target_ratios, true_ratio(TARGET))
    with pytest.raises(ValueError, match="conflicts"):
        calibrated(X_target=TARGET).diagnose(TARGET, likelihood_ratios=1)


def test_an_unweighted_estimator_is_told_whether_to_weight():
    rows = X.copy()
    model = calibrated(X=rows)
    rows += 100
    assert model.diagnose(NOISE).verdict == "ok"
    report = model.diagnose(TARGET)
    assert report.verdict == "weak"
    assert "not weighted" in report.findings[0]
    assert model.diagnose(NOISE + 9).verdict == "no overlap"


def test_a_large_calibration_set_is_diagnosed_from_a_sample_of_it():
    rows = np.sort(np.random.default_rng(2).normal(size=(20_000, 1)), axis=0)
    exact = calibrated(true_ratio, rows).diagnose(TARGET[:, :1])
    assert (exact.verdict, len(exact.calibration_ratios)) == ("ok", 20_000)
    estimated = calibrated(X=rows).diagnose(TARGET[:, :1])
    assert estimated.effective_sample_size == pytest.approx(exact.effective_sample_size, rel=0.3)


def test_rows_that_cannot_be_compared_are_judged_by_their_known_ratio():
    codes = [f"{'x' * (row % 5)}{row}" for row in range(200)]
    target = [code + "yy" for code in codes]
    assert calibrated(lambda X: list(map(len, X)), codes).diagnose(target).domain_auc > 0.6
    with pytest.raises(ValueError, match="only identifiers"):
        calibrated(X=codes).diagnose(target)


def test_clipping_shapes_the_intervals_but_not_the_report():
    target = NOISE + np.array([1.8, 0])
    free = calibrated(X_target=target)
    clipped = calibrated(LikelihoodRatioEstimator(clip=3), X_target=target)
    assert np.isfinite(clipped.predict_interval(target)).all()
    assert clipped.diagnose(target).unbounded_share() == free.diagnose(target).unbounded_share() > 0


def test_a_fitted_ratio_is_used_as_it_stands():
    ratio = LikelihoodRatioEstimator(random_state=0).fit(X, TARGET)
    expected = calibrated(X_target=TARGET).predict_interval(TARGET)
    models = calibrated(ratio), calibrated(clone(FrozenEstimator(ratio)))
    ratio.fit(X, NOISE)
    for model in models:
        np.testing.assert_array_equal(model.predict_interval(TARGET), expected)


@pytest.mark.parametrize(
    ("ratio", "shift", "message"),
    [
        (LikelihoodRatioEstimator(), {}, "needs X_target"),
        (LogisticRegression(), {"X_target": TARGET}, r"LikelihoodRatioEstimator\(classifier\)"),
        (true_ratio, {"X_target": TARGET}, "only one"),
        (None, {"X_target": TARGET[:4]}, "X_target has too few rows"),
    ],
)
def test_a_shift_that_cannot_be_used_is_refused(ratio, shift, message):
    with pytest.raises(ValueError, match=message):
        calibrated(ratio, **shift)


@pytest.mark.parametrize(
    "model",
    [
        WeightedConformalRegressor(LinearRegression(), binning=5),
        CrossConformalRegressor(LinearRegression(), cv=25, aggregation="average"),
    ],
)
def test_the_report_counts_intervals_that_bins_or_folds_leave_unbounded(model):
    X, X_target = np.random.default_rng(0).normal([[[0]], [[0.5]]], size=(2, 600, 2))
    model.set_params(random_state=0).fit(X, X[:, 0] + X[:, 1] ** 2, X_target=X_target)
    report = model.diagnose(X_target)
    assert report.verdict == "weak"
    for confidence in (0.8, 0.9):
        unbounded = np.isinf(model.predict_interval(X_target, confidence)).any(axis=1)
        assert report.unbounded_share(confidence) == unbounded.mean() > 0
