"""Class labels, and a wrapped classifier's probabilities for them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils import column_or_1d

from ..._inputs import floats
from ..._inputs.labels import Labels, label_vector
from ..._inputs.rows import row_count, take_rows
from ..._typing import Array, Indices, Vector
from ...scores import probability_matrix
from ..fitting.records import Learner, Outputs
from ..fitting.source import Source
from ..wrapped.calls import call, layers, trained_copy
from ..wrapped.ensemble import Ensemble
from .sigmas import typical_rows

_METHODS = "predict_proba", "decision_function"
#: How far outside [0, 1] a probability in half precision may be rounded.
_ROUNDING = 0.01


def class_labels(y: Any, rows: int) -> Vector:
    """Check the labels of a classification."""
    labels = label_vector(y, "y", rows).copy()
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


class ClassModel:
    """A classifier, with its classes and any others among the labels, which get no probability."""

    def __init__(self, model: Any, X: Any, labels: Vector) -> None:
        self.estimator, seen, few = model, list(Labels.of(labels, "y").codes), typical_rows(X)
        own = getattr(model, "classes_", None)
        #: The model's method that scores classes, or None if it predicts only labels.
        self.method = next((name for name in _METHODS if hasattr(model, name)), None)
        if own is None and self.method is None and _are_probabilities(call(model, "predict", few)):
            self.method = "predict"
        own = self._guess_classes(few, seen) if own is None else np.asarray(own)
        if set(own.tolist()).isdisjoint(seen):
            raise ValueError(f"y has none of the model's classes: {seen!r:.60} against {own!r:.60}")
        self._numbering, self.labels = Labels(own.tolist()), own
        #: The columns that the model's own fill, unless they are all, in order.
        self.own_columns: Indices | None = None
        if self.method == "decision_function" and hasattr(model, "predict"):
            self._check_decisions(few)
        if unknown := [label for label in seen if label not in self._numbering.codes]:
            self._refuse_renamed(
                X, labels, unknown, [each for each in own.tolist() if each not in seen]
            )
            self._numbering = Labels.sorted({*own.tolist(), *seen})
            self.labels = _vector(list(self._numbering.codes))
            self.own_columns = self.columns(own)

    def outputs(self, X: Any) -> Outputs:
        """Call the model once, and return a probability for each row and class."""
        rows = row_count(X)
        if not rows or len(self.labels) == 1:
            return Outputs(np.ones((rows, len(self.labels))))
        if self.method is None:
            predicted = self.columns(self.predict(X))
            return Outputs(np.equal.outer(predicted, np.arange(len(self.labels))).astype(float))
        return self.aligned(_own_probabilities(self.estimator, self.method, X), rows)

    def centres_and_spreads(self, outputs: Outputs) -> tuple[Array, None]:
        """Return each row's highest probability."""
        return outputs.values.max(axis=1), None

    def predict(self, X: Any) -> Vector:
        """Return the model's predicted classes."""
        if (
            self.method != "predict"
            and hasattr(self.estimator, "predict")
            and (rows := row_count(X))
        ):
            return label_vector(call(self.estimator, "predict", X), "the model's prediction", rows)
        return np.asarray(self.labels[self.outputs(X).values.argmax(axis=1)])

    def columns(self, labels: Vector) -> Indices:
        """Return each label's column; one past the last, or more, for an unknown label."""
        return self._numbering.encode(labels, "y")[0].astype(np.int64)

    def aligned(self, outputs: Array, rows: int) -> Outputs:
        """Spread the model's own columns among all the classes."""
        shape = rows, len(self.labels if self.own_columns is None else self.own_columns)
        if outputs.shape != shape:
            raise ValueError(
                f"the model's probabilities must have shape {shape}, but have {outputs.shape}"
            )
        if self.own_columns is None:
            return Outputs(outputs)
        spread = np.zeros((rows, len(self.labels)))
        spread[:, self.own_columns] = outputs
        return Outputs(spread)

    def _check_decisions(self, X: Any) -> None:
        """Refuse scores that are not one for each class, as those of pairs of classes are."""
        predicted, probabilities = self.columns(self.predict(X)), self.outputs(X).values
        own = probabilities[np.arange(len(predicted)), np.minimum(predicted, len(self.labels) - 1)]
        if len(self.labels) > 2 and np.mean(own == probabilities.max(axis=1)) < 0.8:
            raise ValueError(
                "the model's decision_function does not give its predicted class the highest "
                "score, so its columns cannot be the classes. Wrap it in CalibratedClassifierCV."
            )

    def _refuse_renamed(
        self, X: Any, labels: Vector, unknown: list[Any], absent: list[Any]
    ) -> None:
        """Refuse a label that looks like one of the model's classes under another name."""
        for label in unknown:
            alike = [own for own in self.labels.tolist() if _folded(own) == _folded(label)]
            if absent and not alike and len(rows := np.flatnonzero(labels == label)[:500]) >= 5:
                predicted = self.predict(take_rows(X, rows))
                alike = [own for own in absent if np.mean(predicted == own) > 0.5]
            if alike:
                raise ValueError(
                    f"y has the class {label!r}, which the model does not know, but which seems to "
                    f"be its {alike[0]!r}. Name the classes as the model does."
                )

    def _guess_classes(self, X: Any, seen: list[Any]) -> Vector:
        """Name the columns of a model that has no ``classes_``."""
        width = (
            _own_probabilities(self.estimator, self.method, X).shape[1]
            if self.method
            else len(seen)
        )
        if width == len(seen):
            return _vector(seen)
        if set(seen) <= set(range(width)):
            return np.arange(width)
        raise ValueError(
            f"the model gives {width} probabilities a row, but y has {len(seen)} classes. Give the "
            "model a classes_ attribute that names its columns."
        )


@dataclass(frozen=True)
class ClassLearner(Learner):
    """Makes a `ClassModel`."""

    estimator: Any
    has_classes = True

    def labels(self, y: Any, rows: int) -> Vector:
        """Check that the labels are classes."""
        return class_labels(y, rows)

    def train(self, rows: Source, fit_params: dict[str, Any], seed: int) -> ClassModel:
        """Train a copy of the classifier."""
        return self.wrap(
            trained_copy(self.estimator, rows.X, rows.y, fit_params, rows.group_codes), rows
        )

    def wrap(self, trained: Any, source: Source) -> ClassModel:
        """Take our own copy of a trained classifier."""
        if getattr(inner := layers(trained)[-1], "decision_function_shape", None) == "ovo":
            inner.decision_function_shape = "ovr"  # the same machine, with a score for each class
        return ClassModel(trained, source.X, source.y)

    def adapt(self, model: ClassModel, source: Source) -> ClassModel:
        """Add the classes that only these rows have."""
        is_known = model.columns(source.y).max() < len(model.labels)
        return model if is_known else ClassModel(model.estimator, source.X, source.y)

    def out_of_bag(self, model: ClassModel, X: Any, positions: Indices) -> Outputs:
        """Average the probabilities of the members that never saw each training row."""
        probabilities = Ensemble(model.estimator).out_of_bag(X, positions)[0]
        outputs = model.aligned(probabilities, len(positions))
        outputs.values[np.isnan(probabilities[:, 0])] = np.nan
        return outputs


def _folded(label: Any) -> str:
    return str(label).strip().casefold().removesuffix(".0")


def _vector(labels: list[Any]) -> Vector:
    mixed = len({isinstance(label, str) for label in labels}) > 1
    return np.array(labels, dtype=object if mixed else None)


def _are_probabilities(predicted: Any) -> bool:
    """Tell the output of a booster or a network from labels."""
    values = np.asarray(predicted)
    return values.shape[1:] > (1,) or (values.dtype.kind == "f" and bool((values % 1).any()))


def _own_probabilities(model: Any, method: str, X: Any) -> Array:
    """Return a column for each of the model's classes."""
    outputs = floats.array(call(model, method, X), f"the model's {method}")
    if outputs.ndim == 1 or (
        outputs.shape[1:] == (1,) and len(getattr(model, "classes_", ())) != 1
    ):
        # One number a row speaks for the second of two classes.
        first = np.zeros(outputs.shape) if method == "decision_function" else 1 - outputs
        outputs = np.column_stack([first, outputs])
    if method == "decision_function":
        outputs = softmax(outputs, axis=1)
    elif outputs.min() > -_ROUNDING and outputs.max() < 1 + _ROUNDING:
        outputs = outputs.clip(0, 1)
    return probability_matrix(outputs, "the model's probabilities")
