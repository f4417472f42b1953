"""Bins, robust bounds, treatment effects and decisions.

No library offers them with weights, so the rivals are hand-written, and check no input.
"""

from collections.abc import Iterator

import numpy as np

from shiftcps import PredictiveSystem, TreatmentEffectRegressor, decide

from ..baseline import Array, Baseline
from ..harness import Case, count
from ..workload import Column, Workload
from .batches import MILLION, ways


def binned(bins: int) -> Case:
    work = Workload(10**5, MILLION)
    known, asked = (np.random.default_rng(1).integers(bins, size=size) for size in (10**5, MILLION))
    system = PredictiveSystem(work.residuals, likelihood_ratios=work.ratios, bins=known)
    tables = [Baseline(work.residuals[known == b], work.ratios[known == b]) for b in range(bins)]

    def by_hand() -> Array:
        # NumPy sorts 16-bit keys by radix.
        order, out = asked.astype(np.uint16).argsort(kind="stable"), np.empty((MILLION, 2))
        parts = np.split(order, np.bincount(asked).cumsum()[:-1])
        for table, rows in zip(tables, parts, strict=True):
            out[rows] = table.interval(work.y_hat.take(rows), work.test_ratios.take(rows))
        return out

    return Case(
        f"`interval` in {bins} bins, n = 10⁵, m = 10⁶",
        lambda: system.predict(
            work.y_hat, likelihood_ratios=work.test_ratios, bins=asked
        ).interval(),
        by_hand,
    )


def robust(m: int) -> Case:
    work, tail = Workload(10**4, m), 0.05 / (0.05 + 1.5**2 * 0.95)
    return Case(
        f"`robust(1.5).interval`, n = 10⁴, m = {count(m)}",
        lambda: work.predict().robust(1.5).interval(0.9),
        ways(work.baseline.interval, work.y_hat, work.test_ratios, tail=tail),
    )


def effects(m: int) -> Case:
    rng = np.random.default_rng(0)
    # The columns are the control prediction, the treated prediction and the propensity.
    X, test = (np.asfortranarray(rng.uniform(0.2, 0.8, (rows, 3))) for rows in (10**4, m))
    treated, residuals, e = np.arange(len(X)) % 2 == 1, rng.normal(size=len(X)), X[:, 2]
    y = np.where(treated, X[:, 1], X[:, 0]) + residuals
    control, treatment, propensity = (Column(position).fit(X, y) for position in range(3))
    model = TreatmentEffectRegressor((control, treatment), propensity=propensity.predict)
    model.calibrate(X, y, treated)
    one = Baseline(residuals[treated], 1 / e[treated])
    zero = Baseline(-residuals[~treated], 1 / (1 - e[~treated]))

    def by_hand(y_hat0: Array, y_hat1: Array, e: Array) -> Array:
        return one.interval(y_hat1, 1 / e, 0.025) + zero.interval(-y_hat0, 1 / (1 - e), 0.025)

    return Case(
        f"Treatment effect intervals, n = 10⁴, m = {count(m)}",
        lambda: model.predict_effect(test).interval(0.9),
        ways(by_hand, *test.T),
    )


def decisions() -> Case:
    work, actions = Workload(1000, 1000), np.linspace(-3, 3, 10)

    def profit(stock: float, demand: Array) -> Array:
        return 4 * np.minimum(stock, demand) - stock

    def by_hand() -> Array:
        best = []
        for y_hat in np.array_split(work.y_hat, 32):  # so that temporary arrays stay in the cache
            demand = y_hat[:, None] + work.residuals
            best.append(np.argmax([profit(stock, demand) @ work.ratios for stock in actions], 0))
        return actions[np.concatenate(best)]

    return Case(
        "`decide` among ten actions, n = m = 10³",
        lambda: decide(work.predict(), actions, profit).action,
        by_hand,
    )


def cases() -> Iterator[Case]:
    yield binned(100)
    for race in (robust, effects):
        yield from map(race, (100, MILLION))
    yield decisions()
