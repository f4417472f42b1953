"""Distributions written out atom by atom, which crepes-weighted calls cpds."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _engine
from .._inputs import floats
from .._typing import Array
from ..distributions import MAX_ATOMS


def cpds(dist: Any, calibration: Any, by_bins: bool) -> Array | list[Array] | dict[int, Array]:
    """List each row's atoms and masses, as `ConformalPredictiveSystem.predict` describes."""
    scores, weights, edges = calibration.points
    codes = getattr(dist, "inner", dist).rows.bins
    codes = np.broadcast_to(0 if codes is None else codes, len(dist))
    sizes = np.bincount(codes, minlength=1)
    edges = edges.take(np.arange(len(sizes) + 1), mode="clip")  # an unseen bin has no atoms
    if (total := int(sizes @ np.diff(edges))) > MAX_ATOMS:
        raise ValueError(
            f"return_cpds would give {total:,} atoms, but the limit is {MAX_ATOMS:,}. "
            "Ask for fewer rows at a time, or for p-values and percentiles, which need no atoms."
        )
    if not calibration.given.bins:
        return _atoms(dist, scores, weights)
    order = np.argsort(codes, kind="stable")
    grouped = {
        code: _atoms(dist[rows], scores[(own := slice(*edges[code : code + 2]))], weights[own])
        for code, rows in enumerate(np.split(order, sizes.cumsum()[:-1]))
        if len(rows)
    }
    in_bin_order = [row for group in grouped.values() for row in group]
    return grouped if by_bins else [in_bin_order[at] for at in np.argsort(order).tolist()]


def _atoms(dist: Any, scores: Array, weights: Array) -> Array:
    """Return (m, n, 2) atoms and masses, for rows of one bin."""
    # Two contiguous planes fill, and later read, much faster than interleaved pairs.
    planes = np.empty((2, len(dist), len(scores)))
    planes[0] = dist.labels_at(scores)
    np.multiply(1 - dist.test_mass[:, None], weights, out=planes[1])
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
    return float(
        _engine.load(_engine.backend()).listed_crps(values, masses / placed, labels).mean()
    )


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

    `cpd` holds the n atoms in increasing order, and `cpd_index` is the last below `y`, or -1. For
    each of the n - 1 gaps, `widths` is its size before scaling by `sigma`, and `lower_errors` and
    `higher_errors` are its squared error if `y` is above it, and if below.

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
