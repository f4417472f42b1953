"""Several labels a row, each true or false, and a wrapped classifier's probabilities for them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils import get_tags

from ..._inputs import floats
from ..._inputs.rows import dense, row_count
from ..._typing import Array, Mask, Vector
from ...scores import probability_matrix
from ..fitting.records import Learner, Outputs
from ..fitting.source import Source
from ..wrapped.calls import call, layers, trained_copy


@dataclass(frozen=True)
class LabelsModel:
    """Gives each row a probability of each label."""

    estimator: Any
    #: The columns of the labels: 0, 1, 2 and so on.
    labels: Vector

    def outputs(self, X: Any) -> Outputs:
        """Call the model once, and check what it gave."""
        shape = row_count(X), len(self.labels)
        if not shape[0]:
            return Outputs(np.empty(shape))
        methods = "predict_proba", "decision_function"
        method = next((name for name in methods if hasattr(self.estimator, name)), "predict")
        given = call(self.estimator, method, X)
        if isinstance(given, list) and np.ndim(given[0]) == 2:  # a matrix for each label
            classes = getattr(self.estimator, "classes_", [(0, 1)] * len(given))
            pairs = zip(given, classes, strict=True)
            given = np.column_stack([each @ np.equal(own, 1) for each, own in pairs])
        values = floats.array(dense(given), f"the model's {method}")
        if values.shape != shape:
            raise ValueError(
                f"the model's {method} must have shape {shape}, but has {values.shape}"
            )
        values = expit(values) if method == "decision_function" else values
        return Outputs(probability_matrix(values, "the model's probabilities"))

    def centres_and_spreads(self, outputs: Outputs) -> tuple[Array, None]:
        """Return each row's highest probability."""
        return outputs.values.max(axis=1), None

    def predict(self, X: Any) -> Vector:
        """Return one for each label that is more likely than not, and otherwise zero."""
        return (self.outputs(X).values > 0.5).astype(np.int64)


@dataclass(frozen=True)
class LabelsLearner(Learner):
    """Makes a `LabelsModel`. A model of one label is trained once for each."""

    estimator: Any

    def labels(self, y: Any, rows: int) -> Vector:
        """Check that each label is true or false."""
        labels = floats.array(dense(y), "y")
        if len(labels) != rows:
            raise floats.length_error("y", len(labels), rows)
        if (other := (labels != 0) & (labels != 1)).any():
            raise ValueError(
                f"each column of y must be a label of 1 or 0; got {labels[other][0]:g}"
            )
        return labels.astype(np.int8)

    def train(self, rows: Source, fit_params: dict[str, Any], seed: int) -> LabelsModel:
        """Train a copy of the classifier."""
        model, inner = self.estimator, layers(self.estimator)[-1]
        if isinstance(inner, BaseEstimator) and (tags := get_tags(inner)).classifier_tags:
            takes_several = tags.classifier_tags.multi_label or tags.target_tags.multi_output
            model = model if takes_several else OneVsRestClassifier(model)
        return self.wrap(trained_copy(model, rows.X, rows.y, fit_params, rows.group_codes), rows)

    def wrap(self, trained: Any, source: Source) -> LabelsModel:
        """Take a trained classifier."""
        return LabelsModel(trained, np.arange(source.y.shape[1]))


def truth_of(model: Any, y: Vector) -> Mask:
    """Mark each row's class, or its several labels, among a model's."""
    if y.ndim > 1:
        return np.asarray(y == 1)
    if (columns := model.columns(y)).max() >= len(model.labels):
        raise ValueError(
            f"y_target has a class that is not among the source's, {model.labels!r:.80}"
        )
    return np.asarray(np.equal.outer(columns, np.arange(len(model.labels))))
