"""Knowing the rows of `fit` when they come again, in any order, part or container."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._inputs.rows import Hashes, dense, is_sparse, mixed, row_hashes
from ..._typing import Array, Indices, Vector
from .copies import with_labels
from .source import Source

#: The role of a row that every model learnt from, and of one that `fit` never had. Any other
#: role says where the row was held out: its fold, or its place among the training rows.
TRAINED, NEW = -1, -2
#: The share of new rows that may share a coarse fingerprint by chance.
_CHANCE_MATCHES = 0.02


def _stable_order(keys: Hashes) -> Indices:
    """Sort stably, by the much quicker unstable sort where no two keys are equal."""
    order = keys.argsort()
    return order if np.diff(keys[order]).all() else keys.argsort(kind="stable")


def _hidden(groups: Hashes) -> Hashes:
    """Scramble groups' numbers, and drop some bits so that it cannot be undone."""
    return mixed(~groups) >> np.uint64(8)


class _Roles(NamedTuple):
    """Sorted fingerprints, each with its role."""

    keys: Hashes
    roles: Vector

    @classmethod
    def of(cls, keys: Hashes, roles: Indices) -> _Roles:
        order = _stable_order(keys)
        return cls(keys[order], roles[order].astype(np.int32))

    def without_places(self) -> _Roles:
        return self._replace(roles=np.where(self.roles == NEW, NEW, TRAINED).astype(np.int32))

    def find(self, keys: Hashes) -> tuple[Indices, Indices]:
        """Pair the r-th row that has a key with the r-th that had it, or else with the last.

        Return the roles, and how many rows with that key remained to pair with.
        """
        order, back = _stable_order(keys), np.empty(len(keys), np.int64)
        ordered, back[order] = keys[order], np.arange(len(keys))
        start, stop = (self.keys.searchsorted(ordered, side) for side in ("left", "right"))
        at = start + np.arange(len(keys)) - ordered.searchsorted(ordered)
        roles = np.where(stop > start, self.roles[np.minimum(at, stop - 1)], NEW)
        return roles[back].astype(np.int64), (stop - at)[back]


@dataclass(frozen=True)
class _Grid:
    """Fingerprints on a coarse grid, which know a row after rounding or a corrected label."""

    #: The width of a cell in each column, and in each label's; zero where values count as they are.
    steps: Array
    label_steps: Array | None

    @classmethod
    def of(cls, source: Source, cells: Array, has_labels: bool) -> _Grid:
        """Choose cells so small that a new row seldom shares one with any of these."""
        matrix = np.hstack(
            [cells[:: (every := 1 + len(source) // 500)], source.label_cells[::every]]
        )
        ordered = np.sort(np.nan_to_num(matrix).clip(-1e150, 1e150).T, axis=1)
        is_measured = (np.rint(ordered) != ordered).any(axis=1) & (
            np.count_nonzero(np.diff(ordered), axis=1) > 20
        )
        width = cells.shape[1]
        count = int(is_measured[: None if has_labels else width].sum()) or 1
        spread = ordered[:, -1 - ordered.shape[1] // 10] - ordered[:, ordered.shape[1] // 10]
        steps = is_measured * spread * min((1e-3 / len(source)) ** (1 / count), 0.02)
        return cls(steps[:width], steps[width:] if has_labels else None)

    def keys(self, source: Source, cells: Array) -> Hashes:
        """Return each row's fingerprint."""
        keys = row_hashes(_snapped(cells, self.steps))
        if self.label_steps is None:
            return keys
        return with_labels(keys, _snapped(source.label_cells, self.label_steps))


@np.errstate(over="ignore")
def _snapped(cells: Array, steps: Array) -> Array:
    snapped = cells / np.where(steps > 0, steps, 1.0)
    return np.asarray(np.rint(snapped, out=snapped, where=steps > 0))


def _loosely(source: Source, roles: Indices) -> tuple[_Grid, _Roles] | None:
    """Fingerprint the inputs on a grid, with the labels if need be, if that tells rows apart."""
    if is_sparse(cells := source.schema.read(source.X)):
        return None
    for has_labels in (False, True):
        grid = _Grid.of(source, cells, has_labels)
        rows = _Roles.of(keys := grid.keys(source, cells), roles)
        if _coincidence(rows, keys, source) < _CHANCE_MATCHES / 4:
            return grid, rows
    return None


def _coincidence(rows: _Roles, keys: Hashes, source: Source) -> float:
    """Return the share of rows whose key is also that of an independent one."""
    if (gaps := np.diff(rows.keys)).all():
        return 0.0
    units = source.units[_stable_order(keys)]
    is_shared = np.append(False, (gaps == 0) & (np.diff(units) != 0))
    runs = np.append(0, (gaps != 0).cumsum())
    return float((np.bincount(runs, is_shared) > 0)[runs].mean())


@dataclass(frozen=True)
class SeenRows:
    """One-way fingerprints of the rows and groups of `fit`, with the role that each had."""

    rows: _Roles
    groups: _Roles | None
    #: The share of rows that equal an independent one, as discrete rows do.
    coincidence: float
    loose: tuple[_Grid, _Roles] | None

    @classmethod
    def of(cls, source: Source, roles: Indices, group_roles: Indices) -> SeenRows:
        """Record each row's role, and the role that it would give a new row of its group."""
        rows = _Roles.of(source.keys, roles)
        groups = None
        if source.groups is not None:
            strictest_first = group_roles.argsort(kind="stable")
            labels, first = np.unique(source.groups[strictest_first], return_index=True)
            groups = _Roles.of(_hidden(labels), group_roles[strictest_first[first]])
        return cls(rows, groups, _coincidence(rows, source.keys, source), _loosely(source, roles))

    def without_places(self) -> SeenRows:
        """Forget where rows were held out, for when what was stored there is dropped."""
        loose = self.loose and (self.loose[0], self.loose[1].without_places())
        return replace(self, rows=self.rows.without_places(), loose=loose)

    def roles(self, source: Source) -> Indices:
        """Return the role that each of these rows had in `fit`, or its group had, or `NEW`."""
        roles, remaining = self.rows.find(source.keys)
        if chance := self.coincidence:
            # Equal rows prove nothing here, unless they are too many or make up the whole table.
            size = len(self.rows.keys)
            noise = np.sqrt(chance * (1 - chance) * (1 / size + 1 / len(source)))
            too_many = np.mean(roles != NEW) > chance + 4 * noise + 1 / size
            is_reused = too_many or np.count_nonzero(remaining > 0) >= 0.98 * size
            roles = np.where((remaining > 0) & is_reused, roles, NEW)
        if self.loose is not None and (is_new := roles == NEW).any():
            grid, rows = self.loose
            near, unpaired = rows.find(grid.keys(source, dense(source.schema.read(source.X))))
            if np.count_nonzero(unpaired[is_new] > 0) > 2 + _CHANCE_MATCHES * is_new.sum():
                roles = np.where(is_new, near, roles)
        if self.groups is not None and source.groups is not None:
            roles = np.where(roles == NEW, self.groups.find(_hidden(source.groups))[0], roles)
        return roles
