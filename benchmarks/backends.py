"""Agreement, speed and memory of every engine operation, in Rust and in the NumPy fallback."""

import warnings
from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import Ridge

import shiftcps

from .harness import Case, duration, process_peak, race
from .workload import Workload, count

Job = Callable[[], Any]
MILLION = 10**6


def table(rows: int) -> dict[str, Job]:
    work = Workload(10**5, rows)
    dist, y, tau = work.predict(), work.y, work.tau
    return {
        "cdf": partial(dist.cdf, y, tau),
        "quantile": partial(dist.quantile, 0.9),
        "interval": partial(dist.interval, 0.9),
        "symmetric interval": partial(dist.symmetric_interval, 0.9),
        "randomised interval": partial(dist.interval, 0.9, tau=tau),
        "crps": partial(dist.crps, y),
        "sample": partial(dist.sample, random_state=0),
    }


def calibration(rows: int) -> dict[str, Job]:
    work = Workload(rows, 1)
    return {"calibration": lambda: work.calibrate().interval_one(0.0, 0.9, 1.0)}


def single_rows(rows: int) -> dict[str, Job]:
    work = Workload(10**5, rows)
    system, plain = work.system, np.column_stack([work.y, work.y_hat, work.test_ratios]).tolist()
    return {
        "cdf_one": lambda: [system.cdf_one(*row) for row in plain],
        "quantile_one": lambda: [system.quantile_one(0.9, y_hat, v) for _, y_hat, v in plain],
        "interval_one": lambda: [system.interval_one(y_hat, 0.9, v) for _, y_hat, v in plain],
    }


def quantile_model(rows: int) -> dict[str, Job]:
    knots, y = np.random.default_rng(1).normal(size=(rows, 5)), Workload(1, rows).y
    system = shiftcps.QuantileSystem(y[: 10**4], knots[: 10**4])
    return {
        "five samples a row: cdf": lambda: system.predict(knots).cdf(y),
        "five samples a row: interval": lambda: system.predict(knots).interval(0.9),
    }


def regressors(rows: int) -> dict[str, Job]:
    X, test = np.split(np.random.default_rng(1).normal(size=(2000 + rows, 10)), [2000])
    y, treated = X[:, :5].sum(axis=1) + X[:, 5] ** 2, X[:, 6] > 0
    full = shiftcps.LeastSquaresPredictionMachine().fit(X, y).predict_distribution(test)
    cross = shiftcps.CrossConformalRegressor(Ridge(), random_state=0).fit(X, y)
    study = shiftcps.TreatmentEffectRegressor(Ridge().fit(X, y), propensity=0.5)
    study.calibrate(np.tile(X, (2, 1)), np.append(y, -y), np.tile(treated, 2))
    convolution = study.predict_effect(test, dependence="independent")
    return {
        "full system: cdf": partial(full.cdf, 0.0),
        "full system: interval": partial(full.interval, 0.9),
        "full system: crps": partial(full.crps, 0.0),
        "cross-conformal: interval": partial(cross.predict_distribution(test).interval, 0.9),
        "effect bounds: cdf": partial(study.predict_effect(test).cdf, 0.0),
        "convolution: cdf": partial(convolution.cdf, 0.0),
        "convolution: interval": partial(convolution.interval, 0.9),
    }


def streams(rows: int) -> dict[str, Job]:
    work = Workload(1000, rows)
    online = partial(shiftcps.OnlinePredictiveSystem, work.residuals, window=1000)
    stream = work.y_hat, work.y
    return {
        "online replay": lambda: np.column_stack(online().replay(*stream, random_state=0)),
        "adaptive intervals": lambda: shiftcps.AdaptiveIntervals(online()).replay(*stream),
        "adaptive quantiles": lambda: shiftcps.AdaptiveQuantiles(online()).replay(*stream),
        "monitor: update": lambda: shiftcps.ShiftMonitor().update(work.tau),
        "monitor: observe": lambda: shiftcps.ShiftMonitor(random_state=0).observe(*stream),
    }


GROUPS = {
    calibration: MILLION,
    table: MILLION,
    single_rows: 1000,
    quantile_model: MILLION,
    regressors: 2000,
    streams: 10**4,
}


def on_backend(backend: str, job: Job) -> Any:
    """Estimators take no `backend`, so make it the default for the call."""
    with (
        patch("shiftcps._engine.backend", lambda: backend),
        warnings.catch_warnings(action="ignore"),
    ):
        return job()


def prepared(group: Callable[[int], dict[str, Job]], name: str, backend: str) -> Job:
    return partial(on_backend, backend, on_backend(backend, partial(group, GROUPS[group]))[name])


def main() -> None:
    print("| Operation | Rows | Difference | Rust | Fallback | Ratio | Rust, MB | Fallback, MB |")
    print("|---" + "|--:" * 7 + "|")
    for group, rows in GROUPS.items():
        for name in group(rows):
            makers = [partial(prepared, group, name, backend) for backend in ("rust", "numpy")]
            rust, twin = map(call, makers)
            ours, theirs = race(Case(name, rust, twin, units=rows))
            a, b = np.asarray(rust()), np.asarray(twin())
            gap = np.abs(a[a != b] - b[a != b]).max(initial=0)
            peaks = (process_peak(make, call) for make in makers)
            cells = [
                name,
                count(rows),
                f"{gap:.0e}" if gap else "0",
                *map(duration, (ours, theirs)),
            ]
            cells += [
                f"{theirs / ours:.1f}",
                *(f"{(top - start) / 1e6:.0f}" for start, top in peaks),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
