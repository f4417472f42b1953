"""Partitioned results equal single-machine ones, on worker processes over loopback."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import Ridge

import shiftcps.dask
from shiftcps import PredictiveSystem, WeightedConformalRegressor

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
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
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
