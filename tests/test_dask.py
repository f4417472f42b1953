"""Partitioned results equal single-machine ones, on worker processes over loopback."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import LogisticRegression, Ridge

import shiftcps.dask
from shiftcps import (
    ClassSystem,
    CrossConformalRegressor,
    JointSystem,
    PredictiveSystem,
    Predictor,
    QuantileSystem,
    TreatmentEffectRegressor,
    WeightedConformalClassifier,
    WeightedConformalRegressor,
)

pytestmark = pytest.mark.once
RNG = np.random.default_rng(0)
ROWS = 1000
FRAME = pd.DataFrame(
    {
        "x": RNG.normal(size=ROWS),
        "y": RNG.normal(size=ROWS).round(1),
        "ratio": RNG.random(ROWS) * (np.arange(ROWS) >= 150),
        "bin": np.where(np.arange(ROWS) < 500, "west", "east"),
    }
)


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        # A stolen task is sent twice, which would spoil the count of the model's journeys.
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(n_workers=2, processes=True, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def uneven_arrays():
    chunks = [(100, 0, 1, 899), 333, 1000, (0, 999, 1)]
    return [
        da.from_array(FRAME[name].to_numpy(dtype=object if name == "bin" else float), (chunk,))
        for name, chunk in zip(FRAME, chunks, strict=True)
    ]


def frame_columns():
    frame = dd.from_pandas(FRAME, npartitions=7)
    return [frame[name] for name in FRAME]


def mixed():
    return [frame_columns()[0], uneven_arrays()[1], FRAME["ratio"], FRAME["bin"].tolist()]


@pytest.mark.parametrize("partitioned", [uneven_arrays, frame_columns, mixed])
def test_results_equal_those_on_one_machine(partitioned):
    x, y, ratios, bins = partitioned()
    inputs = {"likelihood_ratios": ratios, "bins": bins, "sigmas": 2.0}
    local_inputs = {"likelihood_ratios": FRAME["ratio"], "bins": FRAME["bin"], "sigmas": 2.0}
    lazy = shiftcps.dask.predict(shiftcps.dask.calibrate(x, **inputs), x, **inputs)
    local = PredictiveSystem(FRAME["x"], **local_inputs).predict(FRAME["x"], **local_inputs)

    def questions(dist, y):
        answers = [dist.p_value(y, random_state=7), dist.cdf(y, 0.2), dist.crps(y), dist.mean()]
        answers += [dist.p_value(y, random_state=np.random.default_rng(7)), dist.exceedance(y)]
        answers += [dist.interval([0.5, 0.8]), dist.cdf([[0, 1]]), dist.shortest_interval(0.8)]
        return [*answers, dist.interval(0.8, y_max=9), dist.quantile([0.2, 0.5]), dist.test_mass]

    np.testing.assert_equal(dask.compute(*questions(lazy, y)), questions(local, FRAME["y"]))


def test_an_estimator_scores_a_frame_lazily_and_travels_once(tmp_path):
    class Counted(Ridge):
        def __setstate__(self, state):
            super().__setstate__(state)
            with (tmp_path / str(os.getpid())).open("a") as log:
                log.write("x")

    ridge = Counted().fit(FRAME[["x"]][:100], FRAME["y"][:100])
    model = WeightedConformalRegressor(ridge).calibrate(FRAME[["x"]], FRAME["y"])
    frame = dd.from_pandas(FRAME, npartitions=20)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed too early")):
        lazy = shiftcps.dask.predict(model, frame[["x"]])
        intervals, _ = lazy.interval(), lazy.p_value(frame["y"], random_state=0)
    np.testing.assert_allclose(intervals.compute(), model.predict_interval(FRAME[["x"]]))
    arrivals = [len(log.read_text()) for log in tmp_path.iterdir() if log.name != str(os.getpid())]
    assert arrivals
    assert max(arrivals) == 1
    system = shiftcps.dask.calibrate(shiftcps.dask.residuals(ridge, frame[["x"]], frame["y"]))
    assert system.interval_one(0) == pytest.approx(model.system_.interval_one(0))


X, Y = FRAME[["x", "ratio"]], FRAME["x"] + FRAME["y"]
NEW = X + 0.1
KNOTS, SIGNS = FRAME[["x"]].to_numpy() + np.array([-1.0, 0, 1]), (FRAME["y"] > 0).to_numpy()


def effects():
    return TreatmentEffectRegressor(Ridge(), random_state=0).fit(X, Y, np.arange(ROWS) % 2)


def classifier():
    return WeightedConformalClassifier(LogisticRegression(), random_state=0).fit(X, Y > 0)


#: A model, its rows, the method on one machine, whether that is the default, and its arguments.
CALLS = {
    "quantiles": (lambda: QuantileSystem(Y, KNOTS), KNOTS, "predict", True, {}),
    "boxes": (lambda: JointSystem(KNOTS), KNOTS, "box", True, {"confidence": 0.8}),
    "sets": (lambda: ClassSystem(Y, bins=SIGNS), KNOTS, "sets", True, {"bins": SIGNS}),
    "label shift": (
        lambda: ClassSystem(Y, likelihood_ratios=1),
        *(KNOTS, "p_values", False, {"likelihood_ratios": [[1, 2, 3]], "tau": FRAME["ratio"]}),
    ),
    "cross": (
        lambda: CrossConformalRegressor(Ridge()).fit(X, Y),
        X,
        "predict_distribution",
        True,
        {},
    ),
    "effect": (effects, X, "predict_effect", True, {}),
    "observed effect": (effects, X, "predict_effect", True, {"y": Y, "treatment": SIGNS * 1}),
    "outcome": (effects, X, "predict_outcome", False, {"arm": 1}),
    "classes": (classifier, NEW, "predict_set", True, {"smoothing": True, "random_state": 1}),
    "p-values": (classifier, NEW, "predict_p", False, {}),
    "probabilities": (classifier, X, "predict_proba", False, {}),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_kind_of_model_answers_as_on_one_machine(name):
    make, rows, method, is_default, arguments = CALLS[name]
    model = make()
    parts = (
        dd.from_pandas(rows, 3)
        if hasattr(rows, "iloc")
        else da.from_array(rows, ((400, 0, 600), 2))
    )
    lazy = shiftcps.dask.predict(model, parts, method=None if is_default else method, **arguments)
    local = getattr(model, method)(rows, **arguments)
    if hasattr(local, "interval"):
        lazy, local = lazy.interval(0.5), local.interval(0.5)
    assert (lazy.dtype, lazy.shape[1:]) == (local.dtype, local.shape[1:])
    np.testing.assert_allclose(lazy.compute(), local, atol=1e-12)


def test_several_outputs_have_a_distribution_each():
    model = WeightedConformalRegressor(Ridge()).fit(X, np.column_stack([Y, -2 * Y]))
    lazy = shiftcps.dask.predict(model, dd.from_pandas(X, 2))
    for mine, local in zip(lazy, model.predict_distribution(X), strict=True):
        np.testing.assert_allclose(mine.mean().compute(), local.mean())
        pd.testing.assert_frame_equal(mine.summary().compute(), local.summary())


def test_an_exported_model_answers_by_its_kind(tmp_path):
    regressor, frame = WeightedConformalRegressor(Ridge()).fit(X, Y), dd.from_pandas(NEW, 2)
    for name, model in (("sets", sets := classifier()), ("bounds", regressor)):
        model.export(tmp_path / name)
    served = (Predictor.load(tmp_path / name) for name in ("sets", "bounds"))
    members, dist = (shiftcps.dask.predict(each, frame) for each in served)
    np.testing.assert_equal(members.compute(), sets.predict_set(NEW))
    np.testing.assert_allclose(dist.interval().compute(), regressor.predict_interval(NEW))


def test_other_systems_calibrate():
    labels, knots = dd.from_pandas(Y, 3), da.from_array(KNOTS, 300)
    levels = {"levels": [0.1, 0.5, 0.9]}
    found = shiftcps.dask.calibrate(labels, system=QuantileSystem, predictions=knots, **levels)
    expected = QuantileSystem(Y, KNOTS, **levels).predict(KNOTS).interval()
    np.testing.assert_equal(found.predict(KNOTS).interval(), expected)


@pytest.mark.parametrize("partitioned", [uneven_arrays, frame_columns, mixed])
def test_a_summary_equals_that_on_one_machine(partitioned):
    x, _, ratios, _ = partitioned()
    system, asked = PredictiveSystem(Y, likelihood_ratios=1), ([0.2, 0.5], [0.5, 0.8])
    table = shiftcps.dask.predict(system, x, likelihood_ratios=ratios).summary(*asked)
    local = system.predict(FRAME["x"], likelihood_ratios=FRAME["ratio"]).like(FRAME).summary(*asked)
    pd.testing.assert_frame_equal(table.compute(), local)


@pytest.mark.parametrize("how", ["named", "repeated", "shuffled"])
def test_a_summary_has_the_index_and_joins_back(how):
    frame = dd.from_pandas(FRAME.set_axis([f"r{row:04}" for row in range(ROWS)]), npartitions=4)
    frame = frame if how == "named" else frame.reset_index(drop=True)
    frame = frame.shuffle("y") if how == "shuffled" else frame
    system = PredictiveSystem([1, 2, 3], sigmas=1)
    table = shiftcps.dask.predict(system, frame["x"], sigmas=frame["ratio"] + 1).summary(0.5, [])
    assert table.divisions == frame.divisions
    both = frame.assign(median=table["q0.5"]).compute()
    assert len(both) == ROWS
    np.testing.assert_allclose(both["median"], both["x"] + 2 * (both["ratio"] + 1))


def test_the_model_runs_once_for_a_summary_or_for_several_queries():
    seen = []

    class Counting:
        def predict(self, X):
            seen.append(len(X))
            return X["x"]

    model = WeightedConformalRegressor(Counting()).calibrate(X, Y)
    dist = shiftcps.dask.predict(model, dd.from_pandas(X, npartitions=4))
    for queries in ([dist.summary()], [dist.interval(), dist.mean(), dist.cdf(0), dist.test_mass]):
        seen.clear()
        dask.compute(*queries, scheduler="sync")
        assert sum(seen) == ROWS


def test_bad_input():
    ones = da.ones(10, chunks=3)
    with pytest.raises(ValueError, match="likelihood_ratios has length 9, but there are 10"):
        shiftcps.dask.calibrate(ones, likelihood_ratios=ones[:9])
    with pytest.raises(ValueError, match="all zero"):
        shiftcps.dask.calibrate(ones, likelihood_ratios=0 * ones)
    with pytest.raises(TypeError, match="must be a Dask"):
        shiftcps.dask.calibrate([1, 2])
    with pytest.raises(ValueError, match="Did you mean"):
        shiftcps.dask.predict(PredictiveSystem([1]), ones).interval(95)
    with pytest.raises(TypeError, match="must be a system or an estimator"):
        shiftcps.dask.predict(Ridge(), ones)
    with pytest.raises(ValueError, match="each row on its own"):
        shiftcps.dask.predict(WeightedConformalRegressor(Ridge()), ones, method="select")
    with pytest.raises(ValueError, match="sigmas was not given"):
        shiftcps.dask.predict(PredictiveSystem([1]), ones, sigmas=ones)
