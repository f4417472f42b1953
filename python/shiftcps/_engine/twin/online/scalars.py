"""The crate's arithmetic for one row in plain floats, which NumPy would make 30 times slower."""

from collections.abc import Iterable
from functools import reduce
from math import inf, isnan, nextafter, ulp
from operator import add
from typing import Any

import numpy as np

from ...._typing import Side
from ...levels import weight_at

_TOLERANCE = 4 * ulp(1.0)


def plain_sum(terms: Iterable[float]) -> float:
    """Add in order, as the crate does; ``sum`` compensates from Python 3.12."""
    return reduce(add, terms, 0.0)


def each(column: Any, rows: int) -> Any:
    """Return one value for each row, from a column in which one may stand for all."""
    return np.broadcast_to(column, rows).tolist()


def smoothed(below: float, up_to: float, tau: float, total: float, test: float) -> float:
    """Return Q(y, tau) from the weights below a score and up to it."""
    return (min(below + tau * (up_to - below), up_to) + tau * test) / (total + test)


def weight_sought(level: float, side: Side, total: float, test: float) -> float:
    """Return the cumulative weight that a quantile's score is the first to reach."""
    slack = min(_TOLERANCE, min(level, 1 - level) / 1024)
    if side == "lower":
        return nextafter(weight_at(level + slack, 1.0, total, test), inf)
    if level == 1:
        return inf
    if side == "upper":
        return float(weight_at(level - slack, 0.0, total, test))
    return max((level - slack) * total, 5e-324)


def upper_label(score: float, y_hat: float) -> float:
    """Return ``y_hat + score``, raised to take in every label whose score is at most `score`."""
    plain = y_hat + score
    from_score = plain - y_hat
    lost = (y_hat - (plain - from_score)) + (score - from_score)
    nearest = plain + (lost + 0.5 * (nextafter(score, inf) - score))
    last = nearest if nearest - y_hat <= score else nextafter(nearest, -inf)
    return plain if isnan(last) else max(plain, last + 0.0)
