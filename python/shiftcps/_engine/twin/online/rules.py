"""Levels that follow past errors: the twin of ``intervals.rs`` and ``quantiles.rs``."""

from collections.abc import Sequence
from math import exp, inf, log, sqrt
from typing import Any

from ...protocol import Side

_EXPERTS = 8
_HORIZON = 500.0
_MIXING = 0.5 / _HORIZON


def _bound(table: Any, row: Sequence[Any], level: float, side: Side) -> float:
    inside: float = table.quantile_one(min(max(level, 0.0), 1.0), side, *row)
    return -inf if level <= 0 else inf if level >= 1 else inside


def _plain_sum(terms: Any) -> float:
    """Add in order, as the crate does; ``sum`` compensates from Python 3.12."""
    total = 0.0
    for term in terms:
        total += term
    return total


class IntervalRule:
    """ACI, or DtACI where there is no `gamma`. The state is the experts' rates, then weights."""

    width = 2

    def __init__(self, confidence: float, gamma: float | None) -> None:
        self._gammas = [0.001 * 2**j for j in range(_EXPERTS)] if gamma is None else [gamma]
        self._target, experts = 1 - confidence, len(self._gammas)
        spread = 3 / _HORIZON * (log(_EXPERTS * _HORIZON) + 2)
        self._eta = sqrt(spread) / (self._target * confidence)
        self.state = [self._target] * experts + [1 / experts] * experts

    def levels(self) -> list[float]:
        experts = len(self._gammas)
        first, pairs = self.state[0], zip(self.state[:experts], self.state[experts:], strict=True)
        return [first + _plain_sum((alpha - first) * weight for alpha, weight in pairs)]

    def issue(self, table: Any, row: Sequence[Any]) -> tuple[float, ...]:
        tail = self.levels()[0] / 2
        ends = _bound(table, row, tail, "lower"), _bound(table, row, 1 - tail, "upper")
        return ends if tail < 0.5 else (inf, -inf)

    def adapt(self, table: Any, row: Sequence[Any], y: float, issued: Sequence[float]) -> None:
        missed, target = y < issued[0] or y > issued[1], self._target
        if len(self._gammas) == 1:
            self.state[0] += self._gammas[0] * (target - missed)
            return
        beta = min(2 * min(table.cdf_one(y, 1.0, *row), 1 - table.cdf_one(y, 0.0, *row)), 1.0)

        def misses(alpha: float) -> bool:
            return bool(beta <= alpha and alpha > 0)

        lateness = missed - misses(self.levels()[0])
        alphas, weights = self.state[:_EXPERTS], self.state[_EXPERTS:]
        losses = [target * (beta - alpha) - min(beta - alpha, 0.0) for alpha in alphas]
        least = min(losses)
        for j in range(_EXPERTS):
            weights[j] *= exp(self._eta * (least - losses[j]))
            alphas[j] += self._gammas[j] * (target - misses(alphas[j]) - lateness)
        scale = (1 - _MIXING) / _plain_sum(weights)
        self.state = alphas + [weight * scale + _MIXING / _EXPERTS for weight in weights]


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

    def issue(self, table: Any, row: Sequence[Any]) -> tuple[float, ...]:
        quantiles, highest = [], -inf
        for level in self.levels():
            highest = max(highest, _bound(table, row, level, "lower" if level < 0.5 else "upper"))
            quantiles.append(highest)
        return tuple(quantiles)

    def adapt(self, table: Any, row: Sequence[Any], y: float, issued: Sequence[float]) -> None:
        for j, quantile in enumerate(issued):
            self.state[j] += self._gamma * (self._targets[j] - (y <= quantile))
