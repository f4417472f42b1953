"""Flags, selections, ``delta=`` and label-free scores, through the estimators."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse, stats
from scipy.special import expit
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multioutput import MultiOutputClassifier

import shiftcps
from shiftcps import InsufficientCalibrationWarning, NoOverlapWarning
from shiftcps import WeightedConformalClassifier as Classifier
from shiftcps import WeightedConformalRegressor as Regressor

pytestmark = pytest.mark.once
quietly = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")


def draw(rows, seed, move=0.0):
    """The second column moves in the target, and makes the label lower and noisier."""
    rng = np.random.default_rng(seed)
    X = rng.normal([0, move], size=(rows, 2))
    return X, X[:, 0] - X[:, 1] / 2 + np.exp(X[:, 1] / 2) * rng.normal(size=rows) / 2


def tilt(X):
    return np.exp(0.7 * X[:, 1])


class First(BaseEstimator):
    """Sees only the first column, as a prediction or as quantiles around it."""

    def __init__(self, offsets=0.0):
        self.offsets = offsets

    def fit(self, X, y):
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X):
        return np.add.outer(X[:, 0], self.offsets)


class Logistic(First):
    classes_ = np.array([False, True])

    def predict_proba(self, X):
        return expit(np.outer(X[:, 0], [-2, 2]))

    def predict(self, X):
        return X[:, 0] > 0


(X, Y), (TARGET, Y_TARGET) = draw(4000, 0), draw(4000, 1, 0.7)


def inside(bounds, y=Y_TARGET):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


def test_without_weights_each_is_the_standard_rule():
    regressor = Regressor(First()).calibrate(X, Y)
    classifier = Classifier(Logistic()).calibrate(X, Y > 0)
    p = (1 + (X[Y <= 0.5, 0] >= TARGET[:, :1]).sum(axis=1)) / (len(X) + 1)
    assert_array_equal(
        regressor.select(TARGET, above=0.5, fdr=0.2), stats.false_discovery_control(p) <= 0.2
    )
    mirrored = Regressor(First()).calibrate(-X, -Y).select(-TARGET, below=-0.5, fdr=0.2)
    assert_array_equal(mirrored, regressor.select(TARGET, above=0.5, fdr=0.2))
    positives = np.sort(X[Y > 0, 0])
    cut = positives[(len(positives) + 1) // 10 - 1]
    assert_array_equal(classifier.flag(TARGET, miss_rate=0.1), TARGET[:, 0] >= cut)
    rank = int(stats.binom.ppf(0.95, len(X), 0.9))
    half = np.sort(np.abs(Y - X[:, 0]))[rank]
    found = regressor.predict_interval(TARGET, 0.9, delta=0.05, kind="symmetric")
    np.testing.assert_allclose(found, TARGET[:, :1] + [-half, half])
    least = np.sort(np.where(Y > 0, X[:, 0], -X[:, 0]))[-1 - rank]
    assert_array_equal(
        classifier.predict_set(TARGET, 0.9, delta=0.05), TARGET[:, :1] * [-1, 1] >= least
    )


@quietly
@pytest.mark.parametrize("way", ["none", "known", "given", "learnt", "survey", "groups"])
def test_the_weights_reach_every_rule(way):
    def errors(seed):
        (X, y), (target, y_target) = draw(2000, 10 + seed), draw(2000, 30 + seed, 0.9)
        w, high = np.exp(0.9 * X[:, 1]), y_target > 0
        fitting = {
            "given": {"likelihood_ratios": w},
            "learnt": {"X_target": target},
            "survey": {"source_weight": w},
            "groups": {"target_means": {1: 0.9}, "groups": np.arange(2000) // 2},
        }.get(way, {})
        given = {"likelihood_ratios": np.exp(0.9 * target[:, 1])} if way == "given" else {}
        made = {"ratio": (lambda X: np.exp(0.9 * X[:, 1])) if way == "known" else None}
        regressor = Regressor(First(), random_state=0, **made).calibrate(X, y, **fitting)
        classifier = Classifier(Logistic(), random_state=0, **made).calibrate(X, y > 0, **fitting)
        sets = classifier.predict_set(target, 0.8, delta=0.1, **given)
        mistakes = (
            ~high[regressor.select(target, above=0, fdr=0.2, **given)],
            ~inside(regressor.predict_interval(target, 0.8, delta=0.1, **given), y_target),
            ~classifier.flag(target, miss_rate=0.2, pos_label=False, **given)[~high],
            ~high[classifier.flag(target, precision=0.8, **given)],
            ~np.where(high, sets[:, 1], sets[:, 0]),
        )
        return [each.sum() / max(len(each), 1) for each in mistakes]

    rates = np.array([errors(seed) for seed in range(8)])
    is_broken = rates.mean(axis=0) > 0.2 + 3 * stats.sem(rates)
    assert is_broken.tolist() == [way == "none"] * 5
    assert np.median(rates) > 0.1


@quietly
@pytest.mark.parametrize(
    "model",
    [
        Regressor(First(), ratio=tilt, difficulty=tilt, binning=2),
        shiftcps.WeightedConformalQuantileRegressor(First((-1, 0, 1)), ratio=tilt),
    ],
)
def test_assured_intervals_outlast_pickling_and_batching(model):
    model = model.calibrate(X, Y, groups=np.arange(len(X)) // 2)
    found = model.predict_interval(TARGET, [0.5, 0.9], delta=0.1, y_max=9)
    assert 0.9 < inside(found[:, 1]).mean() < 0.98
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict_interval(TARGET[7:9], delta=0.1, y_max=9), found[7:9, 1])
    assert np.isfinite(found).mean() > 0.99
    limited = loaded.predict_interval(TARGET, delta=0.1, ratio_bound=5)
    assert_array_equal(np.isinf(limited[:, 0]), tilt(TARGET) > 5)
    for ask in (
        lambda m: m.select(TARGET, above=0, random_state=0),
        lambda m: m.estimate_score(TARGET).value,
    ):
        with pytest.raises(ValueError, match="keep_rows=True"):
            ask(loaded)
        assert_array_equal(
            ask(pickle.loads(pickle.dumps(model.set_params(keep_rows=True)))), ask(model)
        )
        model.set_params(keep_rows=False)


def test_a_group_counts_once_towards_delta():
    rows = np.arange(60).repeat(20)
    grouped = Regressor(First()).calibrate(X[rows], Y[rows], groups=rows)
    expected = Regressor(First()).calibrate(X[:60], Y[:60]).predict_interval(TARGET, delta=0.1)
    assert_array_equal(grouped.predict_interval(TARGET, delta=0.1), expected)


@pytest.mark.parametrize("class_conditional", [False, True])
def test_a_label_shift_changes_the_precision_but_not_the_miss_rate(class_conditional):
    rng = np.random.default_rng(0)
    y, y_target = rng.random((2, 6000)) < [[0.5], [0.15]]
    x, target = (rng.normal(2 * each - 1)[:, None] for each in (y, y_target))
    model = Classifier(
        Logistic(), shift="label", ratio=[1.7, 0.3], class_conditional=class_conditional
    )
    plain, model = (
        Classifier(Logistic()).calibrate(x, y),
        pickle.loads(pickle.dumps(model.calibrate(x, y))),
    )
    assert_array_equal(model.flag(target, miss_rate=0.1), plain.flag(target, miss_rate=0.1))
    precision = [y_target[each.flag(target, precision=0.7)].mean() for each in (plain, model)]
    assert precision[0] < 0.4 < 0.68 < precision[1] < 0.8
    covered = model.predict_set(target, 0.9, delta=0.05)[np.arange(6000), y_target * 1]
    assert 0.89 < covered.mean() < 0.93


@quietly
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        MultiOutputClassifier(LogisticRegression()),
        RandomForestClassifier(10, min_samples_leaf=30, random_state=0),
    ],
)
def test_several_labels(estimator):
    def labels(y):
        return np.column_stack([y > 0, y > 1, y < -1])

    model = Classifier(estimator, ratio=tilt, calibration=0.7, random_state=0)
    model = pickle.loads(pickle.dumps(model.fit(X, sparse.csr_array(labels(Y)))))
    truth = labels(Y_TARGET)
    missed, some = truth & ~model.flag(TARGET, miss_rate=0.1), truth.any(axis=1)
    assert np.mean(missed.sum(axis=1)[some] / truth.sum(axis=1)[some]) == pytest.approx(
        0.1, abs=0.025
    )
    flags = model.flag(TARGET, precision=0.6)
    assert flags.any()
    assert ((flags & truth).sum(axis=0) >= 0.6 * flags.sum(axis=0)).all()
    assert (model.predict_set(TARGET) >= truth).all(axis=1).mean() == pytest.approx(0.9, abs=0.025)
    assert model.predict(TARGET).shape == truth.shape


def test_too_few_rows_give_the_safe_answer_and_say_so():
    regressor = Regressor(First()).calibrate(X[:8], Y[:8])
    classifier = Classifier(Logistic()).calibrate(X[:8], Y[:8] > 0)
    for ask, safe in (
        (lambda: classifier.flag(TARGET, miss_rate=0.1), True),
        (lambda: classifier.flag(TARGET, miss_rate=0.1, delta=0.1), True),
        (lambda: classifier.flag(TARGET, precision=0.9), False),
        (lambda: classifier.predict_set(TARGET, delta=0.1), True),
        (lambda: regressor.select(TARGET, above=0), False),
        (lambda: np.isinf(regressor.predict_interval(TARGET, delta=0.1)), True),
    ):
        with pytest.warns(InsufficientCalibrationWarning, match="4000 of 4000 rows"):
            assert (ask() == safe).all()
    few = Regressor(First(), ratio=tilt).calibrate(X[:8], Y[:8])
    with pytest.warns(InsufficientCalibrationWarning, match="too few rows"):
        assert few.estimate_score(X[:8]).high == np.inf


@pytest.mark.parametrize(
    "ratio", [None, tilt, lambda X: tilt(X) ** 0.1], ids=["learnt", "true", "wrong"]
)
def test_errors_are_estimated_without_labels(ratio):
    model, errors = Regressor(First(), ratio=ratio).calibrate(X, Y), Y_TARGET - TARGET[:, 0]
    for metric, truth in {
        "mae": np.abs(errors).mean(),
        "rmse": np.sqrt(np.square(errors).mean()),
        "crps": model.predict_distribution(TARGET).crps(Y_TARGET).mean(),
        np.less: np.mean(errors < 0),
    }.items():
        found = model.estimate_score(TARGET, metric, confidence=0.999)
        # A wrong ratio leaves the value near, but understates its noise.
        assert found.low < truth < found.high or ratio not in (None, tilt)
        assert abs(found.value - truth) < abs(found.source - truth) / 3
        assert not found.low < found.source < found.high


def test_class_scores_are_estimated_without_labels():
    tuned = FixedThresholdClassifier(LogisticRegression(), threshold=0.3).fit(X[:500], Y[:500] > 0)
    for estimator in (Logistic(), tuned):
        model, y = Classifier(estimator).calibrate(X[500:], Y[500:] > 0), Y_TARGET > 0
        said, p = model.predict(TARGET), model.predict_proba(TARGET)[:, 1]
        truths = {
            "precision": metrics.precision_score(y, said),
            "recall": metrics.recall_score(y, said),
        }
        if estimator is not tuned:
            truths |= {
                "accuracy": metrics.accuracy_score(y, said),
                "f1": metrics.f1_score(y, said),
                "roc_auc": metrics.roc_auc_score(y, p),
                "log_loss": metrics.log_loss(y, p),
                "brier": metrics.brier_score_loss(y, p),
            }
        for metric, truth in truths.items():
            found = model.estimate_score(TARGET, metric, confidence=0.999)
            assert found.low < truth < found.high < found.low + 0.2, metric
            assert abs(found.value - truth) < 0.06, metric


def test_the_interval_covers_where_the_sources_score_does_not():
    def covers(seed):
        (X, y), (target, y_target) = draw(500, 100 + seed), draw(500, 200 + seed, 0.7)
        found = Regressor(First(), ratio=tilt).calibrate(X, y).estimate_score(target)
        truth, errors = np.abs(y_target - target[:, 0]).mean(), np.abs(y - X[:, 0])
        return found.low < truth < found.high, abs(truth - found.source) < 3 * stats.sem(errors)

    weighted, plain = np.mean([covers(seed) for seed in range(40)], axis=0)
    assert plain < 0.2 < 0.87 < weighted


def test_an_interval_follows_the_labels_unit_and_is_never_a_point():
    model = Regressor(Ridge(), ratio=tilt, random_state=0)
    plain, tiny = (
        model.fit(X[:400], unit * Y[:400]).estimate_score(TARGET, "rmse") for unit in (1, 1e-100)
    )
    assert (tiny.low * 1e100, tiny.high * 1e100) == pytest.approx((plain.low, plain.high))
    flawless = Classifier(Logistic()).calibrate(np.sign(X[:50]) * 20, X[:50, 0] > 0)
    assert flawless.estimate_score(np.sign(X[50:999]) * 20).low < 0.95


def test_poor_overlap_is_told_unless_the_column_does_not_matter():
    def frame(X, day):
        return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "day": day + np.arange(len(X)) % 30})

    model = Regressor(Ridge(), random_state=0).fit(frame(X, 0), Y)
    later = model.estimate_score(frame(TARGET, 60))
    assert (later.findings, later.left_out) == ((), ("day",))
    with pytest.warns(NoOverlapWarning) as caught:
        found = model.estimate_score(frame(TARGET + np.array([0, 6]), 0))
    assert "too poor to tell" in str(caught[-1].message)
    record = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert (record["low"], record["high"], record["findings"][0]["code"]) == (0, None, "no_overlap")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r, c: r.select(X), "exactly one of above and below"),
        (lambda r, c: r.select(X, above=0, fdr=10), "fdr must be above 0 and below 1"),
        (lambda r, c: r.select(X, above=np.nan), "above must be finite"),
        (lambda r, c: r.predict_interval(X, delta=0), "delta must be above 0"),
        (lambda r, c: r.predict_interval(X, ratio_bound=3), "only with delta"),
        (lambda r, c: r.predict_interval(X, delta=0.1, kind="shortest"), "no kind='shortest'"),
        (lambda r, c: r.estimate_score(X, "accuracy"), "'crps' for a regressor"),
        (lambda r, c: r.fit(X, np.c_[Y, Y]).select(X, above=0), "for one output"),
        (lambda r, c: c.flag(X, miss_rate=0.1, precision=0.9), "exactly one of miss_rate"),
        (lambda r, c: c.flag(X, precision=1), "precision must be above 0 and below 1"),
        (lambda r, c: c.flag(X, miss_rate=0.1, pos_label="yes"), "pos_label must be one of"),
        (
            lambda r, c: c.fit(X, np.digitize(Y, [0, 1])).flag(X, miss_rate=0.1),
            "say with pos_label",
        ),
        (lambda r, c: c.fit(X, np.c_[Y > 0, 2 * (Y > 1)]), "a label of 1 or 0; got 2"),
        (lambda r, c: c.estimate_score(X, "auc"), "metric must be one of"),
        (
            lambda r, c: shiftcps.LeastSquaresPredictionMachine().fit(X, Y).select(X, above=0),
            "held-out",
        ),
        (
            lambda r, c: (
                shiftcps.CrossConformalRegressor(Ridge()).fit(X, Y).predict_interval(X, delta=0.1)
            ),
            "one model",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(
            Regressor(Ridge()).fit(X[:99], Y[:99]),
            Classifier(LogisticRegression()).fit(X[:99], Y[:99] > 0),
        )
