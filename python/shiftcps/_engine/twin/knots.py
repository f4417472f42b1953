"""Labels and scores of a model of quantiles: the twin of ``src/knots.rs``."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._typing import Array
from ..slopes import tail_slopes

_ROUND_TRIP = 16 * np.finfo(np.float64).eps


def sorted_rows(blocks: list[Array]) -> Array:
    """Join matrices side by side, and sort each row of the result."""
    joined = np.hstack(blocks)
    joined.sort(axis=1)
    return joined


@np.errstate(all="ignore")
def knot_scores(
    knots: Array, levels: Array, typical_width: float, least_width: float, y: Array
) -> Array:
    """Return the score of each label."""
    below, through = _count(knots, y, np.less), _count(knots, y, np.less_equal)
    start, stop = np.maximum(below - 1, 0), np.minimum(below, len(levels) - 1)
    low, high = _pick(knots, start), _pick(knots, stop)
    beyond = levels[start] + (y - low) / tail_slopes(knots, levels, typical_width, least_width)
    between = levels[start] + (y - low) / (high - low) * (levels[stop] - levels[start])
    untied = np.where(start == stop, beyond, np.minimum(between, levels[stop]))
    return np.asarray(np.where(below < through, (levels[stop] + levels[through - 1]) / 2, untied))


@np.errstate(all="ignore")
def knot_labels(
    knots: Array,
    levels: Array,
    typical_width: float,
    least_width: float,
    scores: Array,
    outward: Array,
) -> Array:
    """Return the label of each score."""
    margins = outward * _ROUND_TRIP * (np.abs(scores) + 1)
    scores = np.where(np.isfinite(scores), scores + margins, scores)
    above = levels.searchsorted(scores, "right")
    start, stop = np.maximum(above - 1, 0), np.minimum(above, len(levels) - 1)
    low, high, offsets = _pick(knots, start), _pick(knots, stop), scores - levels[start]
    beyond = low + offsets * tail_slopes(knots, levels, typical_width, least_width)
    between = low + offsets / (levels[stop] - levels[start]) * (high - low)
    return np.where(start == stop, beyond, np.minimum(between, high))


def _pick(knots: Array, positions: Any) -> Array:
    rows, count = knots.shape
    return np.asarray(knots.take(positions + count * np.arange(rows)[:, None]))


def _count(knots: Array, y: Array, precedes: Callable[[Array, Array], Any]) -> Any:
    """Count each row's knots that precede each of its labels, by bisection."""
    rows, count = knots.shape
    found = np.zeros((rows, y.shape[1]), np.intp)
    for bit in reversed(range(count.bit_length())):
        trial = np.minimum(found + (1 << bit), count)
        found = np.where(precedes(_pick(knots, trial - 1), y), trial, found)
    return found
