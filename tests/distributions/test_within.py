"""Distributions restricted to a range of labels, and the shortest interval."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from shiftcps import InsufficientCalibrationWarning, PredictiveSystem, QuantileSystem

TRIALS, SIZE = 4000, 100


def messy(seed, backend):
    """A distribution with ties, zero ratios and perhaps an unseen bin, and a range for it."""
    rng = np.random.default_rng(seed)
    n, binned = rng.integers(2, 40), rng.random() < 0.5
    y = (3 * rng.standard_t(2, n)).round(rng.integers(0, 3))
    given = {"likelihood_ratios": np.append(1, rng.integers(0, 3, n - 1)), "backend": backend}
    given["bins"] = rng.integers(0, 2, n) if binned else None
    test = {"likelihood_ratios": rng.random(6), "bins": [0, 1, 2] * 2 if binned else None}
    if seed % 2:
        system = QuantileSystem(y, rng.integers(-3, 4, (n, 3)), **given)
        dist = system.predict(rng.integers(-3, 4, (6, 3)), **test)
    else:
        system = PredictiveSystem(y, sigmas=1, **given)
        dist = system.predict(rng.normal(size=6), sigmas=rng.uniform(0.5, 2, 6), **test)
    low = [-np.inf, 0.0, rng.integers(-4, 2, 6)][rng.integers(3)]
    high = [np.inf, 2.0, rng.integers(1, 9, 6)][rng.integers(3)]
    return dist.quiet(), low, high, rng.random() < 0.5


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_every_method_describes_the_moved_atoms(backend, seed):
    dist, low, high, whole = messy(seed, backend)
    ranged, (values, masses) = dist.within(low, high, whole), dist.atoms()
    low, high = (np.broadcast_to(end, 6)[:, None] for end in (low, high))
    moved = np.clip(np.rint(values.round(9)) if whole else values, low, high)
    assert_array_equal(ranged.atoms()[0], moved)

    for y in (-9.3, -1 / 7, np.pi, low, high):
        if np.isinf(y).any() or (np.abs(values - y) < 1e-9).any():
            continue
        y = np.broadcast_to(y, (6, 1))
        unplaced = dist.test_mass[:, None]
        below = (masses * (moved < y)).sum(1, keepdims=True) + unplaced * (y > high)
        up_to = (masses * (moved <= y)).sum(1, keepdims=True) + unplaced * (y >= low)
        assert_allclose(ranged.cdf(y, 0.25), 0.75 * below + 0.25 * up_to, atol=1e-12)

    y, has_atoms = np.array([-5, 0, 0.4, 1, 3, 30]), masses.any(axis=1)
    assert np.isnan(ranged.mean()[~has_atoms]).all()
    assert np.isinf(ranged.crps(y)[~has_atoms]).all()
    for row in np.flatnonzero(has_atoms & (np.ptp(moved, axis=1) < 1000)):
        atoms, shares, one = moved[row], masses[row] / masses[row].sum(), ranged[row]
        mean, spread = shares @ atoms, shares @ np.abs(atoms - atoms[:, None]) @ shares
        expected = [
            mean,
            shares @ (atoms - mean) ** 2,
            shares @ np.abs(atoms - y[row]) - spread / 2,
        ]
        found = np.array([ranged.mean(), ranged.std() ** 2, ranged.crps(y)])[:, row]
        assert_allclose(found, expected, rtol=1e-9, atol=1e-10)
        assert_array_equal(np.r_[one.mean(), one.std() ** 2, one.crps(y[row])], found)
        assert_allclose(one.expect(np.square), shares @ atoms**2, atol=1e-12)
        assert_allclose(one.exceedance(1 / 7), shares @ (atoms > 1 / 7), atol=1e-12)
        assert np.isin(np.append(one.sample(5), one.median()), atoms).all()


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([0.2, 0.6, 0.9]))
def test_intervals_keep_every_possible_label_and_no_other(backend, seed, confidence):
    dist, low, high, _ = messy(seed, backend)
    ranged, grid = dist.within(low, high, whole=True), np.arange(-30.0, 31)
    possible = (np.reshape(low, (-1, 1)) <= grid) & (grid <= np.reshape(high, (-1, 1)))
    asks = [
        lambda d: d.interval(confidence, tau=0.3),
        lambda d: d.interval(confidence),
        lambda d: d.robust(1.2).interval(confidence),
        lambda d: d.shortest_interval(confidence),
        lambda d: d.symmetric_interval(confidence),
    ]
    for at, ask in enumerate(asks[: 5 - seed % 2]):
        before, after = (
            (ends[:, :1] <= grid) & (grid <= ends[:, 1:]) for ends in (ask(dist), ask(ranged))
        )
        emptied = ~(before & possible).any(axis=1)
        assert_array_equal(after[~emptied], (before & possible)[~emptied])
        assert (after[emptied].sum(axis=1) <= min(at, 1)).all()
        assert_array_equal(ask(ranged), np.rint(ask(ranged)))
    quantiles = ranged.quantile(np.linspace(0, 1, 11))
    assert not (quantiles[:, 1:] < quantiles[:, :-1]).any()


def test_only_an_end_without_a_limit_warns():
    dist = PredictiveSystem([1, 2, 3]).predict([0])
    assert dist.within(0, 5).interval().tolist() == [[0, 5]]
    assert dist.within(-0.5).within(y_max=5.5, whole=True).interval().tolist() == [[0, 5]]
    with pytest.warns(InsufficientCalibrationWarning):
        assert dist.within(0).interval().tolist() == [[0, np.inf]]


def test_summaries_survive_outliers_and_any_scale():
    for scale in (1e-300, 1.0, 1e280):
        dist = PredictiveSystem(np.array([-1e15, -1, 1, 3]) * scale).predict([0]).within(0)
        found = np.r_[dist.mean(), dist.std(), dist.crps(0)] / scale
        assert_allclose(found, [1, np.sqrt(1.5), 0.375])


def test_a_row_of_many_whole_numbers_has_its_unrounded_mean():
    dist = PredictiveSystem([0.25, 5000.25]).predict([0]).within(0, whole=True)
    assert dist.mean().tolist() == [2500.25]


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ((2, [3, 1]), "y_min must not exceed y_max, but 2.0 > 1.0 at position 1"),
        ((0.2, 0.8, True), "no whole number lies from"),
        ((np.inf, None), "no number lies from"),
        ((np.nan, None), "y_min must be a number"),
        (([0, 0, 0], None), "y_min has length 3"),
    ],
)
def test_bad_ranges(limits, message):
    with pytest.raises(ValueError, match=message):
        PredictiveSystem([1]).predict([0, 0]).within(*limits)


def trials(draw, weighted, size=SIZE):
    """Return a distribution and a label for each trial, which has a calibration set of its own."""
    rng, bins = np.random.default_rng(0), np.arange(TRIALS)
    x, x_test = rng.normal(size=TRIALS * size), rng.normal(0.7, size=TRIALS)
    ratios, test_ratios = (np.exp(0.7 * each) if weighted else None for each in (x, x_test))
    system = PredictiveSystem(draw(rng, x) - x, likelihood_ratios=ratios, bins=bins.repeat(size))
    return system.predict(x_test, likelihood_ratios=test_ratios, bins=bins).quiet(), draw(
        rng, x_test
    )


def coverage(ends, y):
    return np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))


@pytest.mark.once
@pytest.mark.parametrize("weighted", [True, False])
def test_counts_keep_the_guarantee_only_with_weights(weighted):
    dist, y = trials(lambda rng, x: rng.poisson(np.exp(x)), weighted)
    counts, tau = dist.within(0, whole=True), np.random.default_rng(1).random(TRIALS)
    assert (stats.kstest(counts.p_value(y, tau=tau), "uniform").pvalue > 1e-3) == weighted
    assert (abs(coverage(counts.interval(0.8, tau=tau), y) - 0.8) < 0.02) == weighted
    assert coverage(counts.interval(0.8), y) >= coverage(dist.interval(0.8), y)


@pytest.mark.once
@pytest.mark.parametrize("weighted", [True, False])
def test_the_shortest_interval_covers_only_with_weights(weighted):
    dist, y = trials(lambda rng, x: x + np.exp(x / 2) * rng.exponential(size=len(x)), weighted)
    assert (coverage(dist.shortest_interval(0.8), y) > 0.78) == weighted


def test_the_shortest_interval_covers_each_point_of_a_bag_as_often_as_stated():
    rng = np.random.default_rng(0)
    for bag in [*rng.exponential(size=(6, 30)), *rng.normal(size=(6, 30)).round(1)]:
        weights, others = rng.integers(1, 4, 30), ~np.eye(30, dtype=bool)
        points, bins = np.nonzero(others)[::-1]
        system = PredictiveSystem(bag[points], likelihood_ratios=weights[points], bins=bins)
        dist = system.predict(0.0, likelihood_ratios=weights, bins=np.arange(30)).quiet()
        for confidence in (0.0, 0.3, 0.5, 0.8, 1.0):
            low, high = dist.shortest_interval(confidence).T
            assert weights @ ((low <= bag) & (bag <= high)) >= confidence * weights.sum()


def test_the_shortest_interval_is_shorter_for_skewed_errors():
    dist = PredictiveSystem(np.random.default_rng(0).lognormal(size=2000)).predict([0])
    assert np.ptp(dist.shortest_interval()) < 0.85 * np.ptp(dist.interval())
