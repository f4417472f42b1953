"""What happens to bounds that the data cannot support."""

from math import inf
from typing import Any

import numpy as np

from .._inputs import floats
from .._inputs.caller import warn
from .._typing import Array


class InsufficientCalibrationWarning(UserWarning):
    """Some rows have too little calibration weight behind them for a finite answer.

    An infinite bound is a correct answer, not a failure. It arises when a row's `test_mass` exceeds
    the tail probability asked for.

    Examples
    --------
    >>> import warnings
    >>> from shiftcps import PredictiveSystem
    >>> with warnings.catch_warnings(action="ignore", category=InsufficientCalibrationWarning):
    ...     PredictiveSystem([1, 2, 3]).predict([0]).interval(0.9)
    array([[-inf,  inf]])
    """


def clip(bounds: Array, y_min: Any, y_max: Any) -> None:
    """Move (m, k) bounds into the label's known range, in place."""
    rows = len(bounds)
    low = floats.column(-inf if y_min is None else y_min, "y_min", floats.NUMBER, rows)
    high = floats.column(inf if y_max is None else y_max, "y_max", floats.NUMBER, rows)
    if np.any(crossed := np.greater(low, high)):
        position = int(np.argmax(crossed))
        first, second = (np.broadcast_to(end, crossed.shape).flat[position] for end in (low, high))
        raise ValueError(
            f"y_min must not exceed y_max, but {first} > {second}"
            + (f" at position {position}" if crossed.ndim else "")
        )
    np.clip(bounds, np.reshape(low, (-1, 1)), np.reshape(high, (-1, 1)), out=bounds)


def warn_unbounded(unbounded: Any, cause: str) -> None:
    """Give a call's one warning, from a mask of its rows."""
    warn(
        f"{np.count_nonzero(unbounded)} of {len(unbounded)} rows have no finite answer: there is "
        f"too little calibration weight beside their own.{cause} Calibrate on more rows that are "
        "like them, ask for a lower confidence, or give y_min and y_max.",
        InsufficientCalibrationWarning,
    )
