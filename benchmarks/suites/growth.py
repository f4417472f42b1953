"""How time and memory grow with the input."""

from collections.abc import Iterator
from functools import partial

from ..harness import Case, Figure, process_peak
from ..workload import Workload, count


def whole_job(work: Workload) -> None:
    distribution = work.calibrate().predict(work.y_hat, likelihood_ratios=work.test_ratios)
    distribution.cdf(work.y, work.tau)
    distribution.interval(0.9)
    distribution.crps(work.y)


def cases() -> Iterator[Case | Figure]:
    sizes = 10**4, 10**5, 10**6, 10**7
    for small in sizes[:-1]:
        yield Case(
            f"calibrate, cdf, interval and CRPS, n = m = {count(10 * small)}",
            partial(whole_job, Workload(10 * small, 10 * small)),
            partial(whole_job, Workload(small, small)),
            "a tenth of the rows",
            target=10 / 12,
            units=10 * small,
            rival_units=small,
        )
    peaks = [process_peak(partial(Workload, size, size), whole_job) for size in sizes[2:]]
    yield Figure(
        "the same job's memory beyond its input, n = m = 10⁶ and 10⁷",
        " and ".join(f"{(after - before) / 1e6:,.0f} MB" for before, after in peaks),
        met=peaks[1][1] - peaks[1][0] < 12 * (peaks[0][1] - peaks[0][0]),
    )
    whole = peaks[1][1]
    yield Figure("the whole process's peak, n = m = 10⁷", f"{whole / 1e9:.2f} GB", whole < 1.5e9)
