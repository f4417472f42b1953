"""Agreement, speed and memory of every engine operation, in Rust and in the NumPy fallback."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shiftcps import PredictiveSystem

from .harness import Case, duration, process_peak, race
from .workload import Workload

ROWS, SINGLE_ROWS = 10**6, 1000


class Setup(Workload):
    def __init__(self, backend: Any, n: int = 10**5) -> None:
        super().__init__(n, ROWS)
        self.backend = backend
        self.dist = self.predict()
        self.rows = np.column_stack([self.y, self.y_hat, self.test_ratios])[:SINGLE_ROWS].tolist()

    def calibrate(self) -> PredictiveSystem:
        return PredictiveSystem(self.residuals, likelihood_ratios=self.ratios, backend=self.backend)


OPERATIONS: dict[str, Callable[[Setup], Any]] = {
    "calibration": lambda s: s.calibrate().interval_one(0.0, 0.9, 1.0),
    "cdf": lambda s: s.dist.cdf(s.y, s.tau),
    "quantile": lambda s: s.dist.quantile(0.9),
    "interval": lambda s: s.dist.interval(0.9),
    "symmetric interval": lambda s: s.dist.symmetric_interval(0.9),
    "randomised interval": lambda s: s.dist.interval(0.9, tau=s.tau),
    "crps": lambda s: s.dist.crps(s.y),
    "sample": lambda s: s.dist.sample(1, random_state=0),
    "cdf_one": lambda s: [s.system.cdf_one(*row) for row in s.rows],
    "quantile_one": lambda s: [s.system.quantile_one(0.9, *row[1:]) for row in s.rows],
    "interval_one": lambda s: [s.system.interval_one(row[1], 0.9, row[2]) for row in s.rows],
}


def run(name: str, setup: Setup) -> Any:
    return OPERATIONS[name](setup)


def main() -> None:
    warnings.simplefilter("ignore")
    print("| Operation | Largest difference | Rust | Fallback | Ratio | Rust, MB | Fallback, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in OPERATIONS:
        n = ROWS if name == "calibration" else 10**5
        makers = [partial(Setup, backend, n) for backend in ("rust", "numpy")]
        rust, twin = (partial(run, name, make()) for make in makers)
        ours, theirs = race(Case(name, rust, twin, units=SINGLE_ROWS if "_one" in name else ROWS))
        gap = np.abs(np.subtract(rust(), twin())).max()
        peaks = (process_peak(make, partial(run, name)) for make in makers)
        cells = [name, f"{gap:.0e}" if gap else "0", duration(ours), duration(theirs)]
        cells += [f"{theirs / ours:.1f}", *(f"{(top - start) / 1e6:.0f}" for start, top in peaks)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
