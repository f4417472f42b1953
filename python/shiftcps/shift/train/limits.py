"""Keep a learnt ratio from collapsing onto a few source rows.

Log-loss hardly minds a source row with an enormous ratio, yet that row takes all the weight.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._typing import Array
from ...ratios.overlap import (
    REFERENCE_ROWS,
    TOLERATED_UNBOUNDED,
    effective_size,
    masses_beside,
    share_unbounded,
)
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
    return np.array([_LEAST_LOG, cap, top, top + ceiling - cap]), np.array(
        [_LEAST_LOG, cap, cap, ceiling]
    )


def trust(
    pooled: Pooled,
    logits: Array,
    fit_plain: Callable[[], tuple[Array, Array]],
    imbalance: Callable[[Array], float],
) -> tuple[float, Array]:
    """Return the share of a flexible model to blend with plain logistic regression, and that fit.

    The flexible model may cost much more effective size or many more infinite intervals only if
    it buys the best balance with them, as it does under a change of spread.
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
        return 1.0, np.empty(0)
    coefficients, plain = fit_plain()
    blends = [judged(share * logits + (1 - share) * plain) for share in _SHARES]
    gaps = np.array([imbalance(ratios) for ratios, _, _ in blends])
    sizes, shares = np.array([blend[1:] for blend in blends]).T
    no_worse = (sizes >= min(_TOLERATED_SIZE * sizes[-1], _AMPLE_SIZE)) & (
        shares <= shares[-1] + TOLERATED_UNBOUNDED
    )
    best = int(gaps.argmin())
    allowed = np.arange(len(gaps)) <= best
    if gaps[0] > _OVERSHOT * gaps[best]:
        allowed |= gaps <= _TOLERATED_GAP * gaps[best]
    return float(_SHARES[next(iter(np.flatnonzero(no_worse & allowed)), best)]), coefficients
