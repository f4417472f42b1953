"""Streams: online updates, adaptive levels and the martingale. Times are for one step."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np
from crepes import ConformalPredictiveSystem
from crepes.martingales import SimpleJumper
from mapie.regression import TimeSeriesRegressor
from numpy.typing import NDArray
from online_cp import SimpleJumper as OnlineJumper
from scipy import optimize
from sklearn.dummy import DummyRegressor

from shiftcps import (
    AdaptiveIntervals,
    AdaptiveQuantiles,
    OnlinePredictiveSystem,
    PredictiveSystem,
    ShiftMonitor,
)

from ..harness import Case

Array = NDArray[np.float64]
SIZES = 1, 100, 10_000, 1_000_000
HELD = 10_000
#: Steps in one timed loop of single calls.
STEPS = 2000
RNG = np.random.default_rng(0)
PAST = RNG.normal(size=HELD)
#: Longer than any window, so that no system meets a residual that it still holds.
FRESH = RNG.normal(size=2_000_000)


def batches(size: int) -> Iterator[Array]:
    return cycle(FRESH.reshape(-1, size)[:20_000])


def single_steps(held: int, ratio: float | None = None, **options: Any) -> Callable[[], None]:
    system = OnlinePredictiveSystem(RNG.normal(size=held), likelihood_ratios=ratio, **options)
    chunks = batches(STEPS)

    def job() -> None:
        for residual in next(chunks).tolist():
            system.update(residual, ratio)
            system.interval_one(0.5, 0.9, ratio)

    return job


def single_step_cases() -> Iterator[Case]:
    table, chunks = np.sort(PAST), batches(STEPS)

    def two_searches() -> None:
        for residual in next(chunks).tolist():
            np.searchsorted(table, residual)
            np.searchsorted(table, -residual)

    for name, job in {
        "window of 10,000": single_steps(HELD, window=HELD),
        "window of 10,000, ratios": single_steps(HELD, 0.7, window=HELD),
        "decay 0.999": single_steps(HELD, decay=0.999),
        "growing from 10,000": single_steps(HELD),
    }.items():
        yield Case(f"update + interval_one, {name}", job, two_searches, "2 searchsorted", 1, STEPS)
    large, small = single_steps(10**6, window=10**6), single_steps(HELD, window=HELD)
    yield Case("update + interval_one, window of 1,000,000", large, small, "at 10,000", 0.25, STEPS)


def replay_case(size: int) -> Case:
    system, chunks = OnlinePredictiveSystem(PAST, window=HELD), batches(size)
    rival, zeros, few = ConformalPredictiveSystem().fit(PAST), np.zeros(size), min(size, 2000)
    return Case(
        f"replay, window of 10,000, {size:,} steps",
        lambda: system.replay(zeros, next(chunks), random_state=RNG),
        lambda: rival.predict_p_online(zeros[:few], FRESH[:few]),
        "crepes",
        units=size,
        rival_units=few,
    )


def martingale_cases(size: int) -> Iterator[Case]:
    p_values, few, chunks = RNG.random(size), min(size, 2000), batches(size)
    monitor, jumper, online = ShiftMonitor(), SimpleJumper(), OnlineJumper(store_p_values=False)
    # The same p-values again and again would look like a change.
    uniform = cycle(RNG.random((min(2000, 2 * 10**6 // size), size)))
    case = partial(Case, units=size, rival_units=few)
    name, ours = f"martingale, {size:,} steps", lambda: monitor.update(next(uniform))
    yield case(
        name, ours, lambda: jumper.apply(p_values[:few]), "crepes", 50 if size >= HELD else 2
    )
    if size <= 100:
        yield case(name, ours, lambda: [online.update(p) for p in next(uniform)], "online-cp")
    watcher, rival = ShiftMonitor(residuals=PAST), ConformalPredictiveSystem().fit(PAST)
    zeros = np.zeros(size)
    yield case(
        f"observe, {size:,} steps",
        lambda: watcher.observe(next(chunks), zeros),
        lambda: jumper.apply(rival.predict_p_online(zeros[:few], FRESH[:few])),
        "crepes",
    )


def mapie_aci() -> Callable[[Array], object]:
    inputs = np.zeros((HELD, 1))
    model = DummyRegressor().fit(inputs, PAST)
    mapie = TimeSeriesRegressor(model, method="aci", cv="prefit").fit(inputs, PAST)
    return lambda y: mapie.adapt_conformal_inference(inputs[: len(y)], y, 0.005, 0.9)


def numpy_dtaci() -> Callable[[Array], object]:
    table, gammas = np.sort(PAST), 0.001 * 2.0 ** np.arange(8)
    alphas, weights = np.full(8, 0.1), np.full(8, 1 / 8)

    def replay(y: Array) -> Array:
        ranks, tails = table.searchsorted(y), np.empty(len(y))
        for step, beta in enumerate(2 * (np.minimum(ranks, HELD - ranks) + 1) / (HELD + 1)):
            tails[step], gaps = weights @ alphas / 2, beta - alphas
            scaled = weights * np.exp(-2.76 * (0.1 * gaps - np.minimum(gaps, 0)))
            weights[:] = scaled * (0.999 / scaled.sum()) + 0.001 / 8
            alphas[:] += gammas * (0.1 - (gaps <= 0))
        return table.take((np.array([tails, 1 - tails]).T * HELD).astype(int), mode="clip")

    return replay


def numpy_quantiles() -> Callable[[Array], object]:
    table, levels = np.sort(PAST), np.arange(1, 20) / 20
    hidden = levels.copy()

    def replay(y: Array) -> Array:
        out = np.empty((len(y), 19))
        for step, label in enumerate(y):
            ordered = optimize.isotonic_regression(hidden).x
            out[step] = table.take((ordered * HELD).astype(int), mode="clip")
            hidden[:] += 0.02 * (levels - (label <= out[step]))
        return out

    return replay


def adaptive_case(name: str, adaptive: Any, rival: Any, rival_name: str, size: int) -> Case:
    few = min(size, 20 if rival_name == "MAPIE" else 1000)
    ours, theirs, labels = batches(size), batches(few), cycle(FRESH[:50_000].tolist())
    forecast, zeros = getattr(adaptive, "interval_one", None), np.zeros(size)
    forecast = forecast or adaptive.quantiles_one

    def single_calls() -> None:
        for y in islice(labels, STEPS):
            adaptive.update(y, 0.0, issued=forecast(0.0))

    return Case(
        f"{name}, {size:,} steps",
        single_calls if size == 1 else lambda: adaptive.replay(zeros, next(ours)),
        lambda: rival(next(theirs)),
        rival_name,
        units=STEPS if size == 1 else size,
        rival_units=few,
    )


def cases() -> Iterator[Case]:
    yield from single_step_cases()
    y_hat, y = np.zeros(HELD), FRESH[:HELD]
    yield Case(
        "calibrate on 10,000 rows and replay 10,000",
        lambda: OnlinePredictiveSystem(PAST).replay(y_hat, y),
        lambda: ConformalPredictiveSystem().fit(PAST).predict_p_online(y_hat, y),
        "crepes",
        50,
        HELD,
    )
    yield from map(replay_case, SIZES)
    for size in SIZES:
        yield from martingale_cases(size)
    system = PredictiveSystem(PAST)
    for size in SIZES:
        aci = AdaptiveIntervals(system, method="aci")
        yield adaptive_case("ACI", aci, mapie_aci(), "MAPIE", size)
        yield adaptive_case("DtACI", AdaptiveIntervals(system), numpy_dtaci(), "NumPy", size)
        if hasattr(optimize, "isotonic_regression"):  # the rival needs SciPy 1.12
            ours, rival = AdaptiveQuantiles(system), numpy_quantiles()
            yield adaptive_case("19 adaptive quantiles", ours, rival, "NumPy", size)
