"""Rows in the forms that users hold them, and in bins."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

from shiftcps import PredictiveSystem

from ..baseline import Array
from ..harness import Case
from ..workload import Workload, count

FORMS: dict[str, Callable[[Array], object]] = {
    "float32": lambda values: values.astype(np.float32),
    "strided": lambda values: np.column_stack([values, values])[:, 0],
    "pandas": pd.Series,
    "polars": pl.Series,
}


def converted(work: Workload, form: str) -> Iterator[Case]:
    y, y_hat, ratios = map(FORMS[form], (work.y, work.y_hat, work.test_ratios))
    predict = partial(work.system.predict, y_hat, likelihood_ratios=ratios)
    clean = partial(np.asarray, dtype=np.float64)
    yield Case(
        f"cdf, {form}, m = {count(work.m)}",
        lambda: predict().cdf(y),
        lambda: work.baseline.cdf(clean(y), clean(y_hat), clean(ratios), 0.5),
        units=work.m,
    )
    yield Case(
        f"interval, {form}, m = {count(work.m)}",
        lambda: predict().interval(0.9),
        lambda: work.baseline.interval(clean(y_hat), clean(ratios), 0.9),
        units=work.m,
    )


def binned(work: Workload) -> Iterator[Case]:
    def queries(labels: object) -> dict[str, Callable[[], object]]:
        system = PredictiveSystem(work.residuals, likelihood_ratios=work.ratios, bins=labels[0])
        rows = {"likelihood_ratios": work.test_ratios, "bins": labels[1]}
        return {
            "cdf": lambda: system.predict(work.y_hat, **rows).cdf(work.y),
            "interval": lambda: system.predict(work.y_hat, **rows).interval(0.9),
        }

    rng = np.random.default_rng(1)
    codes = [rng.integers(1000, size=size) for size in (work.n, work.m)]
    names = [f"shop {code}" for code in range(1000)]
    one = queries([0 * each for each in codes])
    for kind, labels in {
        "integer": codes,
        "categorical": [pd.Series(pd.Categorical.from_codes(each, names)) for each in codes],
    }.items():
        for name, job in queries(labels).items():
            title = f"{name} in 1,000 {kind} bins, n = {count(work.n)}, m = {count(work.m)}"
            yield Case(title, job, one[name], "one integer bin", 0.5, work.m)


def cases() -> Iterator[Case]:
    for m in (100, 10**6):
        work = Workload(10**4, m)
        for form in FORMS:
            yield from converted(work, form)
    yield from binned(Workload(10**6, 10**6))
