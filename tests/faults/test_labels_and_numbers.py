"""Labels match when they are equal, whatever holds them; numbers are read or refused by name."""

import datetime as dt
import pickle
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import dask.array as da
import dask.dataframe as dd
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from shiftcps import ClassSystem, PredictiveSystem, _engine
from shiftcps._inputs import floats
from shiftcps._inputs.labels import bin_labels

DATES = [dt.date(2020, 1, 1), dt.date(2020, 1, 2)]
HOURS = [dt.timedelta(hours=1), dt.timedelta(hours=2)]
# The clocks went back, so these two instants read the same in Paris.
PARIS = [dt.datetime(2020, 10, 25, 2, 30, tzinfo=ZoneInfo("Europe/Paris"), fold=f) for f in (0, 1)]
UTC = [time.astimezone(dt.UTC) for time in PARIS]
NAIVE = [time.replace(tzinfo=None) for time in UTC]
FINE = np.array([1, 2], "M8[ns]")
HUGE = [2**63, 2**63 + 1]

#: Two labels in several forms. They equal those of their own list, and of no other.
FORMS = {
    "dates": [
        DATES,
        pl.Series(DATES),
        pa.array(DATES),
        np.array(DATES, "M8[D]"),
        pd.Series(pd.to_datetime(DATES)),
        pd.Series(DATES, dtype="date32[pyarrow]"),
        pd.Categorical(DATES),
    ],
    "durations": [
        HOURS,
        np.array([1, 2], "m8[h]"),
        np.array(HOURS, "m8[ns]"),
        pd.Series(HOURS),
        pl.Series(HOURS, dtype=pl.Duration("ns")),
        pl.Series(HOURS, dtype=pl.Duration("ms")),
    ],
    "nanoseconds in those durations": [[3600 * 10**9, 7200 * 10**9]],
    "zoned": [
        PARIS,
        UTC,
        pd.Series(UTC).dt.tz_convert("Asia/Tokyo"),
        pl.Series(UTC).dt.convert_time_zone("Europe/Paris"),
        pa.array(UTC),
    ],
    "naive": [NAIVE, pl.Series(NAIVE), np.array(NAIVE, "M8[ns]")],
    "fine": [FINE, pd.Series(FINE), pl.Series(FINE), list(pd.Series(FINE))],
    "fine and zoned": [
        pd.Series(FINE).dt.tz_localize("UTC"),
        pl.Series(FINE).dt.replace_time_zone("UTC"),
    ],
    "small": [[1, 2], [1.0, 2.0], pd.Series([1, 2], dtype="Int8"), np.array([1, 2], np.uint64)],
    "huge": [HUGE, np.array(HUGE, np.uint64), pl.Series(HUGE, dtype=pl.Int128)],
}


def repeated(form, times):
    at = np.tile([0, 1], times)
    if isinstance(form, list):
        return form * times
    return form[at] if isinstance(form, pl.Series) else form.take(at)


@pytest.mark.once
@pytest.mark.parametrize("times", [1, 500])
@pytest.mark.parametrize("kind", FORMS)
def test_equal_labels_match_and_others_do_not(kind, times):
    for seen in FORMS[kind]:
        system = PredictiveSystem([10, 20] * times, bins=repeated(seen, times))
        system = pickle.loads(pickle.dumps(system))
        for other, forms in FORMS.items():
            for asked in forms:
                dist = system.predict(np.zeros(2 * times), bins=repeated(asked, times))
                if other == kind:
                    assert dist.median()[:2].tolist() == [10, 20]
                else:
                    assert dist.test_mass[:2].tolist() == [1, 1]


@pytest.mark.parametrize("kind", ["dates", "durations", "zoned", "naive", "huge"])
def test_single_rows_and_merges_match_labels_too(kind):
    systems = [PredictiveSystem([10, 20], bins=form) for form in FORMS[kind]]
    merged = PredictiveSystem.merge(systems)
    assert len(merged.bins) == 2
    for system in [*systems, merged]:
        for form in FORMS[kind]:
            labels = form.to_pylist() if isinstance(form, pa.Array) else form
            assert [system.quantile_one(0.5, 0, bin=label) for label in labels] == [10, 20]


@pytest.mark.parametrize("bins", [[2**63, 2**63 + 1, -1], [2**53, 2**53 + 1, 0.5]])
def test_large_integers_are_not_rounded(bins):
    assert PredictiveSystem([1, 2, 3], bins=bins).predict(0, bins=bins).median().tolist() == [
        1,
        2,
        3,
    ]


@pytest.mark.once
@pytest.mark.parametrize("times", [1, 400])
@pytest.mark.parametrize(
    ("make", "values"),
    [
        (list, ["a", "b"]),
        (pd.Series, ["a", "b"]),
        (pd.Series, [0.5, 1.5]),
        (pd.Series, NAIVE),
        (pd.Series, UTC),
        (pd.Categorical, ["a", "b"]),
        (lambda values: pd.Series(values, dtype="Int64"), [2**60, 2**60 + 1]),
        (lambda values: np.ma.masked_invalid(np.array(values, float)), [0.5, 1.5]),
        (pl.Series, ["a", "b"]),
        (pl.Series, [2**60, 2**60 + 1]),
        (pl.Series, [False, True]),
        (pl.Series, HOURS),
        (lambda values: pl.Series(values, dtype=pl.Enum(["b", "a"])), ["a", "b"]),
        (pa.array, [2**60, 2**60 + 1]),
    ],
)
def test_missing_values_make_a_bin(make, values, times):
    column = make([*values, None] * times)
    labels = bin_labels([column], "binning", 3 * times)
    assert np.asarray(labels).tolist() == [*values, "(missing)"] * times
    system = PredictiveSystem([1, 2, 3] * times, bins=labels)
    assert system.predict(0, bins=labels[1:3]).median().tolist() == [2, 3]
    with pytest.raises(ValueError, match="bins must not be missing, but position 2"):
        PredictiveSystem([1, 2, 3] * times, bins=column)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_several_columns_make_tuples(frame):
    rng = np.random.default_rng(0)
    columns = {"a": rng.choice(["x", "y"], 1200).tolist(), "b": rng.integers(-2, 2, 1200).tolist()}
    pairs, residuals = list(zip(*columns.values(), strict=True)), rng.normal(size=1200)
    assert np.asarray(bin_labels(list(columns.values()), "binning", 1200)).tolist() == pairs
    system = PredictiveSystem(residuals, bins=frame(columns))
    assert system.bins == tuple(sorted(set(pairs)))
    alone = PredictiveSystem(residuals[[pair == ("y", -1) for pair in pairs]]).interval_one(0.0)
    assert system.interval_one(0.0, bin=("y", -1)) == alone
    assert tuple(system.predict([0], bins=[("y", -1)]).interval()[0]) == alone
    assert system.interval_one(0.0, bin=("z", 0)) == (-np.inf, np.inf)


def test_a_released_pickle_that_holds_labels_opens():
    system = pickle.loads((Path(__file__).parents[1] / "fixtures/labels-v1.pickle").read_bytes())
    fresh = ClassSystem(range(8), bins=DATES * 4)
    expected = fresh.p_values([[2.5], [2.5]], bins=DATES)
    assert expected.tolist() == [[0.6], [0.8]]
    np.testing.assert_equal(system.p_values([[2.5], [2.5]], bins=DATES), expected)


@pytest.mark.parametrize("argument", ["residuals", "likelihood_ratios", "sigmas", "bins"])
@pytest.mark.parametrize(
    "lazy",
    [pl.LazyFrame({"a": [1, 2]}), da.ones(2), dd.from_pandas(pd.DataFrame({"a": [1, 2]}))],
    ids=["polars", "array", "frame"],
)
def test_lazy_data_is_refused_by_name(argument, lazy):
    with pytest.raises(ValueError, match=f"^{argument} is a (lazy|Dask)"):
        PredictiveSystem(**{"residuals": [1, 2], argument: lazy})


def test_bfloat16_is_a_number():
    values = np.array([0.5, 1.25, -3], ml_dtypes.bfloat16)
    assert floats.vector(values, "y").tolist() == [0.5, 1.25, -3]


def test_one_rule_for_what_is_missing():
    missing = [None, np.nan, np.float32("nan"), Decimal("nan"), np.timedelta64("NaT", "s")]
    assert all(map(floats.is_missing, [*missing, pd.NA, pd.NaT, np.ma.masked]))
    assert not any(map(floats.is_missing, [0, "", "nan", np.inf, (), [None], np.ones(2)]))


def test_inputs_are_checked_by_the_default_backend(backend, monkeypatch):
    calls = []
    monkeypatch.setattr(_engine, "backend", lambda: backend)
    monkeypatch.setattr(
        _engine.load(backend), "checked", lambda *given: calls.append(1) or given[0]
    )
    floats.vector(np.ones(2), "y")
    assert calls
