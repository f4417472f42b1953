"""Studies with several arms, named by any label, and outcomes of 0 or 1."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression

from shiftcps import TreatmentEffectRegressor

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
NAMES = np.array(["high", "low", "placebo"])


def chances(X):
    return softmax(X[:, :1] * [0.8, 0, -0.8], axis=1)


def study(rng, units):
    """Return inputs, every potential outcome, and each unit's arm."""
    X = rng.normal(size=(units, 1))
    outcomes = X + [4, 2, 0] + np.exp(X / 2) * rng.normal(size=(units, 3))
    return X, outcomes, (rng.random((units, 1)) > chances(X).cumsum(axis=1)).sum(axis=1)


def fitted(X, outcomes, arms, propensity=chances, **options):
    model = TreatmentEffectRegressor(
        LinearRegression(), propensity=propensity, random_state=0, **options
    )
    return model.fit(X, outcomes[np.arange(len(X)), arms], NAMES[arms])


def covered(dist, y):
    low, high = dist.interval(0.9).T
    return np.mean((low <= y) & (y <= high))


@pytest.mark.once
@pytest.mark.parametrize("propensity", [chances, None], ids=["known", "learnt"])
def test_three_arms_cover_their_outcomes_and_effects(propensity):
    rng, found = np.random.default_rng(0), []
    for _ in range(12):
        data, (X, outcomes, arms) = study(rng, 4000), study(rng, 1500)
        model = fitted(*data, propensity, control="placebo", calibration=0.5)
        blind = fitted(*data, dict.fromkeys(NAMES, 1 / 3))
        effects, pair, high = outcomes[:, 0] - outcomes[:, 2], arms != 1, arms == 0
        observed = {"y": outcomes[np.arange(1500), arms][pair], "treatment": NAMES[arms[pair]]}
        found.append(
            [
                covered(model.predict_outcome(X, "placebo"), outcomes[:, 2]),
                covered(
                    model.predict_outcome(X[high], "low", population="high"), outcomes[high, 1]
                ),
                covered(model.predict_effect(X[pair], arm="high", **observed), effects[pair]),
                covered(model.predict_effect(X, arm="high"), effects),
                covered(blind.predict_outcome(X, "placebo"), outcomes[:, 2]),
            ]
        )
    *exact, bound, unweighted = np.mean(found, axis=0)
    np.testing.assert_allclose(exact, 0.9, atol=0.02)
    assert bound > 0.9
    assert unweighted < 0.85


DATA = study(np.random.default_rng(0), 3000)
NEW = DATA[0][:5]


def test_every_way_to_give_the_chances_of_several_arms():
    X, outcomes, arms = DATA
    classifier = LogisticRegression().fit(X, NAMES[arms])
    expected = fitted(*DATA, classifier.predict_proba).predict_outcome(NEW, "low").interval()
    np.testing.assert_array_equal(
        fitted(*DATA, FrozenEstimator(classifier)).predict_outcome(NEW, "low").interval(), expected
    )

    def given(X):
        return pd.DataFrame(classifier.predict_proba(X), columns=NAMES).iloc[:, ::-1]

    model = TreatmentEffectRegressor(LinearRegression(), random_state=0)
    model.fit(
        X, outcomes[np.arange(3000), arms], pd.Categorical(NAMES[arms]), propensities=given(X)
    )
    np.testing.assert_array_equal(
        model.predict_outcome(NEW, "low", propensities=given(NEW)).interval(), expected
    )
    assert list(json.loads(json.dumps(model.overlap_.to_dict()))["arms"]) == list(NAMES)


def test_an_arm_s_system_answers_single_rows():
    model = fitted(*DATA)
    y_hat, ratio = model.estimators_[1].predict(NEW)[0], 1 / chances(NEW)[0, 1]
    found = model.outcome_system("low").interval_one(y_hat, 0.9, ratio)
    np.testing.assert_allclose(found, model.predict_outcome(NEW, "low").interval()[0])


def test_no_arm_is_guessed_to_be_the_control():
    X, outcomes, arms = DATA
    model = fitted(X[arms != 1], outcomes[arms != 1], arms[arms != 1], None)
    with pytest.raises(ValueError, match="give control"):
        model.predict(NEW)
    for named in ({"arm": "high"}, {"control": "placebo"}):
        np.testing.assert_allclose(model.predict(NEW, **named), 4, atol=0.4)
    with pytest.raises(ValueError, match="give arm"):
        fitted(*DATA, control="placebo").predict_effect(NEW)
    with pytest.raises(ValueError, match="neither arm nor control"):
        fitted(*DATA).predict_effect(
            NEW, arm="high", control="low", y=np.zeros(5), treatment="placebo"
        )


@pytest.mark.parametrize(
    "options", [{"difficulty": lambda X: np.exp(X[:, 0] / 2)}, {"binning": lambda X: X[:, 0] > 0}]
)
def test_effects_follow_the_noise_with_a_difficulty_or_bins(options):
    model, rows = (
        fitted(*DATA, control="placebo", calibration=0.5, **options),
        np.array([[-0.8], [0.8]]),
    )
    for question in ({}, {"y": [0, 0], "treatment": ["high", "placebo"]}):
        quiet, loud = np.diff(model.predict_effect(rows, arm="high", **question).interval(0.8))[
            :, 0
        ]
        assert 1.5 * quiet < loud < np.inf


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearRegression()])
def test_binary_outcomes(estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 1))
    truth, treated = expit(np.add(X, [-2.5, -1])), rng.random(30_000) < expit(X[:, 0] / 2)
    outcomes = (rng.random((30_000, 2)) < truth).astype(int)
    y = np.where(treated, outcomes[:, 1], outcomes[:, 0])
    model = TreatmentEffectRegressor(
        estimator, propensity=lambda X: expit(X[:, 0] / 2), random_state=0
    )
    model.fit(X[:27_000], y[:27_000], treated[:27_000])
    X, truth, outcomes, y, treated = (each[27_000:] for each in (X, truth, outcomes, y, treated))
    outcome, effect = model.predict_outcome(X, 1), model.predict_effect(X)
    observed, effects = model.predict_effect(X, y=y, treatment=treated), np.diff(outcomes)[:, 0]
    assert (
        set(np.unique(outcome.interval(0.9)))
        == set(np.unique(outcome.sample(3, random_state=0)))
        == {0, 1}
    )
    assert set(np.unique(effect.interval(0.5))) <= {-1, 0, 1}
    assert np.abs(outcome.mean() - truth[:, 1]).mean() < 0.035
    assert effect.mean().mean() == pytest.approx(np.diff(truth).mean(), abs=0.02)
    assert (observed.interval(0.9)[treated & (y == 1)] >= 0).all()
    for dist, value in ((outcome, outcomes[:, 1]), (effect, effects), (observed, effects)):
        assert covered(dist, value) > 0.88
