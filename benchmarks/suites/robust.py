"""Bounds for an imprecise ratio. No library offers them, so the rival is hand-written NumPy."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from shiftcps import ImprecisePredictiveSystem, PredictiveSystem

from ..harness import Case

Array = NDArray[np.float64]
SIZES = 1, 100, 10_000, 1_000_000
CALIBRATION, GAMMA, CONFIDENCE = 10_000, 1.5, 0.9


class NumPyBounds:
    """Sorted scores with running sums of the lower and of the upper ratios. It checks nothing."""

    def __init__(self, residuals: Array, lower: Array, upper: Array) -> None:
        order = np.argsort(residuals)
        self.scores = residuals[order]
        self.padded = np.concatenate([[-np.inf], self.scores, [np.inf]])
        self.lower, self.upper = (np.append(0, np.cumsum(w[order])) for w in (lower, upper))
        tail = (1 - CONFIDENCE) / 2
        self.blend = (1 - tail) * self.upper + tail * self.lower

    def interval(self, y_hat: Array, sums: Array, tail: float, test: Array) -> Array:
        total = sums[-1] + test
        low = sums.searchsorted(tail * total - test, "right")
        high = sums.searchsorted((1 - tail) * total)
        return np.column_stack([y_hat + self.padded[low], y_hat + self.padded[high]])

    def gamma_interval(self, y_hat: Array, ratios: Array) -> Array:
        tail = (1 - CONFIDENCE) / 2
        return self.interval(y_hat, self.lower, tail / (tail + GAMMA**2 * (1 - tail)), ratios)

    def gamma_upper_cdf(self, y: Array, y_hat: Array, ratios: Array) -> Array:
        below = self.lower[self.scores.searchsorted(y - y_hat, "right")]
        share = (below + ratios) / (self.lower[-1] + ratios)
        return GAMMA**2 * share / (GAMMA**2 * share + 1 - share)

    def box_interval(self, y_hat: Array, upper: Array) -> Array:
        tail = (1 - CONFIDENCE) / 2
        gap = self.upper[-1] - self.lower[-1]
        return self.interval(y_hat, self.blend, tail, upper + tail * gap)

    def box_upper_cdf(self, y: Array, y_hat: Array, upper: Array) -> Array:
        at = self.scores.searchsorted(y - y_hat, "right")
        below = self.upper[at] + upper
        return below / (below + self.lower[-1] - self.lower[at])


def rows(count: int, seed: int) -> tuple[Array, Array, Array, Array]:
    """Return labels, predictions, and lower and upper ratios."""
    rng = np.random.default_rng(seed)
    y, y_hat, log_ratios = rng.normal(size=(3, count))
    lower = np.exp(log_ratios / 2)
    return y, y_hat, lower, lower * rng.uniform(1, 2, count)


def queries(size: int) -> Iterator[Case]:
    residuals, _, known_lower, known_upper = rows(CALIBRATION, 0)
    rival = NumPyBounds(residuals, known_lower, known_upper)
    system = PredictiveSystem(residuals, likelihood_ratios=known_lower)
    boxed = ImprecisePredictiveSystem(residuals, lower_ratios=known_lower, upper_ratios=known_upper)
    y, y_hat, lower, upper = rows(size, 1)
    jobs = {
        "robust(gamma).interval": (
            lambda: system.predict(y_hat, likelihood_ratios=lower).robust(GAMMA).interval(0.9),
            partial(rival.gamma_interval, y_hat, lower),
        ),
        "robust(gamma).cdf": (
            lambda: system.predict(y_hat, likelihood_ratios=lower).robust(GAMMA).cdf(y, 1.0),
            partial(rival.gamma_upper_cdf, y, y_hat, lower),
        ),
        "bounded ratios, interval": (
            lambda: boxed.predict(y_hat, lower_ratios=lower, upper_ratios=upper).interval(0.9),
            partial(rival.box_interval, y_hat, upper),
        ),
        "bounded ratios, cdf": (
            lambda: boxed.predict(y_hat, lower_ratios=lower, upper_ratios=upper).cdf(y, 1.0),
            partial(rival.box_upper_cdf, y, y_hat, upper),
        ),
    }
    for name, (ours, theirs) in jobs.items():
        np.testing.assert_allclose(ours(), theirs(), atol=1e-9)
        yield Case(f"{name}, {size:,} rows", ours, theirs, units=size)


def calibration(size: int) -> Case:
    """Include a first interval, since tables are built when they are first needed."""
    residuals, y_hat, lower, upper = rows(size, 0)

    def ours() -> Array:
        system = ImprecisePredictiveSystem(residuals, lower_ratios=lower, upper_ratios=upper)
        return system.predict(y_hat, lower_ratios=lower, upper_ratios=upper).interval(0.9)

    def theirs() -> Array:
        return NumPyBounds(residuals, lower, upper).box_interval(y_hat, upper)

    return Case(
        f"bounded ratios, calibration and intervals, {size:,} rows", ours, theirs, units=size
    )


def cases() -> Iterator[Case]:
    for size in SIZES:
        yield from queries(size)
    for size in SIZES[2:]:
        yield calibration(size)
