"""Every estimator against every shared feature."""

import copy
import pickle
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.ensemble import BaggingRegressor
from sklearn.model_selection import KFold

import shiftcps

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
TRAININGS = []


class Line(BaseEstimator):
    """Least squares on the first column by position, as LightGBM reads; or its quantiles."""

    def __init__(self, offsets=0.0):
        self.offsets = offsets

    def fit(self, X, y):
        TRAININGS.append(self)
        self.line_ = np.polyfit(first(X), y, 1)
        return self

    def predict(self, X):
        return np.add.outer(np.polyval(self.line_, first(X)), self.offsets)


class Sigmoid(Line):
    def fit(self, X, y):
        self.classes_ = np.array([False, True])
        return super().fit(X, y)

    def predict_proba(self, X):
        chance = 1 / (1 + np.exp(2 - 4 * super().predict(X)))
        return np.column_stack([1 - chance, chance])

    def predict(self, X):
        return self.predict_proba(X)[:, 1] > 0.5


def first(X):
    return np.asarray(np.asarray(X)[:, 0], float)


def tilt(X):
    return np.exp(0.6 * np.asarray(np.asarray(X)[:, 1], float))


def side(X):
    return first(X) > 0


class Case(NamedTuple):
    """How to drive one estimator, whose answers are (m, 2) for each."""

    estimator: BaseEstimator
    answer: Callable = lambda model, X, **given: model.predict_interval(X, 0.8, **given)
    #: Whether it takes only numbers, and holds the rows by nature.
    is_machine: bool = False
    #: Whether it trains on every row, and learns enough from the errors to need the weights little.
    is_sharpened: bool = False

    def make(self, **params):
        return clone(self.estimator).set_params(random_state=0, **params)

    def fit(self, X, y, model=None, method="fit", **arguments):
        model = self.make() if model is None else model
        return getattr(model, method)(X, self.labels(y), **self.arms(y), **arguments)

    def labels(self, y):
        return y > 0 if is_classifier(self.estimator) else y

    def arms(self, y):
        return {"treatment": np.floor(1e3 * y) % 2} if hasattr(self.estimator, "propensity") else {}

    def covered(self, model, X, y):
        found = self.answer(model, X)
        if is_classifier(model):
            return found[np.arange(len(y)), (y > 0).astype(int)].mean()
        return np.mean((found[:, 0] <= y) & (y <= found[:, 1]))

    def takes(self, name):
        return name in self.estimator.get_params(deep=False)


def sets(model, X, **given):
    return model.predict_set(X, 0.8, **given)


CASES = {
    "shift": Case(shiftcps.ShiftRegressor(Line(), cv=3), is_sharpened=True),
    "shift classifier": Case(shiftcps.ShiftClassifier(Sigmoid(), cv=3), sets, is_sharpened=True),
    "split": Case(shiftcps.WeightedConformalRegressor(Line())),
    "quantile": Case(shiftcps.WeightedConformalQuantileRegressor(Line((-1, 0, 1)))),
    "classifier": Case(shiftcps.WeightedConformalClassifier(Sigmoid()), sets),
    "cross": Case(shiftcps.CrossConformalRegressor(Line(), cv=3)),
    "least squares": Case(shiftcps.LeastSquaresPredictionMachine(), is_machine=True),
    "kernel": Case(shiftcps.KernelRidgePredictionMachine(), is_machine=True),
    "treatment": Case(
        shiftcps.TreatmentEffectRegressor(Line(), propensity=0.5, calibration=0.5),
        lambda model, X, **given: model.predict_outcome(X, 1, **given).interval(0.8),
    ),
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def with_parameter(name):
    return pytest.mark.parametrize(
        "case", [key for key in CASES if CASES[key].takes(name)], indirect=True
    )


def draw(rows, seed, move=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal([0, move], size=(rows, 2))
    return X, X[:, 0] + np.exp(X[:, 1]) * rng.normal(size=rows)


(X, Y), (TARGET, Y_TARGET), (OTHER, _) = draw(600, 0), draw(300, 1, 0.6), draw(300, 2, -0.6)
GROUPS = np.arange(600) // 2
SHIFTS = {
    "none": ({}, {}, {}),
    "learnt": ({}, {"X_target": TARGET}, {}),
    "known": ({"ratio": tilt}, {}, {}),
    "given": ({}, {"likelihood_ratios": tilt(X)}, {"likelihood_ratios": tilt(TARGET)}),
    "means": ({}, {"target_means": {1: 0.6}}, {}),
    "survey": ({}, {"source_weight": tilt(X)}, {}),
}
same = np.testing.assert_array_equal


@pytest.mark.parametrize("groups", [None, GROUPS], ids=["rows", "groups"])
@pytest.mark.parametrize("shift", SHIFTS)
def test_any_shift_survives_pickling_recalibration_and_batching(case, shift, groups):
    params, arguments, given = SHIFTS[shift]
    model = case.fit(X, Y, case.make(**params), groups=groups, **arguments)
    expected, loaded = case.answer(model, TARGET, **given), pickle.loads(pickle.dumps(model))
    same(case.answer(loaded, TARGET, **given), expected)
    alone = case.answer(model, TARGET[7:8], **{name: each[7:8] for name, each in given.items()})
    np.testing.assert_allclose(alone, expected[7:8], rtol=1e-9)
    alone_in_groups = {} if groups is None else {"target_groups": np.arange(len(TARGET))}
    report, from_summaries = (
        each.diagnose(TARGET, **given, **alone_in_groups) for each in (model, loaded)
    )
    assert report.verdict == ("weak" if shift == "none" else "ok")
    assert from_summaries.balance[0].before == pytest.approx(report.balance[0].before, abs=0.05)
    # A pickle lacks the out-of-fold predictions, without which no training row can calibrate.
    again = model if case.is_sharpened else loaded
    case.fit(X, Y, again, "calibrate", groups=groups, **arguments)
    same(case.answer(again, TARGET, **given), expected)


def test_a_function_and_its_values_agree(case):
    given = case.fit(X, Y, likelihood_ratios=tilt(X))
    known = case.fit(X, Y, case.make(ratio=tilt))
    same(case.answer(given, TARGET, likelihood_ratios=tilt(TARGET)), case.answer(known, TARGET))


@pytest.mark.once
@pytest.mark.parametrize(
    "case", [key for key in CASES if not CASES[key].is_sharpened], indirect=True
)
@pytest.mark.parametrize("way", ["X_target", "target_means", "groups", "source_weight"])
def test_each_way_restores_the_coverage_that_ignoring_it_loses(case, way):
    weighted, plain = [], []
    for seed in range(6):
        (X, y), (target, y_target) = draw(800, 10 + seed), draw(500, 20 + seed, 0.8)
        arguments = {
            "X_target": {"X_target": target},
            "target_means": {"target_means": {1: 0.8}},
            "source_weight": {"source_weight": np.exp(0.8 * X[:, 1])},
        }.get(way)
        if way == "groups":  # the quiet units come often, and the target is a new unit
            visits = np.where(X[:, 1] < -0.5, 8, 1)[:500]
            groups, (target, y_target) = np.arange(500).repeat(visits), draw(500, 20 + seed)
            X, y = X[groups] + 1e-3 * draw(len(groups), seed)[0], y[groups]
            arguments = {"groups": groups}
        weighted.append(case.covered(case.fit(X, y, **arguments), target, y_target))
        plain.append(case.covered(case.fit(X, y), target, y_target))
    assert 0.77 < np.mean(weighted) < 0.86
    assert np.mean(plain) < np.mean(weighted) - 0.04


@pytest.mark.parametrize("groups", [None, GROUPS], ids=["rows", "groups"])
def test_retargeting_is_fitting_for_that_target_without_training(case, groups):
    rows = X.copy()
    model = case.fit(rows, Y, case.make(ratio=tilt), groups=groups)
    before, trainings = case.answer(model, TARGET), len(TRAININGS)
    rows += 9
    moved = model.retarget(OTHER)
    assert len(TRAININGS) == trainings
    same(case.answer(model, TARGET), before)
    same(
        case.answer(moved, OTHER), case.answer(case.fit(X, Y, X_target=OTHER, groups=groups), OTHER)
    )
    same(case.answer(copy.deepcopy(model).retarget(OTHER), OTHER), case.answer(moved, OTHER))
    with pytest.raises(ValueError, match="keep_rows=True"):
        pickle.loads(pickle.dumps(model)).retarget(OTHER)
    kept = pickle.loads(pickle.dumps(model.set_params(keep_rows=True)))
    same(case.answer(kept.retarget(OTHER), OTHER), case.answer(moved, OTHER))


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_are_matched_by_name(case, library):
    def frame(X, order=(0, 1)):
        return library.DataFrame({"ab"[at]: X[:, at] for at in order})

    expected = case.answer(case.fit(X, Y, X_target=TARGET), TARGET)
    model = case.fit(frame(X), Y, X_target=frame(TARGET, (1, 0)))
    np.testing.assert_allclose(case.answer(model, frame(TARGET, (1, 0))), expected)
    np.testing.assert_allclose(model.ratio_(frame(TARGET, (1, 0))), model.ratio_(TARGET))
    assert model.diagnose(frame(TARGET, (1, 0))).balance[0].feature == "b"
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match=r"missing \['b'\]"):
        case.answer(model, frame(TARGET, (0,)))


@pytest.mark.parametrize("case", [key for key in CASES if not CASES[key].is_machine], indirect=True)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_pickle_holds_no_row_label_or_text(case, dtype):
    def frame(X, name):
        emails = [f"{name}{row // 2}@example.org" for row in range(len(X))]
        zones = np.where(X[:, 0] > 0, "Northshire", "Southshire")
        return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "email": emails, "zone": zones}).astype(
            {"email": dtype}
        )

    ratio = shiftcps.LikelihoodRatioEstimator(ignore=["email"])
    source, target = frame(X, "s"), frame(TARGET, "t")
    model = case.fit(source, Y, case.make(ratio=ratio), X_target=target, groups=source.email)
    saved = pickle.dumps(model) + pickle.dumps(model.ratio_)
    assert b"example.org" not in saved
    assert b"shire" not in saved
    # Quantiles that summarise a column are values of it, but each of another row.
    is_held = [[cell.tobytes() in saved for cell in row] for row in np.vstack([X, TARGET])]
    assert np.mean(np.all(is_held, axis=1)) < 0.02
    assert np.mean([label.tobytes() in saved for label in Y]) < 0.02
    assert b"example.org" in pickle.dumps(model.set_params(keep_rows=True))


@with_parameter("binning")
def test_bins_are_calibrated_apart(case):
    noisy = np.where(side(X), 9 * Y, Y)
    model = case.fit(X, noisy, case.make(binning=side, ratio=tilt))
    loaded = pickle.loads(pickle.dumps(model))
    same(case.answer(loaded, TARGET), found := case.answer(model, TARGET))
    same(case.answer(model, TARGET[side(TARGET)]), found[side(TARGET)])
    for rows in (side(TARGET), ~side(TARGET)):
        y = np.where(side(TARGET), 9 * Y_TARGET, Y_TARGET)
        assert 0.68 < case.covered(model, TARGET[rows], y[rows]) < 0.95
    unseen = (
        case.fit(X[side(X)], Y[side(X)], case.make(binning=side))
        if not is_classifier(model)
        else None
    )
    assert unseen is None or (np.isinf(case.answer(unseen, TARGET)[:, 1]) == ~side(TARGET)).all()


@with_parameter("difficulty")
@pytest.mark.parametrize("difficulty", [tilt, "knn_residuals"])
def test_difficulty_widens_the_noisy_rows(case, difficulty):
    widths = np.diff(case.answer(case.fit(X, Y, case.make(difficulty=difficulty)), TARGET))[:, 0]
    assert widths[TARGET[:, 1] > 1].mean() > 1.5 * widths[TARGET[:, 1] < 0].mean()


@with_parameter("calibration")
def test_a_splitter_chooses_the_rows_that_calibrate(case):
    late = np.where(np.arange(600) >= 300, -Y, Y)
    model = case.fit(X, late, case.make(calibration=KFold(2)))
    assert 0.7 < case.covered(model, X[300:], late[300:]) < 0.9
    assert TRAININGS[-1].line_[0] > 0


@with_parameter("y_min")
def test_the_labels_range_reaches_every_answer(case):
    y = Y.clip(-1, 2)
    model = case.fit(X, y, case.make(y_min=-1, y_max=2))
    found = case.answer(model, 3 * TARGET)
    assert (found.min(), found.max()) == (-1, 2)
    assert (
        model.evaluate(TARGET, Y_TARGET.clip(-1, 2), **case.arms(Y_TARGET), confidence=0.9999).width
        == 3
    )
    with pytest.raises(ValueError, match="y_min is -1, but one of the labels"):
        case.fit(X, Y, model)


@pytest.mark.parametrize("case", [key for key in CASES if key != "treatment"], indirect=True)
def test_twenty_target_labels_bound_every_row_without_overlap(case):
    far, y_far = draw(220, 5)
    far[:, 1] += 30
    labels = np.where(np.arange(220) < 20, case.labels(y_far), None)
    model = case.fit(X, Y, X_target=far, y_target=labels)
    moved = case.fit(X, Y).retarget(far, y_target=labels)
    same(case.answer(moved, far), case.answer(model, far))
    if not is_classifier(model):
        assert np.isfinite(model.predict_interval(far, 0.9)).all()
    assert case.covered(model, far[20:], y_far[20:]) > 0.6
    assert model.diagnose(far).unbounded_share() == 0


def test_out_of_bag_in_each_arm():
    case, bag = CASES["treatment"], BaggingRegressor(Line(), 20, random_state=0)
    model = case.fit(X, Y, case.make(estimator=bag, calibration="oob"))
    assert sum(arm.calibration_units for arm in model.overlap_.arms.values()) == len(X)
    assert 0.73 < case.covered(model, *draw(999, 9)) < 0.87
