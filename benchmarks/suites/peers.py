"""`PredictiveSystem` beside the libraries that do the same jobs. crepes takes no ratios."""

from collections.abc import Iterator
from functools import partial

import crepes
import crepes_weighted
import numpy as np
import scoringrules

from shiftcps import PredictiveSystem, evaluate

from ..harness import Case
from ..workload import Workload, count

#: The most rows given to a rival that needs rows times n memory, or a Python loop.
RIVAL_ROWS = 5000
LEVELS = [0.6, 0.7, 0.8, 0.9, 0.95]


def weighted(m: int, target: float) -> Iterator[Case]:
    work = Workload(5000, m)
    rival = crepes_weighted.ConformalPredictiveSystem()
    rival.fit(work.residuals, likelihood_ratios=work.ratios)
    rows = {"y_hat": work.y_hat, "likelihood_ratios": work.test_ratios}
    jobs = {
        "p-values": (
            lambda: work.predict().p_value(work.y),
            partial(rival.predict, y=work.y, **rows),
        ),
        "intervals": (
            lambda: work.predict().interval(0.9),
            partial(rival.predict, lower_percentiles=5, higher_percentiles=95, **rows),
        ),
        "CRPS": (
            lambda: work.predict().crps(work.y),
            partial(rival.evaluate, y=work.y, metrics=["CRPS"], **rows),
        ),
    }
    for name, pair in jobs.items():
        title = f"weighted {name}, n = 5,000, m = {count(m)}"
        yield Case(title, *pair, "crepes-weighted", target, m)


def unweighted(m: int) -> Iterator[Case]:
    work, few = Workload(10**4, m), min(m, RIVAL_ROWS // 10)
    predict = partial(PredictiveSystem(work.residuals).predict, work.y_hat)
    rival = crepes.ConformalPredictiveSystem().fit(work.residuals)
    symmetric = crepes.ConformalRegressor().fit(work.residuals)
    percentiles = [100 * level for level in LEVELS]
    case = partial(Case, rival_name="crepes", units=m)
    size = f"n = 10⁴, m = {count(m)}"
    yield case(
        f"unweighted p-values, {size}",
        lambda: predict().p_value(work.y),
        partial(rival.predict_p, work.y_hat[:few], work.y[:few]),
        rival_units=few,
    )
    yield case(
        f"unweighted intervals, {size}",
        lambda: predict().interval(0.9),
        partial(rival.predict_int, work.y_hat, confidence=0.9),
    )
    yield case(
        f"unweighted symmetric intervals, {size}",
        lambda: predict().symmetric_interval(0.9),
        partial(symmetric.predict_int, work.y_hat, confidence=0.9),
    )
    yield case(
        f"five unweighted quantiles, {size}",
        lambda: predict().quantile(LEVELS),
        partial(rival.predict_percentiles, work.y_hat, higher_percentiles=percentiles),
    )
    yield case(
        f"evaluate, {size}",
        lambda: evaluate(predict(), work.y),
        partial(rival.evaluate, work.y_hat[:few], work.y[:few], confidence=0.9),
        rival_units=few,
    )
    atoms = work.y_hat[:few, None] + np.sort(work.residuals)
    yield case(
        f"unweighted CRPS, {size}",
        lambda: predict().crps(work.y),
        partial(scoringrules.crps_ensemble, work.y[:few], atoms, sorted_ensemble=True),
        rival_name="scoringrules",
        rival_units=few,
    )


def calibration(n: int) -> Iterator[Case]:
    work = Workload(n, 0)
    bins = np.random.default_rng(1).integers(20, size=n)
    ours = partial(PredictiveSystem, work.residuals)
    plain, with_ratios = (
        partial(package.ConformalPredictiveSystem().fit, work.residuals)
        for package in (crepes, crepes_weighted)
    )
    for name, rival, rival_name, inputs in [
        ("unweighted calibration", plain, "crepes", {}),
        ("calibration in 20 bins", plain, "crepes", {"bins": bins}),
        (
            "weighted calibration",
            with_ratios,
            "crepes-weighted",
            {"likelihood_ratios": work.ratios},
        ),
    ]:
        jobs = partial(ours, **inputs), partial(rival, **inputs)
        yield Case(f"{name}, n = {count(n)}", *jobs, rival_name, units=n)


def cases() -> Iterator[Case]:
    yield from weighted(RIVAL_ROWS, 1000)
    for m in (1, 100):
        yield from weighted(m, 2)
    for m in (1, 100, 10**4, 10**6):
        yield from unweighted(m)
    for n in (100, 10**4, 10**6):
        yield from calibration(n)
