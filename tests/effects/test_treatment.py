import pickle
from math import inf

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from shiftcps import (
    InsufficientCalibrationWarning,
    LikelihoodRatioEstimator,
    NoOverlapWarning,
    PredictiveSystem,
    TreatmentEffectRegressor,
)

pytestmark = pytest.mark.filterwarnings("error::shiftcps.NoOverlapWarning")


def chance(X):
    return expit(np.asarray(X)[:, 0] / 2)


def tilt(X):
    return np.exp(np.asarray(X)[:, 1] / 4)


RNG = np.random.default_rng(0)
X = RNG.normal(size=(2000, 2))
T = RNG.random(2000) < chance(X)
Y = X[:, 0] + 3 * T + RNG.normal(size=2000)
NEW = X[:5] / 2


class Constant:
    def __init__(self, value=0.0):
        self.value = value

    def predict(self, X):
        return np.full(len(X), self.value)


def fitted(**options):
    options = {"propensity": chance, "random_state": 0, **options}
    return TreatmentEffectRegressor(Ridge(), **options).fit(X, Y, treatment=T)


class Alternating(TreatmentEffectRegressor):
    """Treats every other unit, because scikit-learn's checks pass no treatment."""

    def fit(self, X, y):
        return super().fit(X, y, self._treatment(X))

    def score(self, X, y):
        return super().score(X, y, self._treatment(X))

    def _treatment(self, X):
        return np.arange(X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))) % 2


@pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
@parametrize_with_checks([Alternating(Ridge(), propensity=0.5)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.usefixtures("default_backend")
@pytest.mark.parametrize("ratio", [None, tilt])
@pytest.mark.parametrize(
    ("population", "arm", "weight"),
    [
        ("all", 1, lambda e: 1 / e),
        ("all", 0, lambda e: 1 / (1 - e)),
        ("treated", 1, lambda e: e**0),
        ("treated", 0, lambda e: e / (1 - e)),
        ("control", 1, lambda e: (1 - e) / e),
        ("control", 0, lambda e: e**0),
    ],
)
def test_outcomes_use_the_weights_of_their_population(population, arm, weight, ratio):
    def weights(X):
        return weight(chance(X)) * (ratio(X) if ratio else 1)

    system = PredictiveSystem(Y[arm == T], likelihood_ratios=weights(X[arm == T]))
    expected = system.predict(np.zeros(5), likelihood_ratios=weights(NEW)).cdf(Y[:5])
    model = TreatmentEffectRegressor(Constant(), propensity=chance, ratio=ratio)
    asked = model.calibrate(X, Y, T).predict_outcome(NEW, arm, population=population)
    default = model.set_params(population=population).calibrate(X, Y, T).predict_outcome(NEW, arm)
    np.testing.assert_allclose([asked.cdf(Y[:5]), default.cdf(Y[:5])], [expected] * 2)


@pytest.mark.usefixtures("default_backend")
def test_an_observed_unit_reflects_or_moves_its_other_outcome():
    model, y, effects, tau = fitted(), Y[:5], np.linspace(1, 5, 5), np.linspace(0, 1, 5)
    treated = np.array([True, False, False, True, False])
    dist = model.predict_effect(NEW, y=y, treatment=treated)
    without = model.predict_outcome(NEW, 0, population="treated")
    with_it = model.predict_outcome(NEW, 1, population="control")
    for found, if_treated, if_control in [
        (
            dist.cdf(effects, tau),
            1 - without.cdf(y - effects, 1 - tau),
            with_it.cdf(y + effects, tau),
        ),
        (dist.interval().T, y - without.interval().T[::-1], with_it.interval().T - y),
        (dist.crps(effects), without.crps(y - effects), with_it.crps(y + effects)),
        (
            dist.expect(np.exp),
            without.expect(lambda v, y: np.exp(y - v), y),
            with_it.expect(np.exp) / np.exp(y),
        ),
        (dist.mean(), y - without.mean(), with_it.mean() - y),
        (dist.test_mass, without.test_mass, with_it.test_mass),
    ]:
        np.testing.assert_allclose(found, np.where(treated, if_treated, if_control))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(dist[3])).median(), dist.median()[3])
    assert dist.plot().lines


@pytest.mark.usefixtures("default_backend")
@pytest.mark.parametrize("seed", range(20))
def test_rounding_does_not_lose_an_effect_that_every_unit_has(seed):
    y0, y1, *predicted = np.random.default_rng(seed).integers(-99, 99, 4) / 10
    model = TreatmentEffectRegressor(tuple(map(Constant, predicted)), propensity=0.5)
    model.calibrate(X, np.where(T, y1, y0), T)
    for question in ({}, {"dependence": "independent"}, {"y": [y0, y1], "treatment": [0, 1]}):
        dist = model.predict_effect(X[:2], **question)
        low, high = dist.interval().T
        assert ((low <= y1 - y0) & (y1 - y0 <= high) & (high - low < 1e-12)).all()
        np.testing.assert_allclose(dist.cdf(y1 - y0, [0.0, 1.0]), [0, 1])


def test_the_ways_to_give_a_propensity_agree():
    classifier = LogisticRegression().fit(X, T)

    def function(X):
        return classifier.predict_proba(X)[:, 1]

    expected = fitted(propensity=function).predict_effect(NEW).interval()
    frozen = fitted(propensity=FrozenEstimator(classifier))
    np.testing.assert_array_equal(frozen.predict_effect(NEW).interval(), expected)
    by_row = TreatmentEffectRegressor(Ridge(), random_state=0)
    by_row.fit(X, Y, treatment=T, propensities=function(X))
    found = by_row.predict_effect(NEW, propensities=function(NEW))
    np.testing.assert_array_equal(found.interval(), expected)
    with pytest.raises(ValueError, match="propensities must be given"):
        by_row.predict_effect(NEW)
    with pytest.raises(ValueError, match="propensities conflicts"):
        frozen.predict_outcome(NEW, 1, propensities=0.5)


@pytest.mark.parametrize("learner", [None, LogisticRegression(), LikelihoodRatioEstimator(clip=9)])
def test_learnt_propensities_are_near_the_truth(learner):
    learnt, known = fitted(propensity=learner), fitted()
    for arm in (0, 1):
        masses = [model.predict_outcome(X[:200], arm).test_mass for model in (learnt, known)]
        assert np.median(abs(np.log(np.divide(*masses)))) < 0.06
    assert learnt.overlap_.verdict == "ok"


def test_the_ways_to_give_a_shift():
    expected = fitted(ratio=tilt).predict_effect(NEW).interval()
    model = fitted().fit(X, Y, T, likelihood_ratios=tilt(X))
    found = model.predict_effect(NEW, likelihood_ratios=tilt(NEW)).interval()
    np.testing.assert_array_equal(found, expected)
    target = np.add(X[:500], [0, 0.5])
    masses = model.fit(X, Y, T, X_target=target).predict_outcome([[0, -1], [0, 1]], 1).test_mass
    assert masses[1] > 1.5 * masses[0]
    assert model.diagnose(target).verdict == "ok"


def test_any_form_of_data_gives_the_same_answer():
    expected = fitted(propensity=0.5).predict_effect(NEW, y=Y[:5], treatment=T[:5]).interval()
    index = np.arange(2000)[::-1]
    for form, y, treatment in [
        (
            lambda X: pd.DataFrame(X, columns=["a", "b"]),
            pd.Series(Y, index),
            pd.Series(T, index, "boolean"),
        ),
        (np.ndarray.tolist, Y.tolist(), T.astype(int).tolist()),
        (sparse.csr_matrix, Y, T[:, None].astype("float32")),
    ]:
        model = TreatmentEffectRegressor(Ridge(), propensity=0.5, random_state=0)
        model.fit(form(X), y, treatment)
        found = model.predict_effect(form(NEW), y=y[:5], treatment=treatment[:5]).interval()
        np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_pickling_searching_and_scoring():
    model = fitted()
    copied = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(*(each.predict_effect(NEW).cdf(3) for each in (model, copied)))
    np.testing.assert_allclose(model.predict(NEW), 3, atol=0.2)
    assert model.evaluate(X, Y, treatment=T).coverage == pytest.approx(0.9, abs=0.03)
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(model, {"estimator__alpha": [1e6, 1.0]}).fit(X, Y, treatment=T)
    assert search.best_params_ == {"estimator__alpha": 1.0}
    with pytest.raises(NotFittedError):
        clone(model).predict_effect(NEW)


def test_each_arm_may_have_its_own_model():
    frozen = FrozenEstimator(Ridge().fit(X, Y))
    model = TreatmentEffectRegressor((frozen, DummyRegressor()), propensity=0.5, calibration=100)
    model.fit(X, Y, T, sample_weight=np.ones(2000))
    np.testing.assert_array_equal(model.estimators_[0].coef_, frozen.coef_)
    assert model.overlap_.control.calibration_units == (~T).sum()
    assert model.overlap_.treated.calibration_units == 100


@pytest.mark.parametrize("propensity", [chance, None])
def test_no_units(propensity):
    model = fitted(propensity=propensity)
    for question in ({}, {"dependence": "independent"}, {"y": [], "treatment": []}):
        assert model.predict_effect(X[:0], **question).interval().shape == (0, 2)


@pytest.mark.parametrize("known", [True, False])
def test_poor_overlap_is_reported_for_the_populations_that_it_affects(known):
    def never_below_zero(X):
        return np.where(X[:, 0] < 0, 0.0, 0.5)

    treated = np.random.default_rng(1).random(2000) < never_below_zero(X)
    model = TreatmentEffectRegressor(Ridge(), propensity=never_below_zero if known else None)
    model.set_params(random_state=0)
    with pytest.warns(NoOverlapWarning, match=r"Poor overlap: [45]\d% .* in the treated arm"):
        model.fit(X, Y, treated)
    assert repr(model.overlap_).startswith("Overlap: no overlap")
    with pytest.warns(InsufficientCalibrationWarning, match="1 of 2 rows.*treated arm"):
        outside, inside = model.predict_effect(np.array([[-1.0, 0], [1, 0]])).interval()
    assert outside.tolist() == [-inf, inf]
    assert np.isfinite(inside).all()
    assert model.set_params(population="treated").fit(X, Y, treated).overlap_.verdict == "ok"


def test_a_small_arm_is_named():
    model = TreatmentEffectRegressor(Ridge(), propensity=0.02)
    with pytest.warns(InsufficientCalibrationWarning, match="treated arm is too small: it has 10"):
        model.fit(X, Y, np.arange(2000) < 40)
    assert model.overlap_.verdict == "weak"
    assert model.overlap_.treated == (10, 10, 1)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"treatment": None}, "treatment is required"),
        ({}, {"treatment": X[:, 0]}, "at most 20 arms"),
        ({}, {"treatment": np.where(T, "a", "b")}, "give control"),
        ({}, {"treatment": T[1:]}, "treatment has length 1999"),
        ({}, {"treatment": T | True}, "control arm is empty"),
        ({}, {"treatment": np.arange(2000) < 1}, "treated arm cannot be split"),
        ({"propensity": None}, {"treatment": np.arange(2000) < 5}, "treated arm is too small"),
        ({}, {"y": np.r_[Y[1:], np.nan]}, "y must be finite, but position 1999"),
        ({}, {"propensities": 0.5}, "give only one"),
        ({"propensity": 50}, {}, "Did you mean 0.5"),
        ({"propensity": 1.0}, {}, "gives the control arm no chance"),
        ({"propensity": lambda X: X[:, 0]}, {}, r"propensity\(X\) must be between 0 and 1"),
        ({"propensity": chance(X)}, {}, "goes to fit, as propensities"),
        (
            {"propensity": None, "population": "treated"},
            {"propensities": 1.0 * T},
            "there is no overlap",
        ),
        ({"population": "ate"}, {}, "population must be one of"),
        ({"calibration": "oob"}, {}, "needs a model whose members"),
        ({"estimator": [Ridge()]}, {}, "one for each of 2 arms"),
        ({"estimator": Constant()}, {}, "Call calibrate"),
    ],
)
def test_a_bad_fit_names_its_cause_and_changes_nothing(options, arguments, message):
    model = fitted()
    before, parameters = model.predict_effect(NEW).interval(), model.get_params(deep=False)
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(**{"X": X, "y": Y, "treatment": T, **arguments})
    np.testing.assert_array_equal(
        model.set_params(**parameters).predict_effect(NEW).interval(), before
    )


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda model: model.predict_outcome(NEW, 2), "arm must be one of"),
        (lambda model: model.predict_outcome(NEW, "treated"), "arm must be one of"),
        (lambda model: model.predict_effect(NEW, dependence="none"), "dependence must be one of"),
        (lambda model: model.predict_effect(NEW, y=Y[:5]), "both or neither"),
        (lambda model: model.predict_effect(NEW, y=Y[:4], treatment=1), "y has length 4"),
        (lambda model: model.predict_effect(NEW, likelihood_ratios=1), "not given at calibration"),
    ],
)
def test_bad_questions(question, message):
    with pytest.raises(ValueError, match=message):
        question(fitted())


def test_calibrating_on_the_units_of_fit_leaves_the_training_units_out():
    model = TreatmentEffectRegressor(Ridge(), propensity=chance, random_state=0)
    direct = clone(model).fit(X, Y, T, likelihood_ratios=tilt(X))
    moved = model.fit(X, Y, T).calibrate(X, Y, T, likelihood_ratios=tilt(X))
    np.testing.assert_array_equal(
        *(each.predict_effect(NEW, likelihood_ratios=1).interval(0.9) for each in (moved, direct))
    )
