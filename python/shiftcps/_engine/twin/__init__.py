"""The engine in NumPy alone. It does the same arithmetic as the crate, which explains it."""

from typing import Any

import numpy as np

from ..._typing import Array
from .atoms import listed_cdf, listed_crps, listed_quantiles, pooled_quantiles, ridge_atoms
from .knots import knot_labels, knot_scores, sorted_rows
from .online.monitor import Martingale, Reference
from .online.table import OnlineTable
from .online.tracker import Tracker
from .pairs import Pairs
from .table import Table
from .trees import Walker

__all__ = [
    "Compiled",
    "Martingale",
    "OnlineTable",
    "Pairs",
    "Reference",
    "Server",
    "Table",
    "Tracker",
    "Walker",
    "checked",
    "knot_labels",
    "knot_scores",
    "listed_cdf",
    "listed_crps",
    "listed_quantiles",
    "pooled_quantiles",
    "ridge_atoms",
    "sorted_rows",
]

#: These have their twins beside their plain arrays: see ``CellFunction`` and ``Exported``.
Compiled = Server = None


def checked(object: Any, low: float, high: float, copy: bool) -> Array | None:
    """Return a plain contiguous float64 vector within [low, high], or a copy; else None."""
    if type(object) is not np.ndarray or object.ndim != 1 or object.dtype != np.float64:
        return None
    if not (object.flags.c_contiguous and object.flags.aligned):
        return None
    if object.size and not low <= object.min() <= object.max() <= high:
        return None
    return object.copy() if copy else object
