"""A classifier whose probabilities are calibrated, and the default one to wrap."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier

from ..._inputs.tables import Schema
from ..._typing import Array, Indices, Vector
from ...shapes.blend import ClassBlend
from ..fitting.records import Outputs
from .boosters import TableBooster
from .reins import Reins


class BoostedClassifier(ClassifierMixin, TableBooster):
    """`TableBooster` for classes."""

    def _booster(self, **options: Any) -> Any:
        return HistGradientBoostingClassifier(**options)

    @property
    def classes_(self) -> Vector:
        """The booster's classes."""
        return np.asarray(self.booster_.classes_)

    def predict_proba(self, X: Any) -> Array:
        """Give the booster's probabilities."""
        return np.asarray(self.booster_.predict_proba(self._coded(self.cells(X))))


@dataclass(frozen=True)
class BlendedModel:
    """A `ClassModel` or a `LabelsModel`, asked within its `reins`, and blended unless None."""

    inner: Any
    schema: Schema
    reins: Reins
    blend: ClassBlend | None = None

    @property
    def estimator(self) -> Any:
        """The wrapped model."""
        return self.inner.estimator

    @property
    def labels(self) -> Vector:
        """The classes."""
        return np.asarray(self.inner.labels)

    def columns(self, labels: Vector) -> Indices:
        """Return each label's column."""
        return np.asarray(self.inner.columns(labels))

    def outputs(self, X: Any) -> Outputs:
        """Call the model once, and calibrate its probabilities."""
        own: Outputs = self.inner.outputs(self.reins(self.schema, X))
        if self.blend is None or not len(own.values):
            return own
        cells = self.schema.read_in_place(X, "X", np.unique(self.blend.maps.columns))
        return Outputs(self.blend.probabilities(cells, own.values))

    def centres_and_spreads(self, outputs: Outputs) -> tuple[Array, None]:
        """Return each row's highest probability."""
        return outputs.values.max(axis=1), None

    def predict(self, X: Any) -> Vector:
        """Return each row's most probable class, or the labels that are more likely than not."""
        probabilities = self.outputs(X).values
        if self.blend is not None and self.blend.multilabel:
            return (probabilities > 0.5).astype(np.int64)
        return np.asarray(self.labels[probabilities.argmax(axis=1)])
