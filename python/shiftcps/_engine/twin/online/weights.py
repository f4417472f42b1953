"""A stream's points and their weights: the twin of ``src/online/weights.rs``."""

import sys
from collections import deque
from copy import copy
from math import ceil, inf, sqrt
from typing import Self

from .tree import Tree

ONE = 2.0**80
_LEAST_TOTAL = 1 << 72
_MOST_TOTAL = 1 << 126
_FORGOTTEN = 2.0**-64
_LEAST_NORMAL = sys.float_info.min

#: A point's ratio and time.
Arrival = tuple[float, int]


def units(weight: float) -> int:
    """Return a weight in units, rounded up so that none vanishes, and capped above any total."""
    return ceil(min(max(weight * ONE, 0.0), _MOST_TOTAL))


def _power(base: float, exponent: float) -> float:
    try:
        return float(base**exponent)
    except OverflowError:
        return inf


class Weights:
    """Scores, oldest first, and a tree of their weights relative to an anchor point."""

    def __init__(self, window: int | None, decay: float) -> None:
        self.held: deque[tuple[float, Arrival]] = deque()
        self.window, self.decay, self.now = window, decay, 0
        self.anchor: Arrival = (1.0, 0)
        self.tree = Tree()
        self.has_ratios: bool | None = None

    def copy(self) -> Self:
        other = copy(self)
        other.held, other.tree = self.held.copy(), self.tree.copy()
        return other

    def push(self, score: float, ratio: float) -> None:
        if weight := self._units(self._record(score, ratio)):
            self.tree.add(score + 0.0, weight)
        changed = ratio > 0
        if (old := self._pop_expired()) and (weight := self._units(old[1])):
            self.tree.add(old[0], -weight)
            changed = True
        if changed and not _LEAST_TOTAL <= self.tree.total < _MOST_TOTAL:
            self._move_anchor()

    def push_all(self, scores: list[float], ratios: list[float]) -> None:
        if len(scores) <= len(self.held):
            for score, ratio in zip(scores, ratios, strict=True):
                self.push(score, ratio)
            return
        for score, ratio in zip(scores, ratios, strict=True):
            self._record(score, ratio)
            self._pop_expired()
        self._move_anchor()

    def relative(self, point: Arrival, other: Arrival) -> float:
        quotient = point[0] / other[0]
        if self.decay == 1 or point[0] == 0:
            return quotient
        age = other[1] - point[1]
        factor = _power(self.decay, age)
        if _LEAST_NORMAL <= quotient < inf and _LEAST_NORMAL <= factor < inf:
            return quotient * factor
        root = sqrt(sqrt(point[0])) / sqrt(sqrt(other[0])) * _power(self.decay, age / 4)
        return (root * root) * (root * root)

    def rebuild(self) -> bool:
        self.tree = Tree((score, self._units(arrival)) for score, arrival in self.held)
        return self.tree.total < _MOST_TOTAL

    def _units(self, point: Arrival) -> int:
        return units(self.relative(point, self.anchor))

    def _record(self, score: float, ratio: float) -> Arrival:
        self.now += 1
        arrival = ratio, self.now
        if ratio > 0 or self.decay == 1:
            self.held.append((score + 0.0, arrival))
        return arrival

    def _pop_expired(self) -> tuple[float, Arrival] | None:
        if self.window and self.held and self.now - self.held[0][1][1] >= self.window:
            return self.held.popleft()
        return None

    def _move_anchor(self) -> None:
        heaviest: Arrival | None = None
        kept: deque[tuple[float, Arrival]] = deque()
        for score, arrival in reversed(self.held):
            weight = inf if heaviest is None else self.relative(arrival, heaviest)
            if weight > 1 and arrival[0] > 0:
                heaviest = arrival
            if weight >= _FORGOTTEN or self.decay == 1:
                kept.appendleft((score, arrival))
        self.held, self.anchor = kept, heaviest or self.anchor
        self.rebuild()
