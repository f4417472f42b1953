"""A table that learns from each label: the twin of ``src/online/system.rs``."""

from collections import deque
from math import inf, isinf, nan

import numpy as np

from ...._typing import Array, Floats, Side
from ...levels import MAX_TEST_WEIGHT, central
from ...streams import TableState
from .scalars import each, smoothed, upper_label, weight_sought
from .weights import ONE, Weights, units


class OnlineTable(Weights):
    """Weighted residuals in order of size; see `shiftcps._engine.streams.OnlineTable`."""

    def size(self) -> int:
        return len(self.held)

    def weighted(self) -> bool | None:
        return self.has_ratios

    def update(self, residual: float, ratio: float | None, /) -> None:
        self.push(residual, 1.0 if ratio is None else ratio)
        self.has_ratios = ratio is not None

    def extend(self, residuals: Array, ratios: Floats | None) -> None:
        if ratios is not None or len(residuals):
            self.has_ratios = ratios is not None
        self.push_all(residuals.tolist(), each(1.0 if ratios is None else ratios, len(residuals)))

    def cdf_one(self, y: float, tau: float, y_hat: float, ratio: float | None, /) -> float:
        below, up_to = self.tree.weights_around(y - y_hat)
        return smoothed(below / ONE, up_to / ONE, tau, *self._place(ratio))

    def quantile_one(self, level: float, side: Side, y_hat: float, ratio: float | None, /) -> float:
        if side == "outer":
            side = "lower" if level < 0.5 else "upper" if level > 0.5 else "point"
        total, test = self._place(ratio)
        wanted = units(weight_sought(level, side, total, test))
        if wanted > self.tree.total and (side == "lower" or (side == "upper" and test > 0)):
            score = inf
        else:
            score = self.tree.reaching(held) if (held := min(wanted, self.tree.total)) else -inf
        if side == "point":
            return nan if isinf(score) else y_hat + score
        return upper_label(score, y_hat) if side == "upper" else 0.0 - upper_label(-score, -y_hat)

    def interval_one(
        self, confidence: float, y_hat: float, ratio: float | None, /
    ) -> tuple[float, float]:
        (low, high), row = central(confidence), (y_hat, ratio)
        return self.quantile_one(low, "lower", *row), self.quantile_one(high, "upper", *row)

    def replay(
        self, y_hat: Array, ratios: Floats | None, y: Array, taus: Floats, confidence: float
    ) -> tuple[Array, Array]:
        p_values, intervals = np.empty(len(y)), np.empty((len(y), 2))
        steps = zip(*(each(column, len(y)) for column in (y_hat, ratios, y, taus)), strict=True)
        for index, (prediction, ratio, label, tau) in enumerate(steps):
            p_values[index] = self.cdf_one(label, tau, prediction, ratio)
            intervals[index] = self.interval_one(confidence, prediction, ratio)
            self.update(label - prediction, ratio)
        return p_values, intervals

    def points(self) -> tuple[Array, Array]:
        ratios = [self.relative(point[1], (1.0, self.now)) for point in self.held]
        return np.array([point[0] for point in self.held]), np.array(ratios)

    def state(self) -> TableState:
        residuals = np.array([point[0] for point in self.held])
        ratios = np.array([point[1][0] for point in self.held])
        times = np.array([point[1][1] for point in self.held], np.int64)
        return residuals, ratios, times, self.now, self.anchor, self.has_ratios

    def restore(self, state: TableState) -> None:
        residuals, ratios, times, self.now, self.anchor, self.has_ratios = state
        arrivals = zip(ratios.tolist(), times.tolist(), strict=True)
        self.held = deque(zip(residuals.tolist(), arrivals, strict=True))
        if not self.rebuild():
            raise ValueError("its weights overflow")

    def _place(self, ratio: float | None) -> tuple[float, float]:
        test = self.relative((1.0 if ratio is None else ratio, self.now), self.anchor)
        total = self.tree.total / ONE
        return total, min(test, MAX_TEST_WEIGHT) if total else 1.0
