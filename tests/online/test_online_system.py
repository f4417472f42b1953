"""The online system against a fixed one of the same points, and its guarantees."""

import pickle
from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from shiftcps import OnlinePredictiveSystem, PredictiveSystem

TENTHS = st.integers(-30, 30).map(lambda tenths: tenths / 10)
RATIOS = st.sampled_from([0.0, 0.125, 1.0, 1.0, 3.0, 1024.0])
LEVELS = st.integers(0, 20).map(lambda twentieths: twentieths / 20)


def assert_agree(online, fixed, y_hat, ratio, fixed_ratio, levels, labels):
    for level in levels:
        expected = fixed.interval_one(y_hat, level, fixed_ratio)
        assert online.interval_one(y_hat, level, ratio) == expected
        for side in ("outer", "lower", "upper", "point"):
            expected = fixed.quantile_one(level, y_hat, fixed_ratio, side=side)
            assert online.quantile_one(level, y_hat, ratio, side=side) == expected
        for y in labels:
            expected = fixed.cdf_one(y, y_hat, fixed_ratio, level)
            assert online.cdf_one(y, y_hat, ratio, level) == pytest.approx(expected, abs=1e-12)


@given(
    batches=st.lists(st.lists(st.tuples(TENTHS, RATIOS), max_size=7), min_size=1, max_size=5),
    window=st.none() | st.integers(1, 20),
    decay=st.sampled_from([1.0, 1.0, 0.5]),
    weighted=st.booleans(),
    row=st.tuples(TENTHS, RATIOS, LEVELS, TENTHS | st.sampled_from([-inf, inf])),
    data=st.data(),
)
def test_any_updates_agree_with_a_fixed_system(
    backend, batches, window, decay, weighted, row, data
):
    online = OnlinePredictiveSystem(window=window, decay=decay, backend=backend)
    seen, (y_hat, ratio, level, y) = np.empty((0, 2)), row
    ratio = ratio if weighted else None
    for batch in batches:
        points = np.reshape(batch, (-1, 2))
        ratios = points[:, 1] if weighted else None
        way = data.draw(st.sampled_from(["update", "extend", "replay"]))
        if way == "update":
            for residual, own in batch:
                online.update(residual, own if weighted else None)
        elif way == "extend":
            online.extend(points[:, 0], likelihood_ratios=ratios)
        else:
            online.replay(0.0, points[:, 0], likelihood_ratios=ratios, tau=0.5)
        seen = np.vstack([seen, points])[-window if window else 0 :]
        weights = (seen[:, 1] if weighted else 1) * decay ** np.arange(len(seen))[::-1]
        if not weights.any():
            assert online.interval_one(y_hat, 0.5, ratio) == (-inf, inf)
            continue
        fixed = PredictiveSystem(seen[:, 0], likelihood_ratios=weights, backend=backend)
        assert_agree(online, fixed, y_hat, ratio, 1 if ratio is None else ratio, [level], [y])
        own = 1 if ratio is None and decay < 1 else ratio
        assert_agree(online, online.snapshot(), y_hat, ratio, own, [level], [y])


@pytest.mark.parametrize(("window", "decay"), [(None, 1), (900, 1), (None, 0.97), (50, 0.9)])
@pytest.mark.parametrize("trend", [0, 1, -1])
def test_long_streams_agree_with_a_fixed_system(backend, window, decay, trend):
    rng = np.random.default_rng(0)
    residuals = rng.normal(size=4000).round(3) + trend * np.arange(4000)
    ratios = rng.lognormal(0, 2, 4000)
    online = OnlinePredictiveSystem(window=window, decay=decay, backend=backend)
    for now, point in enumerate(zip(residuals.tolist(), ratios.tolist(), strict=True), 1):
        online.update(*point)
        if now % 797 == 0:
            held = slice(max(0, now - (window or now)), now)
            weights = (ratios[:now] * decay ** np.arange(now)[::-1])[held]
            fixed = PredictiveSystem(residuals[held], likelihood_ratios=weights)
            assert_agree(online, fixed, 0.7, 0.3, 0.3, rng.random(4), residuals[now - 3 : now])


@pytest.mark.parametrize("ratio", [1e308, 1e-320, 0.1])
def test_the_scale_of_the_ratios_does_not_matter(backend, ratio):
    online = OnlinePredictiveSystem(window=99, backend=backend)
    for residual in range(-50, 100):
        online.update(residual, ratio)
    assert online.interval_one(0.0, 0.9, ratio) == (5, 95)


def test_a_huge_weight_leaves_nothing_behind(backend):
    online = OnlinePredictiveSystem([0.0], likelihood_ratios=1e300, window=99, backend=backend)
    for residual in range(1, 100):
        online.update(residual, 1e-300)
    assert online.interval_one(0.0, 0.9, 1e-300) == (5, 95)


@pytest.mark.parametrize("decay", [1e-300, 0.5, 0.9])
def test_decay_forgets_in_bounded_memory_without_drift(backend, decay):
    residuals = np.random.default_rng(0).normal(size=10_000)
    online, most = OnlinePredictiveSystem(decay=decay, backend=backend), 0
    for residual in residuals.tolist():
        online.update(residual)
        most = max(most, len(online))
    assert most <= 77 / (1 - decay)
    weights = decay ** np.arange(len(residuals))[::-1]
    expected = (weights[residuals < 0.3].sum() + 0.5) / (weights.sum() + 1)
    assert online.cdf_one(0.3, 0.0) == pytest.approx(expected, abs=1e-14)


def test_weightless_points_take_no_memory_under_decay(backend):
    online = OnlinePredictiveSystem([1.0], likelihood_ratios=1, decay=0.9, backend=backend)
    for _ in range(10):
        online.extend(np.zeros(1000), likelihood_ratios=0)
    assert len(online) == 1
    assert online.interval_one(0.0, 0.5, 1.0) == (-inf, inf)


def test_a_label_whose_score_is_inside_is_inside(backend):
    low, high = OnlinePredictiveSystem([0.1 - 0.7] * 99, backend=backend).interval_one(0.7)
    assert low <= 0.1 <= high


def test_an_empty_system_says_nothing(backend):
    online = OnlinePredictiveSystem(backend=backend)
    assert online.interval_one(0.0) == (-inf, inf)
    assert online.cdf_one(1.0, 0.0, tau=0.3) == 0.3
    assert (len(online), online.effective_sample_size) == (0, 0)
    assert [part.shape for part in online.replay([], [])] == [(0,), (0, 2)]
    with pytest.raises(ValueError, match="no point with any weight"):
        online.snapshot()


def test_replay_answers_before_each_label(backend):
    y_hat, y, ratios, taus = np.random.default_rng(0).random((4, 300))
    batch, single = (OnlinePredictiveSystem(window=80, decay=0.99, backend=backend) for _ in "ab")
    p_values, intervals = batch.replay(y_hat, y, 0.8, likelihood_ratios=ratios, tau=taus)
    for i in range(300):
        assert p_values[i] == single.cdf_one(y[i], y_hat[i], ratios[i], taus[i])
        assert tuple(intervals[i]) == single.interval_one(y_hat[i], 0.8, ratios[i])
        single.update(y[i] - y_hat[i], ratios[i])
    assert pickle.dumps(batch) == pickle.dumps(single)


def test_the_backends_agree():
    rng = np.random.default_rng(0)
    (y_hat, y), ratios = rng.normal(size=(2, 3000)).round(1), rng.lognormal(0, 1, 3000)
    rust, twin = (
        OnlinePredictiveSystem(decay=0.98, backend=backend).replay(
            y_hat, y, 0.5, likelihood_ratios=ratios, random_state=1
        )
        for backend in ("rust", "numpy")
    )
    assert_allclose(rust.p_values, twin.p_values, rtol=0, atol=1e-12)
    assert_array_equal(rust.intervals, twin.intervals)


def test_replayed_p_values_are_uniform_even_with_ties(backend):
    y = np.random.default_rng(0).integers(3, size=5000)
    smoothed = OnlinePredictiveSystem(backend=backend).replay(0, y, random_state=1).p_values
    control = OnlinePredictiveSystem(backend=backend).replay(0, y, tau=1).p_values
    assert stats.kstest(smoothed, "uniform").pvalue > 0.01 > stats.kstest(control, "uniform").pvalue
    assert abs(stats.pearsonr(smoothed[1:], smoothed[:-1]).statistic) < 3 / np.sqrt(len(y))


@pytest.mark.parametrize("options", [{"window": 100}, {"decay": 0.99}])
def test_forgetting_covers_and_follows_a_trend(options):
    noise, trend = np.random.default_rng(0).normal(size=20_000), np.arange(20_000) / 1000

    def coverage(y, **options):
        low, high = OnlinePredictiveSystem(**options).replay(0, y, tau=0.5).intervals.T
        return np.mean((low <= y) & (y <= high))

    assert 0.9 - 3 * 0.3 / np.sqrt(20_000) < coverage(noise, **options) < 0.92
    assert coverage(noise + trend, **options) > 0.89 > 0.8 > coverage(noise + trend)
