"""What a pipeline's steps make of each column, as functions of its cell.

They are folded into the model's weights and splits, so that a server repeats none of them.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from .._inputs.floats import is_missing
from .._inputs.rows import as_frame, dense
from .._inputs.tables import Schema, category_code
from .._typing import Array, Vector
from ..serving.learner import lookup_rows

#: An encoder is read by asking it about every category, which takes their number squared.
_MAX_CATEGORIES = 4096
_ENCODERS = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder)


class UnsupportedError(Exception):
    """A model cannot be written as plain arrays. The message says why."""


class Feature(NamedTuple):
    """One input of a model."""

    column: int
    value: Callable[[Array], Array] = np.asarray
    #: Whether the value is the hash of a category, which only an encoder can use.
    hashed: bool = False
    #: The cells that the value tells apart. If None, it is a rising line in the cell.
    levels: Array | None = None
    slope: float = 1.0
    #: Which of an unknown and a missing cell the encoder refuses.
    refuses: tuple[bool, bool] = (False, False)

    def then(self, step: Callable[[Array], Array], **changes: Any) -> "Feature":
        """Apply one more step to the value."""
        return self._replace(value=lambda cells: step(self.value(cells)), **changes)

    def table(self) -> Array:
        """Return the values of the levels, of an unknown cell and of a missing one."""
        return self.value(np.append([] if self.levels is None else self.levels, [np.inf, np.nan]))

    def coded(self, categories: Iterable[Any], values: Vector | None = None) -> "Feature":
        """Map categories, any other and a missing one to `values`; by default, to their codes."""
        if self.slope != 1.0:
            raise UnsupportedError("it encodes a column that it has scaled")
        known = np.array([self.cell_of(category) for category in categories], float)
        table = np.append(range(len(known)), [np.nan] * 2) if values is None else values
        order = np.argsort(known)[: np.count_nonzero(~np.isnan(known))]
        known, table = known[order], np.append(table[order], table[-2:])
        levels = np.unique(known) if self.levels is None else self.levels
        return self.then(lambda x: table[lookup_rows(known, x)], hashed=False, levels=levels)

    def cell_of(self, category: Any) -> float:
        """Return the value that a category has here."""
        if self.hashed or is_missing(category):
            return category_code(category)
        return float(category)


def columns_of(schema: Schema) -> list[Feature]:
    """Return the features of a model that takes the rows as they are."""
    return [Feature(at, hashed=kind != "number") for at, kind in enumerate(schema.kinds)]


def through(step: Any, features: list[Feature]) -> list[Feature]:
    """Return what a fitted transformer makes of its inputs."""
    if step is None or (isinstance(step, str) and step == "passthrough"):
        return features
    if isinstance(step, preprocessing.FunctionTransformer) and step.func is None:
        return features
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            features = through(inner, features)
        return features
    if isinstance(step, ColumnTransformer):
        return [
            feature
            for name, inner, _ in step.transformers_
            if inner != "drop" and (chosen := step._transformer_to_input_indices[name])
            for feature in through(inner, [features[at] for at in chosen])
        ]
    if isinstance(step, _ENCODERS):
        return _encoded(step, features)
    if isinstance(step, SimpleImputer) and is_missing(step.missing_values):
        return _imputed(step, features)
    lines = zip(
        features, *np.broadcast_arrays(*_line_of(step), [0] * len(features))[:4], strict=True
    )
    return [_scaled(*line) for line in lines]


def _line_of(scaler: Any) -> tuple[Any, Any, Any, Any]:
    """Return a, b, c and d, where the scaler computes ``(x - a) / b * c + d``."""
    if isinstance(scaler, preprocessing.StandardScaler):
        return (
            scaler.mean_ if scaler.with_mean else 0,
            scaler.scale_ if scaler.with_std else 1,
            1,
            0,
        )
    if isinstance(scaler, preprocessing.RobustScaler):
        centre = scaler.center_ if scaler.with_centering else 0
        return centre, scaler.scale_ if scaler.with_scaling else 1, 1, 0
    if not getattr(scaler, "clip", False):
        if isinstance(scaler, preprocessing.MaxAbsScaler):
            return 0, scaler.scale_, 1, 0
        if isinstance(scaler, preprocessing.MinMaxScaler):
            return 0, 1, scaler.scale_, scaler.min_
    raise UnsupportedError(f"its pipeline has a {type(scaler).__name__}")


def _scaled(feature: Feature, a: float, b: float, c: float, d: float) -> Feature:
    return feature.then(lambda x: (x - a) / b * c + d, slope=feature.slope / b * c)


def _imputed(imputer: Any, features: list[Feature]) -> list[Feature]:
    def filled(feature: Feature, fill: float) -> Feature:
        return feature.then(lambda x: np.where(np.isnan(x), fill, x))

    def flag(feature: Feature) -> Feature:
        levels = np.empty(0) if feature.levels is None else feature.levels
        return feature.then(lambda x: np.isnan(x) * 1.0, hashed=False, levels=levels)

    pairs = zip(features, imputer.statistics_, strict=True)
    kept = [filled(each, each.cell_of(fill)) for each, fill in pairs if not is_missing(fill)]
    flagged = imputer.indicator_.features_ if imputer.add_indicator else []
    return kept + [flag(features[at]) for at in flagged]


def _encoded(encoder: Any, features: list[Feature]) -> list[Feature]:
    """Ask the encoder about each column's categories. An output belongs to the one it follows."""
    if sum(map(len, encoder.categories_)) > _MAX_CATEGORIES:
        raise UnsupportedError(f"it encodes more than {_MAX_CATEGORIES:,} categories")
    first = np.array([[categories[0] for categories in encoder.categories_]], object)

    def answers(column: int, categories: Any) -> Array:
        rows = first.repeat(len(categories), axis=0)
        rows[:, column] = categories
        encoded = encoder.transform(rows)
        return np.asarray(
            dense(encoded) if as_frame(encoded) is None else encoded.to_numpy(), float
        )

    usual = answers(0, first[0, :1])
    outputs = [features[0].coded([], np.full(2, value)) for value in usual[0]]
    for at, (feature, categories) in enumerate(zip(features, encoder.categories_, strict=True)):
        blank = next(filter(is_missing, categories), np.nan)
        rows, refuses = [answers(at, categories)], []
        for odd in ("\0unknown" if isinstance(categories[0], str) else -1.25e300, blank):
            try:
                rows.append(answers(at, [odd]))
                refuses.append(False)
            except ValueError:
                rows.append(usual)
                refuses.append(True)
        table = np.vstack(rows)
        refuses[1] &= bool(np.isnan(feature.table()[-1]))
        for output in np.flatnonzero(~np.isclose(table, usual, 0, 0, equal_nan=True).all(axis=0)):
            coded = feature.coded(categories, table[:, output])
            outputs[output] = coded._replace(refuses=(refuses[0], refuses[1]))
    return outputs
