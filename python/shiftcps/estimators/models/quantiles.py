"""A model of quantiles or samples, or a list with a model for each level."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from ... import _engine
from ..._inputs import floats
from ..._inputs.rows import row_count
from ..._typing import Array
from ...scores import PREDICTION, checked_levels, levels_for, medians
from ..fitting.records import Learner, Outputs
from ..fitting.source import Source
from ..wrapped.calls import call, snapshot, trained_copy, untrained_copy
from ..wrapped.levels import level_setting
from .sigmas import typical_rows

#: Those that a model of one quantile is trained for, unless others are given.
DEFAULT_LEVELS = 0.05, 0.25, 0.5, 0.75, 0.95
_NAME = "the model's prediction"


@dataclass(frozen=True)
class QuantileModel:
    """Gives each row its sorted predictions."""

    estimator: Any
    levels: Array

    def outputs(self, X: Any) -> Outputs:
        """Call the model once, and check what it gave."""
        if not row_count(X):
            return Outputs(np.empty((0, len(self.levels))))
        columns = _columns(self.estimator, X, len(self.levels))
        return Outputs(_engine.load(_engine.backend()).sorted_rows([columns]))

    def centres_and_spreads(self, outputs: Outputs) -> tuple[Array, Array]:
        """Return the medians, and the distances from the lowest prediction to the highest."""
        return medians(outputs.values, self.levels), outputs.values[:, -1] - outputs.values[:, 0]


@dataclass(frozen=True)
class QuantileLearner(Learner):
    """Makes a `QuantileModel`, with levels that are checked against what it predicts."""

    estimator: Any
    levels: Any = None

    def __post_init__(self) -> None:
        count = None if self.levels is None else len(checked_levels(self.levels))
        if _is_list(models := self.estimator) and (not models or count not in (None, len(models))):
            raise ValueError(
                f"estimator must list a model for each level, but has {len(models)} models for "
                f"levels={self.levels!r:.80}"
            )

    @property
    def is_frozen(self) -> bool:
        """Whether every model is."""
        return all(isinstance(model, FrozenEstimator) for model in _listed(self.estimator))

    def train(self, rows: Source, fit_params: dict[str, Any], seed: int) -> QuantileModel:
        """Train a copy of each model, having set their levels where we can."""
        models, levels = self.estimator, self.levels
        if not _is_list(models) and (setting := level_setting(models)):
            own = setting.levels if len(setting.levels) > 1 else DEFAULT_LEVELS
            levels = checked_levels(own if levels is None else levels).tolist()
            copies = [
                _at_levels(models, each)
                for each in ([levels] if setting.takes_several else np.c_[levels].tolist())
            ]
            models = copies[0] if setting.takes_several else copies
        arguments = rows.X, rows.y, fit_params, rows.group_codes
        trained = [trained_copy(model, *arguments) for model in _listed(models)]
        return _checked(trained if _is_list(models) else trained[0], levels, rows)

    def wrap(self, trained: Any, source: Source) -> QuantileModel:
        """Take trained models. A quantile forest chooses its levels only when it predicts."""
        if _is_list(trained):
            trained = [snapshot(model) for model in trained]
        elif (setting := level_setting(trained)) and setting.name == "default_quantiles":
            own = setting.levels if len(setting.levels) > 1 else DEFAULT_LEVELS
            setting.set(checked_levels(own if self.levels is None else self.levels).tolist())
        return _checked(trained, self.levels, source)


def _is_list(estimator: Any) -> bool:
    return isinstance(estimator, list | tuple)


def _listed(estimator: Any) -> list[Any]:
    return list(estimator) if _is_list(estimator) else [estimator]


def _at_levels(model: Any, levels: list[float]) -> Any:
    setting = level_setting(model := untrained_copy(model))
    assert setting is not None
    setting.set(levels)
    return model


def _columns(estimator: Any, X: Any, count: int | None) -> Array:
    """Return (m, k) predictions in the models' own order."""
    rows = row_count(X)
    if _is_list(estimator):
        each = (call(model, "predict", X) for model in estimator)
        return np.column_stack([floats.vector(one, _NAME, PREDICTION, rows=rows) for one in each])
    columns = floats.array(call(estimator, "predict", X), _NAME, PREDICTION)
    columns = (
        columns.reshape(rows, -1)
        if columns.ndim < 2 and (rows == 1 or columns.size == rows)
        else columns
    )
    if columns.ndim != 2 or len(columns) != rows or count not in (None, columns.shape[1]):
        raise ValueError(
            f"{_NAME} must have shape (rows, {count or 'samples'}), with a column for each level "
            f"or sample, but has shape {columns.shape} for {rows} rows"
        )
    return columns


def _checked(estimator: Any, asked: Any, rows: Source) -> QuantileModel:
    """Settle the levels from those asked for and the models' own, and see that they are true."""
    settings = [level_setting(model) for model in _listed(estimator)]
    own = [level for setting in settings if setting for level in setting.levels]
    if not all(settings) or not own:
        own = []
    elif len(set(own)) < len(own) or (asked is not None and not _are_same(own, asked)):
        raise ValueError(
            f"the trained models are set to the levels {own}, but need distinct ones"
            + ("" if asked is None else f" that match levels={np.ravel(asked).tolist()}")
            + ". A search must not tune the level."
        )
    if not own and asked is not None:
        return QuantileModel(estimator, checked_levels(asked))
    levels = own or asked
    columns = _columns(estimator, typical_rows(rows.X), None if levels is None else np.size(levels))
    if columns.shape[1] == 1 and asked is None:
        raise ValueError(
            "the model predicts one number a row, whose level cannot be set, so every row would "
            "get the same width. Give a model with a quantile loss, a list of models, or use "
            "WeightedConformalRegressor."
        )
    if len(own) > 1:
        _check_order(
            columns[:, np.argmin(own)], columns[:, np.argmax(own)], typical_rows(rows.y), own
        )
    return QuantileModel(estimator, levels_for(levels, columns.shape[1]))


def _are_same(own: list[float], asked: Any) -> bool:
    return len(own) == np.size(asked) and np.allclose(sorted(own), checked_levels(asked))


def _check_order(low: Array, high: Array, y: Array, levels: list[float]) -> None:
    """Refuse a model whose highest quantile is not above its lowest, though the labels vary."""
    margin = 1e-6 * np.ptp(y)
    outside = np.mean(y < low - margin) + np.mean(y > high + margin)
    if len(y) >= 50 and np.mean(high - low) <= 0 and outside > 1.25 - np.ptp(levels):
        raise ValueError(
            f"the model's settings say that it predicts the levels {levels}, but its predictions "
            "do not rise with them. Give a list of models that are each set to their own level."
        )
