"""The checks that the classes for streams share."""

import sys
from math import nextafter
from typing import Any

import numpy as np

from .._inputs import floats, options
from .._typing import Array
from ..distributions import MAX_POINTS

INSIDE_UNIT = floats.Domain(sys.float_info.min, nextafter(1.0, 0.0), "above 0 and below 1")
UP_TO_ONE = floats.Domain(sys.float_info.min, 1.0, "above 0 and at most 1")
#: The default step of ACI.
ACI_GAMMA = 0.005
#: The layout of the pickles. It rises with any change to a state's meaning.
STATE_VERSION = 1


def probability(value: Any, name: str) -> float:
    """Return a number above 0 and below 1, with the usual hint for a percentage."""
    return floats.scalar(floats.scalar(value, name, floats.PROBABILITY), name, INSIDE_UNIT)


def capacity(value: Any, name: str) -> int:
    """Return a number of points to hold."""
    size = options.count(value, name, 1)
    if size > MAX_POINTS:
        raise ValueError(f"{name} must be at most {MAX_POINTS:,}, got {size:,}")
    return size


def labels(y: Any, y_hat: Any) -> tuple[Array, Array, Array]:
    """Return labels, predictions and residuals, each (m,). One prediction may stand for all."""
    y = floats.vector(y, "y")
    y_hat = floats.vector(y_hat, "y_hat", rows=len(y))
    with np.errstate(over="ignore"):
        return y, y_hat, floats.vector(y - y_hat, "y - y_hat")


def state(**fields: Any) -> dict[str, Any]:
    """Return what a stream pickles."""
    return {"version": STATE_VERSION, **fields}


def check_version(state: dict[str, Any]) -> None:
    """Refuse a pickle that a later release wrote."""
    if state["version"] > STATE_VERSION:
        raise ValueError(
            f"this pickle has version {state['version']}, and this shiftcps reads up to "
            f"{STATE_VERSION}. Upgrade shiftcps to read it"
        )
