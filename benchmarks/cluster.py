"""Scores 10⁸ rows on two worker processes, each capped at 1 GB."""

import resource
from time import perf_counter

import dask
import dask.array as da
from distributed import Client, LocalCluster

import shiftcps.dask

ROWS, CALIBRATION_ROWS, PARTITION = 10**8, 10**6, 10**6


def sample(rows: int, mean: float, rng: da.random.Generator) -> tuple[da.Array, ...]:
    """Draw predictions, labels and ratios. The target's mean is 0.5, and noise grows with x."""
    x = rng.normal(mean, size=rows, chunks=PARTITION)
    return x, x + da.exp(x / 2) * rng.normal(size=rows, chunks=PARTITION), da.exp(x / 2)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main() -> None:
    rng = da.random.default_rng(0)
    options = {"threads_per_worker": 1, "memory_limit": "1GB", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
    ):
        y_hat, y, ratios = sample(CALIBRATION_ROWS, 0.0, rng)
        system = shiftcps.dask.calibrate(y - y_hat, likelihood_ratios=ratios)
        y_hat, y, ratios = sample(ROWS, 0.5, rng)
        started = perf_counter()
        dask.compute(y.mean(), ratios.mean())
        drawing = perf_counter() - started

        distribution = shiftcps.dask.predict(system, y_hat, likelihood_ratios=ratios)
        low, high = distribution.interval(0.9).T
        p_values = distribution.p_value(y, random_state=0)
        started = perf_counter()
        coverage, mean = dask.compute(((low <= y) & (y <= high)).mean(), p_values.mean())
        scoring = perf_counter() - started
        peak = max(client.run(peak_megabytes).values())
    print(
        f"Intervals and p-values of {ROWS:,} rows: {scoring:.1f} s ({drawing:.1f} s to draw rows)"
    )
    print(f"Coverage {coverage:.4f}, mean p-value {mean:.4f}, largest worker peak {peak:.0f} MB")


if __name__ == "__main__":
    main()
