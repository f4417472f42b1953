"""Streams, for one step.

Each job starts a stream from the same residuals and runs it, so that the two sides can be compared.
The hand-written rivals keep a sorted list, and check no input.
"""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterator
from functools import partial

import crepes
import numpy as np

from shiftcps import AdaptiveIntervals, OnlinePredictiveSystem, PredictiveSystem

from ..baseline import Array
from ..harness import Case, count

STEPS = 20_000
GAMMA = 0.005
Y = np.random.default_rng(0).normal(size=STEPS)
LABELS = Y.tolist()


def ends(scores: list[float], alpha: float) -> tuple[float, float]:
    rank = int(alpha / 2 * (len(scores) + 1) + 1e-9)
    return (scores[rank - 1], scores[-rank]) if rank > 0 else (-np.inf, np.inf)


def window_by_hand(past: Array) -> list[tuple[float, float]]:
    scores, arrivals, intervals = np.sort(past).tolist(), deque(past.tolist()), []
    for y in LABELS:
        intervals.append(ends(scores, 0.1))
        del scores[bisect_left(scores, arrivals.popleft())]
        insort(scores, y)
        arrivals.append(y)
    return intervals


def window_by_steps(past: Array) -> list[tuple[float, float]]:
    system, intervals = OnlinePredictiveSystem(past, window=len(past)), []
    for y in LABELS:
        intervals.append(system.interval_one(0.0, 0.9))
        system.update(y)
    return intervals


def aci_by_hand(past: Array) -> list[tuple[float, float]]:
    scores, alpha, intervals = np.sort(past).tolist(), 0.1, []
    for y in LABELS:
        low, high = interval = ends(scores, alpha)
        alpha += GAMMA * (0.1 - (y < low or y > high))
        intervals.append(interval)
    return intervals


def aci(past: Array) -> AdaptiveIntervals:
    return AdaptiveIntervals(PredictiveSystem(past), method="aci", gamma=GAMMA)


def aci_by_steps(past: Array) -> list[tuple[float, float]]:
    adaptive, intervals = aci(past), []
    for y in LABELS:
        intervals.append(adaptive.interval_one(0.0))
        adaptive.update(y, 0.0)
    return intervals


def cases() -> Iterator[Case]:
    history = np.random.default_rng(1).normal(size=10**5)
    past, case = history[: 10**4], partial(Case, rival_name="Python, `bisect`", calls=STEPS)
    for n in (10**3, 10**5):
        jobs = partial(window_by_steps, history[:n]), partial(window_by_hand, history[:n])
        yield case(f"`interval_one` and `update`, window of {count(n)}", *jobs)
    yield case(
        "`replay`, window of 10⁴",
        lambda: OnlinePredictiveSystem(past, window=len(past)).replay(0.0, Y).intervals,
        partial(window_by_hand, past),
    )
    yield case(
        "P-values by `replay`, n from 10⁴",
        lambda: OnlinePredictiveSystem(past).replay(0.0, Y).p_values,
        # crepes counts from above.
        lambda: 1 - crepes.ConformalPredictiveSystem().fit(past).predict_p_online(0 * Y, Y),
        rival_name="crepes",
        agree=partial(np.allclose, atol=2e-4),  # each draws its own ties
    )
    by_hand = partial(aci_by_hand, past)
    yield case("ACI by `replay`, n = 10⁴", lambda: aci(past).replay(0.0, Y), by_hand)
    yield case("ACI by `interval_one` and `update`, n = 10⁴", partial(aci_by_steps, past), by_hand)
