"""Distributions written out atom by atom, which crepes-weighted calls cpds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _engine
from .._inputs import floats
from ..distributions.base import MAX_ATOMS
from ..distributions.split import SplitDistribution
from ..distributions.steps import StepDistribution

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._typing import Array

#: Atoms scored at a time: few enough to stay in the cache.
_CHUNK = 1 << 15


def cpds(dist: Any, by_bins: bool) -> Array | list[Array] | dict[int, Array]:
    """List each row's atoms and masses, as `ConformalPredictiveSystem.predict` describes."""
    split = _split(dist)
    scores, weights, edges = split._scores._points
    if split._scores.labels is None:
        _check_size(len(dist) * len(scores))
        return _atoms(dist, scores, weights)
    codes = np.broadcast_to(split._bins, len(dist))
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    edges = edges.take(np.arange(len(sizes) + 1), mode="clip")  # an unseen bin has no atoms
    _check_size(int(sizes @ np.diff(edges)))
    ends, grouped = sizes.cumsum(), {}
    for code in np.flatnonzero(sizes).tolist():
        rows, own = order[ends[code] - sizes[code] : ends[code]], slice(*edges[code : code + 2])
        grouped[code] = _atoms(dist._take(rows), scores[own], weights[own])
    if by_bins:
        return grouped
    in_bin_order = [row for group in grouped.values() for row in group]
    return [in_bin_order[position] for position in np.argsort(order).tolist()]


def _split(dist: Any) -> SplitDistribution:
    """Return the distribution that holds the scores and their weights."""
    return dist if type(dist) is SplitDistribution else dist._of_scores


def _check_size(atoms: int) -> None:
    if atoms > MAX_ATOMS:
        raise ValueError(
            f"return_cpds would give {atoms:,} atoms, but the limit is {MAX_ATOMS:,}. "
            "Ask for fewer rows at a time, or for p-values and percentiles, which need no atoms."
        )


def _atoms(dist: Any, scores: Array, weights: Array) -> Array:
    """Return (m, n, 2) atoms and masses, for rows of one bin."""
    # Two contiguous planes fill, and later read, much faster than interleaved pairs.
    planes = np.empty((2, len(dist), len(scores)))
    values = planes[0]
    if type(dist) is SplitDistribution:
        y_hat, _, sigmas, _ = dist._rows
        if sigmas is not None:
            scores = np.multiply(np.asarray(sigmas).reshape(-1, 1), scores, out=values)
        np.add(y_hat[:, None], scores, out=values)
    elif type(dist) is StepDistribution:
        values[:] = dist._place(scores)
    else:
        values[:] = dist._to_labels(scores[None], np.zeros(len(scores)))
    # All but the test mass lies below infinity.
    np.multiply(_split(dist)._cdf(np.inf, 0.0)[:, None], weights, out=planes[1])
    return planes.transpose(1, 2, 0)


def calculate_crps(
    cpds: ArrayLike, alphas: ArrayLike, sigmas: ArrayLike, y: ArrayLike, weighted_cpd: bool = False
) -> float:
    """Give the mean CRPS of distributions, with each row's masses renormalised to one.

    ``evaluate`` gives the same figure without writing the distributions out, and far sooner.

    Parameters
    ----------
    cpds : array-like of shape (m, n, 2)
        Atoms and their masses, from ``return_cpds=True``.
    alphas, sigmas, weighted_cpd
        Not used: `cpds` holds all that they say.
    y : array-like of shape (m,)

    Returns
    -------
    float
        Zero if there are no rows.

    Examples
    --------
    >>> calculate_crps([[[-1, 0.4], [1, 0.4]]], [-1, 1], [1], [0])
    0.5
    """
    pairs = np.asarray(cpds)
    if pairs.shape[:1] == (0,):
        return 0.0
    if pairs.ndim != 3 or pairs.shape[2] != 2 or not pairs.size:
        raise ValueError(f"cpds must have shape (rows, atoms, 2), but has shape {pairs.shape}")
    values = floats.array(pairs[..., 0], "the atoms of cpds")
    masses = floats.array(pairs[..., 1], "the masses of cpds", floats.RATIO)
    labels = floats.vector(y, "y", floats.NUMBER, rows=len(pairs))
    placed = masses.sum(axis=1, keepdims=True)
    if not placed.all():
        return np.inf  # a row without atoms, as for `PredictiveDistribution.crps`
    engine, step = _engine.load(_engine.backend()), max(1, _CHUNK // pairs.shape[1])
    parts = (slice(start, start + step) for start in range(0, len(labels), step))
    scores = [engine.listed_crps(values[at], masses[at] / placed[at], labels[at]) for at in parts]
    return float(np.concatenate(scores).mean())


def get_crps(
    cpd_index: int,
    lower_errors: Array,
    higher_errors: Array,
    widths: Array,
    sigma: float,
    cpd: Array,
    y: float,
) -> float:
    """Add up one row's CRPS from the squared errors of its distribution function.

    Parameters
    ----------
    cpd_index : int
        The position of the last atom below `y`, or -1.
    lower_errors, higher_errors : ndarray of shape (n - 1,)
        The squared error between each atom and the next, if `y` is above them, and if below.
    widths : ndarray of shape (n - 1,)
        The gaps between the scores, which `sigma` scales to those between the atoms.
    sigma : float
    cpd : ndarray of shape (n,)
        The atoms, in increasing order.
    y : float

    Returns
    -------
    float

    Examples
    --------
    >>> get_crps(0, [0.25], [0.25], [2.0], 3.0, [-3.0, 3.0], 0.0)
    1.5
    """
    at, after = max(cpd_index, 0), cpd_index + 1
    whole = np.dot(lower_errors[:at], widths[:at]) + np.dot(higher_errors[after:], widths[after:])
    if cpd_index < 0 or after == len(cpd):
        return float(sigma * whole + abs(y - cpd[at]))
    around = lower_errors[at] * (y - cpd[at]) + higher_errors[at] * (cpd[after] - y)
    return float(sigma * whole + around)
