"""Sums of two samples, against listing every pair."""

from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftcps import _engine

VALUES = st.one_of(
    st.integers(-5, 5).map(float),
    st.integers(-30, 30).map(lambda tenths: tenths / 10),
    st.floats(-1e18, 1e18),
)
# Whole weights sum exactly, so the answers must be equal, not just close.
SAMPLES = st.dictionaries(VALUES, st.integers(1, 9), min_size=1, max_size=25).map(
    lambda sample: tuple(np.array(sorted(sample.items()), float).T.copy())
)


def listed(a, b):
    sums, weights = np.add.outer(a[0], b[0]).ravel(), np.outer(a[1], b[1]).ravel()
    order = np.argsort(sums)
    return sums[order], np.cumsum(weights[order])


def limits_around(sums):
    return np.r_[-inf, sums, np.nextafter(sums, -inf), inf]


@given(SAMPLES, SAMPLES)
def test_weight_up_to(backend, a, b):
    sums, cumulative = listed(a, b)
    limits = limits_around(sums)
    found = _engine.load(backend).Pairs(a, b).weight_up_to(limits)
    assert found.tolist() == np.append(0, cumulative)[sums.searchsorted(limits, "right")].tolist()


@given(SAMPLES, SAMPLES, st.sampled_from([1, 7, 200]))
def test_select(backend, a, b, step):
    sums, cumulative = listed(a, b)
    targets = np.r_[cumulative + 0.5, -1, cumulative, 0, inf][::-step].copy()
    found = _engine.load(backend).Pairs(a, b).select(targets)
    assert found.tolist() == sums.take(cumulative.searchsorted(targets), mode="clip").tolist()


@given(SAMPLES, SAMPLES, st.sampled_from([0.0, 1.0, 30.0]), st.sampled_from([0.0, 2.0, 1e150]))
def test_least_share(backend, a, b, test_a, test_b):
    sums = np.add.outer(a[0], b[0])
    shares = np.maximum.outer(
        *(
            (w.cumsum() - w + test) / (w.sum() + test)
            for w, test in [(a[1], test_a), (b[1], test_b)]
        )
    )
    limits = limits_around(sums.ravel()[::5])
    tests = np.full(len(limits), test_a), np.full(len(limits), test_b)
    found = _engine.load(backend).Pairs(a, b).least_share(limits, *tests)
    assert found.tolist() == [shares[sums > limit].min(initial=1) for limit in limits]


@pytest.mark.parametrize("shape", ["standard_normal", "standard_cauchy"])
def test_larger_samples_with_uneven_weights(backend, shape):
    rng = np.random.default_rng(0)
    a, b = ((np.sort(getattr(rng, shape)(n)), rng.lognormal(0, 2, n)) for n in (700, 400))
    sums, cumulative = listed(a, b)
    pairs = _engine.load(backend).Pairs(a, b)
    for queries in (1, 3000):
        chosen = rng.integers(1, len(sums), queries)
        np.testing.assert_allclose(pairs.weight_up_to(sums[chosen]), cumulative[chosen], rtol=1e-12)
        between = (cumulative[chosen - 1] + cumulative[chosen]) / 2
        np.testing.assert_array_equal(pairs.select(between), sums[chosen])
