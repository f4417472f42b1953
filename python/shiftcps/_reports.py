"""What every report shares: findings with stable codes, a printed table and a form for JSON."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class Finding(NamedTuple):
    """Something that a report found.

    Attributes
    ----------
    code : str
        For programs; it stays the same between releases.
    message : str
        For people.
    """

    code: str
    message: str


def json_safe(value: Any) -> Any:
    """Convert nested values to what strict JSON holds. NaN and infinities become None."""
    if isinstance(value, np.ndarray | np.number | np.bool_):
        value = value.tolist()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(key): json_safe(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [json_safe(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def table(title: str, lines: Mapping[str, str]) -> str:
    """Lay out named figures under a title."""
    width = max(map(len, lines))
    return "\n".join([title, *(f"  {name:<{width}}  {text}" for name, text in lines.items())])
