import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks

from shiftcps import ClassSystem, WeightedConformalClassifier
from shiftcps.scores import CONFORMITY

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
RNG = np.random.default_rng(0)
Y = RNG.integers(0, 3, 600)
X = 2 * np.eye(3)[Y] + RNG.normal(size=(600, 3))
TRAINED = GaussianNB().fit(X[::-1] + RNG.normal(size=(600, 3)), Y[::-1])
NAMES, RATIOS = np.array(["a", "b", "c"]), np.array([0.5, 1.0, 4.0])


def tilt(X):
    return np.exp(X[:, 0] / 2)


class Echo:
    """Has no classes_, and takes its input for its probabilities."""

    def predict_proba(self, X):
        return X


class LabelsOnly:
    def predict(self, X):
        return NAMES[X.argmax(axis=1)][:, None]


@parametrize_with_checks(
    [
        WeightedConformalClassifier(LogisticRegression()),
        WeightedConformalClassifier(RidgeClassifier(), conformity="aps", class_conditional=True),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("conformity", CONFORMITY)
@pytest.mark.parametrize("conditional", [False, True])
@pytest.mark.parametrize("shift", ["covariate", "label"])
def test_p_values_are_weighted_counts(conformity, conditional, shift):
    model = WeightedConformalClassifier(
        TRAINED,
        conformity=conformity,
        class_conditional=conditional,
        shift=shift,
        ratio=tilt if shift == "covariate" else RATIOS,
        binning=lambda X: X[:, 1] > 0,
    ).calibrate(X[20:], Y[20:])
    scores = CONFORMITY[conformity](TRAINED.predict_proba(X))
    weights = tilt(X)[:, None] * np.ones(3) if shift == "covariate" else np.tile(RATIOS, (600, 1))
    own, side = (np.arange(600), Y), X[:, 1] > 0
    expected = np.empty((20, 3))
    for i, k in np.ndindex(20, 3):
        peers = (own[0] >= 20) & (side == side[i]) & ((k == Y) | (not conditional))
        above = weights[own][peers & (scores[own] >= scores[i, k])].sum()
        expected[i, k] = (above + weights[i, k]) / (weights[own][peers].sum() + weights[i, k])
    np.testing.assert_allclose(model.predict_p(X[:20]), expected)
    np.testing.assert_array_equal(model.predict_set(X[:20], 0.777), expected > 0.223)
    smoothed = model.predict_p(X[:20], smoothing=True, random_state=1)
    assert (smoothed < expected).all()
    sets = model.predict_set(X[:20], 0.777, smoothing=True, random_state=1)
    np.testing.assert_array_equal(sets, smoothed > 0.223)
    assert model.predict_p(X[:0]).shape == model.predict_set(X[:0]).shape == (0, 3)
    assert model.predict(X[:0]).shape == (0,)


def test_nineteen_scores_admit_labels_up_to_eighteen():
    model = WeightedConformalClassifier(Echo(), conformity=lambda p: 32 * p)
    model.calibrate(np.tile(np.arange(1, 20)[:, None] / 32, 3), [0] * 19)
    assert model.predict_set(np.array([[1, 18, 19]]) / 32).tolist() == [[True, True, False]]


def test_a_class_without_calibration_rows_is_in_every_set():
    model = WeightedConformalClassifier(TRAINED, class_conditional=True)
    sets = model.calibrate(X[Y != 1], Y[Y != 1]).predict_set(X, 0.5)
    assert sets.all(axis=0).tolist() == [False, True, False]


def test_a_class_that_the_model_never_saw_gets_a_column():
    trained = GaussianNB().fit(X[Y > 0], NAMES[Y[Y > 0]])
    model = WeightedConformalClassifier(FrozenEstimator(trained)).fit(X, NAMES[Y])
    assert model.classes_.tolist() == ["a", "b", "c"]
    np.testing.assert_array_equal(model.predict_proba(X)[:, 1:], trained.predict_proba(X))
    assert model.evaluate(X, NAMES[Y]).class_coverage[0] == 1


@pytest.mark.parametrize(
    "y",
    [
        NAMES[Y],
        NAMES[Y].tolist(),
        Y - 5,
        Y.astype(float),
        Y.astype(object),
        pd.Series(NAMES[Y], RNG.permutation(600), dtype="category"),
        pd.Series(Y, dtype="Int64"),
        pd.Series(NAMES[Y], dtype="string"),
        pl.Series(NAMES[Y]).cast(pl.Categorical),
    ],
)
def test_labels_of_any_kind(y):
    plain, model = (
        WeightedConformalClassifier(GaussianNB(), class_conditional=True, random_state=0).fit(X, y)
        for y in (Y, y)
    )
    np.testing.assert_array_equal(model.predict_p(X), plain.predict_p(X))
    assert model.evaluate(X, y).coverage == plain.evaluate(X, Y).coverage


def test_booleans_and_a_decision_function():
    model = WeightedConformalClassifier(RidgeClassifier(), random_state=0).fit(X, Y == 1)
    assert model.classes_.tolist() == [False, True]
    np.testing.assert_array_equal(model.predict_p(X).argmax(axis=1), model.predict(X))


def test_a_model_that_predicts_only_labels():
    model = WeightedConformalClassifier(LabelsOnly()).calibrate(X, NAMES[Y])
    np.testing.assert_array_equal(model.predict_set(X, 0.5), np.eye(3)[X.argmax(axis=1)])
    assert model.predict_set(X, 0.99).all()


@pytest.mark.parametrize(
    ("ratio", "given"),
    [
        ({"c": 4, "a": 0.5, "b": 1}, None),
        (pd.Series([4, 0.5, 1], ["c", "a", "b"]), None),
        (lambda labels: RATIOS[NAMES.searchsorted(labels)], None),
        (None, RATIOS[Y]),
        (None, RATIOS),
        (None, {"c": 4, "a": 0.5, "b": 1}),
    ],
)
def test_every_way_to_give_class_ratios(ratio, given):
    model = WeightedConformalClassifier(GaussianNB(), shift="label", ratio=ratio, random_state=0)
    model.fit(X, NAMES[Y], likelihood_ratios=given)
    np.testing.assert_array_equal(model.class_ratios_, RATIOS)
    np.testing.assert_array_equal(model.predict_set(X, 0.777), model.predict_p(X) > 0.223)
    with pytest.raises(ValueError, match="applies each class's ratio by itself"):
        model.predict_set(X, likelihood_ratios=1)


def test_estimating_ratios_takes_half_of_the_rows_unless_classes_are_apart():
    model = WeightedConformalClassifier(TRAINED, shift="label", random_state=0)
    model = pickle.loads(pickle.dumps(model.calibrate(X, Y, X_target=X[Y == 2])))
    assert len(model.system_) == 300
    assert model.class_ratios_[2] > 2 > 0.3 > model.class_ratios_[:2].max()
    model.set_params(class_conditional=True).calibrate(X, Y, X_target=X[Y == 2])
    assert (len(model.system_), model.class_ratios_) == (600, None)


def test_a_class_of_unknown_ratio_is_in_every_set():
    model = WeightedConformalClassifier(TRAINED, shift="label", random_state=0)
    model.calibrate(X[Y != 1], Y[Y != 1], X_target=X)
    assert np.isnan(model.class_ratios_).tolist() == [False, True, False]
    assert model.predict_set(X, 0.5).all(axis=0).tolist() == [False, True, False]


def test_out_of_bag_scores_are_scikit_learn_s():
    forest = RandomForestClassifier(30, min_samples_leaf=5, oob_score=True, random_state=0)
    model = WeightedConformalClassifier(forest, calibration="oob").fit(X, Y)
    expected = ClassSystem(1 - model.estimator_.oob_decision_function_[np.arange(600), Y])
    grid = np.linspace(0.0123, 0.9876, 50)[None]
    np.testing.assert_array_equal(model.system_.p_values(grid), expected.p_values(grid))


def test_evaluation_figures():
    model = WeightedConformalClassifier(Echo(), random_state=0)
    model.calibrate(np.tile([0.4, 0.4, 0.2], (50, 1)), [0] * 50)
    tests = np.array([[0.9, 0.1, 0], [0.5, 0.5, 0], [0.3, 0.35, 0.35], [0, 0, 1]])
    result = model.evaluate(tests, [0, 1, 1, 7])
    assert (result.coverage, result.size, result.singletons, result.empty) == (0.5, 1, 0.5, 0.25)
    np.testing.assert_array_equal(result.class_coverage, [1, 0.5, np.nan])
    assert (result.p_values > 0.5).tolist() == [True, True, False, False]
    assert "4 rows, 90% sets" in repr(result)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.calibrate(X, NAMES[Y]), "none of the model's classes"),
        (lambda m: m.evaluate(X, NAMES[Y]), "none of the classes"),
        (lambda m: m.fit(X, np.where(Y, Y, np.nan)), "y must not be missing, but position"),
        (lambda m: m.fit(X, X[:, 0]), "continuous.*position 0"),
        (lambda m: m.predict_set(X, 95), "Did you mean 0.95"),
        (lambda m: m.predict_p(X, likelihood_ratios=1), "not given at calibration"),
        (lambda m: m.set_params(conformity="lac").fit(X, Y), "conformity must be one of"),
        (lambda m: m.set_params(conformity=np.sum).fit(X, Y), "keep its input's shape"),
        (lambda m: m.set_params(shift="concept").fit(X, Y), "shift must be one of"),
        (lambda m: m.set_params(shift="label", ratio={0: 1}).fit(X, Y), "for the class 1"),
        (lambda m: m.set_params(shift="label", ratio=[1, 2]).fit(X, Y), "each of the 3 classes"),
        (lambda m: m.set_params(shift="label", ratio=RATIOS).fit(X, Y, X_target=X), "only one"),
        (lambda m: m.set_params(shift="label").fit(X, Y, X_target=X[:0]), "X_target has no rows"),
        (lambda m: m.set_params(shift="label").fit(X, Y, likelihood_ratios=tilt(X)), "the same"),
    ],
)
def test_a_failed_call_changes_nothing(call, message):
    model = WeightedConformalClassifier(GaussianNB(), binning=2).fit(X, Y)
    before = model.predict_p(X)
    with pytest.raises(ValueError, match=message):
        call(model)
    np.testing.assert_array_equal(model.predict_p(X), before)
