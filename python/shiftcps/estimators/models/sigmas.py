"""A fitted difficulty: how large a row's residual is expected to be, up to a constant."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._inputs import floats
from ..._inputs.rows import row_count, take_rows
from ..._typing import Array

#: A learnt sigma is at least this share of a typical one, so no score is divided by zero.
_FLOOR = 0.05
#: The rows that a typical sigma is measured on.
_TYPICAL_ROWS = 500


@dataclass(frozen=True)
class Difficulty:
    """Call it on rows to get their sigmas, (m,) and above zero."""

    function: Callable[[Any], Any]
    #: None for a user's own function, whose zeros are an error and not ours to mend.
    floor: float | None = None

    def __call__(self, X: Any) -> Array:
        """Return the sigmas of some rows."""
        if not (rows := row_count(X)):
            return np.empty(0)
        if self.floor is None:
            return floats.vector(self.function(X), "difficulty(X)", floats.POSITIVE, rows=rows)
        return np.maximum(floats.vector(self.function(X), "difficulty(X)", rows=rows), self.floor)


def floor_for(sigmas: Array) -> float:
    """Return the least sigma to allow, given some typical ones."""
    return _FLOOR * float(np.abs(sigmas).mean()) or 1.0


def typical_rows(X: Any) -> Any:
    """Return a few hundred rows, evenly spaced."""
    rows = row_count(X)
    return take_rows(X, np.arange(0, rows, max(1, rows // _TYPICAL_ROWS)))
