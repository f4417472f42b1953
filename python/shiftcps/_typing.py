"""The array types that every package speaks in."""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Codes: TypeAlias = np.ndarray[Any, np.dtype[np.uint32]]
Indices: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]
Mask: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
#: An array of any type, such as class labels.
Vector: TypeAlias = np.ndarray[Any, Any]
#: A number for each row, or a float that stands for every row.
Floats: TypeAlias = Array | float
Backend: TypeAlias = Literal["rust", "numpy"]
Side: TypeAlias = Literal["lower", "upper", "point", "outer"]


class Rows(NamedTuple):
    """Test rows, as the engine takes them. One ratio, sigma or bin may stand for every row."""

    y_hat: Array
    ratios: Floats | None = None
    sigmas: Floats | None = None
    bins: Codes | None = None


class Given(NamedTuple):
    """What a calibration had for each row, which its test rows must have too."""

    ratios: bool
    sigmas: bool
    bins: bool
