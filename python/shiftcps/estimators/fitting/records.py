"""What the stages of fitting pass on, and what each technique supplies to them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._inputs.rows import stack_rows, take_rows
from ..._typing import Array, Indices, Vector
from .seen import SeenRows
from .source import Source, numeric_labels


class Outputs(NamedTuple):
    """What a model says of m rows."""

    #: Point predictions, (m,), or else quantiles or class probabilities, (m, k).
    values: Array
    sigmas: Array | None = None

    def take(self, rows: Indices) -> Outputs:
        """Select rows by position."""
        return Outputs(self.values[rows], None if self.sigmas is None else self.sigmas[rows])

    @classmethod
    def joined(cls, parts: Sequence[Outputs], rows: Sequence[Indices] | None = None) -> Outputs:
        """Put parts end to end, or each at its own `rows`."""
        values, sigmas = zip(*parts, strict=True)
        whole = cls(np.concatenate(values), None if sigmas[0] is None else np.concatenate(sigmas))
        return whole if rows is None else whole.take(np.concatenate(rows).argsort(kind="stable"))


class Model(Protocol):
    """A trained model with all else that a row's score needs. It never changes."""

    @property
    def estimator(self) -> Any:
        """The user's kind of model, trained."""

    def outputs(self, X: Any) -> Outputs:
        """Call the model once, and check what it gave."""

    def centres_and_spreads(self, outputs: Outputs) -> tuple[Array, Array | None]:
        """Return the numbers that ``binning=`` calls the prediction and the difficulty."""


class Learner(ABC):
    """Checks labels, and makes one kind of `Model`."""

    #: The user's model, as it was given.
    estimator: Any
    #: Whether every split must train on every label.
    has_classes = False

    @abstractmethod
    def train(self, rows: Source, fit_params: dict[str, Any], seed: int) -> Model:
        """Train a copy of `estimator`."""

    @abstractmethod
    def wrap(self, trained: Any, source: Source) -> Model:
        """Take a model that is already trained."""

    @property
    def is_frozen(self) -> bool:
        """Whether `fit` must leave `estimator` as it is."""
        return isinstance(self.estimator, FrozenEstimator)

    def labels(self, y: Any, rows: int) -> Vector:
        """Check the labels."""
        return numeric_labels(y, rows)

    def adapt(self, model: Any, source: Source) -> Model:
        """Bring an earlier model in line with today's parameters and these rows' labels."""
        adapted: Model = model
        return adapted

    def out_of_bag(self, model: Any, X: Any, positions: Indices) -> Outputs | None:
        """Predict training rows by the members that never saw them, or return None."""
        return None

    def wants_spare_rows(self, model: Any) -> bool:
        """Say whether a model has yet to learn from held-out rows, which then cannot calibrate."""
        return False

    def refine(self, model: Any, spare: HeldOut, rest: HeldOut) -> tuple[Model, Outputs]:
        """Learn from `spare`, and return the finished model with its outputs for `rest`."""
        raise NotImplementedError


class Member(NamedTuple):
    """A trained model, and how it answers for a row that it learnt from."""

    model: Model
    #: "bags" for out of bag, or the outputs of cross-fitting by role. None where it cannot.
    recall: Literal["bags"] | Outputs | None = None


class Training(NamedTuple):
    """One member, or one for each fold or arm, with the rows that they saw if they trained here."""

    members: tuple[Member, ...]
    seen: SeenRows | None = None


@dataclass(frozen=True)
class HeldOut:
    """Labelled rows with the outputs of a model that did not learn from them."""

    rows: Source
    outputs: Outputs
    #: Which of the training's members answered for each row.
    members: Indices
    #: Each row's place in the source, or -1 for a labelled row of the target.
    positions: Indices

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, at: Indices) -> HeldOut:
        """Select rows by position."""
        return HeldOut(
            self.rows.take(at), self.outputs.take(at), self.members[at], self.positions[at]
        )

    def followed_by(self, other: HeldOut) -> HeldOut:
        """Return these rows, and then the other's."""
        mine, its = self.rows, other.rows
        groups = None
        if mine.groups is not None and its.groups is not None:
            groups = np.append(mine.groups, ~its.groups)  # both sides may count theirs from zero
        return HeldOut(
            Source(mine.schema, stack_rows(mine.X, its.X), np.append(mine.y, its.y, 0), groups),
            Outputs.joined([self.outputs, other.outputs]),
            np.append(self.members, other.members),
            np.append(self.positions, other.positions),
        )

    def without_inputs(self) -> HeldOut:
        """Keep the labels and outputs, and of the groups only which rows share one."""
        codes = self.rows.group_codes
        groups = None if codes is None else codes.astype(np.uint64)
        return replace(self, rows=replace(self.rows, X=None, groups=groups))


def outputs_by_member(models: Sequence[Model], X: Any, members: Indices) -> Outputs:
    """Answer each row with its own model."""
    pairs = zip(models, rows_of_each(members, len(models)), strict=True)
    used = [(model, at) for model, at in pairs if len(at)]
    if len(used) < 2:
        return (used[0][0] if used else models[0]).outputs(X)
    parts = [model.outputs(take_rows(X, at)) for model, at in used]
    return Outputs.joined(parts, [at for _, at in used])


def rows_of_each(codes: Indices, count: int) -> list[Indices]:
    """List the positions that have each of the codes from zero up."""
    sizes = np.bincount(codes, minlength=count)
    narrow = codes.astype(np.min_scalar_type(len(sizes)))  # NumPy sorts 16-bit keys by radix
    return np.split(narrow.argsort(kind="stable"), sizes.cumsum()[:-1])
