"""A rule over a table, and the loop over labels: the twin of ``src/online/adaptive.rs``."""

from typing import Any, Self

import numpy as np

from ...._typing import Array, Rows
from ...streams import Row
from .rules import IntervalRule, QuantileRule
from .scalars import each
from .table import OnlineTable


class Tracker:
    """Levels that follow a table's errors; see `shiftcps._engine.streams.Tracker`."""

    def __init__(self, rule: IntervalRule | QuantileRule) -> None:
        self._rule = rule

    @classmethod
    def of_intervals(cls, confidence: float, gamma: float | None) -> Self:
        return cls(IntervalRule(confidence, gamma))

    @classmethod
    def of_quantiles(cls, levels: Array, gamma: float) -> Self:
        return cls(QuantileRule(levels.tolist(), gamma))

    def levels(self) -> list[float]:
        return self._rule.levels()

    def issue(self, table: Any, row: Row, /) -> list[float]:
        return self._rule.issue(table, row[:2] if isinstance(table, OnlineTable) else row)

    def update(self, table: Any, row: Row, y: float, issued: list[float], /) -> None:
        online = isinstance(table, OnlineTable)
        self._rule.adapt(table, row[:2] if online else row, y, issued)
        if online:
            table.update(y - row[0], row[1])

    def replay(self, table: Any, rows: Rows, y: Array, delay: int) -> Array:
        steps: list[Any] = list(zip(*(each(column, len(y)) for column in rows), strict=True))
        bounds, labels = np.empty((len(y), self._rule.width)), y.tolist()
        for step in range(len(y) + delay):
            if step < len(y):
                bounds[step] = self.issue(table, steps[step])
            if (index := step - delay) >= 0:
                self.update(table, steps[index], labels[index], bounds[index].tolist())
        return bounds

    def state(self) -> list[float]:
        return self._rule.state.copy()

    def restore(self, state: list[float]) -> None:
        if len(state) != len(self._rule.state):
            raise ValueError("state has the wrong length")
        self._rule.state = list(state)
