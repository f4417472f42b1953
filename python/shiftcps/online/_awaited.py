"""What was said of the rows whose labels have not come."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

#: Past this many rows, the oldest is forgotten.
MAX_AWAITED = 100_000


class Awaited:
    """Each row's latest forecast, and how many labels are due for it.

    Equal rows cannot be told apart. Giving them the latest forecast, and not the oldest, is right
    when a row is asked about twice or never labelled.
    """

    def __init__(self, state: Any = ()) -> None:
        self.state: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict(state)

    def add(self, row: Hashable, forecast: Any) -> None:
        """Keep a forecast."""
        self.state[row] = forecast, self.state.pop(row, (None, 0))[1] + 1
        if len(self.state) > MAX_AWAITED:
            self.state.popitem(last=False)

    def take(self, row: Hashable) -> Any:
        """Return the forecast for a label that has come, or None."""
        forecast, due = self.state.pop(row, (None, 0))
        if due > 1:
            self.state[row] = forecast, due - 1
        return forecast
