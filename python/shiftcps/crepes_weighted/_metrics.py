"""crepes-weighted's metrics, under its names and in its order."""

from __future__ import annotations

from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._inputs import floats, options
from ._arguments import class_columns

if TYPE_CHECKING:
    from collections.abc import Collection

    from numpy.typing import ArrayLike

    from .._typing import Array

Metrics: TypeAlias = "Collection[str] | None"
Results: TypeAlias = dict[str, Any]

INTERVAL_METRICS = frozenset(("error", "eff_mean", "eff_med"))
_NAMES = (
    *("error", "eff_mean", "eff_med", "CRPS", "coverage_q", "dispersion"),
    *("avg_c", "one_c", "empty", "time_fit", "time_evaluate"),
)
_ALL = frozenset(_NAMES)


def wanted(metrics: Metrics) -> frozenset[str]:
    """Check the names. Those of another kind of predictor pass, so one list can serve several."""
    if metrics is None:
        return _ALL
    names = frozenset([metrics] if isinstance(metrics, str) else metrics)
    for name in names - _ALL:
        options.choice(name, "each of metrics", _NAMES)
    return names


def true_labels(y: ArrayLike, rows: int) -> Array:
    """Check the labels of an evaluation."""
    if not rows:
        raise ValueError("there are no rows to evaluate")
    return floats.vector(y, "y", rows=rows)


def interval_results(bounds: Array, y: Array, names: frozenset[str]) -> Results:
    """Score (m, 2) intervals."""
    low, high, rows = bounds[:, 0], bounds[:, 1], len(y)
    results: Results = {}
    if "error" in names:
        results["error"] = int(np.count_nonzero((y < low) | (y > high))) / rows
    widths = high - low
    if "eff_mean" in names:
        results["eff_mean"] = float(widths.sum()) / rows
    if "eff_med" in names:
        # Sorting is vectorised, and beats np.median's selection on widths, which are often equal.
        widths.sort()
        results["eff_med"] = float(widths[(rows - 1) // 2] + widths[rows // 2]) / 2
    return results


def timed(results: Results, names: frozenset[str], fit: Any, owner: Any, started: float) -> Results:
    """Record on `owner` how long an evaluation took, and add the times that were asked for."""
    owner.time_evaluate = perf_counter() - started
    if "time_fit" in names:
        results["time_fit"] = fit
    if "time_evaluate" in names:
        results["time_evaluate"] = owner.time_evaluate
    return results


def get_test_results(
    prediction_sets: ArrayLike, classes: ArrayLike, y: ArrayLike, metrics: Metrics
) -> Results:
    """Score prediction sets.

    Parameters
    ----------
    prediction_sets : array-like of shape (m, classes)
        1 for a class in the row's set, otherwise 0.
    classes : array-like of shape (classes,)
    y : array-like of shape (m,)
    metrics : collection of str
        ``"error"``, ``"one_c"`` and ``"empty"`` are the shares of sets that miss the label, hold
        one class and hold none. ``"avg_c"`` is their mean size.

    Returns
    -------
    dict

    Examples
    --------
    >>> get_test_results([[1, 1], [0, 1]], ["a", "b"], ["a", "a"], ["error", "avg_c"])
    {'error': 0.5, 'avg_c': 1.5}
    """
    names, sets = wanted(metrics), np.asarray(prediction_sets)
    if sets.ndim != 2 or not len(sets):
        raise ValueError(f"there must be sets to evaluate, as a matrix; got shape {sets.shape}")
    rows, members = len(sets), sets.astype(bool, copy=False)
    covered = int(np.count_nonzero(members[np.arange(rows), class_columns(classes, y, sets.shape)]))
    by_size = np.bincount(members.sum(axis=1), minlength=2)
    counts = {
        "error": rows - covered,
        "avg_c": np.count_nonzero(members),
        "one_c": by_size[1],
        "empty": by_size[0],
    }
    return {name: int(count) / rows for name, count in counts.items() if name in names}
