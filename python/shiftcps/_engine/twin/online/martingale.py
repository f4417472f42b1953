"""A test martingale that waits for a change: the twin of ``src/online/martingale.rs``."""

from math import log
from typing import Any

import numpy as np

from ...._typing import Array, Floats
from ...streams import MartingaleState

_BETS = 12
_BASE = 2.0**127
_LOG_BASE = 127 * log(2)
#: Steps taken at a time, so that temporaries stay small.
_CHUNK = 4096


def _reserve(steps: Any) -> Any:
    return 1 / np.sqrt(steps + 1.0)


def _payoffs(p_values: Array) -> Array:
    """Return what each bet multiplies its capital by, (bets, m)."""
    outward = np.abs(2 * p_values - 1)
    u = np.array([p_values, 1 - p_values, outward, 1 - outward])
    square = u * u
    eighth = np.square(square * square)
    kinds = 0.7 + 0.6 * u, 0.1 + 2.7 * square, 0.8 + 3.4 * (eighth * eighth)
    return np.stack(kinds, axis=1).reshape(_BETS, -1)


def _log_total(capital: Array, exponents: Array, steps: Any) -> Array:
    """Return the logarithm of all the capital, (m,), from each bet's, (bets, m)."""
    top = exponents.max(axis=0)
    shares = capital * np.array([1, 1 / _BASE, _BASE**-2, 0]).take(
        (top - exponents).astype(np.intp), mode="clip"
    )
    total = shares.cumsum(axis=0)[-1] + np.where(top, 0.0, _reserve(steps))
    return np.asarray(np.log(total) + top * _LOG_BASE)


class Martingale:
    """Bets against uniform p-values; see `shiftcps._engine.streams.Martingale`."""

    def __init__(self, false_alarm: float) -> None:
        self._log_threshold = -log(false_alarm)
        self.restore(([0.0] * _BETS, [0.0] * _BETS, 0, None))

    def update(self, p_values: Floats) -> Array:
        p_values = np.atleast_1d(p_values)
        path = np.empty(len(p_values))
        for start in range(0, len(path), _CHUNK):
            path[start : start + _CHUNK] = self._bet(p_values[start : start + _CHUNK])
        return path

    def log_value(self) -> float:
        capital, exponents = np.array([self._capital, self._exponents])[:, :, None]
        return float(_log_total(capital, exponents, self._steps)[0])

    def alarm_step(self) -> int | None:
        return self._alarm_step

    def state(self) -> MartingaleState:
        return self._capital.copy(), self._exponents.copy(), self._steps, self._alarm_step

    def restore(self, state: MartingaleState) -> None:
        self._capital, self._exponents = list(state[0]), list(state[1])
        self._steps, self._alarm_step = state[2:]

    def _bet(self, p_values: Array) -> Array:
        steps = self._steps + np.arange(len(p_values) + 1)
        stakes = (-np.diff(_reserve(steps)) / _BETS).tolist()
        capitals, exponents = np.empty((2, _BETS, len(p_values)))
        most = _BASE * _BASE
        for j, payoffs in enumerate(_payoffs(p_values).tolist()):
            capital, exponent = self._capital[j], self._exponents[j]
            history: list[float] = []
            exponents[j] = exponent
            for stake, payoff in zip(stakes, payoffs, strict=True):
                capital = (capital + stake) * payoff
                if capital > most or (exponent and capital < _BASE):
                    shift = 1.0 if capital > most else -1.0
                    capital, exponent = capital / _BASE**shift, exponent + shift
                    exponents[j, len(history) :] = exponent
                history.append(capital)
            capitals[j], self._capital[j], self._exponents[j] = history, capital, exponent
        path = _log_total(capitals, exponents, steps[1:])
        if self._alarm_step is None and (raised := path >= self._log_threshold).any():
            self._alarm_step = self._steps + int(raised.argmax())
        self._steps += len(p_values)
        return path
