"""The alarm: the twin of ``src/online/martingale.rs`` and ``reference.rs``."""

from math import log, sqrt

import numpy as np

from ...._typing import Array
from ...streams import MartingaleState
from .scalars import plain_sum, smoothed
from .tree import Tree

_BETS = 12
_BASE = 2.0**127


def _payoffs(p_value: float) -> list[float]:
    outward, payoffs = abs(2 * p_value - 1), []
    for u in (p_value, 1 - p_value, outward, 1 - outward):
        eighth = (fourth := (u * u) * (u * u)) * fourth
        payoffs += [0.7 + 0.6 * u, 0.1 + 2.7 * (u * u), 0.8 + 3.4 * (eighth * eighth)]
    return payoffs


class Martingale:
    """Bets against uniform p-values; see `shiftcps._engine.streams.Martingale`."""

    def __init__(self, false_alarm: float) -> None:
        self._log_threshold = -log(false_alarm)
        self.restore(([0.0] * _BETS, [0.0] * _BETS, 0, None))

    def update(self, p_values: Array) -> Array:
        return np.array([self._bet(p_value) for p_value in p_values.tolist()])

    def log_value(self) -> float:
        if not (top := max(self._exponents)):
            return log(plain_sum(self._capital) + 1 / sqrt(self._steps + 1))
        bets = zip(self._capital, self._exponents, strict=True)
        return log(plain_sum(c * _BASE ** (e - top) for c, e in bets)) + top * (127 * log(2))

    def alarm_step(self) -> int | None:
        return self._alarm_step

    def state(self) -> MartingaleState:
        return self._capital.copy(), self._exponents.copy(), self._steps, self._alarm_step

    def restore(self, state: MartingaleState) -> None:
        self._capital, self._exponents = list(state[0]), list(state[1])
        self._steps, self._alarm_step = state[2:]

    def _bet(self, p_value: float) -> float:
        self._steps += 1
        stake = (1 / sqrt(self._steps) - 1 / sqrt(self._steps + 1)) / _BETS
        for j, payoff in enumerate(_payoffs(p_value)):
            capital = self._capital[j] = (self._capital[j] + stake) * payoff
            if shift := (capital > _BASE * _BASE) - (self._exponents[j] > 0 and capital < _BASE):
                self._capital[j] /= _BASE**shift
                self._exponents[j] += shift
        if (value := self.log_value()) >= self._log_threshold and self._alarm_step is None:
            self._alarm_step = self._steps - 1
        return value


class Reference:
    """A random sample of past residuals; see `shiftcps._engine.streams.Reference`."""

    def __init__(self, memory: int) -> None:
        self._counts, self._memory = Tree(), memory

    def copy(self) -> "Reference":
        other = Reference(self._memory)
        other._counts = self._counts.copy()
        return other

    def size(self) -> int:
        return self._counts.total

    def p_values(self, residuals: Array, draws: Array) -> Array:
        counts, p_values = self._counts, []
        for residual, tau, choice in zip(residuals.tolist(), *draws.T.tolist(), strict=True):
            held = counts.total
            p_values.append(smoothed(*counts.weights_around(residual), tau, held, 1.0))
            counts.add(residual + 0.0, 1)
            if held == self._memory:
                counts.add(counts.reaching(min(int(choice * (held + 1)), held) + 1), -1)
        return np.array(p_values)

    def residuals(self) -> Array:
        return np.array([value for value, count in self._counts.entries() for _ in range(count)])
