"""Handling `X` without looking inside it, and calling the wrapped model."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, column_or_1d, indexable

from .._inputs import floats
from .._typing import Array, Indices


def row_count(X: Any, name: str = "X") -> int:
    """Count the rows of an array, a frame, a sparse matrix or a list."""
    shape = getattr(X, "shape", None)
    if shape:
        return int(shape[0])
    if shape is None and hasattr(X, "__len__") and not isinstance(X, str | dict):
        return len(X)
    if hasattr(X, "__array__") and (converted := np.asarray(X)).ndim:
        return len(converted)
    raise ValueError(f"{name} must be a collection of rows, got {type(X).__name__}")


def take_rows(X: Any, rows: Indices) -> Any:
    """Select rows by position, keeping the container's type where it can be indexed."""
    if type(X) is np.ndarray:
        return X.take(rows, axis=0)
    return _safe_indexing(indexable(X)[0], rows)


def take_fit_params(fit_params: dict[str, Any], rows: Indices, total: int) -> dict[str, Any]:
    """Select rows of the parameters that have a value for each, such as ``sample_weight``."""

    def has_rows(value: Any) -> bool:
        sized = isinstance(value, list) or getattr(value, "shape", None)
        return bool(sized) and row_count(value) == total

    return {
        name: take_rows(value, rows) if has_rows(value) else value
        for name, value in fit_params.items()
    }


def require_y(y: Any, estimator: object) -> None:
    """Refuse missing labels, in the words that scikit-learn's checks expect."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")


def numeric_labels(y: Any, rows: int) -> Array:
    """Check the labels of a regression."""
    if np.iscomplexobj(given := np.asarray(y)):
        raise ValueError("Complex data not supported: y must hold real numbers")
    if given.ndim == 0:
        raise ValueError(f"y must have one value for each of {rows} rows, got {y!r:.40}")
    labels = floats.vector(y, "y", rows=rows)
    if given.ndim == 2:
        column_or_1d(labels[:, None], warn=True)
    return labels


def trained_copy(model: Any, X: Any, labels: Any, fit_params: dict[str, Any]) -> Any:
    """Train a copy of a model."""
    if isinstance(model, type):
        raise ValueError(f"estimator is a class; give an instance, as in {model.__name__}()")
    if not hasattr(model, "fit"):
        raise ValueError(
            f"estimator {model!r} has no fit method. Call calibrate for a model that is already "
            "trained, on an estimator that is not cross-conformal."
        )
    copy = clone(model, safe=False)
    copy.fit(X, labels, **fit_params)
    return copy


def predictions(model: Any, X: Any) -> Array:
    """Call a model once, and check that it gave one finite number for each row."""
    rows = row_count(X)
    if not rows:
        return np.empty(0)
    y_hat = floats.column(model.predict(X), "the model's prediction", floats.FINITE, rows)
    return np.full(rows, y_hat) if isinstance(y_hat, float) else y_hat
