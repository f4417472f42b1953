"""Levels that follow past errors: the twin of ``intervals.rs`` and ``quantiles.rs``."""

from collections.abc import Sequence
from itertools import accumulate
from math import exp, inf, log, sqrt
from typing import Any

from ...._typing import Side
from .scalars import plain_sum

_EXPERTS = 8
_SLOWEST = 0.001
_HORIZON = 500.0
_MIXING = 0.5 / _HORIZON


def _bound(table: Any, row: Sequence[Any], level: float, side: Side) -> float:
    inside: float = table.quantile_one(min(max(level, 0.0), 1.0), side, *row)
    return -inf if level <= 0 else inf if level >= 1 else inside


class IntervalRule:
    """ACI, or DtACI where there is no `gamma`.

    The state is what `gamma` moves, and then any experts' miss rates and their weights.
    """

    width = 2

    def __init__(self, confidence: float, gamma: float | None) -> None:
        self._target, self._gamma = 1 - confidence, gamma or _SLOWEST
        spread = 3 / _HORIZON * (log(_EXPERTS * _HORIZON) + 2)
        self._eta = sqrt(spread) / (self._target * confidence)
        experts = [self._target] * _EXPERTS + [1 / _EXPERTS] * _EXPERTS
        self.state = [self._target] if gamma else [0.0, *experts]

    def levels(self) -> list[float]:
        if len(self.state) == 1:
            return self.state.copy()
        alphas, weights = self.state[1:-_EXPERTS], self.state[-_EXPERTS:]
        offset = plain_sum((a - alphas[0]) * w for a, w in zip(alphas, weights, strict=True))
        return [self.state[0] + (alphas[0] + offset)]

    def issue(self, table: Any, row: Sequence[Any]) -> list[float]:
        tail = self.levels()[0] / 2
        ends = [_bound(table, row, tail, "lower"), _bound(table, row, 1 - tail, "upper")]
        return ends if tail < 0.5 else [inf, -inf]

    def adapt(self, table: Any, row: Sequence[Any], y: float, issued: Sequence[float]) -> None:
        target = self._target
        self.state[0] += self._gamma * (target - (y < issued[0] or y > issued[1]))
        if len(self.state) == 1:
            return
        beta = min(2 * min(table.cdf_one(y, 1.0, *row), 1 - table.cdf_one(y, 0.0, *row)), 1.0)
        alphas, weights = self.state[1:-_EXPERTS], self.state[-_EXPERTS:]
        losses = [target * (beta - alpha) - min(beta - alpha, 0.0) for alpha in alphas]
        least = min(losses)
        for j in range(_EXPERTS):
            weights[j] *= exp(self._eta * (least - losses[j]))
            alphas[j] += _SLOWEST * 2**j * (target - (beta <= alphas[j] and alphas[j] > 0))
        scale = (1 - _MIXING) / plain_sum(weights)
        self.state[1:] = alphas + [weight * scale + _MIXING / _EXPERTS for weight in weights]


class QuantileRule:
    """One hidden tracker for each level. The state is the trackers."""

    def __init__(self, levels: list[float], gamma: float) -> None:
        self._targets, self._gamma = levels, gamma
        self.state, self.width = levels.copy(), len(levels)

    def levels(self) -> list[float]:
        blocks: list[tuple[float, int]] = []
        for mean in self.state:
            count = 1
            while blocks and blocks[-1][0] > mean:
                earlier, more = blocks.pop()
                mean, count = (earlier * more + mean * count) / (more + count), count + more
            blocks.append((mean, count))
        return [mean for mean, count in blocks for _ in range(count)]

    def issue(self, table: Any, row: Sequence[Any]) -> list[float]:
        bounds = (_bound(table, row, q, "lower" if q < 0.5 else "upper") for q in self.levels())
        return list(accumulate(bounds, max))

    def adapt(self, table: Any, row: Sequence[Any], y: float, issued: Sequence[float]) -> None:
        for j, quantile in enumerate(issued):
            self.state[j] += self._gamma * (self._targets[j] - (y <= quantile))
