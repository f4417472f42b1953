import datetime as dt
import pickle
from collections import namedtuple
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from xgboost import XGBClassifier, XGBRegressor

import shiftcps
from shiftcps import (
    LikelihoodRatioEstimator,
    Predictor,
    ShiftClassifier,
    ShiftRegressor,
    WeightedConformalClassifier,
    WeightedConformalQuantileRegressor,
    WeightedConformalRegressor,
)
from shiftcps.scores import hinge, raps

pytestmark = [
    pytest.mark.usefixtures("default_backend"),
    pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning"),
    pytest.mark.filterwarnings("ignore:The class ratios are unreliable"),
]
QUIET = {"n_estimators": 10, "verbose": -1, "n_jobs": 1}
TREES, CLASSES = LGBMRegressor(**QUIET), LGBMClassifier(**QUIET)
Regressor = partial(WeightedConformalRegressor, random_state=0)
Classifier = partial(WeightedConformalClassifier, random_state=0, calibration=0.5)

#: An estimator, and what its `fit` takes beside the rows and the target.
CASES = {
    "plain": (Regressor(TREES), {"X_target": None}),
    "ratio": (Regressor(TREES, y_min=0, ratio=LikelihoodRatioEstimator(clip=(0.5, 2))), {}),
    "difficulty": (Regressor(TREES, difficulty=TREES, binning=("difficulty", 2)), {}),
    "columns": (Regressor(TREES, binning=["smsa", "region"], calibration=0.7), {}),
    "groups": (Regressor(TREES, binning=2), {"X_target": None, "groups": np.arange(1000) // 3}),
    "survey": (Regressor(TREES), {"source_weight": 1 + np.arange(1000) % 4}),
    "means": (Regressor(TREES), {"X_target": None, "target_means": {"education": 14}}),
    "quantiles": (
        WeightedConformalQuantileRegressor(
            LGBMRegressor(objective="quantile", **QUIET), levels=[0.1, 0.4, 0.8], binning=2
        ),
        {},
    ),
    "shape": (Regressor(TREES, shape=True), {}),
    "shift": (ShiftRegressor(TREES, cv=2, binning=("difficulty", 2), random_state=0), {}),
    "counts": (ShiftRegressor(cv=2, random_state=0), {"X_target": None}),
    "hinge": (Classifier(CLASSES, binning=2), {}),
    "margin": (Classifier(CLASSES, conformity="margin", binning="smsa"), {}),
    "aps": (Classifier(CLASSES, conformity="aps", class_conditional=True, binning="smsa"), {}),
    "raps": (Classifier(CLASSES, conformity=partial(raps, penalty=0.2)), {}),
    "label shift": (Classifier(CLASSES, shift="label"), {}),
    "blend": (ShiftClassifier(cv=2, random_state=0), {}),
    "blend of trees": (ShiftClassifier(CLASSES, cv=2, binning=2, random_state=0), {}),
    "ties": (Classifier(XGBClassifier(n_estimators=2, max_depth=2, enable_categorical=True)), {}),
}


def fitted(name, wages):
    X, y, _ = wages
    y = (y // 300).clip(1) - 1 if name == "counts" else y
    model, extras = CASES[name]
    labels = np.digitize(y, [400, 700]) if hasattr(model, "predict_set") else y
    return model.fit(X, labels, **{"X_target": X[X.education > 10]} | extras)


def served(model, folder, *rows):
    model.export(folder / "model.npz", *rows)
    return Predictor.load(folder / "model.npz")


@pytest.mark.parametrize("name", CASES)
def test_the_estimator_a_batch_and_single_rows_agree(name, wages, tmp_path, backend):
    model, X = fitted(name, wages), wages[2]
    if name == "ties":  # XGBoost takes a new category for its neighbour in the alphabet.
        X = X.assign(region=X.region.cat.remove_categories("abroad"))
    predictor = served(model, tmp_path)
    assert (predictor.embeds_model, predictor.needs) == (True, ())
    if backend == "rust":  # A row that the extension refused would go the way of a batch.
        predictor._prepare_one = None
    query, one = (
        ("predict_set", "set_one")
        if hasattr(model, "predict_set")
        else ("predict_interval", "interval_one")
    )
    for confidence in (0.5, 0.9):
        expected = getattr(model, query)(X, confidence)
        assert len(np.unique(expected, axis=0)) > 2
        found = getattr(predictor, query)(X[X.columns[::-1]], confidence)
        np.testing.assert_allclose(found, expected, rtol=1e-9)
        singly = [getattr(predictor, one)(row, confidence) for row in X[:60].to_dict("records")]
        np.testing.assert_allclose(singly, expected[:60], rtol=1e-9)
    np.testing.assert_allclose(predictor.predict(X), model.predict(X), rtol=1e-9)
    assert getattr(predictor, query)(X[:0]).shape == (0, expected.shape[1])
    if hasattr(model, "predict_set"):
        np.testing.assert_allclose(predictor.predict_p(X), model.predict_p(X), rtol=1e-9)
        np.testing.assert_allclose(predictor.predict_proba(X), model.predict_proba(X), atol=1e-6)
        np.testing.assert_array_equal(predictor.classes_, model.classes_)


@pytest.fixture(scope="module")
def numbers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    return X, X.sum(axis=1) + rng.normal(size=600)


def test_the_caller_supplies_what_cannot_be_saved(numbers, tmp_path):
    X, y = numbers
    model = Regressor(
        KNeighborsRegressor(),
        ratio=lambda X: np.exp(X[:, 0] / 4),
        difficulty=lambda X: 1 + X[:, 1] ** 2,
        binning=lambda X: np.where(X[:, 0] > 0, "up", "down"),
    ).fit(X, y)
    with pytest.warns(UserWarning, match="(?s)y_hat.*KNeighbors.*likelihood_ratios.*sigmas.*bins"):
        predictor = served(model, tmp_path)
    values = model.estimator_.predict(X), model.ratio(X), model.difficulty(X), model.binning(X)
    supplied, expected = (
        dict(zip(predictor.needs, values, strict=True)),
        model.predict_interval(X, 0.8),
    )
    assert not predictor.embeds_model
    np.testing.assert_array_equal(predictor.predict_interval(X, 0.8, **supplied), expected)
    one = {name.removesuffix("s"): own[0] for name, own in supplied.items()}
    assert predictor.interval_one(X[0], 0.8, **one) == tuple(expected[0])
    for name in one:
        with pytest.raises(ValueError, match=f"{name} must be given"):
            predictor.interval_one(X[0], **one | {name: None})
    with pytest.raises(ValueError, match="sigma"):
        predictor.interval_one(X[0], **one | {"sigma": -1.0})
    with pytest.raises(ValueError, match=r"y_hat must have shape \(600, 1\)"):
        predictor.predict_interval(X, **supplied | {"y_hat": y[:9]})


def test_a_conformity_of_the_users_own_takes_scores(numbers, tmp_path):
    X, y = numbers
    model = Classifier(LogisticRegression(), conformity=lambda p: hinge(p) ** 2).fit(X, y > 0)
    with pytest.warns(UserWarning, match="scores"):
        predictor = served(model, tmp_path)
    scores = model.conformity(model.predict_proba(X))
    np.testing.assert_array_equal(predictor.predict_set(X, scores=scores), model.predict_set(X))
    np.testing.assert_array_equal(
        predictor.set_one(X[0], scores=scores[0]), model.predict_set(X)[0]
    )


def test_a_column_that_does_not_matter_is_reined_in(numbers, tmp_path):
    days = np.arange(600.0)
    X, y = np.column_stack([numbers[0], days]), numbers[1]
    later = X[:300] + np.array([0.3, 0, 1e5])
    model = ShiftRegressor(Ridge(), cv=2, random_state=0).fit(X, y, X_target=later)
    predictor, expected = served(model, tmp_path), model.predict_interval(later)
    assert np.isfinite(expected[0]).all()
    np.testing.assert_allclose(predictor.predict_interval(later), expected, rtol=1e-9)
    np.testing.assert_allclose(predictor.interval_one(later[0]), expected[0], rtol=1e-9)

    model.set_params(estimator=make_pipeline(FunctionTransformer(np.negative), Ridge()))
    with pytest.warns(UserWarning, match="x2 from 0.0 to 599.0"):
        predictor = served(model.fit(X, y, X_target=later), tmp_path)
    y_hat = model.estimator_.predict
    assert np.isinf(predictor.predict_interval(later, y_hat=y_hat(later))).all()
    assert np.isinf(predictor.interval_one(later[0], y_hat=y_hat(later)[0])).all()
    clipped = np.minimum(later, 599)
    found = predictor.predict_interval(clipped, y_hat=y_hat(clipped))
    np.testing.assert_allclose(found, model.predict_interval(later), rtol=1e-9)


def test_sparse_rows(numbers, tmp_path):
    X, y = sparse.csr_array(numbers[0].round()), numbers[1]
    model = Regressor(Ridge()).fit(X, y, X_target=X[y > -1])
    predictor = served(model, tmp_path)
    np.testing.assert_allclose(predictor.predict_interval(X), model.predict_interval(X))
    np.testing.assert_allclose(predictor.interval_one(X[[3]]), model.predict_interval(X)[3])


def test_a_row_in_any_form_gets_one_answer(wages, tmp_path):
    predictor, frame = served(fitted("ratio", wages), tmp_path), wages[0][:1]
    row, expected = frame.to_dict("records")[0], predictor.predict_interval(frame)[0]
    backwards = dict(reversed(row.items()))
    for form in [
        backwards,
        list(row.values()),
        np.array(list(row.values()), object),
        pd.Series(backwards),
        pd.DataFrame([backwards]),
        pl.DataFrame([backwards]),
        namedtuple("Row", backwards)(**backwards),
        row | {"education": np.int32(row["education"]), "experience": str(row["experience"])},
    ]:
        np.testing.assert_allclose(predictor.interval_one(form), expected, rtol=1e-12)
    np.testing.assert_array_equal(predictor.predict_interval([backwards]), [expected])
    assert pickle.loads(pickle.dumps(predictor)).interval_one(row) == predictor.interval_one(row)
    for bad, message in [
        (list(row.values())[1:], "row has 3 values, but the model has 4 columns"),
        ({**row, "age": 1}, r"unexpected \['age'\]"),
        (dict(list(row.items())[1:]), r"missing \['region'\]"),
        (row | {"education": "some"}, "'education' holds numbers.*'some'"),
        (wages[0][:2], "one row"),
        (3.0, "sequence or a mapping"),
    ]:
        with pytest.raises(ValueError, match=message):
            predictor.interval_one(bad)
    with pytest.raises(ValueError, match="y_hat is not used"):
        predictor.interval_one(row, y_hat=1.0)
    with pytest.raises(ValueError, match="confidence"):
        predictor.interval_one(row, 90)
    with pytest.raises(TypeError, match="regressor"):
        predictor.set_one(row)


def test_a_linear_model_refuses_a_missing_value_as_it_would_itself(numbers, tmp_path):
    predictor = served(Regressor(Ridge()).fit(*numbers), tmp_path)
    with pytest.raises(ValueError, match="no answer for row 1"):
        predictor.predict_interval([[0, 0], [0, np.nan]])
    with pytest.raises(ValueError, match="no answer"):
        predictor.interval_one([None, 0])


def test_a_file_holds_no_text_and_bins_may_be_dates(numbers, tmp_path):
    X = pd.DataFrame({"x": numbers[0][:, 0], "who": [f"user{at % 7}@mail" for at in range(600)]})
    X = X.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600) % 2, "D"))
    steps = make_column_transformer((OneHotEncoder(), ["who"]), ("passthrough", ["x"]))
    model = Regressor(make_pipeline(steps, Ridge()), binning=["day", "who"], calibration=0.7)
    predictor = served(model.fit(X, numbers[1], X_target=X[X.x > -1]), tmp_path)
    assert b"@mail" not in (tmp_path / "model.npz").read_bytes()
    found = predictor.interval_one([X.x[1], "user1@mail", dt.date(2020, 1, 2)], 0.5)
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found, model.predict_interval(X, 0.5)[1])


def test_export_after_a_pickle_asks_for_rows(numbers, tmp_path):
    model = pickle.loads(
        pickle.dumps(Regressor(HistGradientBoostingRegressor(max_iter=3)).fit(*numbers))
    )
    with pytest.raises(ValueError, match="Give some as X"):
        served(model, tmp_path)
    assert served(model, tmp_path, numbers[0]).embeds_model


def test_other_estimators_and_other_files_are_refused(numbers, tmp_path):
    with pytest.raises(TypeError, match="one model"):
        served(shiftcps.CrossConformalRegressor(Ridge()).fit(*numbers), tmp_path)
    several = np.column_stack([numbers[1] > 0, numbers[1] > 1])
    with pytest.raises(TypeError, match="one label"):
        served(Regressor(Ridge()).fit(numbers[0], several * 1.0), tmp_path)
    shiftcps.PredictiveSystem([1.0]).save(tmp_path / "system.npz")
    with pytest.raises(ValueError, match="no exported estimator"):
        Predictor.load(tmp_path / "system.npz")


def test_quantiles_that_cross_are_copied_whether_or_not_the_model_sorts_them(numbers, tmp_path):
    X, y = numbers
    booster = XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.45, 0.55], n_jobs=1)
    model = WeightedConformalQuantileRegressor(booster, random_state=0).fit(X, y)
    assert (np.diff(model.estimator_.predict(X, output_margin=True)) < 0).any()
    predictor, expected = served(model, tmp_path), model.predict_interval(X)
    np.testing.assert_allclose(predictor.predict_interval(X), expected)
    np.testing.assert_allclose([predictor.interval_one(row) for row in X], expected)
