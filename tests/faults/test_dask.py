"""Partitioned data gives the answer of one machine, or an error that names the cause."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

import shiftcps.dask
from shiftcps import (
    CrossConformalRegressor,
    LeastSquaresPredictionMachine,
    PredictiveSystem,
    ShiftRegressor,
    WeightedConformalRegressor,
)

pytestmark = pytest.mark.once
RNG = np.random.default_rng(0)
ROWS = 1200
TABLE = pd.DataFrame({"key": RNG.permutation(ROWS), "a": RNG.normal(size=ROWS) * 3})
TABLE = TABLE.assign(b=RNG.normal(size=ROWS), y=3 * TABLE["a"] + RNG.normal(size=ROWS))
X, Y = TABLE[["a", "b"]], TABLE["y"]


@pytest.fixture(autouse=True)
def _threads():
    with dask.config.set(scheduler="threads", num_workers=2):
        yield


def merged():
    keys = dd.from_pandas(pd.DataFrame({"key": np.arange(ROWS), "w": 1.0}), npartitions=3)
    return dd.from_pandas(TABLE, npartitions=4).merge(keys, on="key", broadcast=False)


REORDERED = {
    "merge": merged,
    "shuffle": lambda: dd.from_pandas(TABLE, npartitions=4).shuffle("key"),
    "sort with ties": lambda: dd.from_pandas(TABLE.assign(key=TABLE["key"] % 9), 4).set_index(
        "key"
    ),
}


class Triple:
    def predict(self, X):
        return 3 * np.asarray(X)[:, 0]


@pytest.mark.parametrize("method", ["disk", "p2p"])
@pytest.mark.parametrize("kind", REORDERED)
def test_rows_whose_order_is_left_to_chance_are_refused(kind, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        frame = REORDERED[kind]()
        rows, labels = frame[["a"]], frame["y"]
        for pair in ((rows.values, labels), (rows.values, labels.values), (rows, Y.to_numpy())):
            with pytest.raises(ValueError, match="rows of y cannot be matched with those of X"):
                shiftcps.dask.residuals(Triple(), *pair)


@pytest.mark.parametrize("kind", REORDERED)
def test_columns_of_one_shuffled_frame_match_and_so_do_its_arrays_once_persisted(kind):
    frame, expected = REORDERED[kind](), np.sort(Y - 3 * X["a"])
    kept = frame.persist()
    for pair in ((frame[["a"]], frame["y"]), (kept[["a"]].values, kept["y"])):
        assert_allclose(np.sort(shiftcps.dask.residuals(Triple(), *pair).compute()), expected)


@pytest.mark.parametrize("bounds", [(0, 100, ROWS - 1), (0, 1100, ROWS - 1)])
def test_series_with_as_many_partitions_but_other_bounds(bounds):
    frame = dd.from_pandas(TABLE, npartitions=2)
    pieces = [dask.delayed(part) for part in (Y[: bounds[1]], Y[bounds[1] :])]
    for labels in (frame["y"].repartition(divisions=bounds), dd.from_delayed(pieces, Y[:0])):
        found = shiftcps.dask.residuals(Triple(), frame[["a"]], labels).compute()
        assert_allclose(found, Y - 3 * X["a"])


@pytest.mark.parametrize("chunks", [None, 3, 4], ids=["in memory", "other blocks", "same blocks"])
@pytest.mark.parametrize("argument", ["y", "likelihood_ratios", "bins"])
def test_masked_values_are_refused(argument, chunks):
    hidden = np.ma.array(np.ones(10), mask=np.arange(10) == 5)
    hidden = hidden if chunks is None else da.from_array(hidden, chunks=chunks)
    rows = da.ones((10, 1), chunks=(4, 1))

    def call():
        if argument == "y":
            return shiftcps.dask.residuals(Triple(), rows, hidden).compute()
        return shiftcps.dask.calibrate(rows[:, 0], **{argument: hidden})

    with pytest.raises(ValueError, match=f"{argument} must.*(missing|None)"):
        call()


def test_masked_features_are_refused():
    rows = da.ma.masked_equal(da.arange(10.0, chunks=4)[:, None], 5)
    with pytest.raises(ValueError, match="X is masked"):
        shiftcps.dask.residuals(Triple(), rows, 0.0).compute()


def test_a_lazy_result_keeps_the_model_that_it_was_asked_of():
    ridge, frame = Ridge().fit(X, Y), dd.from_pandas(TABLE, npartitions=3)
    model = WeightedConformalRegressor(Ridge(), random_state=0).fit(X, Y)
    expected = Y - ridge.predict(X), model.predict_interval(X)
    lazy = (
        shiftcps.dask.residuals(ridge, frame[["a", "b"]], frame["y"]),
        shiftcps.dask.predict(model, frame[["a", "b"]]).interval(),
    )
    ridge.fit(X, Y + 5), model.fit(X, Y + 5)
    for found, right in zip(dask.compute(*lazy), expected, strict=True):
        assert_allclose(found, right)


def test_columns_are_matched_by_name():
    booster, frame = LGBMRegressor(n_estimators=10, verbose=-1), dd.from_pandas(TABLE, 3)
    target = X[X["a"] > -1]
    local, lazy = (
        WeightedConformalRegressor(booster, random_state=0).fit(X, Y, X_target=rows)
        for rows in (target, dd.from_pandas(target[["b", "a"]], npartitions=2))
    )
    found = shiftcps.dask.predict(lazy, frame[["b", "a"]])
    assert_allclose(found.median().compute(), local.predict_distribution(X).median())
    assert_allclose(found.test_mass.compute(), local.predict_distribution(X).test_mass)
    residuals = shiftcps.dask.residuals(booster.fit(X, Y), frame[["b", "a"]], frame["y"])
    assert_allclose(residuals.compute(), Y - booster.predict(X))


def delivered(value):
    """Pickle as a cluster does, with each array in a buffer that starts at an odd byte."""
    buffers = []
    rest = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return pickle.loads(rest, buffers=[memoryview(b"0" + each.raw())[1:] for each in buffers])


@pytest.mark.parametrize(
    "model",
    [
        WeightedConformalRegressor(Ridge(), binning=2),
        CrossConformalRegressor(Ridge()),
        LeastSquaresPredictionMachine(),
        ShiftRegressor(Ridge()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_models_and_distributions_answer_from_misaligned_buffers(model):
    rows = X[:20]
    dist = model.fit(X[:400], Y[:400], X_target=X[400:800]).predict_distribution(rows)
    for twin in (delivered(dist), delivered(model).predict_distribution(rows)):
        assert_allclose(twin.interval(0.5), dist.interval(0.5))
        assert_allclose(twin.crps(Y[:20]), dist.crps(Y[:20]))


def test_zoned_times_in_other_partitions_keep_their_bins():
    times = pd.Series(pd.to_datetime(np.arange(ROWS) % 2, unit="D", utc=True))
    system = shiftcps.dask.calibrate(
        da.from_array(Y.to_numpy(), 500), bins=dd.from_pandas(times, 7)
    )
    expected = PredictiveSystem(Y, bins=times).predict(0, bins=times[:2]).interval()
    assert_array_equal(system.predict(0, bins=times[:2]).interval(), expected)
