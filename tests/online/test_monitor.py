"""The martingale's arithmetic, its false alarms and its power."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp

from shiftcps import OnlinePredictiveSystem, PredictiveSystem, ShiftMonitor


def naive_path(p_values):
    """Every bet's capital, as a logarithm."""
    capital, path = np.full(12, -np.inf), []
    for step, p in enumerate(p_values, 1):
        u = np.array([p, 1 - p, abs(2 * p - 1), 1 - abs(2 * p - 1)])
        payoffs = np.concatenate([0.7 + 0.6 * u, 0.1 + 2.7 * u**2, 0.8 + 3.4 * u**16])
        stake = (step**-0.5 - (step + 1) ** -0.5) / 12
        capital = np.logaddexp(capital, np.log(stake)) + np.log(payoffs)
        path.append([*capital, -np.log(step + 1) / 2])
    return logsumexp(path, axis=1)


def test_it_matches_plain_logarithms_far_past_overflow_and_back(backend):
    rng = np.random.default_rng(0)
    p_values = np.concatenate([rng.random(300), np.ones(700), rng.random(5000), np.zeros(500)])
    monitor, expected = ShiftMonitor(0.001, backend=backend), naive_path(p_values)
    assert (monitor.log_martingale, monitor.alarm) == (0, False)
    path = monitor.update(p_values)
    assert expected.max() > 900
    assert_allclose(path, expected, rtol=1e-11, atol=1e-9)
    assert monitor.log_martingale == path[-1]
    assert monitor.alarm_step == np.argmax(expected >= np.log(1000))


@pytest.mark.parametrize("history", [[], [0.9] * 9, [0.5] * 30, [0.0, 1.0] * 4])
def test_every_bet_is_fair(backend, history):
    nodes, weights = np.polynomial.legendre.leggauss(9)  # exact on each half of [0, 1]
    growth = []
    for p in np.concatenate([(nodes + 1) / 4, (nodes + 3) / 4]):
        monitor = ShiftMonitor(backend=backend)
        monitor.update(history)
        before = monitor.log_martingale
        growth.append(np.exp(monitor.update(p)[0] - before))
    assert np.tile(weights, 2) @ growth / 4 == pytest.approx(1, abs=1e-12)


def test_batches_and_single_values_give_the_same_path(backend):
    y = np.random.default_rng(0).normal(np.arange(200) / 100)
    batch, single = (ShiftMonitor(memory=50, random_state=0, backend=backend) for _ in "ab")
    assert_array_equal(batch.observe(y, 0.1), [single.observe(value, 0.1)[0] for value in y])
    assert batch.update([]).shape == batch.observe([], []).shape == (0,)


def test_the_backends_agree():
    y = np.random.default_rng(0).normal(np.arange(5000) // 3000).round(1)
    rust, twin = (
        ShiftMonitor(residuals=y[:500], memory=400, random_state=0, backend=backend).observe(y, 0)
        for backend in ("rust", "numpy")
    )
    assert_allclose(rust, twin, rtol=0, atol=1e-12)


def test_the_alarm_stays_raised(backend):
    monitor = ShiftMonitor(backend=backend)
    monitor.update([0.99] * 10)
    step = monitor.alarm_step
    monitor.update(np.random.default_rng(0).random(2000))
    assert monitor.log_martingale < 0
    assert (monitor.alarm, monitor.alarm_step) == (True, step)


@pytest.mark.once
def test_false_alarms_keep_to_the_rate_unless_the_calibration_set_is_fixed():
    alarms = np.zeros(4)
    for rng in np.random.default_rng(0).spawn(1000):
        past, y = rng.normal(size=50), rng.normal(size=1000)
        monitors = [ShiftMonitor(residuals=past, memory=m, random_state=rng) for m in (10_000, 30)]
        for monitor in monitors:
            monitor.observe(y, 0)
        for p_values in (
            OnlinePredictiveSystem(past).replay(0, y, random_state=rng).p_values,
            PredictiveSystem(past).predict(0 * y).p_value(y, random_state=rng),
        ):
            monitors.append(ShiftMonitor())
            monitors[-1].update(p_values)
        alarms += [monitor.alarm for monitor in monitors]
    assert alarms[:3].max() <= 10 < 100 < alarms[3]


def test_a_small_memory_keeps_p_values_independent_and_a_window_does_not(backend):
    from shiftcps._engine import load

    rng = np.random.default_rng(0)
    y = rng.normal(size=20_000)
    sampled = load(backend).Reference(1).p_values(y, rng.random((len(y), 2)))
    windowed = OnlinePredictiveSystem(window=1).replay(0, y, random_state=rng).p_values

    def independence(p_values):
        cells = (p_values.reshape(-1, 2) * 4).astype(int) @ [4, 1]
        return stats.chisquare(np.bincount(cells, minlength=16)).pvalue

    assert independence(sampled) > 0.01 > independence(windowed)


@pytest.mark.parametrize("quiet", [0, 10_000])
@pytest.mark.parametrize(("mean", "sd"), [(1, 1), (-1, 1), (0, 2), (0, 0.5)])
def test_a_change_is_caught_within_200_steps(backend, quiet, mean, sd):
    for rng in np.random.default_rng(0).spawn(20 if backend == "rust" else 1):
        monitor = ShiftMonitor(residuals=rng.normal(size=1000), random_state=rng, backend=backend)
        monitor.observe(np.append(rng.normal(size=quiet), rng.normal(mean, sd, 200)), 0)
        assert monitor.alarm
        assert monitor.log_martingale > np.log(100)
