"""The guarantee, by simulation. Each trial is a bin, so each has a calibration set of its own."""

import numpy as np
import pytest
from scipy import stats

from shiftcps import PredictiveSystem, evaluate

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
TRIALS, ROWS = 20_000, 30
NOISE = 4 * np.sqrt(0.8 * 0.2 / TRIALS)


def trials(backend, weighted, tied):
    rng = np.random.default_rng(0)
    x, x_test = rng.normal(size=TRIALS * ROWS), rng.normal(1, size=TRIALS)
    y, y_test = (each + np.exp(each / 2) * rng.normal(size=each.shape) for each in (x, x_test))
    if tied:
        y, y_test = y.round(), y_test.round()
    ratios, test_ratios = (np.exp(x), np.exp(x_test)) if weighted else (None, None)
    bins = np.arange(TRIALS)
    system = PredictiveSystem(y, likelihood_ratios=ratios, bins=bins.repeat(ROWS), backend=backend)
    return system.predict(0, likelihood_ratios=test_ratios, bins=bins), y_test, rng


def coverage(intervals, y):
    return np.mean((intervals[:, 0] <= y) & (y <= intervals[:, 1]))


@pytest.mark.parametrize("tied", [False, True])
def test_weighting_gives_uniform_p_values_and_coverage(backend, tied):
    dist, y, rng = trials(backend, True, tied)
    assert stats.kstest(dist.p_value(y, random_state=rng), "uniform").pvalue > 1e-3
    assert abs(coverage(dist.interval(0.8, tau=rng.random(TRIALS)), y) - 0.8) < NOISE
    assert coverage(dist.interval(0.8), y) > 0.8 - NOISE
    assert coverage(dist.symmetric_interval(0.8), y) > 0.8 - NOISE


def test_without_weights_both_fail(backend):
    dist, y, rng = trials(backend, False, False)
    assert stats.kstest(dist.p_value(y, random_state=rng), "uniform").pvalue < 1e-20
    assert coverage(dist.interval(0.8), y) < 0.72
    assert coverage(dist.symmetric_interval(0.8), y) < 0.72


def test_the_stated_error_is_the_spread_of_measured_coverage():
    rng = np.random.default_rng(0)
    results = []
    for _ in range(300):
        x, x_test = rng.normal(size=1000), rng.normal(0.7, size=2000)
        y, y_test = (np.exp(each / 2) * rng.normal(size=each.shape) for each in (x, x_test))
        system = PredictiveSystem(y, likelihood_ratios=np.exp(0.7 * x))
        dist = system.predict(0, likelihood_ratios=np.exp(0.7 * x_test))
        results.append(evaluate(dist, y_test, random_state=rng))
    spread = np.std([result.coverage for result in results])
    assert 0.75 < np.mean([result.coverage_error for result in results]) / spread < 1.33
    assert spread > 2 * np.sqrt(0.9 * 0.1 / 2000)  # the test rows alone would understate it
    assert "too low" in repr(evaluate(dist, 2 * y_test))


def test_evaluation_figures():
    dist = PredictiveSystem(range(1, 100), likelihood_ratios=1).predict(
        0, likelihood_ratios=[1] * 4
    )
    y = np.array([1, 50, 95, 100])
    result = evaluate(dist, y, random_state=0)
    assert (result.coverage, result.width, result.unbounded) == (0.5, 90, 0)
    assert result.interval_score == pytest.approx(90 + 20 * (4 + 5) / 4)
    assert result.crps == dist.crps(y).mean()
    assert result.ks == pytest.approx(stats.kstest(result.p_values, "uniform").statistic)
    assert result.decile_coverage[[0, 8]].tolist() == [0.25, 0.5]
    heavy = PredictiveSystem(range(1, 100), likelihood_ratios=1).predict(
        0, likelihood_ratios=[1, 99]
    )
    result = evaluate(heavy, [50, 500])
    assert (result.coverage, result.width, result.unbounded) == (1, 90, 0.5)
    assert result.interval_score == np.inf
