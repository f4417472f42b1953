"""crepes-weighted's metrics, under its names and in its order."""

from collections.abc import Callable, Collection
from functools import wraps
from time import perf_counter
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import floats, options
from .._typing import Array
from ..evaluation.class_metrics import evaluate_sets

Metrics: TypeAlias = Collection[str] | None
Results: TypeAlias = dict[str, Any]
Method = TypeVar("Method", bound=Callable[..., Any])

_NAMES = (
    *("error", "eff_mean", "eff_med", "CRPS", "coverage_q", "dispersion"),
    *("avg_c", "one_c", "empty", "time_fit", "time_evaluate"),
)


def timed(attribute: str) -> Callable[[Method], Method]:
    """Make a method record its seconds in an attribute, and in the metric of that name."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def run(self: Any, *arguments: Any, **named: Any) -> Any:
            started = perf_counter()
            result = method(self, *arguments, **named)
            setattr(self, attribute, perf_counter() - started)
            if isinstance(result, dict) and attribute in result:
                result[attribute] = getattr(self, attribute)
            return result

        return cast(Method, run)

    return decorate


def wanted(metrics: Metrics) -> Collection[str]:
    """Check the names. Those of another kind of predictor pass, so one list can serve several."""
    names = _NAMES if metrics is None else [metrics] if isinstance(metrics, str) else list(metrics)
    for name in names:
        options.choice(name, "each of metrics", _NAMES)
    return names


def chosen(metrics: Metrics, **results: Any) -> Results:
    """Keep the results that were asked for."""
    names = wanted(metrics)
    return {name: value for name, value in results.items() if name in names}


def times(predictor: Any, metrics: Metrics) -> Results:
    """Return the times that were asked for. `timed` fills in that of the evaluation."""
    return chosen(metrics, time_fit=predictor.time_fit, time_evaluate=None)


def true_labels(y: ArrayLike, rows: int) -> Array:
    """Check the labels of an evaluation."""
    if not rows:
        raise ValueError("there are no rows to evaluate")
    return floats.vector(y, "y", rows=rows)


def interval_results(bounds: Array, y: ArrayLike, metrics: Metrics) -> Results:
    """Score (m, 2) intervals."""
    (low, high), labels = bounds.T, true_labels(y, len(bounds))
    error, widths = float(np.mean((labels < low) | (labels > high))), high - low
    mean, median = float(widths.mean()), float(np.median(widths))
    return chosen(metrics, error=error, eff_mean=mean, eff_med=median)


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
    sets = np.asarray(prediction_sets, bool)
    found = evaluate_sets(sets, np.zeros(sets.shape), y, classes=classes)
    return chosen(
        metrics,
        error=1 - found.coverage,
        avg_c=found.size,
        one_c=found.singletons,
        empty=found.empty,
    )
