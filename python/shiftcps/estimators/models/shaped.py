"""A point predictor with a learnt shape, which together predict quantiles."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..._inputs.tables import Schema
from ..._typing import Array, Floats, Indices
from ...ratios.kinds import Ratio
from ...scores import medians
from ...shapes import LabelRange, Shape
from ...sharpening.labels import label_range
from ...sharpening.relevance import regression_targets, relevance
from ...sharpening.shape import Sample, learn_shape
from ..fitting.plans import out_of_sample
from ..fitting.records import HeldOut, Outputs
from ..fitting.source import Source
from ..wrapped.calls import predictions
from .point import PointLearner, PointModel
from .reins import Reins

_FOLDS = 5


@dataclass(frozen=True)
class ShapedModel:
    """Gives each row the quantiles that `shape` makes of its cells, prediction and ratio."""

    estimator: Any
    schema: Schema
    shape: Shape
    ends: LabelRange
    reins: Reins = field(default_factory=Reins)
    ratio: Ratio = field(default_factory=Ratio)
    #: As for a `PointModel`, so that a learner without a shape drops this one.
    origin: ClassVar = "shape"

    @property
    def levels(self) -> Array:
        """The level of each quantile."""
        return self.shape.levels

    def predict(self, X: Any) -> Array:
        """Return the wrapped model's predictions."""
        return predictions(self.estimator, self.reins(self.schema, X))

    def outputs(self, X: Any) -> Outputs:
        """Call the model once, and check what it gave."""
        cells = self.schema.read_in_place(X, "X", self.shape.columns)
        return self.knots(X, cells, self.ratio.weigh(self.ratio.raw(X, None)))

    def knots(self, X: Any, cells: Any, ratios: Floats) -> Outputs:
        """As `outputs`, where the cells and the untempered ratios are at hand."""
        y_hat = self.predict(X)
        return Outputs(self.shape.knots(cells, y_hat, np.full(len(y_hat), ratios)))

    def centres_and_spreads(self, outputs: Outputs) -> tuple[Array, Array]:
        """Return the medians, and the widths of the central 90%."""
        low, high = outputs.values[:, self.levels.searchsorted([0.049, 0.949])].T
        return medians(outputs.values, self.levels), high - low


@dataclass(frozen=True)
class ShapeLearner(PointLearner):
    """Makes a `ShapedModel`, in which no row that calibrates has a part."""

    y_range: tuple[float | None, float | None] = (None, None)

    def train(self, rows: Source, fit_params: dict[str, Any], seed: int) -> Any:
        """Train a copy of the model, and then the shape on its out-of-sample predictions."""
        plain = PointLearner(self.estimator)
        model = plain.train(rows, fit_params, seed)
        if self.trains_on_all:
            return model
        y_hat = out_of_sample(plain, model, rows, fit_params, seed, _FOLDS).values
        return self._shaped(model, rows, y_hat)

    def adapt(self, model: Any, source: Source) -> Any:
        """Keep a shape that is already learnt, and drop a difficulty."""
        return model if isinstance(model, ShapedModel) else PointModel(model.estimator)

    def wants_spare_rows(self, model: Any) -> bool:
        """Say whether the shape is still to be learnt."""
        return not isinstance(model, ShapedModel)

    def refine(self, model: Any, spare: HeldOut, rest: HeldOut) -> tuple[Any, Outputs]:
        """Learn the shape from spare rows."""
        shaped = self._shaped(model, spare.rows, spare.outputs.values)
        cells, y_hat = shaped.schema.read(rest.rows.X), rest.outputs.values
        return shaped, Outputs(shaped.shape.knots(cells, y_hat, np.ones(len(y_hat))))

    def _shaped(self, model: PointModel, rows: Source, y_hat: Array) -> ShapedModel:
        cells, kinds, rng = rows.schema.read(rows.X), rows.schema.kinds, np.random.default_rng(0)
        targets = regression_targets(rows.y, y_hat)
        columns: Indices = relevance(cells, kinds, targets, rows.units, rng).ranked
        sample = Sample(cells, rows.y, y_hat, np.ones(len(rows)), rows.units)
        ends = label_range(rows.y, *self.y_range)
        shape = learn_shape(sample, kinds, columns, ends, rng).shape
        return ShapedModel(model.estimator, rows.schema, shape, ends)
