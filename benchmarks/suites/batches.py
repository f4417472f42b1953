"""Weighted systems, from arrays.

The rivals are hand-written, and check no input.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from shiftcps import PredictiveSystem

from ..baseline import CHUNK, Array, Baseline
from ..harness import Case, Job, count, same
from ..workload import SHAPES, Workload

MILLION = 10**6
LEVELS = np.linspace(0.55, 0.95, 9)


def ways(
    query: Callable[..., Array], *columns: Array, threads: int = 1, **options: object
) -> tuple[Job, ...]:
    """Return a query over all rows at once, and over chunks, which threads may share."""
    parts = [slice(start, start + CHUNK) for start in range(0, len(columns[0]), CHUNK)]
    each = map if threads == 1 else ThreadPoolExecutor(threads).map

    def answer(part: slice) -> Array:
        return query(*(column[part] for column in columns), **options)

    return partial(query, *columns, **options), lambda: np.concatenate(list(each(answer, parts)))


def searches(query: Callable[..., Array], *columns: Array, threads: int = 1) -> tuple[Job, ...]:
    return partial(query, *columns, sort=False), *ways(query, *columns, threads=threads, sort=True)


def cdf(n: int, m: int, shape: str = "normal", threads: int = 1) -> Case:
    work = Workload(n, m, shape)
    columns = work.y, work.y_hat, work.test_ratios, work.tau
    return Case(
        f"`cdf`, n = {count(n)}, m = {count(m)}, {shape} scores",
        lambda: work.predict().cdf(work.y, work.tau),
        searches(work.baseline.cdf, *columns, threads=threads),
        threads=threads,
    )


def interval(n: int, m: int) -> Case:
    work = Workload(n, m)
    return Case(
        f"`interval`, n = {count(n)}, m = {count(m)}",
        lambda: work.predict().interval(0.9),
        ways(work.baseline.interval, work.y_hat, work.test_ratios),
    )


def other_queries() -> Iterator[Case]:
    work, size = Workload(10**4, MILLION), "n = 10⁴, m = 10⁶"
    yield Case(
        f"Nine quantiles, {size}",
        lambda: work.predict().quantile(LEVELS),
        ways(work.baseline.upper_quantiles, work.y_hat, work.test_ratios, levels=LEVELS),
    )
    yield Case(
        f"`crps`, {size}",
        lambda: work.predict().crps(work.y),
        searches(work.baseline.crps, work.y, work.y_hat),
    )
    plain, y_hat = PredictiveSystem(work.residuals), work.y_hat[: 10**4]
    low, high = np.sort(work.residuals)[[499, -500]]
    yield Case(
        "Unweighted `interval`, n = m = 10⁴",
        lambda: plain.predict(y_hat).interval(0.9),
        lambda: np.array([y_hat + low, y_hat + high]).T,
    )


def calibration(n: int) -> Case:
    work = Workload(n, 100)
    return Case(
        f"Calibration, n = {count(n)}",
        work.calibrate,
        partial(Baseline, work.residuals, work.ratios),
        agree=lambda ours, theirs: same(
            ours.predict(work.y_hat, likelihood_ratios=work.test_ratios).interval(0.9),
            theirs.interval(work.y_hat, work.test_ratios),
        ),
    )


def single_rows() -> Iterator[Case]:
    work = Workload(10**4, 1000)
    system, table = work.system, work.baseline
    scores, padded, sums = table.scores.tolist(), table.padded.tolist(), table.sums.tolist()
    rows, total = np.column_stack([work.y, work.y_hat, work.test_ratios]).tolist(), sums[-1]

    def cdf_one(y: float, y_hat: float, ratio: float) -> float:
        found = bisect_left(scores, residual := y - y_hat)
        return (
            (sums[found] + sums[found + (scores[found] == residual)] + ratio) / (total + ratio) / 2
        )

    def interval_one(y_hat: float, confidence: float, ratio: float) -> tuple[float, float]:
        tail = (1 - confidence) / 2 * (total + ratio)
        low, high = bisect_right(sums, tail - ratio), bisect_left(sums, total + ratio - tail)
        return y_hat + padded[low], y_hat + padded[high]

    case = partial(Case, rival_name="`bisect`", calls=len(rows))
    yield case(
        "`cdf_one`, n = 10⁴",
        lambda: [system.cdf_one(y, y_hat, ratio) for y, y_hat, ratio in rows],
        lambda: [cdf_one(y, y_hat, ratio) for y, y_hat, ratio in rows],
    )
    yield case(
        "`interval_one`, n = 10⁴",
        lambda: [system.interval_one(y_hat, 0.9, ratio) for _, y_hat, ratio in rows],
        lambda: [interval_one(y_hat, 0.9, ratio) for _, y_hat, ratio in rows],
    )


def cases() -> Iterator[Case]:
    yield cdf(10**3, MILLION)
    yield from (cdf(10**5, MILLION, shape) for shape in SHAPES)
    yield cdf(MILLION, MILLION)
    yield cdf(10**5, MILLION, threads=2)
    yield cdf(10**4, 100)
    yield from (interval(n, m) for n, m in [(10**3, MILLION), (MILLION, MILLION), (10**4, 100)])
    yield from other_queries()
    yield from map(calibration, (10**4, MILLION))
    yield from single_rows()
