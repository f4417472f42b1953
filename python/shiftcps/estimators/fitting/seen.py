"""Knowing the rows of `fit` when they come again, in any order, part or container."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._inputs.rows import Hashes, mixed
from ..._typing import Indices, Vector
from .source import Source

#: The role of a row that every model learnt from, and of one that `fit` never had. Any other
#: role says where the row was held out: its fold, or its place among the training rows.
TRAINED, NEW = -1, -2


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
class SeenRows:
    """One-way fingerprints of the rows and groups of `fit`, with the role that each had."""

    rows: _Roles
    groups: _Roles | None
    #: The share of rows that equal an independent one, as discrete rows do.
    coincidence: float

    @classmethod
    def of(cls, source: Source, roles: Indices, group_roles: Indices) -> SeenRows:
        """Record each row's role, and the role that it would give a new row of its group."""
        rows, coincidence = _Roles.of(source.keys, roles), 0.0
        if not np.diff(rows.keys).all():
            units = source.units[_stable_order(source.keys)]
            shared = rows.keys[1:][(np.diff(rows.keys) == 0) & (np.diff(units) != 0)]
            coincidence = float(np.isin(rows.keys, shared).mean())
        groups = None
        if source.groups is not None:
            strictest_first = group_roles.argsort(kind="stable")
            labels, first = np.unique(source.groups[strictest_first], return_index=True)
            groups = _Roles.of(_hidden(labels), group_roles[strictest_first[first]])
        return cls(rows, groups, coincidence)

    def without_places(self) -> SeenRows:
        """Forget where rows were held out, for when what was stored there is dropped."""
        roles = np.where(self.rows.roles == NEW, NEW, TRAINED).astype(np.int32)
        return replace(self, rows=self.rows._replace(roles=roles))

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
        if self.groups is not None and source.groups is not None:
            roles = np.where(roles == NEW, self.groups.find(_hidden(source.groups))[0], roles)
        return roles
