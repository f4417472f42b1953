"""Each rule's promise in simulation under a shift, beside the unweighted rule, which breaks it.

The target has x further to the right, where the model is worse. Each risk is computed from the
known chances, so only the calibration sets add noise.
"""

import numpy as np
import pytest
from scipy.special import expit, ndtr

from shiftcps.acting import flagging, selection, thinning

pytestmark = pytest.mark.once
SHIFT, TRIALS = 0.8, 300
X_TARGET, Z_TARGET = np.random.default_rng(0).normal([[SHIFT], [0]], size=(2, 4000))
#: Three standard errors above a failure rate of 0.1.
MOST_FAILURES = 0.1 + 3 * np.sqrt(0.09 / TRIALS)


def simulate(trial, rows=1000):
    """Return the mean results of `trial`, with the true ratio and without weights."""
    rng = np.random.default_rng(1)

    def run(tilt):
        x = rng.normal(size=rows)
        return trial(rng, x, np.exp(tilt * x), np.exp(tilt * X_TARGET))

    return [np.mean([run(tilt) for _ in range(TRIALS)], axis=0) for tilt in (SHIFT, 0)]


def labels(rng, x, width):
    """Give probabilities and true labels. A true label's probability falls as x rises."""
    truth = rng.random((len(x), width)) < 0.4
    return expit(truth * (2 - x[:, None]) + rng.normal(size=truth.shape)), truth


def missed(thresholds):
    with np.errstate(divide="ignore"):
        cuts = np.log(thresholds.clip(0) / (1 - thresholds.clip(0)))
    return ndtr(cuts - (2 - X_TARGET)).mean()


@pytest.mark.parametrize("width", [1, 5])
def test_the_miss_rate(width):
    def trial(rng, x, w, v):
        return missed(flagging.miss_rate_thresholds(*labels(rng, x, width), w, v, 0.1))

    weighted, plain = simulate(trial, 500)
    assert 0.08 < weighted < 0.103 < 0.2 < plain


def test_the_miss_rate_of_this_calibration_set():
    def trial(rng, x, w, v):
        rule = flagging.sure_miss_rate_thresholds
        rate = missed(rule(*labels(rng, x, 3), w, v, 0.1, 0.1, None, rng))
        return rate > 0.1, rate

    (failures, rate), (plain, _) = simulate(trial)
    assert failures < MOST_FAILURES < 0.9 < plain
    assert rate > 0.04


@pytest.mark.parametrize("bound", [None, 8.0])
def test_the_precision(bound):
    chances = expit(3 * Z_TARGET - X_TARGET)

    def trial(rng, x, w, v):
        z = rng.normal(size=len(x))
        truth = rng.random(len(x)) < expit(3 * z - x)
        cuts = flagging.precision_thresholds(expit(z), truth, w, v, 0.8, 0.1, bound, rng)
        flagged = expit(Z_TARGET) >= cuts
        return flagged.any() and chances[flagged].mean() < 0.8, flagged.any()

    (failures, acts), (plain, _) = simulate(trial, 3000)
    assert failures < MOST_FAILURES < 0.5 < plain
    assert acts > 0.9


@pytest.mark.parametrize("bound", [None, 8.0])
def test_the_coverage_of_this_calibration_set(bound):
    spread = np.exp(X_TARGET / 2)

    def trial(rng, x, w, v):
        scores = np.exp(x / 2) * rng.normal(size=len(x))
        low, high, most = thinning.tolerance(scores, w, 0.1, 0.1, 2, bound, rng)
        return (ndtr(high / spread) - ndtr(low / spread))[v <= most].mean() < 0.9, np.mean(v > most)

    (failures, unbounded), (plain, _) = simulate(trial)
    assert failures < MOST_FAILURES < 0.9 < plain
    assert unbounded < (0.04 if bound else 0.01)


def test_the_false_discovery_rate():
    def trial(rng, x, w, v):
        z, batch = rng.normal(size=len(x)), rng.integers(len(v), size=200)
        null = rng.random(len(x)) > expit(3 * z - x)
        chosen = selection.select(-z, null, w, -Z_TARGET[batch], v[batch], 0.2, rng.random())
        false = expit(X_TARGET - 3 * Z_TARGET)[batch][chosen.selected]
        return false.sum() / max(len(false), 1), len(false)

    (rate, count), (plain, _) = simulate(trial)
    assert rate < 0.205 < 0.28 < plain
    assert count > 30
