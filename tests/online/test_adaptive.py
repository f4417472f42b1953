"""ACI, DtACI and adaptive quantiles, against their formulas and on drifting streams."""

import io
import pickle
from math import inf

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.isotonic import isotonic_regression

from shiftcps import (
    AdaptiveIntervals,
    AdaptiveQuantiles,
    AdaptiveSets,
    ClassSystem,
    OnlinePredictiveSystem,
    PredictiveSystem,
    QuantileSystem,
)

PAST = np.random.default_rng(0).normal(size=1000)
#: Five regimes of mean and spread, twice over, each for 1,000 steps.
REGIMES = np.repeat([(0, 1), (0, 2.5), (1.5, 1), (0, 0.5), (-1, 2)] * 2, 1000, axis=0)
STREAM = np.random.default_rng(1).normal(*REGIMES.T)
KINDS = {
    "aci": lambda system: AdaptiveIntervals(system, method="aci", gamma=0.05),
    "dtaci": AdaptiveIntervals,
    "quantiles": lambda system: AdaptiveQuantiles(system, [0.1, 0.45, 0.5, 0.9], gamma=0.1),
}


def system_of(backend, window=None):
    if window is None:
        return PredictiveSystem(PAST, backend=backend)
    return OnlinePredictiveSystem(PAST, window=window, backend=backend)


def missed(intervals, y):
    return (y < intervals[:, 0]) | (y > intervals[:, 1])


def aci_bound(gamma, steps, delay=0):
    return (0.9 + gamma * (delay + 1)) / (gamma * steps)


@pytest.mark.parametrize(("method", "slack"), [("aci", aci_bound(0.005, 10_000)), ("dtaci", 0.015)])
@pytest.mark.parametrize("window", [None, 250])
def test_coverage_holds_across_regimes(backend, method, slack, window):
    assert missed(system_of(backend).predict(0 * STREAM).interval(0.9), STREAM).mean() > 0.25
    intervals = AdaptiveIntervals(system_of(backend, window), method=method).replay(0, STREAM)
    assert abs(missed(intervals, STREAM).mean() - 0.1) <= slack


@settings(max_examples=40)
@given(
    pattern=st.lists(st.sampled_from([-1e9, -1.0, 0.0, 2.0, 1e9]), min_size=1, max_size=50),
    gamma=st.sampled_from([0.05, 0.3, 1.0]),
    delay=st.integers(0, 12),
    window=st.integers(1, 40),
)
def test_the_bound_of_aci_holds_for_any_labels(backend, pattern, gamma, delay, window):
    y = np.resize(pattern, 400)
    system = OnlinePredictiveSystem(window=window, backend=backend)
    intervals = AdaptiveIntervals(system, method="aci", gamma=gamma).replay(0, y, delay=delay)
    steps = np.arange(1, 401)
    errors = np.cumsum(missed(intervals, y)) / steps - 0.1
    assert abs(errors[-1]) <= aci_bound(gamma, 400, delay)


@pytest.mark.parametrize("delay", [0, 300])
@pytest.mark.parametrize("pattern", [[0.0], [1e9], [0.0] * 700 + [1e9] * 300])
def test_the_bound_of_dtaci_holds_for_awkward_labels(pattern, delay):
    y = np.resize(pattern, 400_000)
    intervals = AdaptiveIntervals(system_of("rust")).replay(0, y, delay=delay)
    assert abs(missed(intervals, y).mean() - 0.1) <= (1129 + delay) / len(y)


def test_dtaci_reacts_faster_than_aci():
    def local_error(method):
        intervals = AdaptiveIntervals(system_of("rust"), method=method).replay(0, STREAM)
        return np.convolve(missed(intervals, STREAM) - 0.1, np.ones(200), "valid").std()

    assert local_error("dtaci") < local_error("aci") / 2


def test_dtaci_follows_its_formulas(backend):
    system = system_of(backend)
    adaptive, gammas = AdaptiveIntervals(system), 0.001 * 2.0 ** np.arange(8)
    alphas, weights, correction = np.full(8, 0.1), np.full(8, 1 / 8), 0.0
    eta = np.sqrt(3 / 500 * (np.log(8 * 500) + 2)) / (0.1 * 0.9)
    for y in STREAM[900:1400]:
        alpha = weights @ alphas + correction
        assert adaptive.alpha == pytest.approx(alpha, abs=1e-12)
        adaptive.update(y, 0.0)
        beta = min(1, 2 * (min((y >= PAST).sum(), (y <= PAST).sum()) + 1) / 1001)
        weights *= np.exp(-eta * (0.1 * (beta - alphas) - np.minimum(0, beta - alphas)))
        weights = 0.999 * weights / weights.sum() + 0.001 / 8
        alphas += gammas * (0.1 - (beta <= alphas))
        correction += 0.001 * (0.1 - (beta <= alpha))


def test_the_rate_is_never_clipped(backend):
    adaptive = AdaptiveIntervals(system_of(backend), 0.5, method="aci", gamma=1)
    adaptive.update(0.0, 0.0)
    assert (adaptive.alpha, adaptive.interval_one(0.0)) == (1, (inf, -inf))
    for _ in range(3):
        adaptive.update(9.0, 0.0, issued=(-1, 1))
    assert (adaptive.alpha, adaptive.interval_one(0.0)) == (-0.5, (-inf, inf))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("window", [None, 60])
@pytest.mark.parametrize("delay", [0, 7, 1000])
def test_replay_is_a_loop_of_single_calls(backend, kind, window, delay):
    y_hat = np.arange(120.0)
    y = y_hat + STREAM[950:1070]
    batch, single = (KINDS[kind](system_of(backend, window)) for _ in "ab")
    forecast = single.quantiles_one if kind == "quantiles" else single.interval_one
    issued = []
    for step in range(120 + delay):
        if step < 120:
            issued.append(forecast(y_hat[step]))
        if (i := step - delay) >= 0:
            single.update(y[i], y_hat[i], issued=issued[i] if delay else None)
    assert_array_equal(batch.replay(y_hat, y, delay=delay), issued)
    assert_array_equal(batch.replay([0], [0])[0], forecast(0.0))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("window", [None, 100])
@pytest.mark.once
def test_the_backends_agree(kind, window):
    rust, twin = (
        KINDS[kind](system_of(backend, window)).replay(0.3, STREAM[800:1800], delay=3)
        for backend in ("rust", "numpy")
    )
    assert_array_equal(rust, twin)


def test_ratios_sigmas_and_bins_reach_the_system(backend):
    bins = np.resize(["a", "b"], 1000)
    system = PredictiveSystem(
        PAST + 5 * (bins == "b"), likelihood_ratios=1, sigmas=1, bins=bins, backend=backend
    )
    batch, single = AdaptiveIntervals(system), AdaptiveIntervals(system)
    assert single.interval_one(1, likelihood_ratio=2, sigma=3, bin="b") == system.interval_one(
        1, 0.9, 2, sigma=3, bin="b"
    )
    rows = ["b", "a", "unseen", "b"]
    intervals = batch.replay(0, [0, 9, 3, 15], likelihood_ratios=2, sigmas=[3] * 4, bins=rows)
    for y, label, interval in zip([0, 9, 3, 15], rows, intervals, strict=True):
        assert single.interval_one(0, likelihood_ratio=2, sigma=3, bin=label) == tuple(interval)
        single.update(y, 0, 2, sigma=3, bin=label)


def test_an_online_system_learns_each_label(backend):
    system = OnlinePredictiveSystem(backend=backend)
    adaptive = AdaptiveIntervals(system)
    adaptive.update(3.0, 1.0, 0.5)
    adaptive.replay([1.0], [5.0], likelihood_ratios=[1.5])
    assert adaptive.system is system
    assert system.cdf_one(3.0, 0.0, 0.0) == 0.25


@pytest.mark.parametrize("window", [None, 250])
def test_quantiles_are_calibrated_and_never_cross(window):
    adaptive = AdaptiveQuantiles(system_of("rust", window))
    quantiles = adaptive.replay(0, STREAM)
    static = system_of("rust").predict(0 * STREAM).quantile(adaptive.levels)

    def error(quantiles):
        return np.abs((STREAM[:, None] <= quantiles).mean(axis=0) - adaptive.levels).max()

    assert (quantiles[:, 1:] >= quantiles[:, :-1]).all()
    assert error(quantiles) < 0.005 < 0.1 < error(static)


def test_quantile_levels_are_the_isotonic_regression_of_hidden_trackers(backend):
    adaptive = AdaptiveQuantiles(system_of(backend, 100), gamma=0.2)
    hidden, pooled = adaptive.levels, 0
    for y in STREAM[900:1200]:
        hidden += 0.2 * (adaptive.levels - (y <= adaptive.quantiles_one(0.0)))
        adaptive.update(y, 0.0)
        assert_allclose(adaptive.adapted_levels, isotonic_regression(hidden), atol=1e-12)
        pooled += (np.diff(hidden) < 0).any()
    assert pooled > 100


@pytest.mark.parametrize("kind", KINDS)
def test_a_late_label_is_judged_by_the_bounds_given_for_it(backend, kind):
    y_hat = np.arange(300.0)
    y = y_hat + STREAM[900:1200]
    told, untold = (KINDS[kind](system_of(backend, 60)) for _ in "ab")
    name = "quantiles_one" if kind == "quantiles" else "interval_one"
    for day in np.arange(300).reshape(10, 30):
        issued = {i: getattr(told, name)(y_hat[i]) for i in day}
        assert_array_equal([getattr(untold, name)(y_hat[i]) for i in day], list(issued.values()))
        untold = pickle.loads(pickle.dumps(untold))
        for i in day[::-1]:
            told.update(y[i], y_hat[i], issued=issued[i])
            untold.update(y[i], y_hat[i])


def test_asking_twice_or_in_vain_does_not_age_the_bounds(backend):
    asked, plain = (KINDS["aci"](system_of(backend)) for _ in "ab")
    for y in STREAM[950:1150]:
        asked.interval_one(0.0), asked.interval_one(0.0), asked.interval_one(y)
        asked.update(y, 0.0)
        plain.update(y, 0.0)
    assert asked.alpha == plain.alpha


def test_forecasts_without_labels_take_bounded_memory(monkeypatch):
    monkeypatch.setattr("shiftcps.online._awaited.MAX_AWAITED", 50)
    adaptive = AdaptiveIntervals(system_of(None))
    sizes = [adaptive.interval_one(y_hat) and len(pickle.dumps(adaptive)) for y_hat in range(99)]
    assert sizes[0] < sizes[50] == sizes[-1]


def test_a_second_argument_is_not_taken_for_a_ratio():
    system = PredictiveSystem(PAST, likelihood_ratios=1.0)
    for ask in (AdaptiveIntervals(system).interval_one, AdaptiveQuantiles(system).quantiles_one):
        with pytest.raises(TypeError, match="positional"):
            ask(0.0, 0.5)


def test_a_pickle_has_the_system_and_the_levels_of_one_moment(backend):
    adaptive = AdaptiveIntervals(system_of(backend, 20), 0.5)
    expected = adaptive.interval_one(0.0)

    class Overtaken(pickle.Pickler):
        def reducer_override(self, part):
            if part is adaptive.system:  # as another thread might, between the two
                adaptive.replay(0.0, [9.0] * 20)
            return NotImplemented

    Overtaken(file := io.BytesIO()).dump(adaptive)
    assert pickle.loads(file.getvalue()).interval_one(0.0) == expected != adaptive.interval_one(0.0)


def spending(rng, rows, growth=1.0):
    """Labels with a mass at zero, and three predicted quantiles of which two are zero."""
    scale = rng.lognormal(size=rows)
    y = growth * scale * rng.exponential(size=rows) * (rng.random(rows) < 0.5)
    return y, scale[:, None] * [0, 0, 1.6]


def test_intervals_from_a_model_of_quantiles_keep_the_bound(backend):
    rng = np.random.default_rng(0)
    system = QuantileSystem(*spending(rng, 2000), levels=[0.1, 0.4, 0.9], backend=backend)
    y, knots = spending(rng, 1000, growth=2.5)
    assert missed(system.predict(knots).interval(0.9), y).mean() > 0.1 + aci_bound(0.05, 1000)
    intervals = KINDS["aci"](system).replay(knots, y)
    assert abs(missed(intervals, y).mean() - 0.1) <= aci_bound(0.05, 1000)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_of_quantiles_is_replayed_as_single_calls_would(backend, kind):
    rng, ratios = np.random.default_rng(0), {"likelihood_ratios": 1.0}
    system = QuantileSystem(*spending(rng, 200), levels=[0.1, 0.4, 0.9], backend=backend, **ratios)
    (y, knots), batch, single = spending(rng, 40, 2.5), KINDS[kind](system), KINDS[kind](system)
    forecast = single.quantiles_one if kind == "quantiles" else single.interval_one
    issued = [forecast(knots[0], likelihood_ratio=1.0)]
    for step in range(1, 40):
        issued.append(forecast(knots[step], likelihood_ratio=1.0))
        single.update(y[step - 1], knots[step - 1], 1.0)
    assert_array_equal(batch.replay(knots, y, delay=1, **ratios), issued)
    assert (np.diff(issued) >= 0).all()
    if kind != "quantiles":
        assert issued[0] == system.interval_one(knots[0], 0.9, 1.0)


@pytest.mark.parametrize("delay", [0, 20])
def test_sets_keep_the_bound_when_a_classifier_gets_worse(backend, delay):
    rng = np.random.default_rng(0)
    system = ClassSystem(rng.normal(size=500), backend=backend)
    y, scores = rng.integers(3, size=1500), rng.normal(1, size=(1500, 3))
    adaptive, hits = AdaptiveSets(system, gamma=0.05), []
    for step in range(1500 + delay):
        if step < 1500:
            hits.append(adaptive.set_one(scores[step])[y[step]])
        if step >= delay:
            adaptive.update(y[step - delay], scores[step - delay])
        if step == 700:
            adaptive = pickle.loads(pickle.dumps(adaptive))
    assert system.sets(scores)[np.arange(1500), y].mean() < 0.7
    assert abs(np.mean(hits) - 0.9) <= aci_bound(0.05, 1500, delay)
    assert adaptive.alpha == pytest.approx(0.1 + 0.05 * np.sum(np.array(hits) - 0.9))


def test_a_bad_class_is_named_and_changes_nothing():
    adaptive = AdaptiveSets(ClassSystem(PAST))
    for y, message in [(2, "a column of the 2 scores"), ("cat", "y must be a whole number")]:
        with pytest.raises((ValueError, TypeError), match=message):
            adaptive.update(y, [0.0, 1.0])
    assert adaptive.alpha == pytest.approx(0.1)
