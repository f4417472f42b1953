"""Weighted source rows, thinned to a plain sample of the target.

Keeping each row with probability ``ratio / bound`` leaves independent target rows, to which the
unweighted rules apply. Rows above the bound are dropped, so the sample is of the part of the target
at or below it, and test rows above it must get the safe answer.
"""

from __future__ import annotations

from math import ceil, log, sqrt
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import bdtr

if TYPE_CHECKING:
    from .._typing import Array, Codes, Indices

#: The default bound lies as far above the largest ratio as that does above the one of this rank.
_TAIL_RANK = 10
_MOST_ROOM = 2.0
#: A ratio that differs from the bound only by rounding is within it.
_SLACK = 1 + 1e-12


class Thinned(NamedTuple):
    """The rows that survived, and the largest ratio that they speak for."""

    rows: Indices
    bound: float


class Tolerance(NamedTuple):
    """Scores between which the target lies, as far as its ratio is at most `bound`."""

    low: float
    high: float
    bound: float


def one_of_each(groups: Codes | Indices, rng: np.random.Generator) -> Indices:
    """Draw one row of each group. Unlike all their rows, those are independent."""
    order = rng.permutation(len(groups))
    return order[np.unique(groups[order], return_index=True)[1]]


def default_bound(ratios: Array, needed: int) -> float:
    """Choose a bound that few target rows exceed, but that is likely to leave `needed` rows.

    It reads the ratios alone, never a label or a score.
    """
    ordered = np.sort(ratios[ratios > ratios.max(initial=0.0) * 1e-100])
    if not len(ordered):
        return 0.0
    top, totals = ordered[-1], (ordered / ordered[-1]).cumsum()
    roomy = top * min(top / ordered[-min(_TAIL_RANK, len(ordered))], _MOST_ROOM)
    # From one ratio up to the next, the expected number of survivors is the total over the bound.
    bounds = top * totals / (needed + 3 * sqrt(needed))
    enough = np.flatnonzero(bounds >= ordered)
    # Below this, survivors are gained more slowly than the answered share of the target is lost.
    lowest = ordered[np.argmax(2 * np.log(totals) - np.log(ordered))]
    return float(min(max(bounds[enough[-1]] if len(enough) else 0.0, lowest), roomy))


def thin(ratios: Array, bound: float | None, needed: int, rng: np.random.Generator) -> Thinned:
    """Draw a sample of the target; without a `bound`, likely of at least `needed` rows."""
    bound = default_bound(ratios, needed) if bound is None else bound
    bound *= _SLACK
    kept = (rng.random(len(ratios)) * bound < ratios) & (ratios <= bound)
    return Thinned(np.flatnonzero(kept), bound)


def excluded_gaps(size: int, miss: float, delta: float) -> int:
    """Count the gaps between sorted rows that hold at most `miss`, but for a chance of `delta`.

    Any r of the ``size + 1`` gaps hold a Beta(r, size + 1 - r) share of the population, which
    exceeds `miss` with probability BinomCDF(r - 1; size, miss).
    """
    low, high = 0, size
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if bdtr(middle - 1, size, miss) <= delta else (low, middle - 1)
    return low


def rows_needed(miss: float, delta: float, gaps: int = 1) -> int:
    """Return the fewest rows of which `gaps` may be excluded."""
    size = max(gaps, ceil(log(delta) / np.log1p(-miss)))
    while bdtr(gaps - 1, size, miss) > delta:
        size += 1 + size // 1000
    return size


def tolerance(
    scores: Array,
    ratios: Array,
    miss: float,
    delta: float,
    tails: int,
    bound: float | None,
    rng: np.random.Generator,
) -> Tolerance:
    """Give scores that miss at most `miss` of the target, with probability ``1 - delta``.

    With one tail, only high scores are left out. Equal ratios give the beta rule.
    """
    sample = thin(ratios, bound, rows_needed(miss, delta, tails), rng)
    ends = np.r_[-np.inf, np.sort(scores[sample.rows]), np.inf]
    gaps = excluded_gaps(len(sample.rows), miss, delta)
    below = gaps // 2 if tails == 2 else 0
    return Tolerance(float(ends[below]), float(ends[-1 - (gaps - below)]), sample.bound)
