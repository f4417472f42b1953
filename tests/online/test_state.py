"""Pickles, bad input and threads, for every class of stream."""

import copy
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from math import inf, nan
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shiftcps import (
    AdaptiveIntervals,
    AdaptiveQuantiles,
    OnlinePredictiveSystem,
    PredictiveSystem,
    ShiftMonitor,
    _engine,
)

FIXTURE = Path(__file__).parents[1] / "fixtures" / "streams-v1.pickle"
#: Irregular labels that no release of NumPy changes.
Y = (np.arange(900) ** 2 * 37 % 1009) / 100 + np.arange(900) / 200
KINDS = {
    "window": lambda **on: OnlinePredictiveSystem(Y[:9], window=40, **on),
    "decay": lambda **on: OnlinePredictiveSystem(Y[:9], decay=0.8, **on),
    "aci": lambda **on: AdaptiveIntervals(PredictiveSystem(Y[:50], **on), 0.8, method="aci"),
    "dtaci": lambda **on: AdaptiveIntervals(OnlinePredictiveSystem(window=40, **on)),
    "quantiles": lambda **on: AdaptiveQuantiles(OnlinePredictiveSystem(window=40, **on)),
    "monitor": lambda **on: ShiftMonitor(memory=40, random_state=0, **on),
}


def feed(stream, y):
    if isinstance(stream, ShiftMonitor):
        return stream.observe(y, 0.5)
    if isinstance(stream, OnlinePredictiveSystem):
        return np.column_stack(stream.replay(0.5, y, 0.5, tau=0.3))
    return stream.replay(0.5, y)


@pytest.fixture(params=["rust", "numpy"])
def default_backend(request, monkeypatch):
    monkeypatch.setattr(_engine, "backend", lambda: request.param)
    return request.param


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("steps", [0, 600])
def test_a_pickle_resumes_under_either_backend(backend, default_backend, kind, steps):
    stream = KINDS[kind](backend=backend)
    feed(stream, Y[:steps])
    saved = pickle.dumps(stream)
    loaded = pickle.loads(saved)
    assert b"_engine" not in saved
    assert getattr(loaded, "system", loaded).backend == default_backend
    tolerance = 0 if backend == default_backend else 1e-12
    assert_allclose(feed(loaded, Y[600:]), feed(stream, Y[600:]), rtol=0, atol=tolerance)


def test_pickles_of_the_first_release_still_resume(default_backend):
    saved = pickle.loads(FIXTURE.read_bytes())
    assert list(saved) == list(KINDS)
    for stream, expected in saved.values():
        assert_allclose(feed(stream, Y[600:620]), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_from_a_later_release_is_refused(kind):
    stream = KINDS[kind]()
    with pytest.raises(ValueError, match="Upgrade shiftcps"):
        stream.__setstate__({**stream.__getstate__(), "version": 2})


def test_copies_are_independent_and_keep_what_was_shared():
    system = OnlinePredictiveSystem([1.0], likelihood_ratios=2.0)
    twin, adaptive = copy.deepcopy((system, AdaptiveIntervals(system)))
    adaptive.update(1.0, 0.0, 1.0)
    assert (len(system), len(twin)) == (1, 2)


BAD_CALLS = [
    ("window", lambda s: s.update(nan), "residual must be finite"),
    ("window", lambda s: s.update(None), "residual must be finite"),
    ("window", lambda s: s.update("1"), "residual must hold numbers"),
    ("window", lambda s: s.update(10**400), "residual must hold numbers"),
    ("window", lambda s: s.update([1.0, 2.0]), "residual must be one number"),
    ("window", lambda s: s.update(1.0, 2.0), "likelihood_ratio was not given"),
    ("window", lambda s: s.extend([1, 2, inf]), "residuals.*position 2 is inf"),
    ("window", lambda s: s.extend([1], likelihood_ratios=[1]), "likelihood_ratios was not given"),
    ("window", lambda s: s.interval_one(0.0, 95), "Did you mean 0.95"),
    ("window", lambda s: s.interval_one(inf), "y_hat must be finite"),
    ("window", lambda s: s.cdf_one(nan, 0.0), "y must be a number"),
    ("window", lambda s: s.quantile_one(0.5, 0.0, side="left"), "side must be one of"),
    ("decay", lambda s: s.replay([0, 0], [1, nan]), "y must be finite.*position 1"),
    ("decay", lambda s: s.replay([0, 0], [1, 2, 3]), "y_hat has length 2"),
    ("decay", lambda s: s.replay([0, -1e308], [1, 1e308]), "y - y_hat.*position 1"),
    ("decay", lambda s: s.replay([0, 0], [1, 2], tau=[0, -1]), "tau.*position 1"),
    ("aci", lambda s: s.update(inf, 0.0), "y must be finite"),
    ("aci", lambda s: s.update(1.0, 0.0, sigma=1.0, issued=(0, 1)), "sigma was not given"),
    ("aci", lambda s: s.update(1.0, nan, issued=(0, 1)), "y_hat must be finite"),
    ("aci", lambda s: s.replay([0], [1], delay=-1), "delay must be a whole number"),
    ("aci", lambda s: s.replay([0], [1], bins=["a"]), "bins was not given"),
    ("dtaci", lambda s: s.update(1e308, -1e308), "y - y_hat must be finite"),
    ("dtaci", lambda s: s.update(1.0, 0.0, 1.0), "likelihood_ratio was not given"),
    ("dtaci", lambda s: s.update(1.0, 0.0, issued=(0.0, nan)), "issued must be a number"),
    ("dtaci", lambda s: s.interval_one(0.0, sigma=2.0), "sigma cannot be used"),
    ("dtaci", lambda s: s.replay([0, nan], [1, 2]), "y_hat must be finite.*position 1"),
    ("quantiles", lambda s: s.update(1.0, 0.0, issued=(0.0, 1.0)), "must hold 19 bounds"),
    ("quantiles", lambda s: s.quantiles_one(nan), "y_hat must be finite"),
    ("monitor", lambda s: s.update([0.5, -0.1]), "p_values.*position 1 is -0.1"),
    ("monitor", lambda s: s.update(nan), "p_values must be between"),
    ("monitor", lambda s: s.observe([1, nan], 0), "y must be finite.*position 1"),
    ("monitor", lambda s: s.observe(1.0, nan), "y_hat must be finite"),
    ("monitor", lambda s: s.observe(1e308, -1e308), "y - y_hat must be finite"),
]


@pytest.mark.parametrize(("kind", "call", "message"), BAD_CALLS)
def test_a_bad_value_is_named_and_changes_nothing(backend, kind, call, message):
    stream = KINDS[kind](backend=backend)
    feed(stream, Y[:50])
    before = pickle.dumps(stream)
    with pytest.raises(ValueError, match=message):
        call(stream)
    assert pickle.dumps(stream) == before


def test_a_refused_first_point_does_not_settle_the_weighting(backend):
    system = OnlinePredictiveSystem(backend=backend)
    with pytest.raises(ValueError, match="likelihood_ratio must be finite and not negative"):
        system.update(1.0, -1.0)
    system.update(1.0)
    weighted = OnlinePredictiveSystem(likelihood_ratios=[], backend=backend)
    with pytest.raises(ValueError, match="likelihood_ratio must be given"):
        weighted.update(1.0)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: OnlinePredictiveSystem(window=0), "window must be a whole number"),
        (lambda: OnlinePredictiveSystem(window=10**30), "window must be at most"),
        (lambda: OnlinePredictiveSystem(np.broadcast_to(0, 10**12)), "the limit is 500,000,000"),
        (lambda: OnlinePredictiveSystem(decay=0), "decay must be above 0"),
        (lambda: OnlinePredictiveSystem([1, 2], likelihood_ratios=[1]), "has length 1"),
        (lambda: OnlinePredictiveSystem([1, 2], likelihood_ratios=0), "all zero"),
        (lambda: AdaptiveIntervals(OnlinePredictiveSystem(), 90), "Did you mean 0.9"),
        (lambda: AdaptiveIntervals(OnlinePredictiveSystem(), 1), "below 1"),
        (lambda: AdaptiveIntervals(OnlinePredictiveSystem(), method="pid"), "method must be"),
        (lambda: AdaptiveIntervals(OnlinePredictiveSystem(), gamma=0.1), "method='aci'"),
        (lambda: AdaptiveIntervals([1, 2]), "must be a PredictiveSystem"),
        (lambda: AdaptiveQuantiles(OnlinePredictiveSystem(), [0.5, 0.5]), "position 1 is 0.5"),
        (lambda: AdaptiveQuantiles(OnlinePredictiveSystem(), []), "levels is empty"),
        (lambda: ShiftMonitor(0), "false_alarm must be above 0"),
        (lambda: ShiftMonitor(residuals=[nan]), "residuals must be finite"),
    ],
)
def test_bad_options_are_named(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


@pytest.mark.parametrize("kind", KINDS)
def test_data_in_any_form_gives_the_same_answer(backend, kind):
    y = np.round(Y[:60])
    expected = feed(KINDS[kind](backend=backend), y)
    forms = [y.tolist(), y.astype(">f4"), y[:, None], np.repeat(y, 2)[::2], pl.Series(y)]
    for form in [*forms, pd.Series(y, index=y[::-1], dtype="Int64")]:
        assert_array_equal(feed(KINDS[kind](backend=backend), form), expected)


@pytest.mark.parametrize("form", [int, np.float32, np.int64, np.array, lambda x: np.array([x])])
def test_single_values_in_any_form_give_the_same_answer(backend, form):
    def answers(form):
        system = OnlinePredictiveSystem(Y[:99], likelihood_ratios=0.1, backend=backend)
        adaptive = AdaptiveIntervals(system)
        system.update(form(3), form(1))
        adaptive.update(form(7), form(2), form(1))
        interval = adaptive.interval_one(form(1), likelihood_ratio=0.1)
        return system.cdf_one(form(3), 0.1, form(1)), interval

    assert answers(form) == answers(float)


def test_threads_lose_no_update(backend):
    system = OnlinePredictiveSystem(backend=backend)
    adaptive = AdaptiveIntervals(system, method="aci", gamma=2**-10, confidence=0.5)
    monitor, alone = ShiftMonitor(backend=backend), ShiftMonitor(backend=backend)

    def work(_):
        for y in Y[:100].tolist():
            system.update(y)
            adaptive.update(y, 0.0, issued=(-inf, inf))
            adaptive.interval_one(y)
            monitor.update(0.9)
        system.replay(0, Y)  # long enough to release the GIL
        monitor.update(np.full(900, 0.9))
        return len(pickle.loads(pickle.dumps(adaptive)).system)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert min(pool.map(work, range(4))) >= 1100
    finally:
        sys.setswitchinterval(interval)
    fixed = PredictiveSystem(np.tile([*Y[:100], *Y[:100], *Y], 4))
    assert [system.cdf_one(y, 0.0) for y in Y] == [fixed.cdf_one(y, 0.0) for y in Y]
    assert adaptive.alpha == 0.5 + 400 * 2**-11
    assert monitor.log_martingale == alone.update(np.full(4000, 0.9))[-1]


def test_streams_need_only_numpy(backend):
    script = (
        "import sys, shiftcps as s; s.AdaptiveIntervals(s.OnlinePredictiveSystem()).update(1, 0);"
        "s.AdaptiveQuantiles; s.ShiftMonitor().observe(1, 0);"
        "assert not {'scipy', 'sklearn', 'pandas'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", script], check=True, env={**os.environ, "SHIFTCPS_BACKEND": backend}
    )
