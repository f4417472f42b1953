"""Keep a learnt ratio from collapsing onto a few source rows.

Log-loss hardly minds a source row with an enormous ratio, yet that row takes all the weight.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...ratios.overlap import (
    ENOUGH_EFFECTIVE_ROWS,
    REFERENCE_ROWS,
    TOLERATED_UNBOUNDED,
    effective_size,
    masses_beside,
    share_unbounded,
    share_without_overlap,
)
from .logistic import Logistic, z_score
from .samples import Pooled

_LEAST_LOG = -30.0
#: The most that one source row may weigh. A test row as heavy still has no finite 90% interval.
_HEAVIEST_SHARE = 1 / 16
#: A source row gets no more weight than this share of the target's rows reach.
_TARGET_QUANTILE = 0.995
#: A ratio that keeps this share of the effective size of plain logistic regression is no worse,
#: and nor is one with so many effective rows that coverage varies by under a point.
_TOLERATED_SIZE, _AMPLE_SIZE = 0.6, 1000
#: Multiples of the least gap of any blend. A flexible model that leaves the first has overshot,
#: and may then be thinned until it leaves the second.
_OVERSHOT, _TOLERATED_GAP = 1.2, 1.4
#: The share of the source below the scores that may be steepened, and the evidence that it takes.
_KNEE, _CLEAR = 0.99, 4.0
_SHARES = np.linspace(1, 0, 11)


def link(pooled: Pooled, scores: Array) -> tuple[Array, Array]:
    """Return the knots of a curve from a model's scores to the log ratios in use.

    It is the identity up to a cap, level from there to the source's highest score, and rises again
    for rows that are further out than any in the source.
    """
    source, target = (scores[side].clip(_LEAST_LOG + 1, 100) for side in pooled.sides)
    # n source rows cannot show a ratio above n.
    ceiling = np.log(max(len(pooled.source.weights), 1000))
    heaviest = np.sort(np.exp(source))[::-1]
    count = min(int(1 / _HEAVIEST_SHARE), len(source) // 4)
    # With k rows at the cap, the others must sum to `count - k` caps.
    others = heaviest[::-1].cumsum()[::-1][:count]
    cap = np.log((others / (count - np.arange(count))).min())
    cap = min(cap, np.quantile(target, _TARGET_QUANTILE, method="higher"), ceiling - 1)
    if (top := source.max()) <= cap + 1e-6:
        return np.array([_LEAST_LOG, ceiling]), np.array([_LEAST_LOG, ceiling])
    knots = np.array([_LEAST_LOG, cap, top, top + ceiling - cap])
    return knots, np.array([_LEAST_LOG, cap, cap, ceiling])


def steepened_link(pooled: Pooled, scores: Array, held_out: Array) -> tuple[Array, Array]:
    """Return a `link` that first steepens the highest scores, if held-out rows call for it.

    The trees rank the rows of a gap inside the source highest, but understate their ratio.
    """
    knee = np.quantile(held_out[pooled.sides[0]], _KNEE)
    problem, offset = Logistic(pooled.is_target, pooled.weights), held_out + pooled.prior
    design = np.array([np.ones(len(scores)), np.maximum(held_out - knee, 0)])
    if z_score(problem.residuals(offset)[0] * design[1], pooled.clusters) < _CLEAR:
        return link(pooled, scores)
    slope = 1 + max(problem.fit(design, np.array([1e-6, 0.01]), np.zeros(2), offset)[1], 0)
    before, after = knee + np.array([[-100, 0, 100], [-100, 0, 100 * slope]])
    steep, logs = link(pooled, np.interp(scores, before, after))
    knots = np.union1d(np.interp(steep, after, before), knee)
    logs = np.interp(np.interp(knots, before, after), steep, logs)
    # A real gap has next to no source rows, so it cannot cost much effective size.
    source, gentle = scores[pooled.sides[0]], link(pooled, scores)
    sizes = [effective_size(np.exp(np.interp(source, *each))) for each in ((knots, logs), gentle)]
    return (knots, logs) if sizes[0] >= min(sizes[1] / 2, _AMPLE_SIZE / 5) else gentle


class Trust(NamedTuple):
    """The flexible model's share in a blend, and the coefficients of the plain one."""

    share: float = 1.0
    plain: Array = np.empty(0)
    #: The share of the target that only the blending gives a finite interval.
    rescued: float = 0.0


def trust(
    pooled: Pooled,
    logits: Array,
    by_level: Array,
    fit_plain: Callable[[], tuple[Array, Array]],
    imbalance: Callable[[Array], float],
) -> Trust:
    """Blend a flexible model with plain logistic regression, if it does much worse than that.

    It may cost much more effective size or many more infinite intervals only where it buys balance
    with them, as under a change of spread, or where it finds that there is no overlap. The part of
    its `logits` that is `by_level` does not count for that: exact values often just mark a site.
    """
    source, target = pooled.sides
    weights = pooled.weights[source]
    # An estimator calibrates on a quarter of the source, and a small one is judged as if larger.
    calibrating = max(len(pooled.source.weights) / 4, REFERENCE_ROWS / 2) / len(weights)

    def judged(logits: Array) -> tuple[Array, float, float]:
        scores = logits - pooled.prior
        ratios = np.exp(np.interp(scores, *link(pooled, scores)))
        masses = masses_beside(ratios[target], float(weights @ ratios[source]) * calibrating)
        return ratios, effective_size(weights * ratios[source]), share_unbounded(masses)

    _, size, unbounded = judged(logits)
    if size > _TOLERATED_SIZE * effective_size(weights) / 4 and unbounded < TOLERATED_UNBOUNDED / 2:
        return Trust()
    smooth = judged(logits - by_level)[0]
    if share_without_overlap(smooth[source], smooth[target], len(pooled.source.weights), weights):
        return Trust()
    coefficients, plain = fit_plain()
    blends = [judged(share * logits + (1 - share) * plain) for share in _SHARES]
    gaps = np.array([imbalance(ratios) for ratios, _, _ in blends])
    if size >= 2 * ENOUGH_EFFECTIVE_ROWS and gaps[0] * _OVERSHOT < gaps[-1]:
        return Trust()
    sizes, shares = np.array([blend[1:] for blend in blends]).T
    no_worse = sizes >= min(_TOLERATED_SIZE * sizes[-1], _AMPLE_SIZE)
    no_worse &= shares <= shares[-1] + TOLERATED_UNBOUNDED
    best = int(gaps.argmin())
    allowed = np.arange(len(gaps)) <= best
    if gaps[0] > _OVERSHOT * gaps[best]:
        allowed |= gaps <= _TOLERATED_GAP * gaps[best]
    chosen = next(iter(np.flatnonzero(no_worse & allowed)), best)
    return Trust(float(_SHARES[chosen]), coefficients, float(shares[0] - shares[chosen]))
