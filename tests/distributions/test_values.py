"""Inputs on which conformal libraries have gone wrong, with their right answers."""

import warnings
from functools import partial
from math import inf

import numpy as np
import pytest

from shiftcps import InsufficientCalibrationWarning, PredictiveSystem


@pytest.fixture
def system(backend):
    return partial(PredictiveSystem, backend=backend)


def upto(n):
    return np.arange(1.0, n + 1)


def test_ties_share_tau_with_the_test_row(system):
    dist = system([1, 2, 2, 3], likelihood_ratios=[1, 2, 3, 4]).predict(0, likelihood_ratios=2)
    assert dist.cdf(2, tau=0.5).tolist() == [0.375]


def test_nineteen_rows_are_just_enough(system):
    assert system(upto(19)).predict([0]).interval(0.9).tolist() == [[1, 19]]
    assert system(upto(18)).interval_one(0, 0.9) == (-inf, inf)
    with pytest.warns(InsufficientCalibrationWarning, match="2 of 2 rows") as caught:
        assert system(upto(18)).predict([0, 1]).interval(0.9).tolist() == [[-inf, inf]] * 2
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("ratio", [1.0, 1e308, 1e-320, 0.1])
def test_the_scale_of_the_ratios_does_not_matter(system, ratio):
    weighted = system(upto(99), likelihood_ratios=np.full(99, ratio))
    assert weighted.predict([0], likelihood_ratios=ratio).interval(0.9).tolist() == [[5, 95]]
    assert weighted.interval_one(0, 0.9, ratio) == (5, 95)
    assert weighted.effective_sample_size == 99


def test_a_test_ratio_that_dwarfs_the_calibration(system):
    dist = system(upto(9), likelihood_ratios=1e-320).predict([0], likelihood_ratios=1e308)
    assert dist.test_mass.tolist() == [1]
    assert dist.cdf(5, 0.25).tolist() == [0.25]


def test_certainty_is_infinite_however_light_the_test_row(system):
    weighted = system(upto(99), likelihood_ratios=1.0)
    assert weighted.interval_one(0, 1.0, 1e-30) == (-inf, inf)
    assert weighted.interval_one(0, 1.0, 0.0) == (1, 99)


def test_symmetric_intervals(system):
    assert system(upto(9)).predict([0]).symmetric_interval(0.9).tolist() == [[-9, 9]]
    dist = system(upto(4), likelihood_ratios=[1, 1, 1, 5]).predict([0], likelihood_ratios=2)
    assert dist.symmetric_interval(0.5).tolist() == [[-4, 4]]


def test_one_heavy_row_leaves_the_others_alone(system):
    dist = system(upto(99), likelihood_ratios=1).predict(0, likelihood_ratios=[1, 1, 1000])
    with pytest.warns(InsufficientCalibrationWarning, match="1 of 3 rows"):
        assert dist.quantile(0.805, side="upper").tolist() == [81, 81, inf]


def test_clipping(system):
    dist = system(upto(99)).predict([0])
    levels = [0.1, 0.3, 0.5, 0.7, 0.9]
    assert dist.quantile(levels, side="upper", y_min=20, y_max=60).tolist() == [
        [20, 30, 50, 60, 60]
    ]
    assert dist.interval(0.999, y_min=0, y_max=[100]).tolist() == [[0, 100]]


def test_a_million_float32_ratios(system):
    ratios = np.full(10**6, 0.1, np.float32)
    dist = system(upto(10**6), likelihood_ratios=ratios).predict([0], likelihood_ratios=ratios[:1])
    assert dist.quantile(0.95, side="upper").tolist() == [950_001]


def test_long_sums_do_not_drift(system):
    ratios = np.append(np.full(10**6 - 1, 0.1), 1.0)
    dist = system(upto(10**6), likelihood_ratios=ratios).predict([0], likelihood_ratios=0.1)
    assert dist.cdf(500_000.5, 0)[0] == pytest.approx(50_000 / 100_001, rel=1e-15)


def test_crps_scales_once(system):
    assert system([-1, 0, 1, 2], sigmas=1).predict([0], sigmas=10).crps(5).tolist() == [3.75]


def test_ties_survive_the_trip_back_to_labels(system):
    [[low, high]] = system([0.1 - 0.7] * 99).predict([0.7]).interval(0.9)
    assert low <= 0.1 <= high


def test_small_and_unseen_bins(system):
    binned = system([*upto(99), 101, 102, 103], bins=["a"] * 99 + ["b"] * 3)
    dist = binned.predict([0, 0, 0], bins=["a", "b", "zebra"])
    with pytest.warns(InsufficientCalibrationWarning, match="2 of 3 rows.*'zebra'"):
        assert dist.interval(0.9).tolist() == [[5, 95], [-inf, inf], [-inf, inf]]
    with warnings.catch_warnings(record=True, action="always") as caught:
        dist[:2].interval(0.9)
    assert "zebra" not in str(caught[0].message)
    with pytest.warns(InsufficientCalibrationWarning, match="1 of 3 rows.*'zebra'"):
        assert np.isnan(dist.mean()).tolist() == [False, False, True]
    assert binned.interval_one(0, bin="zebra") == (-inf, inf)


@pytest.mark.parametrize("bins", [None, "a"])
def test_no_test_rows(system, bins):
    dist = system(upto(9), likelihood_ratios=1, bins=bins).predict(
        [], likelihood_ratios=[], bins=bins and []
    )
    vectors = [dist.cdf(1), dist.p_value([]), dist.quantile(0.5), dist.crps([]), dist.test_mass]
    vectors += [dist.mean(), dist.std(), dist.median(), dist.expect(abs)]
    assert {vector.shape for vector in vectors} == {(0,)}
    pairs = [dist.interval(), dist.interval(tau=0.5), dist.symmetric_interval(), dist.sample(2)]
    pairs += [dist.cdf([[1, 2]]), dist.quantile([0.1, 0.2])]
    assert {pair.shape for pair in pairs} == {(0, 2)}
    assert dist.atoms()[0].shape == (0, 9)


def test_no_levels_or_labels(system):
    dist = system(upto(9)).predict([0, 1])
    assert dist.quantile([]).shape == dist.sample(0).shape == dist.cdf([[]]).shape == (2, 0)
