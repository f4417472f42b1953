"""Every form of a table reads as the same cells."""

import datetime as dt
import itertools

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from shiftcps._inputs.rows import row_count, row_hashes, stack_rows, take_rows
from shiftcps._inputs.tables import Schema, category_code

DATA = {
    "x": [0.5, None, -2.0],
    "zone": ["north", "south", None],
    "member": [True, None, False],
    "day": [dt.datetime(1970, 1, 2), None, dt.datetime(1970, 1, 1, 0, 1)],
    "wait": [dt.timedelta(seconds=3), dt.timedelta(0), None],
}
CELLS = [
    [0.5, category_code("north"), 1, 86400, 3],
    [np.nan, category_code("south"), np.nan, np.nan, 0],
    [-2, np.nan, 0, 60, np.nan],
]
FORMS = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "enum": lambda data: pl.DataFrame(data, schema_overrides={"zone": pl.Enum(["south", "north"])}),
    "nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "categorical": lambda data: pd.DataFrame(data).astype({"zone": "category"}),
    "objects": lambda data: pd.DataFrame(data, dtype=object),
    "rows": lambda data: list(zip(*data.values(), strict=True)),
    "periods": lambda data: pd.DataFrame(data).assign(day=lambda f: f.day.dt.to_period("min")),
    "numerals": lambda data: pd.DataFrame(data | {"x": ["0.5", None, "-2"]}),
    "one numeral": lambda data: pd.DataFrame(data | {"x": ["0.5", None, -2.0]}),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_cells(form):
    X = form(DATA)
    own = Schema.of(X)
    assert own.kinds == ("number", "category", "number", "time", "duration")
    for schema in (own, Schema.of(pd.DataFrame(DATA))):
        np.testing.assert_array_equal(schema.read(X), CELLS)
    np.testing.assert_array_equal(own.read(X, columns=[3, 0]), np.array(CELLS)[:, [3, 0]])
    both = stack_rows(X, take_rows(X, np.array([2, 0])))
    assert type(both) is type(X)
    np.testing.assert_array_equal(own.read(both), [*CELLS, CELLS[2], CELLS[0]])


def records(data):
    return pd.DataFrame(data).to_records(index=False)


@pytest.mark.parametrize(
    "form",
    [pd.DataFrame, pl.DataFrame, pa.table, dict, records, lambda data: dd.from_dict(data, 2)],
)
def test_columns_are_matched_by_name(form):
    schema = Schema.of(pd.DataFrame({"a": [0.0], "b": [0.0]}))
    assert schema.read(form({"b": [1, 3], "a": [2, 4]})).tolist() == [[2, 1], [4, 3]]
    with pytest.raises(ValueError, match=r"missing \['a'\], unexpected \['c'\]"):
        schema.read(form({"b": [1, 3], "c": [2, 4]}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"day": [1, 2, 3]}, "'day' holds dates or times.*X has numbers"),
        ({"day": ["2020-01-01"] * 3}, "'day' holds dates or times.*'2020-01-01' at row 0"),
        ({"x": DATA["day"]}, "'x' holds numbers.*X has dates"),
        ({"x": [1, "n/a", 2]}, "'x' holds numbers.*'n/a' at row 1"),
    ],
)
def test_a_column_of_another_kind_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        Schema.of(pd.DataFrame(DATA)).read(pd.DataFrame(DATA | change))


@pytest.mark.parametrize(
    ("source", "target", "kind"),
    [
        (["1", "2"], ["2", "1"], "category"),
        (["1", "2"], [2, 1], "number"),
        ([f"{code:05}" for code in range(99)], ["00001"], "category"),
        ([str(amount) for amount in range(99)], ["7"], "number"),
        ([*np.arange(99.0), "n/a"], [1.0], "other"),
        ([np.zeros(2), np.ones(2)], [np.ones(2)], "other"),
        ([None, None], ["a"], "category"),
    ],
)
def test_doubtful_kinds(source, target, kind):
    assert Schema.of(pd.DataFrame({"c": source}), pd.DataFrame({"c": target})).kinds == (kind,)


def test_lazy_frames_are_refused_by_name():
    for lazy in (pl.LazyFrame({"a": [1]}), dd.from_dict({"a": [1]}, 1)):
        with pytest.raises(ValueError, match="X is a lazy"):
            row_count(lazy)


@given(arrays(float, (12, 3), elements=st.sampled_from([0.0, -0.0, np.nan, 0.1, -0.1, 1e30])))
def test_hashes_are_equal_for_equal_rows_in_any_form(X):
    hashes, plain = row_hashes(X), np.nan_to_num(X, nan=7)
    np.testing.assert_array_equal(hashes[:, None] == hashes, (plain[:, None] == plain).all(axis=2))
    np.testing.assert_array_equal(row_hashes(X.astype("f4").astype(float)), hashes)
    np.testing.assert_array_equal(row_hashes(sparse.csr_array(X)), hashes)


@pytest.mark.parametrize("levels", [np.arange(39).astype(str), np.arange(1, 40, dtype="f4") / 7])
@pytest.mark.parametrize("rows", [0, 1, 2, 40])
def test_reading_in_place_gives_the_same_cells_for_few_rows_of_many_levels(rows, levels):
    words = pd.Categorical.from_codes(np.arange(-1, 39), levels)
    frame = pd.DataFrame({"skipped": 1.0, "shop": words, "count": range(40), "open": True})
    schema, columns = Schema.of(frame), np.array([1, 2, 3])
    cells = schema.read_in_place(frame[:rows], "X", columns)
    expected = [[category_code(word), at, 1] for at, word in enumerate(words)]
    np.testing.assert_array_equal(cells[:, columns], np.reshape(expected[:rows], (rows, 3)))


def test_one_row_of_a_frame_reads_as_it_does_among_the_others():
    times = pd.to_datetime(["2020-01-01 00:00:00.123456789", None, "1960-06-01 12:00:00.000000001"])
    columns = {
        "single": np.float32([0.1, np.nan, 3]),
        "whole": [1, 2, 2**60 + 1],
        "flag": [True, False, True],
        "nullable": pd.array([1, None, 3], "Int64"),
        "text": ["a", None, "3"],
        "levels": pd.Categorical([2**60 + 1, 2**60 + 2, None]),
        "time": times,
        "zoned": times.tz_localize("Asia/Tokyo"),
        "duration": times - times[0],
        "month": times.to_period("M"),
    }
    frame = pd.DataFrame(columns)
    for names in [*itertools.combinations(columns, 2), columns]:
        schema = Schema.of(part := frame[list(names)])
        alone = [schema.read(part.iloc[[row], ::-1]) for row in range(len(part))]
        np.testing.assert_array_equal(np.vstack(alone), schema.read(part), str(names))
