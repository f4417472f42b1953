"""The source and target rows that a ratio trains on, and how much evidence they are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._engine.caching import cached_property
from ..._inputs import floats
from ..._inputs.labels import Labels
from ..._inputs.rows import Hashes, dense, row_hashes, take_rows
from ..._typing import Array, Indices, Mask

MIN_ROWS = 10
#: Infinities become the most extreme values that still sum without overflow.
LARGEST = 1e301
#: Smaller values are zero, since the slope of a curve between them would overflow.
_SMALLEST = 1e-290
_COMMON_COPIES = 8
_DOMINANT_SHARE = 0.1


class CannotLearnError(ValueError):
    """The rows are too few, or of a kind that the model cannot compare."""


class Rows(NamedTuple):
    """One population's rows, groups and survey weights, as the user gave them."""

    X: Any
    groups: Any = None
    weights: Any = None


class Sample(NamedTuple):
    """The rows that have any weight, with their cells and, if they are known, groups' codes."""

    X: Any
    cells: Any
    weights: Array
    groups: Indices | None
    #: The positions of the rows to train on.
    rows: Indices

    @classmethod
    def of(cls, given: Rows, cells: Any, is_target: bool) -> Sample:
        """Check a user's groups and survey weights."""
        names = ("target_groups", "target_weight") if is_target else ("groups", "source_weight")
        X, size = given.X, cells.shape[0]
        groups = group_codes(given.groups, names[0], size)
        weights = 1.0 if given.weights is None else given.weights
        weights = floats.vector(weights, names[1], floats.RATIO, rows=size)
        if not weights.all():
            if not len(at := np.flatnonzero(weights)):
                raise ValueError(f"{names[1]} is zero for every row")
            X, cells, weights = take_rows(X, at), cells[at], weights[at]
            groups = None if groups is None else numbered(groups[at])
        weights = weights / weights.max(initial=0) * group_shares(groups)
        return cls(X, cells, weights, groups, np.arange(len(weights)))

    def at_most(self, count: int, name: str, rng: np.random.Generator) -> Sample:
        """Train on a random `count` of the rows, if there are more."""
        if (size := len(self.weights)) < MIN_ROWS:
            raise CannotLearnError(
                f"{name} has too few rows to learn a likelihood ratio: n_samples={size}. It needs "
                f"at least {MIN_ROWS}, and a few hundred to do it well."
            )
        return (
            self if size <= count else self._replace(rows=np.sort(rng.choice(size, count, False)))
        )

    def thinned(self, count: int) -> Sample:
        """Keep about `count` of the training rows, evenly spaced."""
        return self._replace(rows=self.rows[:: 1 + len(self.rows) // count])

    def chosen(self, values: Any) -> Any:
        """Select the training rows' entries, from one for each row."""
        return (
            values if values is None or len(self.rows) == len(self.weights) else values[self.rows]
        )


def group_codes(groups: Any, name: str, rows: int) -> Indices | None:
    """Number the groups of some rows."""
    return None if groups is None else Labels.of_rows(groups, name, rows)[1].astype(np.int64)


def group_shares(codes: Indices | None) -> Array | float:
    """Return each row's share of its group, so that a group counts once."""
    return 1.0 if codes is None else np.asarray(1 / np.bincount(codes)[codes])


def hashed(cells: Any, columns: Indices) -> Hashes:
    """Hash some columns of each row."""
    return row_hashes(cells if len(columns) == cells.shape[1] else cells[:, columns])


def numbered(values: Any) -> Indices:
    """Number distinct values by first appearance, which no hash or rounding changes."""
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.asarray(first.argsort().argsort()[codes])


def pair_codes(first: Indices, second: Indices) -> tuple[Indices, Indices]:
    """Number the distinct pairs of two codes. Return each pair's first code and each row's pair."""
    base = int(second.max(initial=0)) + 1
    pairs, codes = np.unique(first * base + second, return_inverse=True)
    return pairs // base, codes


@dataclass(frozen=True)
class Pooled:
    """Some rows of the source, then some of the target.

    Rows in one cluster (a group, or copies of a row) are not independent. They share a fold, and
    count for less as evidence.
    """

    source: Sample
    target: Sample
    is_target: Mask
    weights: Array
    clusters: Indices
    #: The rows whose value is a point mass, such as a level of a lone categorical column.
    is_atom: Mask

    @classmethod
    def of(cls, source: Sample, target: Sample, columns: Indices) -> Pooled:
        """Pool the training rows. Those that are equal in `columns` are copies."""
        samples = source, target
        is_target = np.repeat([False, True], [len(each.rows) for each in samples])
        weights = [each.chosen(each.weights) for each in samples]
        hashes = np.concatenate([hashed(each.chosen(each.cells), columns) for each in samples])
        clusters, is_atom = _copies(numbered(hashes), is_target)
        for side, each in enumerate(samples):
            # A lone site is the whole population, and not one draw from it.
            if each.groups is not None and each.groups.any():
                clusters[is_target == side] = clusters.max() + 1 + each.chosen(each.groups)
        scaled = np.concatenate([each / each.mean() for each in weights])
        return cls(source, target, is_target, scaled, numbered(clusters), is_atom)

    @property
    def samples(self) -> tuple[Sample, Sample]:
        """The source and the target."""
        return self.source, self.target

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def sides(self) -> tuple[slice, slice]:
        """The source's rows, and the target's."""
        return slice(len(self.source.rows)), slice(len(self.source.rows), None)

    @property
    def has_safe_folds(self) -> bool:
        """False if only one side's groups are known, so that folds would split the other's."""
        return (self.source.groups is None) == (self.target.groups is None)

    @cached_property
    def prior(self) -> float:
        """The log odds of the target that come from the sample sizes alone."""
        return float(np.log(len(self.target.rows) / len(self.source.rows)))

    @cached_property
    def masses(self) -> Array:
        """Each row's share of its sample, negative in the source, so that sums are gaps."""
        sizes = np.where(self.is_target, len(self.target.rows), -len(self.source.rows))
        return np.asarray(self.weights / sizes)

    @cached_property
    def redundancy(self) -> float:
        """The design effect on a quantity that is the same throughout each cluster."""
        weights = self.weights
        return float(self._combined(lambda at: self._squares(at, weights[at]) / weights[at].sum()))

    def columns(self, columns: Indices) -> Array:
        """Return the (columns, rows) cells."""
        cells = np.hstack([dense(s.cells[np.ix_(s.rows, columns)]).T for s in self.samples])
        if (tiny := (np.abs(cells) < _SMALLEST) & (cells != 0)).any():
            cells[tiny] = 0
            if (lost := tiny.any(axis=1) & ~np.nan_to_num(cells).any(axis=1)).any():
                raise CannotLearnError(
                    f"Column {columns[lost][0]} is all under 1e-290: rescale it."
                )
        return np.ascontiguousarray(cells.clip(-LARGEST, LARGEST, out=cells))

    def folds(self, count: int, rng: np.random.Generator) -> Indices:
        """Deal the clusters out at random, evenly within each sample."""
        in_target = np.bincount(self.clusters, self.is_target) > 0
        order = np.argsort(in_target + rng.random(len(in_target)))
        return np.asarray(order.argsort()[self.clusters] % count)

    def design_effects(self, terms: Array, rows: Indices | None = None) -> Array:
        """Return how far clusters and weights inflate the variance of each term's gap.

        `terms` is (terms, rows), for all the rows or for some, which are in order.
        """
        if self.redundancy < 1.02:
            return np.ones(len(terms))
        at = np.arange(len(self)) if rows is None else rows

        def effect(side: slice) -> Array:
            inside = self.is_target[at] == (side.start is not None)
            part, weights = terms[:, inside], self.weights[at[inside]]
            part = part - (part @ weights / weights.sum())[:, None]
            between = self._squares(at[inside], part * weights)
            return np.asarray(between / (part**2 @ weights + 1e-12))

        return self._combined(effect)

    def _squares(self, rows: Any, values: Array) -> Array:
        """Sum the squares of the clusters' totals."""
        order = np.argsort(self.clusters[rows], kind="stable")
        starts = np.flatnonzero(np.diff(self.clusters[rows][order], prepend=-1))
        return np.asarray((np.add.reduceat(values[..., order], starts, axis=-1) ** 2).sum(axis=-1))

    def _combined(self, effect: Callable[[slice], Array]) -> Array:
        source, target = (np.maximum(effect(side), 1.0) for side in self.sides)
        if not self.has_safe_folds:  # The side without groups is taken to be clustered alike.
            return np.asarray(np.maximum(source, target))
        share = self.is_target.mean()
        return np.asarray(share * source + (1 - share) * target)


def _copies(values: Indices, is_target: Mask) -> tuple[Indices, Mask]:
    """Cluster the copies that resampling or a join made, but not the draws of a point mass."""
    copies = np.bincount(values)
    in_target = np.bincount(values, is_target)
    shares = np.array([(copies - in_target) / (~is_target).sum(), in_target / is_target.sum()])
    shared = shares.all(axis=0)
    is_discrete = shares[:, shared].sum(axis=1).min() > 0.25
    is_atom = (copies >= _COMMON_COPIES) & (
        shared | is_discrete | (shares.max(axis=0) >= _DOMINANT_SHARE)
    )
    alone = is_discrete | is_atom[values]
    return np.where(alone, len(copies) + np.arange(len(values)), values), is_atom[values]
