"""Weighted conformalised selection, after Jin and Candès, in O((n + m) log(n + m)) time.

Test row j, of score t_j and ratio v_j, has the p-value (A_j + v_j) / (W + v_j). There A_j is the
weight of the calibration rows that should not be selected and score at most t_j, and W that of all.
The method runs Benjamini-Hochberg once for each j, on p-values that all use v_j, and counts its
rejections K_j. Where j itself passes, that count depends on j only through v_j: it is the last rank
k at which (A_(k) + v_j) / (W + v_j) <= fdr k / m. So one pass gives the largest ratio that each
rank allows, and a search gives K_j.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from .._typing import Array, Mask

#: An exact tie with a level passes, however its sums were rounded.
_SLACK = 1 + 1e-12
#: Rows that locate the last score which can pass, before the others are sorted.
_PILOT = 4096


class Selection(NamedTuple):
    """The rows chosen, and those that no score could get chosen, for want of calibration rows."""

    selected: Mask
    out_of_reach: Mask


def select(
    scores: Array,
    null: Mask,
    weights: Array,
    test_scores: Array,
    test_ratios: Array,
    fdr: float,
    uniform: float,
) -> Selection:
    """Select test rows of low score, so that the expected share of nulls among them is `fdr`.

    `null` marks the calibration rows that should not be selected. `uniform` is one random number.
    """
    rows, top = len(test_scores), weights.max(initial=0.0) or 1.0
    total = top * (weights / top).sum()
    selected, out_of_reach = np.zeros(rows, bool), (1 - fdr) * test_ratios > _SLACK * fdr * total
    if not total or not rows:
        return Selection(selected, ~selected)
    nulls, cumulative, cut = _lowest_nulls(scores, null, weights, _SLACK * fdr * total)
    order = np.flatnonzero(test_scores < cut)
    order = order[np.argsort(test_scores[order])]
    below = cumulative[nulls.searchsorted(test_scores[order], "right")]
    levels = np.arange(1, len(order) + 1) * (fdr / rows)
    allowed = (_SLACK * total * levels - below) / (1 - levels)
    # From the last rank back, the largest ratio that any rank from there on allows.
    allowed = np.maximum.accumulate(allowed[::-1])
    candidates = order[test_ratios[order] <= allowed[::-1]]
    counts = len(order) - allowed.searchsorted(test_ratios[candidates])
    # Keep the largest number r of candidates whose uniform * K is at most r.
    needs = np.ceil(uniform * counts).astype(np.int64)
    supply = np.bincount(needs, minlength=len(needs) + 1).cumsum()
    selected[candidates[needs <= np.flatnonzero(supply >= np.arange(len(supply)))[-1]]] = True
    if not len(candidates) and np.count_nonzero(below == 0) > fdr * rows:
        out_of_reach[order[below == 0]] = True  # they beat every null, and still could not pass
    return Selection(selected, out_of_reach)


def _lowest_nulls(
    scores: Array, null: Mask, weights: Array, most: float
) -> tuple[Array, Array, float]:
    """Sort the nulls only as far as their weight passes `most`, since no later score can pass.

    Return their scores, their cumulative weights from zero, and the score at which they stop.
    """
    step = 1 + len(scores) // _PILOT
    pilot = np.flatnonzero(null[::step]) * step
    pilot = pilot[np.argsort(scores[pilot])]
    reach = weights[pilot].cumsum().searchsorted(1.3 * most / step)
    for limit in (np.append(scores[pilot], np.inf)[reach], np.inf):
        order = np.flatnonzero(null & (scores <= limit))
        order = order[np.argsort(scores[order])]
        cumulative = np.append(0.0, weights[order].cumsum())
        if cumulative[-1] > most:
            return scores[order], cumulative, float(scores[order[(cumulative[1:] > most).argmax()]])
    return scores[order], cumulative, np.inf
