"""A model for each of several outputs, or one model of them all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from ..._inputs import floats
from ..._inputs.rows import row_count
from ..._typing import Array
from ..fitting.records import HeldOut, Learner, Model, Outputs
from ..fitting.source import Source
from ..wrapped.calls import call, trained_copy
from .point import PointLearner

_ANSWERS: ContextVar[dict[int, Array] | None] = ContextVar("answers", default=None)


@contextmanager
def one_call_each() -> Iterator[None]:
    """Let the outputs of one model share its answer, in a block that asks about one set of rows."""
    token = _ANSWERS.set({})
    try:
        yield
    finally:
        _ANSWERS.reset(token)


@dataclass(frozen=True)
class OneOutput:
    """One column of a model that predicts `width` of them."""

    model: Any
    column: int
    width: int

    def predict(self, X: Any) -> Array:
        """Return the (m,) predictions."""
        answers = _ANSWERS.get()
        if answers is None or (whole := answers.get(id(self.model))) is None:
            whole = floats.array(call(self.model, "predict", X), "the model's prediction")
        if whole.shape != (shape := (row_count(X), self.width)):
            raise ValueError(
                f"the model's prediction must have shape {shape}, but has {whole.shape}"
            )
        if answers is not None:
            answers[id(self.model)] = whole
        return whole[:, self.column]


@dataclass(frozen=True)
class SeveralModels:
    """Its outputs are those of its parts, along a last axis."""

    estimator: Any
    parts: tuple[Model, ...]

    def outputs(self, X: Any) -> Outputs:
        """Call each model once."""
        with one_call_each():
            return _stacked([part.outputs(X) for part in self.parts])

    def centres_and_spreads(self, outputs: Outputs) -> tuple[Array, Array | None]:
        """Return those of the first output."""
        return self.parts[0].centres_and_spreads(_of_output(outputs, 0))


@dataclass(frozen=True)
class EachOutput(Learner):
    """Applies a learner of one label to each column of several."""

    inner: Learner

    @property
    def estimator(self) -> Any:
        """The user's model."""
        return self.inner.estimator

    def labels(self, y: Any, rows: int) -> Array:
        """Check (n, k) labels."""
        labels = floats.array(y, "y", copy=True)
        if labels.ndim != 2 or len(labels) != rows:
            raise ValueError(f"y must have shape ({rows}, outputs), but has shape {labels.shape}")
        return labels

    def train(self, rows: Source, fit_params: dict[str, Any], seed: int) -> SeveralModels:
        """Train a copy for each output, unless the model can only learn them together."""
        has_tags = hasattr(self.estimator, "__sklearn_tags__")
        if isinstance(self.inner, PointLearner) and not (
            has_tags and get_tags(self.estimator).target_tags.single_output
        ):
            return self.wrap(
                trained_copy(self.estimator, rows.X, rows.y, fit_params, rows.group_codes), rows
            )
        parts = [self.inner.train(each, fit_params, seed) for each in _sources(rows)]
        return SeveralModels([part.estimator for part in parts], tuple(parts))

    def wrap(self, trained: Any, source: Source) -> SeveralModels:
        """Take a trained model of all the outputs."""
        if not isinstance(self.inner, PointLearner):
            raise ValueError(
                "with several outputs, a trained model must predict one number for each"
            )
        views = (OneOutput(trained, at, source.y.shape[1]) for at in range(source.y.shape[1]))
        return SeveralModels(trained, tuple(map(self.inner.wrap, views, _sources(source))))

    def adapt(self, model: SeveralModels, source: Source) -> SeveralModels:
        """Adapt each part."""
        return replace(model, parts=tuple(map(self.inner.adapt, model.parts, _sources(source))))

    def wants_spare_rows(self, model: SeveralModels) -> bool:
        """Say whether the parts do."""
        return self.inner.wants_spare_rows(model.parts[0])

    def refine(
        self, model: SeveralModels, spare: HeldOut, rest: HeldOut
    ) -> tuple[SeveralModels, Outputs]:
        """Refine each part."""
        refined = [
            self.inner.refine(part, held_output(spare, at), held_output(rest, at))
            for at, part in enumerate(model.parts)
        ]
        parts, outputs = zip(*refined, strict=True)
        return replace(model, parts=parts), _stacked(outputs)


def held_output(held: HeldOut, at: int) -> HeldOut:
    """Return held-out rows as they are for one output."""
    return replace(held, rows=source_output(held.rows, at), outputs=_of_output(held.outputs, at))


def source_output(source: Source, at: int) -> Source:
    """Return labelled rows with one output as their label."""
    return replace(source, y=np.ascontiguousarray(source.y[:, at]))


def _sources(source: Source) -> list[Source]:
    return [source_output(source, at) for at in range(source.y.shape[1])]


def _of_output(outputs: Outputs, at: int) -> Outputs:
    values, sigmas = (
        None if each is None else np.ascontiguousarray(each[..., at]) for each in outputs
    )
    assert values is not None
    return Outputs(values, sigmas)


def _stacked(parts: Sequence[Outputs]) -> Outputs:
    values, sigmas = zip(*parts, strict=True)
    return Outputs(np.stack(values, -1), None if sigmas[0] is None else np.stack(sigmas, -1))
