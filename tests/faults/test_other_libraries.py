"""What is read from another library's model is checked, and its own forms of data work."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import xgboost
from quantile_forest import RandomForestQuantileRegressor
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils import get_tags

from shiftcps import (
    CrossConformalRegressor,
    LikelihoodRatioEstimator,
    TreatmentEffectRegressor,
    WeightedConformalClassifier,
    WeightedConformalQuantileRegressor,
    WeightedConformalRegressor,
)

pytestmark = pytest.mark.once
RNG = np.random.default_rng(0)
X = RNG.uniform(1, 10, (1600, 1))
Y = X[:, 0] * RNG.normal(size=1600)
CAT = {
    "iterations": 40,
    "depth": 2,
    "learning_rate": 0.5,
    "verbose": 0,
    "thread_count": 1,
    "allow_writing_files": False,
}
TREES = {"n_estimators": 30, "max_depth": 2, "learning_rate": 0.3, "n_jobs": 1}
LEVELS = [0.05, 0.5, 0.95]


def light(**options):
    return lightgbm.LGBMRegressor(verbose=-1, **TREES, **options)


def xgb(alpha):
    return xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=alpha, **TREES)


def quantile_forest(**options):
    return RandomForestQuantileRegressor(
        10, min_samples_leaf=60, max_samples_leaf=None, random_state=0, **options
    )


ONE_LEVEL = {
    "xgboost": xgb(0.9),
    "catboost": catboost.CatBoostRegressor(loss_function="Quantile:alpha=0.9", **CAT),
    "forest": quantile_forest(),
    "alias": light(application="quantile"),
    "search": GridSearchCV(light(objective="quantile"), {"min_child_samples": [40]}, cv=2),
    "transformed": TransformedTargetRegressor(
        light(objective="quantile"), transformer=StandardScaler()
    ),
}
SEVERAL_LEVELS = {
    "xgboost, several": xgb(np.array(LEVELS)),
    "catboost, several": catboost.CatBoostRegressor(
        loss_function="MultiQuantile:alpha=0.05,0.5,0.95", **CAT
    ),
    "forest, several": quantile_forest(default_quantiles=LEVELS),
}


@pytest.mark.parametrize("name", [*ONE_LEVEL, *SEVERAL_LEVELS])
def test_quantile_models_follow_the_noise_at_their_true_levels(name):
    model = WeightedConformalQuantileRegressor((ONE_LEVEL | SEVERAL_LEVELS)[name], random_state=0)
    easy, hard = np.diff(model.fit(X, Y).predict_interval(np.array([[1.5], [9.5]])))[:, 0]
    assert 3 < easy < 9
    assert 23 < hard < 40
    assert model.levels_.tolist() == (
        LEVELS if "several" in name else [0.05, 0.25, 0.5, 0.75, 0.95]
    )
    assert np.mean(model.predict(X) > Y) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("model", SEVERAL_LEVELS.values(), ids=SEVERAL_LEVELS)
def test_a_trained_model_s_levels_are_read(model):
    trained = sklearn.clone(model).fit(X[:800], Y[:800])
    assert (
        WeightedConformalQuantileRegressor(trained).calibrate(X[800:], Y[800:]).levels_.tolist()
        == LEVELS
    )


class Deaf(BaseEstimator):
    """Has a level, and ignores it."""

    def __init__(self, quantile=0.5):
        self.quantile = quantile

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.zeros(len(X))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda Q: Q(Ridge()).fit(X, Y), "level cannot be set"),
        (lambda Q: Q(xgb(0.9).fit(X, Y)).calibrate(X, Y), "level cannot be set"),
        (lambda Q: Q(Deaf()).fit(X, Y), "do not rise"),
        (
            lambda Q: Q(xgb(np.array(LEVELS)).fit(X, Y), levels=[0.1, 0.5, 0.9]).calibrate(X, Y),
            "set to the levels",
        ),
        (
            lambda Q: Q(GridSearchCV(QuantileRegressor(), {"quantile": [0.5]}, cv=2)).fit(
                X[:99], Y[:99]
            ),
            "must not tune",
        ),
    ],
)
def test_levels_that_are_not_true_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(WeightedConformalQuantileRegressor)


def test_members_that_do_not_give_the_prediction_are_refused():
    with pytest.raises(ValueError, match="mean of its members"):
        WeightedConformalRegressor(quantile_forest(), calibration="oob").fit(X, np.abs(Y))


def test_a_forest_with_categories_is_read_as_it_reads_itself():
    pytest.importorskip("sklearn", minversion="1.10")
    frame = pd.DataFrame({"c": pd.Categorical(RNG.choice(list("zyxw"), 1600)), "x": X[:, 0]})
    y = 10 * (frame.c == "y") + RNG.normal(size=1600)
    forest = RandomForestRegressor(
        30, min_samples_leaf=20, categorical_features=["c"], random_state=0
    )
    model = WeightedConformalRegressor(forest, calibration="oob").fit(frame, y)
    assert np.diff(model.predict_interval(frame)).mean() < 4


class Stateless(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.log(X)


@pytest.mark.parametrize("difficulty", ["knn_residuals", "ensemble"])
def test_a_stateless_step_before_a_forest(difficulty):
    pipeline = make_pipeline(
        Stateless(), RandomForestRegressor(20, min_samples_leaf=9, random_state=0)
    )
    model = WeightedConformalRegressor(pipeline, difficulty=difficulty, random_state=0).fit(X, Y)
    widths = np.diff(model.predict_interval(X))[:, 0]
    assert widths[X[:, 0] > 8].mean() > 2 * widths[X[:, 0] < 3].mean()


@pytest.mark.parametrize("kind", [WeightedConformalRegressor, CrossConformalRegressor])
def test_catboost_with_categories(kind):
    frame = pd.DataFrame({"c": RNG.choice(["a", "b"], 400), "x": X[:400, 0]})
    model = kind(catboost.CatBoostRegressor(cat_features=["c"], **CAT | {"iterations": 9}))
    assert model.fit(frame, 9.0 * (frame.c == "a")).score(frame, 9.0 * (frame.c == "a")) > 0.9


def test_a_trained_catboost_difficulty_is_used_as_it_is():
    difficulty = catboost.CatBoostRegressor(**CAT).fit(X, X[:, 0] + 9)
    model = WeightedConformalRegressor(Ridge().fit(X, 0 * Y), difficulty=difficulty).calibrate(X, Y)
    assert len(model.system_) == len(X)
    np.testing.assert_array_equal(model.difficulty_(X), difficulty.predict(X))


@pytest.mark.parametrize("classes", [3, 4])
def test_pair_scores_are_not_read_as_class_scores(classes):
    y = (X[:400, 0] * classes / 10.01).astype(int)
    pairs, plain = (
        WeightedConformalClassifier(SVC(decision_function_shape=shape), random_state=0).fit(
            X[:400], y
        )
        for shape in ("ovo", "ovr")
    )
    np.testing.assert_array_equal(pairs.predict_p(X), plain.predict_p(X))


def test_a_classifier_gives_the_effect_on_a_conversion():
    rng = np.random.default_rng(0)
    treated, inputs = rng.random(40_000) < 0.5, rng.normal(size=(40_000, 1))
    y = rng.random(40_000) < 0.1 + 0.2 * treated
    model = TreatmentEffectRegressor(LogisticRegression(), propensity=0.5, random_state=0)
    assert model.fit(inputs, y, treated).predict(inputs).mean() == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize(
    ("model", "name"), [(xgboost.XGBRegressor(), "base_margin"), (light(), "init_score")]
)
def test_an_offset_that_prediction_would_lose_is_refused(model, name):
    with pytest.raises(ValueError, match=f"{name} is part of the prediction"):
        WeightedConformalRegressor(model).fit(X, Y, **{name: Y})


def test_training_sees_every_class():
    y = np.repeat([0, 1, 2], [100, 2, 100])
    model = WeightedConformalClassifier(
        xgboost.XGBClassifier(n_estimators=1, n_jobs=1), calibration=0.5
    )
    for seed in range(12):
        assert model.set_params(random_state=seed).fit(X[:202], y).estimator_.n_classes_ == 3


def test_native_boosters():
    regressor = xgboost.XGBRegressor(**TREES).fit(X[:800], Y[:800])
    classifier = xgboost.XGBClassifier(**TREES).fit(X[:800], Y[:800] > 3)
    for kind, trained, y, ask in (
        (WeightedConformalRegressor, regressor, Y, "predict_interval"),
        (WeightedConformalClassifier, classifier, Y > 3, "predict_set"),
    ):
        bare, wrapped = (
            getattr(kind(each).calibrate(X[800:], y[800:]), ask)(X)
            for each in (trained.get_booster(), trained)
        )
        np.testing.assert_array_equal(bare, wrapped)


class TwoInputs:
    def _joined(self, X):
        return np.hstack([X["left"], X["right"]] if isinstance(X, dict) else X)

    def fit(self, X, y):
        self.ridge = Ridge().fit(self._joined(X), y)

    def predict(self, X):
        return self.ridge.predict(self._joined(X))


@pytest.mark.parametrize(
    "form", [lambda X: [X[:, :1], X[:, 1:]], lambda X: {"left": X[:, :1], "right": X[:, 1:]}]
)
def test_a_network_with_two_inputs(form):
    source, target = RNG.normal([[[0]], [[0.2]]], size=(2, 400, 3))
    plain = WeightedConformalRegressor(Ridge(), random_state=0).fit(
        source, Y[:400], X_target=target
    )
    model = WeightedConformalRegressor(TwoInputs(), random_state=0)
    model.fit(form(source), Y[:400], X_target=form(target))
    np.testing.assert_allclose(
        model.predict_interval(form(target[:2]), 0.5), plain.predict_interval(target[:2], 0.5)
    )


def test_sample_weight_in_any_form_and_by_routing():
    weights = X[:, 0] ** 3
    model = WeightedConformalRegressor(Ridge(), random_state=0)
    expected = model.fit(X, Y, sample_weight=weights).estimator_.coef_
    assert model.fit(X, Y, sample_weight=tuple(weights)).estimator_.coef_ == expected
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_params(estimator=Ridge().set_fit_request(sample_weight=True))
        search = GridSearchCV(model, {"calibration": [0.25]}, cv=2).fit(X, Y, sample_weight=weights)
    assert search.best_estimator_.estimator_.coef_ == expected


class Rounded:
    classes_ = (0, 1)

    def predict_proba(self, X):
        return np.where(X > 5, [-1e-5, 1.00001], [1.0078125, 0.0])


def test_probabilities_that_rounding_took_past_one():
    model = WeightedConformalClassifier(Rounded()).calibrate(X, (X[:, 0] > 5).astype(int))
    np.testing.assert_array_equal(model.predict_set(X)[:, 1], X[:, 0] > 5)


@pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
def test_a_polars_enum_with_a_new_level():
    pytest.importorskip("sklearn", minversion="1.7")

    def frame(levels):
        return pl.DataFrame({"c": levels * 100}, {"c": pl.Enum(sorted({*levels}))})

    def encoded(model):
        return make_pipeline(
            make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["c"])), model
        )

    ratio = LikelihoodRatioEstimator(encoded(LogisticRegression()))
    model = WeightedConformalRegressor(encoded(Ridge()), ratio=ratio, random_state=0)
    model.fit(frame(list("abab")), Y[:400], X_target=(target := frame(list("aabbaabbz"))))
    ratios = model.ratio_(target[:9])
    assert ratios[8] > 3 * ratios[:8].max()


def test_a_legacy_random_state():
    first, second = (
        WeightedConformalRegressor(Ridge(), random_state=np.random.RandomState(0)).fit(X, Y)
        for _ in range(2)
    )
    np.testing.assert_array_equal(first.predict_interval(X), second.predict_interval(X))


def test_a_precomputed_kernel():
    model = WeightedConformalRegressor(KernelRidge(kernel="precomputed"))
    assert not get_tags(model).input_tags.pairwise
    with pytest.raises(ValueError, match="precomputed kernel"):
        cross_val_score(model, X[:99] @ X[:99].T, Y[:99], error_score="raise")
    model.estimator.fit(X[:99] @ X[:99].T, Y[:99])
    assert len(model.calibrate(X[99:] @ X[:99].T, Y[99:]).system_) == len(X) - 99
