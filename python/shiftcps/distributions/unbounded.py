"""What happens to bounds that the data cannot support."""

import numpy as np

from .._inputs.caller import warn
from .._typing import Mask


class InsufficientCalibrationWarning(UserWarning):
    """Some rows have too little calibration weight behind them for a finite answer.

    An infinite bound is a correct answer, not a failure. It arises when a row's `test_mass` exceeds
    the tail probability asked for. A set of classes then holds a class whatever its score.

    Examples
    --------
    >>> import warnings
    >>> from shiftcps import PredictiveSystem
    >>> with warnings.catch_warnings(action="ignore", category=InsufficientCalibrationWarning):
    ...     PredictiveSystem([1, 2, 3]).predict([0]).interval(0.9)
    array([[-inf,  inf]])
    """


def warn_unbounded(unbounded: Mask, cause: str, *, of_classes: bool = False) -> None:
    """Give a call's one warning, from a mask of its rows."""
    lack, remedy = "no finite answer", "ask for a lower confidence, or give y_min and y_max"
    if of_classes:
        lack, remedy = "a class that no score could rule out", "or ask for a lower confidence"
    warn(
        f"{np.count_nonzero(unbounded)} of {len(unbounded)} rows have {lack}: there is too little "
        f"calibration weight beside their own.{cause} Calibrate on more rows that are like them, "
        f"{remedy}.",
        InsufficientCalibrationWarning,
    )
