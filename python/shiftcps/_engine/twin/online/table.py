"""A table that learns from each label: the twin of ``src/online/system.rs``."""

from math import inf, isinf, nan
from threading import RLock
from typing import Any

import numpy as np

from ...._typing import Array, Floats, Side
from ...levels import MAX_TEST_WEIGHT, central
from ...protocol import Rows
from ...streams import TableState
from .scalars import each, each_row, finite, number, smoothed, upper_label, weight_sought
from .weights import ONE, Weights, units


class OnlineTable:
    """Weighted residuals in order of size; see `shiftcps._engine.streams.OnlineTable`."""

    def __init__(self, window: int | None, decay: float) -> None:
        self._weights = Weights(window, decay)
        self._weighted: bool | None = None
        self.lock = RLock()

    def size(self) -> int:
        with self.lock:
            return len(self._weights.points)

    def weighted(self) -> bool | None:
        return self._weighted

    def update(self, residual: float, ratio: float | None, /) -> None:
        with self.lock:
            self._weights.push(finite(residual), self._checked_ratio(ratio))
            self._weighted = ratio is not None

    def extend(self, residuals: Array, ratios: Floats | None) -> None:
        with self.lock:
            self._checked_ratio(None if ratios is None else 1.0)
            if ratios is not None or len(residuals):
                self._weighted = ratios is not None
            weights = each(1.0 if ratios is None else ratios, len(residuals))
            self._weights.extend(residuals.tolist(), weights)

    def cdf_one(self, y: float, tau: float, y_hat: float, ratio: float | None, /) -> float:
        with self.lock:
            below, up_to = self._weights.tree.weights_around(number(y) - finite(y_hat))
            return smoothed(below / ONE, up_to / ONE, number(tau, 0, 1), *self._place(ratio))

    def quantile_one(self, level: float, side: Side, y_hat: float, ratio: float | None, /) -> float:
        level = number(level, 0, 1)
        if side == "outer":
            side = "lower" if level < 0.5 else "upper" if level > 0.5 else "point"
        elif side not in ("lower", "upper", "point"):
            raise ValueError("unknown side")
        with self.lock:
            return self._quantile(level, side, finite(y_hat), *self._place(ratio))

    def interval_one(
        self, confidence: float, y_hat: float, ratio: float | None, /
    ) -> tuple[float, float]:
        low, high = central(number(confidence, 0, 1))
        with self.lock:
            row = finite(y_hat), *self._place(ratio)
            return self._quantile(low, "lower", *row), self._quantile(high, "upper", *row)

    def replay(self, rows: Rows, y: Array, taus: Floats, confidence: float) -> tuple[Array, Array]:
        p_values, intervals = np.empty(len(y)), np.empty((len(y), 2))
        steps = zip(each_row(rows), y.tolist(), each(taus, len(y)), strict=True)
        with self.lock:
            for index, ((y_hat, ratio, _, _), label, tau) in enumerate(steps):
                p_values[index] = self.cdf_one(label, tau, y_hat, ratio)
                intervals[index] = self.interval_one(confidence, y_hat, ratio)
                self.update(label - y_hat, ratio)
        return p_values, intervals

    def points(self) -> tuple[Array, Array]:
        with self.lock:
            weights = self._weights
            ratios = [weights.relative(point[1], (1.0, weights.now)) for point in weights.points]
            return np.array([point[0] for point in weights.points]), np.array(ratios)

    def state(self) -> TableState:
        with self.lock:
            weights = self._weights
            return (
                np.array([point[0] for point in weights.points]),
                np.array([point[1][0] for point in weights.points]),
                np.array([point[1][1] for point in weights.points], np.int64),
                weights.now,
                weights.anchor,
                self._weighted,
            )

    def restore(self, state: TableState) -> None:
        weights = self._weights
        residuals, ratios, times, weights.now, weights.anchor, self._weighted = state
        arrivals = zip(ratios.tolist(), times.tolist(), strict=True)
        weights.points.extend(zip(residuals.tolist(), arrivals, strict=True))
        if not weights.rebuild():
            raise ValueError("its weights overflow")

    def _checked_ratio(self, ratio: Any) -> float:
        if self._weighted is (ratio is None):
            raise ValueError("likelihood_ratios must be given for every row, or for none")
        return 1.0 if ratio is None else finite(ratio, 0)

    def _place(self, ratio: Any) -> tuple[float, float]:
        weights = self._weights
        test = weights.relative((self._checked_ratio(ratio), weights.now), weights.anchor)
        total = weights.tree.total / ONE
        return total, min(test, MAX_TEST_WEIGHT) if total else 1.0

    def _quantile(self, level: float, side: Side, y_hat: float, total: float, test: float) -> float:
        tree = self._weights.tree
        wanted = units(weight_sought(level, side, total, test))
        if wanted > tree.total and (side == "lower" or (side == "upper" and test > 0)):
            score = inf
        else:
            score = tree.reaching(held) if (held := min(wanted, tree.total)) else -inf
        if side == "point":
            return nan if isinf(score) else y_hat + score
        return upper_label(score, y_hat) if side == "upper" else 0.0 - upper_label(-score, -y_hat)
