"""Class labels, and a wrapped classifier's probabilities for them."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils import column_or_1d

from .._inputs import floats
from .._inputs.labels import Labels, label_vector
from .._typing import Array, Indices
from ..distributions.class_scores import probability_matrix
from ._data import row_count

Vector = np.ndarray[Any, Any]
_METHODS = "predict_proba", "decision_function"


def class_labels(y: Any, rows: int) -> Vector:
    """Check the labels of a classification."""
    labels = label_vector(y, "y", rows)
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels")
    if len(labels) != rows:
        raise ValueError(f"y must have one label for each of {rows} rows, got {y!r:.40}")
    if not rows:
        raise ValueError("y is empty: there are no rows")
    distinct = list(Labels.of(labels, "y").codes)
    if labels.dtype == object and all(isinstance(label, int | float) for label in distinct):
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f" and (fractional := floats.vector(labels, "y") % 1 != 0).any():
        position = int(fractional.argmax())
        raise ValueError(
            f"Unknown label type: continuous. y must hold classes, but position {position} is "
            f"{labels[position]}"
        )
    if np.asarray(y).ndim == 2:
        column_or_1d(labels[:, None], warn=True)
    return labels


class Classes:
    """A model's classes, and any others among the labels, to which it gives no probability."""

    def __init__(self, model: Any, X: Any, labels: Vector) -> None:
        seen = list(Labels.of(labels, "y").codes)
        own = getattr(model, "classes_", None)
        #: The model's method that scores classes, or None if it predicts only labels.
        self.method = next((name for name in _METHODS if hasattr(model, name)), None)
        if own is None and self.method is None and _are_probabilities(model.predict(X)):
            self.method = "predict"
        own = self._guess_classes(model, X, seen) if own is None else np.asarray(own)
        if set(own.tolist()).isdisjoint(seen):
            raise ValueError(f"y has none of the model's classes: {seen!r:.60} against {own!r:.60}")
        self._numbering, self.labels = Labels(own.tolist()), own
        #: The columns that the model's own fill, unless they are all, in order.
        self._own_columns: Indices | None = None
        if not self._numbering.codes.keys() >= set(seen):
            self._numbering = Labels.sorted({*own.tolist(), *seen})
            self.labels = _vector(list(self._numbering.codes))
            self._own_columns = self.columns(own)

    def columns(self, labels: Vector) -> Indices:
        """Return each label's column; one past the last, or more, for an unknown label."""
        return self._numbering.encode(labels, "y")[0].astype(np.int64)

    def probabilities(self, model: Any, X: Any) -> Array:
        """Call a model once, and return a probability for each row and class."""
        rows = row_count(X)
        if not rows or len(self.labels) == 1:
            return np.ones((rows, len(self.labels)))
        if self.method is None:
            predicted = self.columns(label_vector(model.predict(X), "the model's prediction", rows))
            return np.equal.outer(predicted, np.arange(len(self.labels))).astype(np.float64)
        return self.aligned(_own_probabilities(model, self.method, X), rows)

    def aligned(self, outputs: Array, rows: int) -> Array:
        """Spread the model's own columns among all the classes."""
        shape = rows, len(self.labels if self._own_columns is None else self._own_columns)
        if outputs.shape != shape:
            raise ValueError(
                f"the model's probabilities must have shape {shape}, but have {outputs.shape}"
            )
        if self._own_columns is None:
            return outputs
        spread = np.zeros((rows, len(self.labels)))
        spread[:, self._own_columns] = outputs
        return spread

    def _guess_classes(self, model: Any, X: Any, seen: list[Any]) -> Vector:
        """Name the columns of a model that has no ``classes_``."""
        width = _own_probabilities(model, self.method, X).shape[1] if self.method else len(seen)
        if width == len(seen):
            return _vector(seen)
        if set(seen) <= set(range(width)):
            return np.arange(width)
        raise ValueError(
            f"the model gives {width} probabilities a row, but y has {len(seen)} classes. Give the "
            "model a classes_ attribute that names its columns."
        )


def _vector(labels: list[Any]) -> Vector:
    mixed = len({isinstance(label, str) for label in labels}) > 1
    return np.array(labels, dtype=object if mixed else None)


def _are_probabilities(predicted: Any) -> bool:
    """Tell the output of a booster or a network from labels."""
    values = np.asarray(predicted)
    return values.shape[1:] > (1,) or (values.dtype.kind == "f" and bool((values % 1).any()))


def _own_probabilities(model: Any, method: str, X: Any) -> Array:
    """Return a column for each of the model's classes."""
    outputs = floats.array(getattr(model, method)(X), f"the model's {method}")
    if outputs.ndim == 1 or (
        outputs.shape[1:] == (1,) and len(getattr(model, "classes_", ())) != 1
    ):
        # One number a row speaks for the second of two classes.
        first = np.zeros(outputs.shape) if method == "decision_function" else 1 - outputs
        outputs = np.column_stack([first, outputs])
    if method == "decision_function":
        outputs = softmax(outputs, axis=1)
    return probability_matrix(outputs, "the model's probabilities")
