"""From a ``cv=`` argument to folds that hold out each row exactly once."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.model_selection import check_cv

from .._inputs import options
from .._inputs.labels import Labels
from .._typing import Array, Indices


class Partition:
    """Checked folds. Iterating gives each fold's training rows and held-out rows."""

    #: The fold of each row.
    codes: Indices
    #: The rows of each fold.
    held_out: list[Indices]
    #: For folds that do not train on all the other rows, the rows that they do train on.
    _training: dict[int, Indices]

    def __init__(self, cv: Any, X: Any, y: Array, groups: Any, rng: np.random.Generator) -> None:
        if len(y) < 2:
            raise ValueError(f"folds need at least 2 rows, but n_samples={len(y)}")
        if isinstance(cv, Integral) or (isinstance(cv, str) and cv == "loo"):
            self._set(_shuffled(cv, len(y), groups, rng), {})
        elif not isinstance(cv, str) and (hasattr(cv, "split") or hasattr(cv, "__iter__")):
            self._set(*_checked(check_cv(cv).split(X, y, groups), len(y)))
        else:
            raise ValueError(
                f"cv must be a number of folds, 'loo', a splitter or a list of splits; got {cv!r}"
            )

    @classmethod
    def of(cls, codes: Indices) -> Self:
        """Return the partition with these folds."""
        partition = cls.__new__(cls)
        partition._set(codes, {})
        return partition

    def _set(self, codes: Indices, training: dict[int, Indices]) -> None:
        self.codes, self._training = codes, training
        narrow = codes.astype(np.min_scalar_type(codes.max()))  # NumPy sorts 16-bit keys by radix
        ends = np.bincount(codes).cumsum()
        self.held_out = np.split(np.argsort(narrow, kind="stable"), ends[:-1])

    def __len__(self) -> int:
        return len(self.held_out)

    def __iter__(self) -> Iterator[tuple[Indices, Indices]]:
        for fold, held_out in enumerate(self.held_out):
            yield self._training.get(fold, np.flatnonzero(self.codes != fold)), held_out

    def gather(self, parts: Sequence[Array]) -> Array:
        """Put values for each fold's held-out rows back in the rows' own order."""
        out = np.empty(len(self.codes))
        out[np.concatenate(self.held_out)] = np.concatenate(parts)
        return out


def _shuffled(cv: Any, rows: int, groups: Any, rng: np.random.Generator) -> Indices:
    units = np.arange(rows)
    if groups is not None:
        units = Labels.of_rows(groups, "groups", rows)[1].astype(np.int64)
    count = int(units.max()) + 1
    folds = max(count, 2) if cv == "loo" else options.count(cv, "cv", 2)
    if folds > count:
        found = f"n_samples={rows}" if groups is None else f"the number of groups is {count}"
        raise ValueError(f"cv={cv!r} needs something to hold out in each fold, but {found}")
    return units if cv == "loo" else (rng.permutation(count) % folds)[units]


def _checked(splits: Any, rows: int) -> tuple[Indices, dict[int, Indices]]:
    positions, codes, special = np.arange(rows), np.full(rows, -1), {}
    for fold, (training, held_out) in enumerate(splits):
        if not (len(training) and len(held_out)):
            raise ValueError(f"cv's split {fold} has no rows to train on, or none to hold out")
        try:
            training, held_out = positions[training], positions[held_out]
        except IndexError as error:
            raise ValueError(f"cv's split {fold} does not fit {rows} rows: {error}") from None
        if len(again := held_out[codes[held_out] >= 0]):
            raise ValueError(f"cv must hold out each row once, but holds out row {again[0]} twice")
        codes[held_out] = fold
        if len(leaked := training[codes[training] == fold]):
            raise ValueError(f"cv's split {fold} both trains on row {leaked[0]} and holds it out")
        if not np.array_equal(training, np.flatnonzero(codes != fold)):
            special[fold] = training
    if len(missed := np.flatnonzero(codes < 0)):
        raise ValueError(f"cv must hold out each row once, but never holds out row {missed[0]}")
    return codes, special
