"""The split estimators around the models and data that users really have."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from shiftcps import (
    WeightedConformalClassifier,
    WeightedConformalQuantileRegressor,
    WeightedConformalRegressor,
)

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
LIGHT = {"n_estimators": 20, "num_leaves": 6, "learning_rate": 0.3, "n_jobs": 1, "verbose": -1}


def shops(rng, rows, shares):
    kind = rng.choice(3, rows, p=shares)
    size = rng.normal(size=rows)
    frame = pd.DataFrame(
        {"shop": np.array(["kiosk", "mall", "web"])[kind], "size": size}, rng.permutation(rows)
    )
    return frame, pd.Series(3 * kind + size + (1 + kind) * rng.normal(size=rows))


RNG = np.random.default_rng(0)
X, Y = shops(RNG, 2400, [0.5, 0.3, 0.2])
X_TARGET, Y_TARGET = shops(RNG, 1500, [0.2, 0.3, 0.5])


def encoded(model):
    columns = make_column_transformer((OneHotEncoder(), ["shop"]), (StandardScaler(), ["size"]))
    return make_pipeline(columns, model)


def grades(y):
    return pd.cut(y, [-np.inf, 1, 5, np.inf], labels=["low", "fair", "high"])


def assert_calibrated(result):
    assert abs(result.coverage - 0.9) < 4 * result.coverage_error < 0.1


@pytest.mark.parametrize(
    ("dtype", "model"),
    [
        (object, WeightedConformalRegressor(encoded(Ridge()), difficulty=encoded(Ridge()))),
        (str, WeightedConformalRegressor(encoded(Ridge()), difficulty="knn_labels", binning=2)),
        (
            str,
            WeightedConformalRegressor(
                encoded(RandomForestRegressor(100, min_samples_leaf=20, random_state=0)),
                difficulty="ensemble",
                binning="shop",
                calibration="oob",
            ),
        ),
        (
            str,
            WeightedConformalQuantileRegressor(
                encoded(QuantileRegressor(alpha=0)), levels=[0.1, 0.9]
            ),
        ),
        (str, WeightedConformalClassifier(encoded(LogisticRegression()), binning="shop")),
        (
            "category",
            WeightedConformalRegressor(
                lightgbm.LGBMRegressor(**LIGHT), difficulty=lightgbm.LGBMRegressor(**LIGHT)
            ),
        ),
        (
            "category",
            WeightedConformalQuantileRegressor(
                lightgbm.LGBMRegressor(objective="quantile", **LIGHT), binning="shop"
            ),
        ),
        ("category", WeightedConformalClassifier(lightgbm.LGBMClassifier(**LIGHT))),
    ],
)
def test_frames_with_strings_or_categories_under_a_learnt_shift(dtype, model):
    source, target = (frame.astype({"shop": dtype}) for frame in (X, X_TARGET))
    labels = grades if isinstance(model, WeightedConformalClassifier) else pd.Series
    model.set_params(random_state=0).fit(source, labels(Y), X_target=target)
    assert_calibrated(model.evaluate(target, labels(Y_TARGET)))
    assert model.diagnose(target).verdict == "ok"


class OnlyPredict:
    def predict(self, X):
        return 3.0 * (X["shop"] == "mall") + 6.0 * (X["shop"] == "web") + X["size"]


@pytest.mark.parametrize("kind", [WeightedConformalRegressor, WeightedConformalQuantileRegressor])
def test_an_object_with_only_predict_and_a_model_that_returns_a_column(kind):
    options = (
        {"difficulty": "knn_residuals"} if kind is WeightedConformalRegressor else {"levels": [0.5]}
    )
    column = encoded(LinearRegression()).fit(X_TARGET[:100], Y_TARGET[:100].to_frame())
    assert column.predict(X).shape == (len(X), 1)
    for trained in (OnlyPredict(), column):
        model = kind(trained, binning="shop", random_state=0, **options).calibrate(X, Y)
        assert_calibrated(model.evaluate(X_TARGET[100:], Y_TARGET[100:]))
        assert model.predict(X).shape == (len(X),)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_booster_whose_predict_gives_probabilities(classes):
    frame, y = X.astype({"shop": "category"}), grades(Y).cat.codes.clip(upper=classes - 1)
    trained = lightgbm.LGBMClassifier(**LIGHT).fit(frame[:1000], y[:1000])
    wrapped, bare = (
        WeightedConformalClassifier(model).calibrate(frame[1000:], y[1000:])
        for model in (trained, trained.booster_)
    )
    np.testing.assert_array_equal(bare.predict_p(frame), wrapped.predict_p(frame))
    np.testing.assert_array_equal(bare.predict(frame), trained.predict(frame))


def test_text_under_an_estimated_label_shift():
    rng = np.random.default_rng(0)
    words = np.array(["awful", "dull", "fine", "good", "great"])

    def reviews(rows, share):
        liked = rng.random(rows) < share
        picks = rng.binomial(4, np.where(liked, 0.6, 0.4)[:, None], (rows, 4))
        return [" ".join(row) for row in words[picks]], liked

    model = WeightedConformalClassifier(
        make_pipeline(CountVectorizer(), LogisticRegression()), shift="label", random_state=0
    )
    target, liked = reviews(3000, 0.7)
    model.fit(*reviews(12_000, 0.2), X_target=target)
    assert_calibrated(model.evaluate(target, liked))
    np.testing.assert_allclose(model.class_ratios_, [0.3 / 0.8, 0.7 / 0.2], rtol=0.3)
