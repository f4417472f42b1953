"""Which rows to flag: so that few positives are missed, or so that most flags are right.

Each rule gives every test row the least probability at which it is flagged.
"""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import bdtr

from ..distributions import PredictiveSystem
from .thinning import one_of_each, rows_needed, thin, tolerance

if TYPE_CHECKING:
    from .._typing import Array, Mask

#: Each place at which the precision's tests may start has this many times the rows of the last.
_START_STEP = 3


def miss_rate_thresholds(
    probabilities: Array, truth: Mask, weights: Array, test_ratios: Array, miss_rate: float
) -> Array:
    """Give (m,) thresholds that miss at most `miss_rate` of a row's true labels, on average.

    This is conformal risk control with weights. A calibration row's loss is the share of its true
    labels below the threshold, so each of those is an atom with its share of the row's weight, and
    the threshold is their conformal lower quantile. `probabilities` and `truth` are (n, labels).
    """
    counts = np.count_nonzero(truth, axis=1)
    shares = np.repeat(weights / np.maximum(counts, 1), counts)
    if not shares.any():
        return np.full(len(test_ratios), -np.inf)
    system = PredictiveSystem(probabilities[truth], likelihood_ratios=shares)
    rows = system.predict(0.0, likelihood_ratios=test_ratios)
    return rows.quiet().quantile(miss_rate, side="lower")


def sure_miss_rate_thresholds(
    probabilities: Array,
    truth: Mask,
    ratios: Array,
    test_ratios: Array,
    miss_rate: float,
    delta: float,
    bound: float | None,
    rng: np.random.Generator,
) -> Array:
    """As `miss_rate_thresholds`, but for this calibration set, with probability ``1 - delta``.

    One of a row's true labels, drawn at random, is missed with a chance equal to the row's loss.
    """
    rows, labels = np.nonzero(truth)
    drawn = one_of_each(rows, rng)
    scores = -probabilities[rows[drawn], labels[drawn]]
    region = tolerance(scores, ratios[rows[drawn]], miss_rate, delta, 1, bound, rng)
    return np.where(test_ratios <= region.bound, -region.high, -np.inf)


def precision_thresholds(
    probabilities: Array,
    truth: Mask,
    ratios: Array,
    test_ratios: Array,
    precision: float,
    delta: float,
    bound: float | None,
    rng: np.random.Generator,
) -> Array:
    """Give (m,) thresholds with the `precision` in the target, with probability ``1 - delta``.

    `probabilities` and `truth` are (n,). A threshold that flags nothing is infinite.
    """
    # Only the rows above a threshold test it, and a few errors among them must be affordable.
    sample = thin(ratios, bound, 25 * rows_needed(1 - precision, delta), rng)
    threshold = _lowest_precise(probabilities[sample.rows], truth[sample.rows], precision, delta)
    return np.where(test_ratios <= sample.bound, threshold, np.inf)


def _lowest_precise(probabilities: Array, truth: Mask, precision: float, delta: float) -> float:
    """Test thresholds on a plain sample, from the strictest down, and return the last that passed.

    A run of binomial tests that stops at its first failure needs no correction, but one early error
    would end it. So `delta` is shared among several starts, and a run that reaches the next start
    takes its share along.
    """
    order = np.argsort(-probabilities)
    ordered = probabilities[order]
    sizes = np.flatnonzero(ordered != np.append(ordered[1:], np.nan)) + 1
    errors = np.cumsum(~truth[order])[sizes - 1]
    p_values = bdtr(errors, sizes, 1 - precision)
    fewest, count = rows_needed(1 - precision, delta), 1
    while fewest * _START_STEP**count <= len(order):
        count += 1
    starts = rows_needed(1 - precision, delta / count) * _START_STEP ** np.arange(count)
    edges = np.append(sizes.searchsorted(starts.clip(max=len(order))), len(sizes))
    level, threshold = 0.0, np.inf
    for start, stop in pairwise(edges):
        level += delta / count
        passed = int(np.argmax(np.append(p_values[start:stop] > level, True)))
        if passed:
            threshold = ordered[sizes[start + passed - 1] - 1]
        if start + passed < stop:
            level = 0.0
    return float(threshold)
