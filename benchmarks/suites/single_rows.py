"""One row in plain floats, beside one scalar `np.searchsorted` call."""

import subprocess
import sys
from collections.abc import Iterator

import numpy as np

from ..harness import Case
from ..workload import Workload, count

QUERY = "import shiftcps; shiftcps.PredictiveSystem([1.0, 2.0, 3.0]).cdf_one(1.0, 0.0)"


def queries(n: int) -> Iterator[Case]:
    work = Workload(n, 1000)
    system, scores, search = work.system, work.baseline.sorted, np.searchsorted
    rows = np.column_stack([work.y, work.y_hat, work.test_ratios]).tolist()
    jobs = {
        "cdf_one": lambda: [system.cdf_one(y, y_hat, v) for y, y_hat, v in rows],
        "quantile_one": lambda: [system.quantile_one(0.9, y_hat, v) for _, y_hat, v in rows],
        "interval_one": lambda: [system.interval_one(y_hat, 0.9, v) for _, y_hat, v in rows],
    }
    for name, job in jobs.items():
        yield Case(
            f"{name}, n = {count(n)}",
            job,
            lambda: [search(scores, y) for y, _, _ in rows],
            "np.searchsorted",
            units=len(rows),
        )


def cases() -> Iterator[Case]:
    yield from queries(10**4)
    yield from queries(10**6)
    yield Case(
        "start Python, import and answer one query",
        lambda: subprocess.run([sys.executable, "-c", QUERY], check=True),
        lambda: subprocess.run([sys.executable, "-c", "import numpy"], check=True),
        "import numpy",
        target=1 / 1.3,
    )
