"""The metrics against scikit-learn's weighted ones, and the scorer that is built on them."""

import pickle
from functools import partial

import numpy as np
import pytest
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from shiftcps import WeightedConformalRegressor, target_scorer
from shiftcps.acting.metrics import CLASS_METRICS, Answers, class_metric

pytestmark = pytest.mark.once
RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 2)).round(1)
Y = X[:, 0] + RNG.normal(size=400)


def ratio(X):
    return np.exp(X[:, 1] / 2)


def scorer(metric, **options):
    return pickle.loads(pickle.dumps(target_scorer(metric, X, X, ratio=ratio, **options)))


@pytest.mark.parametrize("cuts", [[0.5], [-0.5, 1]])
def test_class_scores_are_scikit_learns_weighted_ones(cuts):
    y, weighted = np.array(["a", "b", "c"])[np.digitize(Y, cuts)], {"sample_weight": ratio(X)}
    model = LogisticRegression().fit(X, y)
    predicted, p = model.predict(X), model.predict_proba(X)
    averaged = {"pos_label": "b"} if len(cuts) == 1 else {"average": "macro"}
    shares = metrics.precision_recall_fscore_support(
        y, predicted, **{"average": "binary"} | averaged, **weighted
    )
    each = [(y == name, p[:, at]) for at, name in enumerate(model.classes_)]
    expected = dict(zip(["precision", "recall", "f1"], shares, strict=False)) | {
        "accuracy": metrics.accuracy_score(y, predicted, **weighted),
        "roc_auc": np.mean([metrics.roc_auc_score(*pair, **weighted) for pair in each]),
        "log_loss": -metrics.log_loss(y, p, **weighted),
        "brier": -sum(
            metrics.brier_score_loss(*pair, **weighted) for pair in each[-(len(cuts) ** 2) :]
        ),
    }
    assert {name: scorer(name)(model, X, y) for name in CLASS_METRICS} == pytest.approx(expected)
    assert scorer(np.not_equal)(model, X, y) == pytest.approx(expected["accuracy"] - 1)
    recall = metrics.recall_score(y == "a", predicted == "a", **weighted)
    assert scorer("recall", pos_label="a")(model, X, y) == pytest.approx(recall)


def test_other_scores():
    model, weighted = LinearRegression().fit(X, Y), {"sample_weight": ratio(X)}
    for name, metric in (
        ("mae", metrics.mean_absolute_error),
        ("rmse", metrics.root_mean_squared_error),
    ):
        assert scorer(name)(model, X, Y) == pytest.approx(-metric(Y, model.predict(X), **weighted))
    wrapped = WeightedConformalRegressor(model).calibrate(X, Y)
    crps = np.average(wrapped.predict_distribution(X).crps(Y), weights=ratio(X))
    assert scorer("crps")(wrapped, X, Y) == pytest.approx(-crps)
    margins = RidgeClassifier().fit(X, Y > 0)
    auc = metrics.roc_auc_score(Y > 0, margins.decision_function(X), **weighted)
    assert scorer("roc_auc")(margins, X, Y > 0) == pytest.approx(auc)


@pytest.mark.parametrize("metric", CLASS_METRICS)
@pytest.mark.parametrize("positive", [None, 2])
def test_the_gradient_is_the_metrics_slope(metric, positive):
    rng = np.random.default_rng(0)
    p = rng.dirichlet([1, 1, 1], 10).repeat(2, axis=0)
    masses, moved = rng.dirichlet(np.ones(60), 2).reshape(2, 20, 3)
    answers, step = Answers(p, p.argmax(axis=1), np.arange(3), positive), 1e-7 * (moved - masses)
    before, after = (class_metric(metric, each, answers) for each in (masses, masses + step))
    assert after.value - before.value == pytest.approx((before.gradient * step).sum(), rel=1e-4)


def test_a_search_picks_the_model_that_is_best_on_the_target():
    rng = np.random.default_rng(0)
    X, X_target = rng.normal([-1, 0, 0], size=(2000, 3)), rng.normal([0.7, 0, 0], size=(1000, 3))
    y = np.where(X[:, 0] < 0, X[:, 1], X[:, 2])  # the source mostly follows x1, and the target x2
    model = make_pipeline(FunctionTransformer(np.take), LinearRegression())
    grid = {"functiontransformer__kw_args": [{"indices": [at], "axis": 1} for at in (1, 2)]}
    search = partial(GridSearchCV, model, grid)
    assert search(scoring="neg_mean_absolute_error").fit(X, y).best_index_ == 0
    on_target = target_scorer("mae", X, X_target, random_state=0)
    assert search(scoring=on_target).fit(X, y).best_index_ == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: scorer("r2"), "metric must be one of 'accuracy'.*got 'r2'"),
        (lambda model: scorer("f1")(model, X, Y), "'mae', 'rmse', 'crps' for a regressor"),
        (lambda model: scorer("crps")(model, X, Y), "needs an estimator with predict_distribution"),
        (lambda model: scorer(metrics.mean_absolute_error)(model, X, Y), "a loss for each row"),
        (lambda model: target_scorer("mae", X, X, ratio=3), "ratio must be a function"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(DummyRegressor().fit(X, Y))
