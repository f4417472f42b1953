"""A rule over a table, and the loop over labels: the twin of ``src/online/adaptive.rs``."""

from collections.abc import Sequence
from threading import RLock
from typing import Any, Self

import numpy as np

from ...._typing import Array
from ...protocol import Rows
from ...streams import Issued, Row
from .rules import IntervalRule, QuantileRule
from .scalars import each_row, finite, number
from .table import OnlineTable


class Tracker:
    """Levels that follow a table's errors; see `shiftcps._engine.streams.Tracker`."""

    def __init__(self, table: Any, rule: IntervalRule | QuantileRule) -> None:
        self._table, self._rule = table, rule
        self._online = isinstance(table, OnlineTable)
        self._lock = table.lock if self._online else RLock()

    @classmethod
    def of_intervals(cls, system: Any, confidence: float, gamma: float | None) -> Self:
        return cls(system, IntervalRule(confidence, gamma))

    @classmethod
    def of_quantiles(cls, system: Any, levels: Array, gamma: float) -> Self:
        return cls(system, QuantileRule(levels.tolist(), gamma))

    def levels(self) -> list[float]:
        with self._lock:
            return self._rule.levels()

    def interval(self, row: Row, /) -> tuple[float, float]:
        low, high = self.issue(row).tolist()
        return low, high

    def issue(self, row: Row, /) -> Array:
        with self._lock:
            return np.array(self._rule.issue(self._table, self._arguments(row)))

    def update(self, y: float, row: Row, issued: Issued, /) -> None:
        arguments, y = self._arguments(row), finite(y)
        finite(y - finite(row[0]))
        if issued is not None and type(issued) not in (tuple, np.ndarray):
            raise TypeError("issued must be a tuple or an array")
        with self._lock:
            bounds = self._rule.issue(self._table, arguments)  # also checks the row
            if issued is not None:
                bounds = tuple(map(number, issued))
            if len(bounds) != self._rule.width:
                raise ValueError("issued has the wrong length")
            self._learn(y, row, bounds)

    def replay(self, rows: Rows, y: Array, delay: int) -> Array:
        steps, labels = list(each_row(rows)), y.tolist()
        bounds, delay = np.empty((len(y), self._rule.width)), min(delay, len(y))
        with self._lock:
            for step in range(len(y) + delay):
                if step < len(y):
                    bounds[step] = self.issue(steps[step])
                if (index := step - delay) >= 0:
                    self._learn(labels[index], steps[index], bounds[index].tolist())
        return bounds

    def state(self) -> list[float]:
        with self._lock:
            return self._rule.state.copy()

    def restore(self, state: list[float]) -> None:
        if len(state) != len(self._rule.state):
            raise ValueError("state has the wrong length")
        self._rule.state = list(state)

    def _learn(self, y: float, row: Row, issued: Sequence[float]) -> None:
        self._rule.adapt(self._table, self._arguments(row), y, issued)
        if self._online:
            self._table.update(y - float(row[0]), row[1])

    def _arguments(self, row: Row) -> Sequence[Any]:
        """Return the part of a row that the table's queries take."""
        if self._online and not (row[2] is None and row[3] is None):
            raise ValueError("an online table takes no sigma or bin")
        return row[:2] if self._online else row
