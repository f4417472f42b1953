"""Arguments that are not data."""

from __future__ import annotations

import operator
from typing import Any, TypeAlias

import numpy as np

RandomState: TypeAlias = "int | np.random.Generator | None"


def choice(value: Any, name: str, allowed: tuple[str, ...]) -> None:
    """Refuse a value that is not among `allowed`."""
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}")


def count(value: Any, name: str, minimum: int = 0) -> int:
    """Return a whole number of at least `minimum`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, got {value!r}")
    return operator.index(value)


def generator(random_state: RandomState) -> np.random.Generator:
    """Return the generator for a ``random_state`` argument."""
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            "random_state must be None, an integer that is not negative, or a "
            f"numpy.random.Generator; got {random_state!r}"
        ) from None
