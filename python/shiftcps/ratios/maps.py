"""Functions of one cell, and sums over many: the pieces that a ratio is made of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from .._inputs.rows import dense, is_sparse
from .._io import Part
from .._typing import Array, Indices, Mask


class Map(NamedTuple):
    """A function of one column, with `values` at increasing `knots` and `missing` at NaN.

    A curve is linear between its knots and level beyond them. A lookup (`exact`) gives `other`
    for whatever is not a knot, and may have none.
    """

    column: int
    knots: Array
    values: Array
    missing: float = 0.0
    exact: bool = False
    other: float = 0.0

    def __call__(self, cells: Array) -> Array:
        """Map the cells of its column."""
        if self.exact:
            at = self.knots.searchsorted(cells)
            listed = np.append(self.knots, np.nan)[at] == cells
            mapped = np.where(listed, np.append(self.values, 0.0)[at], self.other)
        else:
            mapped = np.interp(cells, self.knots, self.values)
        mapped[np.isnan(cells)] = self.missing
        return np.asarray(mapped)


@dataclass(frozen=True, eq=False)
class Maps:
    """Several `Map`s, end to end. Map k has the knots and values at ``starts[k]:starts[k + 1]``."""

    columns: Indices
    starts: Indices
    knots: Array
    values: Array
    missing: Array
    exact: Mask
    other: Array

    @classmethod
    def of(cls, maps: Sequence[Map]) -> Maps:
        """Pack some maps."""
        return cls(
            np.array([each.column for each in maps], np.int64),
            np.cumsum([0, *(len(each.knots) for each in maps)], dtype=np.int64),
            np.concatenate([np.empty(0), *(each.knots for each in maps)]),
            np.concatenate([np.empty(0), *(each.values for each in maps)]),
            np.array([each.missing for each in maps], float),
            np.array([each.exact for each in maps], bool),
            np.array([each.other for each in maps], float),
        )

    def __call__(self, cells: Any, projected: Array | None = None) -> Array:
        """Return the (maps, m) values. Column ``-1 - q`` is row q of `projected`."""
        own = self.columns >= 0
        inputs = np.empty((len(own), cells.shape[0]))
        inputs[own] = dense(cells[:, self.columns[own]]).T
        if projected is not None:
            inputs[~own] = projected[-1 - self.columns[~own]]
        for row, each in zip(inputs, self, strict=True):
            row[:] = each(row)
        return inputs

    def __iter__(self) -> Iterator[Map]:
        for k, column in enumerate(self.columns):
            part = slice(*self.starts[k : k + 2])
            rules = self.missing[k], self.exact[k], self.other[k]
            yield Map(column, self.knots[part], self.values[part], *rules)

    def to_part(self) -> Part:
        """Describe the maps for a file."""
        return Part("maps", **vars(self))

    @classmethod
    def from_part(cls, part: Part) -> Maps:
        """Check and rebuild what `to_part` gave."""
        part.expect("maps")
        types = {"columns": np.int64, "starts": np.int64, "exact": np.bool_}
        maps = cls(*(part.array(f.name, types.get(f.name, np.float64)) for f in fields(cls)))
        sizes = np.diff(maps.starts)
        require(
            part, len({*map(len, (sizes, maps.columns, maps.missing, maps.exact, maps.other))}) == 1
        )
        require(
            part,
            maps.starts[:1].tolist() == [0]
            and maps.starts[-1] == len(maps.knots) == len(maps.values),
            (maps.starts >= 0).all() and (sizes >= ~maps.exact).all(),
            np.isfinite(np.concatenate([maps.knots, maps.values, maps.missing, maps.other])),
            np.isin(np.flatnonzero(maps.knots[1:] <= maps.knots[:-1]) + 1, maps.starts),
        )
        return maps


@dataclass(frozen=True, eq=False)
class Projection:
    """Weighted sums of many columns: ``weights @ (clip(cell, low, high) - centre)``.

    `weights` is (sums, columns). A missing cell adds nothing.
    """

    columns: Indices
    low: Array
    high: Array
    centre: Array
    weights: Array

    @classmethod
    def none(cls) -> Projection:
        """Return the projection with no sums."""
        return cls(np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0), np.empty((0, 0)))

    def __call__(self, cells: Any) -> Array:
        """Return the (sums, m) values."""
        if not self.weights.size:
            return np.zeros((len(self.weights), cells.shape[0]))
        if not is_sparse(cells):
            # Unlike a matrix product, this adds in one order whatever the batch.
            return np.asarray(np.einsum("qd,md->qm", self.weights, self.centred(cells)))
        at_zero = self._centred(np.zeros(len(self.low)), slice(None))
        return np.asarray((self.centred(cells) @ self.weights.T + self.weights @ at_zero).T)

    def centred(self, cells: Any) -> Any:
        """Return the (m, columns) terms. Sparse ones are measured from that of a zero cell."""
        if not is_sparse(cells):
            return self._centred(cells.take(self.columns, axis=1), slice(None))
        part = cells[:, self.columns]
        part.data = self._centred(part.data, part.indices)
        part.data -= self._centred(np.zeros(part.nnz), part.indices)
        return part

    def to_part(self) -> Part:
        """Describe the projection for a file."""
        return Part("projection", **vars(self))

    @classmethod
    def from_part(cls, part: Part) -> Projection:
        """Check and rebuild what `to_part` gave."""
        part.expect("projection")
        columns, weights = part.array("columns", np.int64), part.array("weights", np.float64, 2)
        low, high, centre = (part.array(name, np.float64) for name in ("low", "high", "centre"))
        require(part, len(columns) == len(low) == len(high) == len(centre) == weights.shape[1])
        finite = np.isfinite(np.concatenate([low, high, centre, weights.ravel()]))
        require(part, columns >= 0, low <= high, finite, weights.size or not len(weights))
        return cls(columns, low, high, centre, weights)

    def _centred(self, copy: Array, at: Any) -> Array:
        copy.clip(self.low[at], self.high[at], out=copy)
        copy -= self.centre[at]
        copy[np.isnan(copy)] = 0
        return copy


def require(part: Part, *conditions: Any) -> None:
    """Refuse a part of a file unless every condition holds throughout."""
    if not all(map(np.all, conditions)):
        raise ValueError(f"the arrays of its {part.kind} do not fit together")
