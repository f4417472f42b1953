import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from shiftcps import NeighborDifficulty, WeightedConformalRegressor
from shiftcps.estimators.models.difficulty import BUILT_IN, learnt_difficulty
from shiftcps.estimators.wrapped.ensemble import Ensemble


def fit_difficulty(difficulty, model, X, y, random_state=0):
    wrapper = WeightedConformalRegressor(model, difficulty=difficulty, random_state=random_state)
    return wrapper.fit(X, y).difficulty_


def sample(rows, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + rng.normal(size=rows)


@pytest.mark.parametrize("columns", [2, 20])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pd.DataFrame])
def test_neighbours_match_a_full_sort(columns, form):
    X, y = sample(80, columns)
    tests = sample(10, columns, seed=1)[0]
    for query, pairs in ((form(tests), cdist(tests, X)), (None, cdist(X, X) + 1e9 * np.eye(80))):
        near = np.argsort(pairs, axis=1)[:, :5]
        expected = {
            "distance": np.sort(pairs, axis=1)[:, :5].mean(axis=1),
            "labels": y[near].std(axis=1),
            "residuals": np.abs(y[near]).mean(axis=1),
        }
        for measure, sigmas in expected.items():
            fitted = NeighborDifficulty(measure, n_neighbors=5, standardize=False).fit(form(X), y)
            np.testing.assert_allclose(fitted.predict_raw(query), sigmas)


def test_a_column_s_unit_does_not_matter():
    X, y = sample(200)
    sigmas = [NeighborDifficulty().fit(X * unit, y).predict(X * unit) for unit in (1, [1, 1e6, 1])]
    np.testing.assert_allclose(*sigmas)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_strings_and_gaps(frame):
    X = frame({"shop": ["a", "b"] * 30, "size": [1.0, 1.0, np.nan] * 20})
    fitted = NeighborDifficulty(n_neighbors=10).fit(X, [1, -5] * 30)
    sigmas = fitted.predict(frame({"size": [1.0, np.nan, 1.0], "shop": ["a", "b", "new"]}))
    assert sigmas[:2].tolist() == [1, 5]
    assert 1 <= sigmas[2] <= 5


def test_equally_near_rows_are_chosen_alike_in_any_batch():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (400, 20)) * 0.1
    fitted = NeighborDifficulty(n_neighbors=5).fit(X[:300], rng.normal(size=300))
    assert fitted.predict(X[300:]).tolist() == [fitted.predict(row[None])[0] for row in X[300:]]


@pytest.mark.parametrize(
    "difficulty", [*BUILT_IN, Ridge(), FrozenEstimator(Ridge().fit([[0]], [0]))]
)
@pytest.mark.parametrize("noise", [0, 1])
def test_learnt_sigmas_are_never_zero_and_survive_pickling(difficulty, noise):
    X = np.repeat([[0.0], [1.0]], 60, axis=0)
    y = noise * X[:, 0] * np.random.default_rng(0).normal(size=120)
    model = RandomForestRegressor(5, random_state=0).fit(X, y)
    fitted = fit_difficulty(difficulty, model, X, y, random_state=0)
    tests = np.array([[0.0], [1.0], [-50.0]])
    assert (fitted(tests) > 0).all()
    assert (pickle.loads(pickle.dumps(fitted))(tests) == fitted(tests)).all()
    assert fitted(tests[:0]).shape == (0,)


@pytest.mark.parametrize("model", [DecisionTreeRegressor(), RandomForestRegressor(40)])
def test_residuals_are_out_of_sample(model):
    X, y = sample(300)
    model.set_params(random_state=0).fit(X, y)
    assert np.abs(y - model.predict(X)).mean() < 0.4
    assert fit_difficulty(DummyRegressor(), model, X, y, random_state=0)(X)[0] > 0.7


def test_a_line_that_dips_below_zero_is_raised_to_the_easiest_rows_error():
    X = np.linspace(0, 1, 500)[:, None]
    errors = 100 ** X[:, 0]
    assert Ridge().fit(X, errors).predict(X[:1]) < 0
    fitted = learnt_difficulty(Ridge(), X, errors, np.zeros(500))
    assert fitted(X[:1]) == pytest.approx(errors[:50].mean())


def test_spread_is_the_members_standard_deviation():
    X, y = sample(100)
    forest = RandomForestRegressor(8, random_state=0)
    pipeline = make_pipeline(StandardScaler(), forest).fit(X, y + 1e7)
    members = [tree.predict(pipeline[0].transform(X)) for tree in forest.estimators_]
    np.testing.assert_allclose(
        Ensemble(FrozenEstimator(pipeline)).spread(X), np.std(members, axis=0), atol=1e-7
    )
    forest.fit(X, y)
    np.testing.assert_allclose(
        Ensemble(forest).spread(sparse.csr_array(X)), Ensemble(forest).spread(X)
    )
    bag = BaggingRegressor(Ridge(), 8, max_features=2, random_state=0).fit(X, y)
    pairs = zip(bag.estimators_, bag.estimators_features_, strict=True)
    members = [member.predict(X[:, columns]) for member, columns in pairs]
    np.testing.assert_allclose(Ensemble(bag).spread(X), np.std(members, axis=0))


@pytest.mark.parametrize(
    "kind", [RandomForestRegressor, BaggingRegressor, RandomForestClassifier, BaggingClassifier]
)
def test_out_of_bag_matches_scikit_learn(kind):
    X, y = sample(60)
    model = kind(n_estimators=30, oob_score=True, random_state=0).fit(X, y.round().clip(-1, 1))
    expected = getattr(model, "oob_prediction_", None)
    expected = model.oob_decision_function_ if expected is None else expected
    np.testing.assert_allclose(Ensemble(model).out_of_bag(X)[0], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("difficulty", "message"),
    [
        ("knn", "must be one of"),
        (3, "function of X, a regressor"),
        (Ridge, "function of X, a regressor"),
        ("ensemble", "several members.*GradientBoostingRegressor"),
        (lambda X: X[:, 0] * 0, "difficulty\\(X\\) must be finite and above zero.*position 0"),
        (lambda X: [1, 2], "a value for each"),
    ],
)
def test_bad_difficulty(difficulty, message):
    X, y = sample(20)
    model = GradientBoostingRegressor(n_estimators=3).fit(X, y)
    with pytest.raises(ValueError, match=message):
        fit_difficulty(difficulty, model, X, y)(X)


@parametrize_with_checks([NeighborDifficulty()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
