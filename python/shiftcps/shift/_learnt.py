"""A learnt likelihood ratio: one fixed function of a row."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from .._inputs import options
from ._classifier_model import ClassifierModel, take_rows
from ._default_model import DefaultModel
from ._folds import N_FOLDS, RowHasher, Split, split_rows
from ._overlap import share_without_overlap
from ._support import Support
from ._table import Floats, Indices, Mask, Schema, Table
from ._text import is_identifier
from ._threads import one_thread

MIN_ROWS = 10
MAX_ROWS = 20_000
_BATCH_ROWS = 8192


class CannotLearnError(ValueError):
    """The rows are too few, or of a kind that the model cannot compare."""


class _Options(NamedTuple):
    classifier: Any
    ignore: tuple[Hashable, ...]
    max_rows: int


class LearntRatio:
    """Train on construction; call with rows to get their unclipped ratios."""

    def __init__(
        self,
        X_source: Any,
        X_target: Any,
        rng: np.random.Generator,
        classifier: Any = None,
        ignore: Collection[Hashable] = (),
        max_rows: int = MAX_ROWS,
    ) -> None:
        _check_options(classifier, ignore, max_rows)
        self.options = _Options(clone(classifier, safe=False), tuple(ignore), max_rows)
        self.schema = schema = Schema.of(X_source, X_target, ignore)
        source, target = schema.read(X_source, "X_source"), schema.read(X_target, "X_target")
        for argument, table in (("X_source", source), ("X_target", target)):
            if len(table) < MIN_ROWS:
                raise CannotLearnError(
                    f"{argument} has too few rows to learn a likelihood ratio: "
                    f"n_samples={len(table)}. It needs at least {MIN_ROWS}, and a few hundred "
                    "to do it well."
                )
        source_rows = _sample_rows(len(source), max_rows, rng)
        target_rows = _sample_rows(len(target), max_rows, rng)
        pooled = source[source_rows].stacked_on(target[target_rows])
        is_target = np.arange(len(pooled)) >= len(source_rows)
        self._hasher, (folds, redundancy) = _split(pooled, is_target, rng)
        self.n_target = len(target)
        self._target_digest = self._digest(target)
        # n source rows cannot show a ratio above n, and one such outlier among the calibration
        # rows would take all the weight.
        self._largest_log_ratio = np.log(max(len(source), 1000))

        self._model: DefaultModel | ClassifierModel
        if classifier is None:
            _refuse_identifiers(pooled)
            with one_thread("blas", "openmp"):
                self._model = DefaultModel(pooled, is_target, folds, redundancy, rng)
            self._support = Support.fit(source, target, redundancy)
            ratios = self._default_ratios(self._model, pooled)
        else:
            samples = take_rows(X_source, source_rows), take_rows(X_target, target_rows)
            self._model = ClassifierModel(classifier, schema, *samples, is_target, folds, rng)
            ratios = np.concatenate([self(sample) for sample in samples])
        self.description = self._model.description
        self.share_without_overlap = share_without_overlap(
            ratios[~is_target], ratios[is_target], len(source)
        )

    def __call__(self, X: Any, argument: str = "X") -> Floats:
        table = self.schema.read(X, argument)
        if not len(table):
            return np.empty(0)
        if isinstance(self._model, DefaultModel):
            return self._default_ratios(self._model, table)
        return self._bounded(self._model.log_ratio(X, self._hasher.folds(table)))

    def has_target(self, X: Any) -> bool:
        """Tell whether these are the target rows that the ratio was learnt from, in any order."""
        return self._digest(self.schema.read(X, "X_target")) == self._target_digest

    def _digest(self, table: Table) -> int:
        return sum(int(self._hasher.hashes(table[rows]).sum()) for rows in _batches(table)) % 2**64

    def _default_ratios(self, model: DefaultModel, table: Table) -> Floats:
        ratios = np.empty(len(table))
        for rows in _batches(table):
            batch = table[rows]
            smooth = self._bounded(model.log_ratio(batch, self._hasher.folds(batch)))
            ratios[rows] = np.maximum(smooth, self._support.floor(batch))
        return ratios

    def _bounded(self, log_ratios: Floats) -> Floats:
        return np.asarray(np.exp(log_ratios.clip(-30, self._largest_log_ratio)))


def _batches(table: Table) -> list[slice]:
    return [slice(start, start + _BATCH_ROWS) for start in range(0, len(table), _BATCH_ROWS)]


def _check_options(classifier: Any, ignore: Collection[Hashable], max_rows: int) -> None:
    if classifier is not None and not hasattr(classifier, "predict_proba"):
        raise TypeError(
            f"classifier must have predict_proba, and {type(classifier).__name__} does not. "
            "CalibratedClassifierCV adds one."
        )
    if isinstance(ignore, str) or not isinstance(ignore, Collection):
        raise ValueError(f"ignore must be a list of columns, got {ignore!r}.")
    if classifier is not None and len(ignore):
        raise ValueError("ignore is for the default model. Drop the columns in your classifier.")
    options.count(max_rows, "max_rows", MIN_ROWS)


def _refuse_identifiers(table: Table) -> None:
    """Refuse to report "no shift" for rows in which the default model can see nothing."""
    if not table.numbers.shape[1] and all(map(is_identifier, table.labels.T)):
        raise CannotLearnError(
            "The rows hold only identifiers or other values that are seldom repeated, which the "
            "default model cannot compare. Give their features as an array or a data frame, or "
            "give a classifier that reads them: LikelihoodRatioEstimator(classifier)."
        )


def _sample_rows(n_rows: int, at_most: int, rng: np.random.Generator) -> Indices:
    """Return the positions of all the rows, or of a random sample if there are too many."""
    if n_rows <= at_most:
        return np.arange(n_rows)
    return np.sort(rng.choice(n_rows, at_most, replace=False))


def _split(pooled: Table, is_target: Mask, rng: np.random.Generator) -> tuple[RowHasher, Split]:
    """Find a salt that leaves both samples well represented outside every fold."""
    for _ in range(20):
        hasher = RowHasher.fit(pooled, rng)
        split = split_rows(hasher.hashes(pooled), is_target)
        if all(
            np.bincount(split.folds[sample], minlength=N_FOLDS).max() <= sample.sum() / 2
            for sample in (is_target, ~is_target)
        ):
            return hasher, split
    raise CannotLearnError("X_source or X_target has too few distinct rows to learn a ratio.")
