"""The main job, from arrays to answers, beside hand-written NumPy."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..baseline import Baseline
from ..harness import Case
from ..workload import SHAPES, Workload, count

MILLION = 10**6


def queries(work: Workload, targets: tuple[float, float], note: str = "") -> Iterator[Case]:
    baseline = work.baseline
    cdf = Case(
        f"cdf, {work.name}{note}",
        lambda: work.predict().cdf(work.y, work.tau),
        lambda: baseline.cdf(work.y, work.y_hat, work.test_ratios, work.tau),
        target=targets[0],
        units=work.m,
    )
    interval = Case(
        f"interval, {work.name}{note}",
        lambda: work.predict().interval(0.9),
        lambda: baseline.interval(work.y_hat, work.test_ratios, 0.9),
        target=targets[1],
        units=work.m,
    )
    for case in (cdf, interval):
        np.testing.assert_allclose(case.ours(), case.rival(), atol=1e-9)
        yield case


def calibration(work: Workload) -> Case:
    name = f"calibration, n = {count(work.n)}, {work.name.split(', ', 2)[2]}"
    return Case(name, work.calibrate, lambda: Baseline(work.residuals, work.ratios), units=work.n)


def cases() -> Iterator[Case]:
    for n, shape in product((10**3, 10**5, MILLION), ("normal", "heavy-tailed", "tied")):
        yield from queries(Workload(n, MILLION, shape), (10, 5))
    for shape in ("sorted", "clustered"):
        yield from queries(Workload(10**5, MILLION, shape), (2, 2))
    yield from queries(Workload(10**5, MILLION, wide=True), (2, 2))
    for m in (1, 10, 100, 10**4):
        yield from queries(Workload(10**4, m), (2, 2))
    for shape in SHAPES:
        yield calibration(Workload(MILLION, 0, shape))
    for n in (100, 10**4):
        yield calibration(Workload(n, 0))
