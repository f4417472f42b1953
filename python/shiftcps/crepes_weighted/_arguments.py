"""From crepes-weighted's arguments to shiftcps's."""

from __future__ import annotations

from functools import lru_cache
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs import floats
from .._inputs.labels import Labels, label_vector

if TYPE_CHECKING:
    from .._typing import Codes

_PERCENT = floats.Domain(0.0, 100.0, "between 0 and 100")
_numbering = lru_cache(maxsize=8)(Labels)


def levels(percentiles: Any, name: str) -> list[float]:
    """Turn None, one percentile or several into probabilities."""
    if percentiles is None:
        return []
    if type(percentiles) in (int, float) and 0 <= percentiles <= 100:
        return [percentiles / 100]
    return [each / 100 for each in floats.vector(percentiles, name, _PERCENT).tolist()]


def limits(y_min: Any, y_max: Any) -> tuple[Any, Any]:
    """Replace the defaults, which clip nothing, with None."""
    return (
        None if type(y_min) is float and y_min == -inf else y_min,
        None if type(y_max) is float and y_max == inf else y_max,
    )


def class_columns(classes: Any, y: Any, shape: tuple[int, ...]) -> Codes:
    """Find each row's class among the columns of a (rows, classes) matrix."""
    if classes is None:
        raise ValueError("classes must be given with y, to say which column is which")
    known = tuple(label_vector(classes, "classes").tolist())
    numbering = _numbering(known)
    if not len(known) == len(numbering.codes) == shape[1]:
        raise ValueError(
            f"classes must name each of the {shape[1]} columns once, but has {len(known)} "
            f"labels, of which {len(numbering.codes)} differ"
        )
    labels = label_vector(y, "y", shape[0])
    columns, unknown = numbering.encode(labels, "y")
    if unknown:
        position = int(np.argmax(columns >= len(known)))
        label = unknown[columns[position] - len(known)]
        raise ValueError(f"y must be among the classes, but position {position} is {label!r}")
    return columns if len(columns) == shape[0] else np.repeat(columns, shape[0])
