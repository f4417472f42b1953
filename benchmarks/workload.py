"""Calibration and test rows of many shapes, with a system and the baseline built on them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from shiftcps import PredictiveDistribution, PredictiveSystem

from .baseline import Array, Baseline

SHAPES: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy-tailed": lambda rng, n: rng.standard_cauchy(n),
    "tied": lambda rng, n: rng.normal(size=n).round(1),
    "sorted": lambda rng, n: np.sort(rng.normal(size=n)),
    "clustered": lambda rng, n: rng.integers(5, size=n) ** 3 + 1e-4 * rng.normal(size=n),
}


def count(number: int) -> str:
    """Write a large power of ten as one."""
    digits = str(number)
    if number >= 1000 and digits.rstrip("0") == "1":
        return "10" + "⁰¹²³⁴⁵⁶⁷⁸⁹"[len(digits) - 1]
    return f"{number:,}"


class Workload:
    """n calibration rows and m test rows. `wide` ratios span ten orders of magnitude."""

    def __init__(self, n: int, m: int, shape: str = "normal", *, wide: bool = False) -> None:
        rng = np.random.default_rng(0)
        self.residuals, self.y_hat = SHAPES[shape](rng, n), rng.normal(size=m).round(3)
        self.y, self.tau = self.y_hat + SHAPES[shape](rng, m), rng.random(m)
        self.ratios, self.test_ratios = (
            10 ** rng.uniform(-5, 5, size) if wide else rng.lognormal(size=size) for size in (n, m)
        )
        self.name = f"n = {count(n)}, m = {count(m)}, {shape}{', wide ratios' * wide}"
        self.n, self.m = n, m

    def calibrate(self) -> PredictiveSystem:
        return PredictiveSystem(self.residuals, likelihood_ratios=self.ratios)

    def predict(self) -> PredictiveDistribution:
        return self.system.predict(self.y_hat, likelihood_ratios=self.test_ratios)

    @cached_property
    def system(self) -> PredictiveSystem:
        return self.calibrate()

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline(self.residuals, self.ratios)
