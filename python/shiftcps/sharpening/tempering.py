"""Cap likelihood ratios, as far as the calibration rows' misses allow.

Coverage is off by the product of two errors: the weights', and that of the model of each row's
chance of a miss. Where misses do not rise with the ratio, a cap costs no coverage and saves much
variance. So it starts low, and is raised for as long as the rows above it miss more than the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from sys import float_info
from typing import Any

import numpy as np

from .._inputs.columns import Kind
from .._inputs.rows import dense
from .._typing import Array, Indices
from ..ratios.support import UNSUPPORTED, Support
from ..shapes import Tempering
from ..shift.train.support import learn_support

#: A row may always hold this share of the total weight, or so many average rows' worth of it.
_FIRST_SHARE, _FIRST_ROWS = 0.0025, 5
#: The later shares, each with the z-score of the misses that it takes to reach it.
_STEPS = ((0.01, 1.0), (0.02, 1.5), (0.04, 2.0), (1.0, 5.0))
#: If this share of the target's rows each outweigh half the source, they are a population apart,
#: though no one column shows it. Otherwise they are a thin tail, until they are `_FAR` times that.
_APART, _FAR = 0.25, 1e4
#: A fence stands this many gaps out, which the source's own population next to never reaches. It is
#: one gap if the last share here of the target's rows is seen to pass the source's last value.
_TAIL_ROWS, _ROOM, _PASSING = 10, 2.5, 0.03


def temper(
    ratios: Array,
    misses: Array,
    units: Indices,
    support: Support,
    weights: Array | None = None,
    target_ratios: Array | None = None,
) -> Tempering:
    """Choose the cap from each calibration row's ratio and its miss, or any measure of surprise.

    `misses` may have a column for each way to miss, of which the worst counts. `weights` are what
    each row counts for apart from its ratio, such as one over its group's size.
    """
    weights = np.ones(len(ratios)) if weights is None else weights
    top = float(ratios.max())
    scaled = ratios / top
    cap, ways = first_cap(scaled, units, weights), misses.reshape(len(ratios), -1).T
    for share, threshold in _STEPS:
        higher = _cap_at(scaled, weights, share)
        tested = _cap_at(scaled, weights, 2 * share)
        if higher > cap:
            rise = max(_rise(scaled, each, units, weights, cap, tested) for each in ways)
            # The largest of several is larger by chance.
            if rise < threshold + np.log(len(ways)) / 2:
                break
            cap = higher
    limit = float(weights @ scaled) / 2
    if target_ratios is None or np.mean(target_ratios / top > limit) < _APART:
        limit *= _FAR
    return Tempering(min(cap * top, float_info.max), min(limit * top, float_info.max), support)


def first_cap(ratios: Array, units: Indices, weights: Array | None = None) -> float:
    """Return the cap that holds until the misses say otherwise."""
    share = np.clip(_FIRST_ROWS / len(np.unique(units)), _FIRST_SHARE, 0.02)
    return _cap_at(ratios, np.ones(len(ratios)) if weights is None else weights, float(share))


def _cap_at(ratios: Array, weights: Array, share: float) -> float:
    """Return the cap that is this share of the capped total, or else the least positive ratio."""
    order = ratios.argsort()
    values, counts = ratios[order], weights[order]
    below, above = (values * counts).cumsum(), counts.sum() - counts.cumsum()
    fits = np.flatnonzero((values > 0) & (values <= share * (below + values * above)))
    if not len(fits):
        return float(values[values > 0].min(initial=values[-1]))
    return float(share * below[fits[-1]] / max(1 - share * above[fits[-1]], 1e-12))


def _rise(
    ratios: Array, misses: Array, units: Indices, weights: Array, low: float, high: float
) -> float:
    """Return the z-score of the change in the weighted misses, from one cap to a higher one."""
    before, after = (weights * np.minimum(ratios, cap) for cap in (low, high))
    change = after / after.sum() - before / before.sum()
    centred = misses - np.average(misses, weights=before)
    # Rows of one unit miss together, as much as they do over all the rows.
    variance = np.square(np.bincount(units, centred)).sum() / len(units)
    return float(change @ centred / np.sqrt(change @ change * variance + 1e-24))


def fences(
    cells: Any,
    kinds: Sequence[Kind],
    columns: Indices,
    target: Any = None,
    groups: Indices | None = None,
) -> Support:
    """Fence the columns that matter. Any floor that the result gives means no overlap.

    A number's fence is set by the gap between its last value and its tenth last. So a hard edge is
    fenced at once, and a thin tail is given room, over which the models can carry a row.
    """
    support = learn_support(cells, kinds, columns, groups=groups, target=target)
    numbers, missing = np.unique(support.columns), np.zeros(len(kinds))
    np.maximum.at(missing, support.columns, support.missing)
    rank = round(_TAIL_ROWS * (1 if groups is None else len(groups) / (groups.max() + 1)))
    others = cells[:0] if target is None else target
    ends = [_ends(dense(cells[:, [at]])[:, 0], dense(others[:, [at]]), rank) for at in numbers]
    low, high = np.reshape(ends, (-1, 2)).T.copy()
    floors = np.full(len(numbers), UNSUPPORTED)
    return Support(numbers, low, high, floors, missing[numbers], support.levels)


@np.errstate(over="ignore")
def _ends(values: Array, target: Array, rank: int) -> Array:
    if not len(values := np.sort(values[np.isfinite(values)])):
        return np.full(2, np.inf)
    rank, ends = min(rank, len(values) - 1), values[[0, -1]]
    gaps = np.abs(ends - values[[rank, -1 - rank]])
    passing = np.array([(target < ends[0]).sum(), (target > ends[1]).sum()])
    room = np.where(passing > rank + _PASSING * len(target), 1.0, _ROOM)
    margins = np.maximum(gaps, np.minimum(room * gaps, (ends[1] - ends[0]) / 2))
    # A float32 copy of a value is that value.
    return np.asarray(ends + np.array([-1, 1]) * (margins + 1e-7 * np.abs(ends)))
