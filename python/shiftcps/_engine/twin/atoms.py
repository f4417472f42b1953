"""Atoms whose order changes from row to row: the twin of ``src/atoms``."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from ..._typing import Array, Floats, Side
from ..levels import outward_sign, slack, weight_at
from ..protocol import Runs, Training
from ..sums import running_sums
from .rounding import above, lower_label, upper_label

#: Pairs of a query and a fold that are searched at a time.
_CHUNK = 32_768


def ridge_atoms(
    training: Training, influences: Array, predictions: Array, inflations: Array
) -> Array:
    """Return the labels at which the test row's studentised residual meets each training row's."""
    (labels, residuals, freedoms, tolerance), inflations = training, inflations[:, None]
    root = np.sqrt(inflations * freedoms + influences * influences) + np.abs(influences)
    stretch = np.where(influences > 0, inflations / root, root / freedoms)
    atoms = predictions[:, None] + residuals * stretch
    return np.where(np.abs(atoms - labels) <= tolerance, labels, atoms)


def listed_cdf(
    atoms: Array, weights: Array, total: float, test: Floats, y: Array, tau: Floats
) -> Array:
    """Return Q(y, tau) by comparing each label with every atom."""
    below, up_to = np.empty((2, y.shape[1], len(atoms)))
    for at, labels in enumerate(y.T[:, :, None]):
        below[at], up_to[at] = (atoms < labels) @ weights, (atoms <= labels) @ weights
    placed = np.minimum(below + tau * (up_to - below), total)
    return np.ascontiguousarray(((placed + tau * test) / (total + test)).T)


def listed_crps(atoms: Array, weights: Array, y: Array) -> Array:
    """Return twice each atom's pinball loss at the middle of its own levels, summed by row."""
    atoms, weights = _sorted(atoms, weights)
    gaps = atoms - np.where(np.isinf(y), 0.0, y)[:, None]
    reached = np.where(gaps < 0, weights.cumsum(1), weights[:, ::-1].cumsum(1)[:, ::-1])
    return np.where(np.isinf(y), inf, (weights * (2 * reached - weights) * np.abs(gaps)).sum(1))


def listed_quantiles(
    atoms: Array, weights: Array, total: float, test: Floats, levels: Array, side: Side
) -> Array:
    """Return quantiles of each row's atoms, by sorting them."""
    atoms, weights = _sorted(atoms[:, weights > 0], weights[weights > 0])
    rows, count = atoms.shape
    held = running_sums(weights.ravel(), np.arange(rows + 1) * count).reshape(rows, count)

    def select(targets: Array, _: Array) -> Array:
        found = _cut(lambda at: np.take_along_axis(held, at, 1) < targets, 0, count - 1, targets)
        return np.take_along_axis(atoms, found, 1)

    return _quantiles(np.full(rows, total), test, levels, side, select)


def pooled_quantiles(
    runs: Runs,
    y_hat: Array,
    sigmas: Array | None,
    shares: Array | None,
    test: Floats,
    levels: Array,
    side: Side,
) -> Array:
    """Return quantiles of several sorted runs, each moved and scaled, without merging them."""
    scales, factors = (
        np.broadcast_to(1.0 if each is None else each, y_hat.shape).T for each in (sigmas, shares)
    )

    def select(targets: Array, outward: Array) -> Array:
        out, step = np.empty(targets.size), max(1, _CHUNK // len(y_hat))
        for start in range(0, out.size, step):
            cells = np.arange(start, min(start + step, out.size))
            rows = cells // targets.shape[1]
            folds = y_hat.T[rows], scales[rows], factors[rows]
            out[cells] = _select(runs, *folds, targets.flat[cells], outward.flat[cells])
        return out.reshape(targets.shape)

    with np.errstate(all="ignore"):
        total = (factors * _weight_before(runs, runs[2][1:])).sum(axis=1)
        return _quantiles(total, test, levels, side, select)


def _sorted(atoms: Array, weights: Array) -> tuple[Array, Array]:
    order = np.argsort(atoms, axis=1)
    weights = np.broadcast_to(weights, atoms.shape)
    return np.take_along_axis(atoms, order, 1), np.take_along_axis(weights, order, 1)


def _quantiles(
    total: Array, test: Any, levels: Array, side: Side, select: Callable[[Array, Array], Array]
) -> Array:
    """Turn levels into cumulative weights for `select`, and put in the infinite bounds."""
    outward = outward_sign(levels, side)
    total, test = total[:, None], np.reshape(test, (-1, 1)) * np.abs(outward)
    reaching = np.where(levels == 1, inf, weight_at(levels - slack(levels), 0.0, total, test))
    exceeding = above(weight_at(levels + slack(levels), 1.0, total, test))
    targets = np.where(outward < 0, exceeding, np.maximum(reaching, 5e-324 * (outward == 0)))
    atoms = select(targets, np.broadcast_to(outward, targets.shape))
    overshoots = (targets > total) & ((outward < 0) | (test > 0))
    return np.where(targets <= 0, -inf, np.where(overshoots, inf, atoms))


def _cut(passes: Callable[[Any], Any], low: Any, high: Any, like: Any) -> Any:
    """Bisect for the first positions in ``low:high`` that fail a monotone test, or `high`."""
    low = np.broadcast_to(low, like.shape)
    for _ in range(int(np.max(high - low, initial=0)).bit_length()):
        middle = (low + high) >> 1
        passed = passes(middle) & (low < high)
        low, high = np.where(passed, middle + 1, low), np.where(passed, high, middle)
    return low


def _weight_before(runs: Runs, positions: Any) -> Any:
    return np.where(positions > runs[2][:-1], runs[1][positions - 1], 0.0)


def _select(
    runs: Runs, y_hat: Array, sigmas: Array, shares: Array, targets: Array, outward: Array
) -> Array:
    """Quickselect over ranges, for q queries at once. The folds' arrays are (q, K)."""
    scores, starts, ends = runs[0], runs[2][:-1], runs[2][1:]

    def label(at: Any) -> Any:
        return y_hat + sigmas * scores.take(at, mode="clip")

    low, high = np.broadcast_to(starts, y_hat.shape), np.broadcast_to(ends, y_hat.shape)
    # A target beyond the total stops at the last atom.
    answer = np.where(starts < ends, label(ends - 1), -inf).max(axis=1, keepdims=True)
    scatter = np.random.default_rng(0)  # breaks ties among pivots; no answer depends on it
    while (is_open := (low < high).any(axis=1, keepdims=True)).any():
        longest = np.argmax(high - low + scatter.random(len(starts)) / 2, axis=1, keepdims=True)
        pivot = np.take_along_axis(label((low + high) >> 1), longest, 1)
        cut = _cut(lambda at, pivot=pivot: label(at) <= pivot, low, high, y_hat)  # type: ignore[misc]
        weight = (shares * _weight_before(runs, cut)).sum(axis=1, keepdims=True)
        reached = is_open & ((weight >= targets[:, None]) | (pivot >= answer))
        under = _cut(lambda at, pivot=pivot: label(at) < pivot, low, cut, y_hat)  # type: ignore[misc]
        low, high = np.where(reached, low, cut), np.where(reached, under, high)
        answer = np.where(reached, pivot, answer)

    past = _cut(lambda at: label(at) <= answer, low, ends, y_hat)
    firsts = lower_label(scores.take(low, mode="clip"), y_hat, sigmas)
    lasts = upper_label(scores[past - 1], y_hat, sigmas)
    lower = np.where(low < ends, firsts, answer).min(axis=1)
    upper = np.where(past > starts, lasts, answer).max(axis=1)
    return np.asarray(np.where(outward < 0, lower, np.where(outward > 0, upper, answer[:, 0])))
