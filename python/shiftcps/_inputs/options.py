"""Arguments that are not data."""

from __future__ import annotations

import operator
import os
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from .._typing import Array

RandomState: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"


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
    if isinstance(random_state, np.random.RandomState):  # which NumPy 1 does not convert
        return np.random.default_rng(random_state.randint(2**31, size=4))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            "random_state must be None, an integer that is not negative, or a "
            f"numpy.random.Generator; got {random_state!r}"
        ) from None


def taus(rows: int, random_state: RandomState) -> Array:
    """Draw the uniform number that smooths each row's p-value."""
    rng = _unseeded(os.getpid()) if random_state is None else generator(random_state)
    return rng.random(rows)


@lru_cache(maxsize=1)
def _unseeded(process: int) -> np.random.Generator:
    """Seed once for each process, since that takes longer than answering a hundred rows."""
    return np.random.default_rng()
