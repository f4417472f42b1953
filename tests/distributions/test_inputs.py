"""Data in the forms that users hold it, and bad data."""

from decimal import Decimal
from math import inf, nan

import numpy as np
import pandas as pd
import polars as pl
import pytest

from shiftcps import PredictiveSystem

VALUES = np.array([5.0, 3, 9, 1, 7, 2, 8, 4, 6])


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


FORMS = {
    "list": np.ndarray.tolist,
    "tuple": tuple,
    "integers": lambda x: x.astype(np.int16),
    "float32": lambda x: x.astype(np.float32),
    "strided": lambda x: np.repeat(x, 2)[::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "fortran": lambda x: np.asfortranarray(np.column_stack([x, x]))[:, :1],
    "read-only": read_only,
    "big-endian": lambda x: x.astype(">f8"),
    "unaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), offset=1),
    "column": lambda x: x[:, None],
    "masked": np.ma.array,
    "decimals": lambda x: [Decimal(value) for value in x],
    "series": lambda x: pd.Series(x, index=np.arange(len(x))[::-1]),
    "nullable": lambda x: pd.Series(x).astype("Int64"),
    "arrow": lambda x: pd.Series(x).astype("double[pyarrow]"),
    "frame": lambda x: pd.DataFrame({"x": x}),
    "polars": pl.Series,
}


def answers(form, backend):
    x = form(VALUES)
    system = PredictiveSystem(x, likelihood_ratios=x, sigmas=form(VALUES % 2 + 1), backend=backend)
    dist = system.predict(x, likelihood_ratios=x, sigmas=x)
    y = form(VALUES * 4)
    cdf = dist.cdf(y, form(VALUES % 2)).ravel()
    return cdf, dist.p_value(y, random_state=0), dist.crps(y), dist.interval(0.5, y_max=y)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_answers(backend, form):
    np.testing.assert_equal(answers(FORMS[form], backend), answers(np.array, backend))


def test_a_fortran_matrix_of_labels(backend):
    dist = PredictiveSystem(VALUES, backend=backend).predict([0, 1, 2])
    y = VALUES.reshape(3, 3)
    expected = np.column_stack([dist.cdf(column) for column in y.T])
    np.testing.assert_equal(dist.cdf(np.asfortranarray(y)), expected)


@pytest.mark.parametrize(
    "scalar", [np.float32, np.int64, np.array, lambda x: np.array([x]), Decimal]
)
def test_single_rows_take_any_number(backend, scalar):
    system = PredictiveSystem(VALUES / 7, likelihood_ratios=VALUES, backend=backend)
    assert system.cdf_one(scalar(2), scalar(1), scalar(3)) == system.cdf_one(2.0, 1.0, 3.0)
    assert system.interval_one(scalar(1), 0.5, scalar(3)) == system.interval_one(1.0, 0.5, 3.0)
    assert type(system.quantile_one(0.5, scalar(1), scalar(3))) is float


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b"],
        np.array(["a", "bb"]),
        [True, False],
        np.array([-7, 3], np.int8),
        np.array([2**63 + 1, 2**63 + 2], np.uint64),
        [-(2**62), 2**62],
        [0.5, 1.5],
        [1, "1"],
        pd.Categorical(["x", "y"], categories=["y", "unused", "x"]),
        pd.cut([1, 9], 2),
        pd.to_datetime(["2020-01-01", "2021-01-01"]),
        pl.Series(["x", "y"], dtype=pl.Categorical),
    ],
    ids=repr,
)
def test_any_labels_make_bins(backend, labels):
    system = PredictiveSystem([10, 20], bins=labels, backend=backend)
    assert system.predict(0, bins=labels[::-1]).median().tolist() == [20, 10]
    assert [system.quantile_one(0.5, 0, bin=label) for label in labels] == [10, 20]


def test_equal_numbers_are_one_bin():
    system = PredictiveSystem([10, 20], bins=[1, 2])
    assert system.predict(0, bins=[2.0, 1.0]).median().tolist() == [20, 10]
    unseen = system.predict(0, bins=np.array([-(2**63), 0, 3, 2**63 - 1]))
    assert unseen.test_mass.tolist() == [1] * 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"residuals": [1, nan]}, "residuals.*position 1 is nan"),
        ({"residuals": [inf, 1]}, "residuals.*position 0 is inf"),
        ({"residuals": [1, None]}, "residuals.*position 1 is nan"),
        ({"residuals": pd.Series([1, pd.NA], dtype="Int64")}, "residuals.*position 1.*missing"),
        ({"residuals": pd.Series([1, pd.NA], dtype=object)}, "residuals.*position 1.*missing"),
        ({"residuals": pl.Series([1, None])}, "residuals.*position 1.*missing"),
        ({"residuals": np.ma.array([1.0, 2], mask=[0, 1])}, "residuals.*position 1.*missing"),
        ({"residuals": [1, "2"]}, "residuals.*position 1 is '2'"),
        ({"residuals": [1j, 2]}, "residuals must hold real numbers"),
        ({"residuals": []}, "residuals is empty"),
        ({"residuals": np.ones((2, 2))}, "residuals.*Several output columns"),
        ({"residuals": np.broadcast_to(0.0, 10**10)}, "at most 500,000,000"),
        ({"likelihood_ratios": [1, -2]}, "likelihood_ratios.*position 1 is -2"),
        ({"likelihood_ratios": [inf, 1]}, "likelihood_ratios.*position 0 is inf"),
        ({"likelihood_ratios": [0, 0]}, "likelihood_ratios are all zero"),
        ({"likelihood_ratios": [1]}, "likelihood_ratios has length 1, but there are 2"),
        ({"sigmas": [1, 0]}, "sigmas.*position 1 is 0"),
        ({"sigmas": [1, 1e-320]}, "residuals / sigmas.*position 1 is inf"),
        ({"bins": ["a", None]}, "bins.*position 1 is None"),
        ({"bins": ["a", nan]}, "bins.*position 1 is nan"),
        ({"bins": [1, 2, 3]}, "bins has length 3"),
        ({"backend": "c"}, "backend must be"),
    ],
)
def test_bad_calibration(backend, arguments, message):
    with pytest.raises(ValueError, match=message):
        PredictiveSystem(**{"residuals": [1, 2], "backend": backend} | arguments)


ROW = {"likelihood_ratios": 1, "bins": "a"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s, d: s.predict([0, nan], **ROW), "y_hat.*position 1 is nan"),
        (lambda s, d: s.predict([0], bins="a"), "likelihood_ratios must be given"),
        (lambda s, d: s.predict([0], sigmas=1, **ROW), "sigmas was not given"),
        (lambda s, d: s.predict([0, 0], likelihood_ratios=1, bins=["b", None]), "position 1"),
        (lambda s, d: d.cdf([0, nan]), "y must be a number, but position 1"),
        (lambda s, d: d.cdf([[0, 1], [2, nan]]), r"position \(1, 1\)"),
        (lambda s, d: d.cdf([0, 1, 2]), r"y has shape \(3,\), but there are 2 rows"),
        (lambda s, d: d.cdf(0, tau=1.5), "tau must be between 0 and 1"),
        (lambda s, d: d.crps([0]), "y has length 1"),
        (lambda s, d: d.quantile([0.5, -1]), "q.*position 1 is -1"),
        (lambda s, d: d.quantile(0.5, side="middle"), "side must be one of"),
        (lambda s, d: d.interval(95), r"confidence.*Did you mean 0\.95"),
        (lambda s, d: d.interval(y_min=[0, 3], y_max=2), "y_min.*3.0 > 2.0 at position 1"),
        (lambda s, d: d.sample(-1), "size must be"),
        (lambda s, d: d.p_value(0, random_state="x"), "random_state must be"),
        (lambda s, d: d.expect(lambda y: y[:, 0]), "f must keep"),
        (lambda s, d: s.cdf_one(nan, 0, 1, bin="a"), "y must be a number"),
        (lambda s, d: s.cdf_one(0, inf, 1, bin="a"), "y_hat must be finite"),
        (lambda s, d: s.cdf_one(0, None, 1, bin="a"), "y_hat must be finite"),
        (lambda s, d: s.cdf_one(0, 0, bin="a"), "likelihood_ratio must be given"),
        (lambda s, d: s.cdf_one(0, 0, -1, bin="a"), "likelihood_ratio.*-1"),
        (lambda s, d: s.cdf_one(0, 0, 1), "bin must be given"),
        (lambda s, d: s.cdf_one(0, 0, 1, bin=nan), "bin must not be missing"),
        (lambda s, d: s.interval_one(0, 95, 1, bin="a"), r"Did you mean 0\.95"),
        (lambda s, d: s.quantile_one(0.5, 0, 1, side="x", bin="a"), "side must be one of"),
        (lambda s, d: s.quantile_one(0.5, [0, 1], 1, bin="a"), "y_hat must be one number"),
    ],
)
def test_bad_queries(backend, call, message):
    system = PredictiveSystem(VALUES, backend=backend, **ROW)
    dist = system.predict([0, 0], **ROW)
    with pytest.raises(ValueError, match=message):
        call(system, dist)
    assert dist.median().tolist() == [5, 5]


def test_later_changes_to_the_inputs_change_nothing(backend):
    x, bins = VALUES.copy(), np.zeros(9, np.uint32)
    inputs = {"likelihood_ratios": x, "sigmas": x[::-1], "bins": bins}
    system = PredictiveSystem(x, backend=backend, **inputs)
    dist = system.predict(x, **inputs)
    twin = PredictiveSystem(VALUES, likelihood_ratios=VALUES, sigmas=VALUES[::-1], backend=backend)
    expected = twin.predict(VALUES, likelihood_ratios=VALUES, sigmas=VALUES[::-1])
    x[:], bins[:] = -1, 1
    np.testing.assert_equal(dist.atoms(), expected.atoms())
    np.testing.assert_equal(dist.crps(3), expected.crps(3))


LONG_SERIES = [
    pd.Series,
    pd.Categorical,
    lambda labels: pd.Series(labels, dtype=object),
    lambda labels: pd.Series(labels, dtype=pd.CategoricalDtype(["d", "unused", "c", "b", "a"])),
    pl.Series,
    lambda labels: pl.Series(labels, dtype=pl.Categorical),
    lambda labels: pl.Series(labels, dtype=pl.Enum(["d", "unused", "c", "b", "a"])),
]


@pytest.mark.parametrize("series", LONG_SERIES)
def test_long_series_of_labels_match_lists(series):
    rng = np.random.default_rng(0)
    residuals = rng.normal(size=2000)
    seen, asked = (rng.choice(list(names), 2000).tolist() for names in ("abc", "abcd"))
    plain, system = (PredictiveSystem(residuals, bins=bins) for bins in (seen, series(seen)))
    assert system.bins == plain.bins == ("a", "b", "c")
    dist = system.predict(residuals, bins=series(asked))
    np.testing.assert_array_equal(dist.cdf(0.3), plain.predict(residuals, bins=asked).cdf(0.3))
    with pytest.warns(UserWarning, match="never saw the bin 'd'"):
        dist.interval()
    asked[1500] = None
    with pytest.raises(ValueError, match=r"bins must not be missing, but position 1500"):
        system.predict(residuals, bins=series(asked))
