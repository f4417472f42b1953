"""The recipes give right answers, and their hurried forms are refused."""

import pickle
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from shiftcps import (
    CrossConformalRegressor,
    WeightedConformalClassifier,
    WeightedConformalRegressor,
)

PAGE = (Path(__file__).parents[1] / "docs/recipes.md").read_text(encoding="utf-8")
pytestmark = [
    pytest.mark.once,
    pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning"),
]


def run(language, names):
    for block in re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL):
        exec(block, names)
    return SimpleNamespace(**names)


@pytest.fixture(scope="module")
def page():
    return run("python", {"__name__": "__main__"})


def coverage(bounds, y):
    return np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1]))


@pytest.mark.parametrize(
    "name", ["inside", "as_last_step", "from_logs", "from_learnt", "from_known"]
)
def test_each_recipe_covers_the_target(page, name):
    bounds = getattr(page, name)
    assert 0.87 < coverage(bounds, page.y_new) < 0.94
    assert np.isinf(bounds).mean() < 0.03


def test_ignoring_the_shift_does_not_cover(page):
    for X, y in ((page.X, page.y), (page.X_both, page.y_both)):
        model = WeightedConformalRegressor(Ridge(), random_state=0).fit(X, y)
        assert coverage(model.predict_interval(page.X_new), page.y_new) < 0.86


def test_a_logarithm_keeps_the_chance_of_exceeding(page):
    assert page.from_logs.min() >= 0
    assert page.chance_above_5.mean() == pytest.approx(np.mean(page.y_new > 5), abs=0.03)


def test_batches_equal_one_call(page):
    assert_allclose(page.scored.sort("id").select("lower_0.9", "upper_0.9").to_numpy(), page.inside)
    table = page.X_new.reset_index(names="id")
    batches = (table[start:stop] for start, stop in ((0, 1), (1, 1), (1, len(table))))
    assert_allclose(pd.concat(page.score(batches))[["low", "high"]], page.inside)
    assert_allclose(
        pickle.loads(pickle.dumps(page.model)).predict_interval(page.X_new), page.inside
    )


def test_spark_equals_one_call(page):
    sql = pytest.importorskip("pyspark.sql", reason="make test-spark installs Spark")
    local = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    builder = sql.SparkSession.builder.master("local[2]")
    with builder.config(map=local | {"spark.ui.enabled": False}).getOrCreate() as spark:
        bounds = run("py", vars(page) | {"spark": spark}).bounds.toPandas()
    assert_allclose(bounds.sort_values("id")[["low", "high"]], page.inside)


LAST_STEPS = [
    WeightedConformalRegressor(Ridge()),
    CrossConformalRegressor(Ridge()),
    WeightedConformalClassifier(LogisticRegression()),
]


@pytest.mark.parametrize("last", LAST_STEPS, ids=lambda last: type(last).__name__)
def test_a_target_that_skips_the_steps_is_refused(page, last):
    X, y = page.X[:400], (page.y[:400] > 2).astype(int)
    with pytest.raises(ValueError, match="X_target did not"):
        Pipeline([("scale", StandardScaler()), ("last", last)]).fit(X, y, last__X_target=X)
    Pipeline([("scale", "passthrough"), ("last", last)]).fit(X, y, last__X_target=X)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = sklearn.clone(last).set_fit_request(X_target=True)
        with pytest.raises(ValueError, match="X_target did not"):
            make_pipeline(StandardScaler(), routed).fit(X, y, X_target=X)


def test_an_earlier_step_that_learns_from_the_labels_is_refused(page):
    X, y, last, select = page.X[:400], page.y[:400], LAST_STEPS[0], SelectKBest(f_regression, k=1)
    search = GridSearchCV(last, {"estimator__alpha": [1]}, cv=2, error_score="raise")
    for steps in ((select, last), (make_column_transformer((select, [0, 1])), search)):
        with pytest.raises(ValueError, match="learnt from the labels"):
            make_pipeline(*steps).fit(X, y)
    frozen = FrozenEstimator(select.fit(page.X_new, page.y_new))
    for harmless in (frozen, TargetEncoder(), StandardScaler()):
        assert make_pipeline(harmless, last).fit(X, y).predict(X).shape == (400,)
