import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from shiftcps.estimators.binning import equal_mass_edges, fit_binning


def sizes(values, n_bins):
    return np.bincount(equal_mass_edges(values, n_bins).searchsorted(values)).tolist()


def test_equal_values_stay_together():
    assert sizes([7, 7, 7, 7], 2) == [4]
    assert sizes([1] * 30 + [7] * 70, 2) == [30, 70]
    assert sizes([1] + [7] * 99, 2) == [100]
    assert sizes([np.nextafter(1, 0), 1], 2) == [1, 1]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.integers(1, 9))
def test_bins_are_even(values, n_bins):
    found = sizes(values, n_bins)
    assert len(found) <= n_bins
    assert min(found) >= len(values) / n_bins / 2
    if len(set(values)) == len(values):
        assert len(found) == min(n_bins, len(values))
        assert max(found) - min(found) <= 1


@pytest.mark.parametrize(
    ("binning", "X"),
    [
        ("b", pd.DataFrame({"a": [0.5, 1.5], "b": [3, 4]}, index=[9, 2])),
        ("b", pd.DataFrame({"b": pd.Categorical([3, 4])})),
        ("b", pl.DataFrame({"a": ["x", "y"], "b": [3, 4]})),
        (("column", 1), pd.DataFrame({"a": ["x", "y"], "b": [3, 4]})),
        (("column", -1), np.array([[0, 3], [0, 4]])),
        (("column", 1), [["x", 3], ["y", 4]]),
        (("column", 1), sparse.coo_matrix([[0, 3], [0, 4]])),
        (lambda X: [row + 3 for row in X], [0, 1]),
    ],
)
def test_columns_and_functions(binning, X):
    assert np.asarray(fit_binning(binning, X, np.zeros(2), None)(X)).tolist() == [3, 4]


@pytest.mark.parametrize(
    ("binning", "message"),
    [
        (0, "at least 1"),
        (True, "whole number"),
        (2.5, "binning must be a function"),
        ("shop", "column 'shop', which X does not have"),
        (("column", 5), "column 5, but X has shape"),
        (("difficulty", 2), "needs a difficulty"),
        (lambda X: [1], "a value for each"),
    ],
)
def test_bad_binning(binning, message):
    with pytest.raises(ValueError, match=message):
        fit_binning(binning, np.eye(2), np.zeros(2), None)(np.eye(2), np.zeros(2))
