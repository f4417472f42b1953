"""The names of ``crepes_weighted.extras``: class scores, bins and difficulty."""

from math import inf
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import scores
from .._inputs import floats, options
from .._inputs.labels import Labels, label_vector
from .._typing import Array, Codes
from ..estimators.binning import equal_mass_edges
from ._difficulty import DifficultyEstimator, get_oob

__all__ = ["DifficultyEstimator", "binning", "get_oob", "hinge", "margin"]


def hinge(X_prob: ArrayLike, classes: ArrayLike | None = None, y: ArrayLike | None = None) -> Array:
    """Score classes by one minus their probability.

    Parameters
    ----------
    X_prob : array-like of shape (m, classes)
    classes : array-like of shape (classes,), optional
        The columns' labels; needed with `y`.
    y : array-like of shape (m,), optional
        Each row's true class.

    Returns
    -------
    ndarray of shape (m, classes), or (m,) for the classes in `y`

    Examples
    --------
    >>> hinge([[0.75, 0.25]], ["a", "b"], ["b"])
    array([0.75])
    """
    return _of_classes(scores.hinge(X_prob), classes, y)


def margin(
    X_prob: ArrayLike, classes: ArrayLike | None = None, y: ArrayLike | None = None
) -> Array:
    """Score classes by the highest other probability minus their own; shapes as for `hinge`.

    Examples
    --------
    >>> margin([[0.75, 0.25]])
    array([[-0.5,  0.5]])
    """
    return _of_classes(scores.margin(X_prob), classes, y)


def binning(values: ArrayLike, bins: int | ArrayLike = 10) -> Any:
    """Put values in bins, each of which holds its upper boundary. Equal values share a bin.

    Parameters
    ----------
    values : array-like of shape (m,)
    bins : int or array-like, default=10
        How many bins of about equal size to make (ties can leave fewer), or their boundaries.

    Returns
    -------
    assigned_bins : ndarray of int, of shape (m,)
    boundaries : ndarray
        From minus to plus infinity; only if `bins` is a number.

    Examples
    --------
    >>> assigned, boundaries = binning([1, 2, 3, 4], bins=2)
    >>> assigned, boundaries, binning([0, 9], boundaries)
    (array([0, 0, 1, 1]), array([-inf,  2.5,  inf]), array([0, 1]))
    """
    numbers = floats.vector(values, "values")
    if isinstance(bins, Integral):
        edges = equal_mass_edges(numbers, options.count(bins, "bins", 1))
        return edges.searchsorted(numbers), np.concatenate([[-inf], edges, [inf]])
    boundaries = floats.vector(bins, "bins", floats.NUMBER)
    if len(boundaries) < 2 or (boundaries[1:] <= boundaries[:-1]).any():
        raise ValueError(f"bins must be a whole number or increasing boundaries, got {bins!r:.80}")
    low, high = boundaries[0], boundaries[-1]
    if low > -inf or high < inf:
        floats.vector(numbers, "values", floats.Domain(low, high, f"within bins, {low} to {high}"))
    return boundaries[1:-1].searchsorted(numbers)


def _of_classes(matrix: Array, classes: Any, y: Any) -> Array:
    if y is None:
        return matrix
    return np.asarray(matrix[np.arange(len(matrix)), _class_columns(classes, y, matrix.shape)])


def _class_columns(classes: Any, y: Any, shape: tuple[int, ...]) -> Codes:
    """Find each row's class among the columns of a (rows, classes) matrix."""
    known = [] if classes is None else label_vector(classes, "classes").tolist()
    if not len(known) == len(set(known)) == shape[1]:
        raise ValueError(
            f"classes must name each of the {shape[1]} columns once, got {known!r:.80}"
        )
    columns, unknown = Labels(known).encode_rows(y, "y", shape[0])
    if unknown:
        position = int(np.argmax(columns >= len(known)))
        label = unknown[columns[position] - len(known)]
        raise ValueError(f"y must be among the classes, but position {position} is {label!r}")
    return np.broadcast_to(columns, shape[0])
