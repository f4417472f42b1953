"""Inputs that hold a number for each row, or one for all."""

from typing import Any

import numpy as np

from .._typing import Floats, Indices


def by_row(values: Floats, y: Floats) -> Any:
    """Shape one number a row so that it broadcasts against Q(y, tau)."""
    return values[:, None] if isinstance(values, np.ndarray) and np.ndim(y) == 2 else values


def take(values: Any, rows: Indices | slice) -> Any:
    """Select rows of an input, unless it stands for every row."""
    return values[rows] if isinstance(values, np.ndarray) and len(values) != 1 else values
