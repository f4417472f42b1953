"""Label shift: the classes change in frequency, while each class's rows look as before."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import nnls

from .._inputs import floats
from .._inputs.caller import warn
from .._inputs.labels import label_vector
from ..scores import probability_matrix

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._typing import Array, Indices

#: A class's share of the target with a larger standard error than this is called unreliable.
_RELIABLE = 0.1
_REMEDY = "Use class_conditional=True, which covers under any label shift and needs no ratios."


def estimate_class_ratios(source: ArrayLike, classes: ArrayLike, target: ArrayLike) -> Array:
    """Estimate each class's frequency in the target over its frequency in the source.

    This is black-box shift estimation. Under label shift, the target's mean predicted probabilities
    are a mixture of each class's own, and non-negative least squares finds the mixture. The
    probabilities need not be calibrated. They are used in place of predicted classes so that a
    class that is never the most probable can still be counted.

    Parameters
    ----------
    source : array-like of shape (n, k)
        A classifier's probabilities for labelled rows that it was not trained on.
    classes : array-like of shape (n,)
        Those rows' true classes, as columns.
    target : array-like of shape (m, k)
        Its probabilities for the target's rows.

    Returns
    -------
    ndarray of shape (k,)
        NaN for a class that has no source rows.

    Raises
    ------
    ValueError
        If the probabilities cannot tell the classes apart.

    Warns
    -----
    UserWarning
        If the standard error of a class's share of the target exceeds 0.1.

    Examples
    --------
    >>> source = [[0.9, 0.1]] * 50 + [[0.2, 0.8]] * 50
    >>> estimate_class_ratios(source, [0] * 50 + [1] * 50, source[40:]).round(3)
    array([0.333, 1.667])
    """
    source, target = probability_matrix(source, "source"), probability_matrix(target, "target")
    rows, width = source.shape
    columns = label_vector(classes, "classes", rows)
    if not rows or not len(target) or target.shape[1] != width:
        raise ValueError(
            f"source and target need rows and the same classes, but have shapes {source.shape} "
            f"and {target.shape}"
        )
    if columns.dtype.kind not in "iu" or not 0 <= columns.min() <= columns.max() < width:
        raise ValueError(f"classes must be columns of the probabilities, from 0 to {width - 1}")
    present, own, counts = np.unique(columns, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(source[np.argsort(own, kind="stable")], counts.cumsum() - counts)
    profiles = sums / counts[:, None]
    if np.linalg.matrix_rank(profiles, tol=1e-9) < len(present):
        raise ValueError(
            "the model does not tell the classes apart on the held-out rows, so their ratios "
            f"cannot be estimated. {_REMEDY}"
        )
    shares = nnls(profiles.T, target.mean(axis=0))[0]
    shares /= shares.sum() or 1.0

    unmix = np.linalg.pinv(profiles)
    deviations = (source - profiles[own]) @ unmix * (shares / counts)[own, None]
    variances = np.square(deviations).sum(axis=0) + (target @ unmix).var(axis=0) / len(target)
    if (error := float(np.sqrt(variances.max()))) > _RELIABLE:
        warn(
            f"The class ratios are unreliable: a class's share of the target has a standard error "
            f"of {error:.2f}, from {rows} labelled rows and {len(target)} target rows. {_REMEDY}",
            UserWarning,
        )
    ratios = np.full(width, np.nan)
    ratios[present] = shares / counts * rows
    return ratios


def known_class_ratios(given: Any, name: str, classes: np.ndarray[Any, Any]) -> Array:
    """Read a ratio for each class from a mapping, a function of labels or a list in order."""
    if hasattr(given, "keys"):
        table = dict(given)
        if missing := [label for label in classes.tolist() if label not in table]:
            raise ValueError(f"{name} has no ratio for the class {missing[0]!r}")
        given = [table[label] for label in classes.tolist()]
    elif callable(given):
        given = given(classes)
    if np.size(given) != len(classes):
        raise ValueError(
            f"with shift='label', {name} must give a ratio for each of the {len(classes)} classes, "
            f"but got {given!r:.60}"
        )
    return floats.vector(given, name, floats.RATIO, copy=True)


def class_ratios_of_rows(likelihood_ratios: Any, columns: Indices, width: int) -> Array:
    """Read each class's ratio from those of its rows; NaN for a class that has none."""
    given = floats.vector(likelihood_ratios, "likelihood_ratios", floats.RATIO, rows=len(columns))
    ratios = np.full(width, np.nan)
    ratios[columns[::-1]] = given[::-1]
    if (differs := ~np.isclose(given, ratios[columns], rtol=1e-6, atol=0)).any():
        position = int(differs.argmax())
        raise ValueError(
            "with shift='label', likelihood_ratios must be the same for all rows of a class, but "
            f"position {position} is {given[position]}, not {ratios[columns[position]]}"
        )
    return ratios
