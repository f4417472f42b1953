"""From ``calibration=`` and ``cv=`` to rows that train and rows that are held out.

No split parts a unit, which is a group or the copies of a row.
"""

from __future__ import annotations

from math import ceil
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from ..._inputs import options
from ..._inputs.labels import Labels
from ..._typing import Indices, Mask
from .records import rows_of_each
from .source import Source, numbered


class Split(NamedTuple):
    """Positions in increasing order. Folds leave `training` None for all the other rows."""

    training: Indices | None
    held_out: Indices

    def training_rows(self, total: int) -> Indices:
        """Return the positions that train, among so many rows."""
        return (
            np.delete(np.arange(total), self.held_out) if self.training is None else self.training
        )


def one_split(calibration: Any, source: Source, rng: np.random.Generator) -> Split:
    """Hold out a share or a number of the rows at random, or what a splitter's last split does."""
    if isinstance(calibration, str) or not hasattr(calibration, "split"):
        return random_split(calibration, source.units, rng)
    *_, last = calibration.split(*_splitter_arguments(calibration, source))
    training, held_out = _masks(last, "calibration's split", len(source))
    used = training | held_out
    # A unit that the splitter parted follows its first row.
    _, first, codes = np.unique(source.units[used], return_index=True, return_inverse=True)
    held_out[used] = held_out[used][first][codes]
    if not held_out.any() or held_out[used].all():
        raise ValueError(
            f"calibration={calibration!r} puts rows of every group on both sides, so no whole "
            "group can be held out. Leave out groups if later rows will come from these same "
            "groups."
        )
    return Split(np.flatnonzero(used & ~held_out), np.flatnonzero(held_out))


def random_split(share: Any, units: Indices, rng: np.random.Generator) -> Split:
    """Hold out a share of the units, or enough of them for a number of rows."""
    units = numbered(units)
    sizes = np.bincount(units)
    order = rng.permutation(len(sizes))
    if isinstance(share, Integral) and not isinstance(share, bool) and int(share) > 0:
        count = int(sizes[order].cumsum().searchsorted(int(share))) + 1
    elif isinstance(share, Real) and 0 < float(share) < 1:
        count = ceil(round(float(share) * len(sizes), 6))
    else:
        raise ValueError(
            "calibration must be a share between 0 and 1, a number of rows, a splitter or 'oob'; "
            f"got {share!r}"
        )
    if count >= len(sizes):
        raise ValueError(f"calibration={share!r} leaves nothing to train on: {_counted(units)}")
    is_held = np.zeros(len(sizes), bool)
    is_held[order[:count]] = True
    return Split(np.flatnonzero(~is_held[units]), np.flatnonzero(is_held[units]))


def folds(cv: Any, source: Source, rng: np.random.Generator, *, of_all: bool = True) -> list[Split]:
    """Return splits that hold out each row once. Unless `of_all`, some rows may only train."""
    units = source.units
    if len(units) < 2:
        raise ValueError(f"folds need at least 2 rows, but n_samples={len(units)}")
    if isinstance(cv, Integral) or (isinstance(cv, str) and cv == "loo"):
        count = int(units.max()) + 1
        number = max(count, 2) if cv == "loo" else options.count(cv, "cv", 2)
        if number > count:
            raise ValueError(
                f"cv={cv!r} needs something to hold out in each fold, but {_counted(units)}"
            )
        return _of_codes(units if cv == "loo" else (rng.permutation(count) % number)[units], {})
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise ValueError(
            f"cv must be a number of folds, 'loo', a splitter or a list of splits; got {cv!r}"
        )
    codes, unused = np.full(len(units), -1), {}
    for fold, split in enumerate(check_cv(cv).split(*_splitter_arguments(cv, source))):
        training, held_out = _masks(split, f"cv's split {fold}", len(units))
        if len(again := np.flatnonzero(held_out & (codes >= 0))):
            raise ValueError(f"cv must hold out each row once, but holds out row {again[0]} twice")
        codes[held_out] = fold
        if len(neither := np.flatnonzero(~(training | held_out))):
            unused[fold] = neither
    if len(missed := np.flatnonzero(codes < 0)) and of_all:
        raise ValueError(f"cv must hold out each row once, but never holds out row {missed[0]}")
    # A unit that the splitter parted follows its first row.
    codes = codes[np.unique(units, return_index=True)[1]][units]
    if codes.min() == codes.max():
        raise ValueError(
            f"cv={cv!r} holds out no whole group. Give a number of folds or GroupKFold, or leave "
            "out groups if later rows will come from these same groups."
        )
    return _of_codes(codes, unused)


def with_every_class(split: Split, source: Source) -> Split:
    """Move to training a unit of each class that it lacks, since some models need them all."""
    if source.y.ndim > 1:
        return split
    classes = Labels.of_rows(source.y, "y", len(source))[1]
    training, held_out = split.training_rows(len(source)), split.held_out
    for lacking in np.setdiff1d(classes[held_out], classes[training]):
        units = source.units[held_out]
        moves = np.isin(units, units[classes[held_out] == lacking][:1])
        if not moves.all():
            training, held_out = np.union1d(training, held_out[moves]), held_out[~moves]
    return Split(training, held_out)


def _of_codes(codes: Indices, unused: dict[int, Indices]) -> list[Split]:
    return [
        Split(np.setdiff1d(np.flatnonzero(codes != fold), unused[fold]), held_out)
        if fold in unused
        else Split(None, held_out)
        for fold, held_out in enumerate(rows_of_each(codes + 1, 0)[1:])
        if len(held_out)
    ]


def takes_groups(splitter: Any) -> bool:
    """Say whether a splitter declares that it splits by group."""
    return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))


def _splitter_arguments(splitter: Any, source: Source) -> tuple[Any, ...]:
    X = source.X if hasattr(source.X, "shape") else np.empty((len(source), 0))
    # scikit-learn would warn that it ignores the groups, which are kept together here all the same.
    ignores_groups = type(splitter).__module__.startswith("sklearn.") and not takes_groups(splitter)
    return X, source.y, None if ignores_groups else source.group_codes


def _masks(split: Any, name: str, rows: int) -> tuple[Mask, Mask]:
    training, held_out = masks = np.zeros((2, rows), bool)
    try:
        for mask, positions in zip(masks, split, strict=True):
            mask[positions] = True
    except IndexError as error:
        raise ValueError(f"{name} does not fit {rows} rows: {error}") from None
    if not (training.any() and held_out.any()):
        raise ValueError(f"{name} has no rows to train on, or none to hold out")
    if len(leaked := np.flatnonzero(training & held_out)):
        raise ValueError(f"{name} both trains on row {leaked[0]} and holds it out")
    return training, held_out


def _counted(units: Indices) -> str:
    count = int(units.max()) + 1
    return f"n_samples={count}" if count == len(units) else f"the number of groups is {count}"
