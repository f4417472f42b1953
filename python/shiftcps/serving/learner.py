"""A wrapped model as plain arrays over cells: the twin of ``src/functions/learner.rs``."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._inputs.rows import dense, is_sparse
from .._io import Part
from .._trees import CellFunction, Trees
from .._typing import Array, Indices, Mask
from ..ratios.maps import require

LINKS = ("identity", "exp", "expm1", "softmax")
#: How far outside its reins, as a share of their width, a cell does no harm.
_SLACK = 0.1
#: Cells of a sparse matrix that are made dense at a time.
_DENSE_CELLS = 1 << 20


class Lookup(NamedTuple):
    """What a column adds to the outputs, by category. NaN says that the model has no answer."""

    column: int
    #: The known categories, increasing.
    cells: Array
    #: A row for each of them, one for any other, and one for a missing cell.
    values: Array


class Grove(NamedTuple):
    """Trees whose sums are added to the outputs from `first` on."""

    first: int
    trees: Trees


@dataclass(frozen=True, eq=False)
class Learner(CellFunction):
    """Outputs are ``link((intercept + linear terms + lookups + groves) / divisor)``.

    Linear term i is ``(cell - centres[i]) * weights[i]``, with `fills` for missing cells.
    """

    intercept: Array
    columns: Indices
    centres: Array
    fills: Array
    weights: Array
    lookups: tuple[Lookup, ...] = ()
    groves: tuple[Grove, ...] = ()
    divisor: float = 1.0
    link: str = "identity"

    @np.errstate(all="ignore")
    def in_numpy(self, cells: Any, *extras: Array) -> Array:
        """Return the (m, k) outputs, which are not finite where the model has no answer."""
        if is_sparse(cells):
            step = 1 + _DENSE_CELLS // cells.shape[1]
            starts = range(0, max(cells.shape[0], 1), step)
            return np.vstack([self.evaluate(dense(cells[at : at + step])) for at in starts])
        sums = np.tile(self.intercept, (len(cells), 1))
        terms = zip(self.columns, self.centres, self.fills, self.weights, strict=True)
        for column, centre, fill, weights in terms:
            own = cells[:, column, None]
            sums += (np.where(np.isnan(own), fill, own) - centre) * weights
        for lookup in self.lookups:
            sums += lookup.values[lookup_rows(lookup.cells, cells[:, lookup.column])]
        for first, trees in self.groves:
            sums[:, first : first + trees.values.shape[1]] += trees.sums(cells)
        sums /= self.divisor
        if self.link == "softmax":
            sums = np.exp(sums - sums.max(axis=1, keepdims=True))
            return np.asarray(sums / sums.cumsum(axis=1)[:, -1:])
        return sums if self.link == "identity" else np.asarray(getattr(np, self.link)(sums))

    def to_part(self) -> Part:
        """Describe the model for a file."""
        lookups = [Part("lookup", **lookup._asdict()) for lookup in self.lookups]
        groves = [Part("grove", first=first, trees=trees.to_part()) for first, trees in self.groves]
        return Part("learner", **self.__getstate__() | {"lookups": lookups, "groves": groves})

    @classmethod
    def from_part(cls, part: Part) -> Self:
        """Check and rebuild what `to_part` gave. The caller checks `used_columns`."""
        part.expect("learner")
        model = cls(
            part.array("intercept", float),
            part.array("columns", np.int64),
            part.array("centres", float),
            part.array("fills", float),
            part.array("weights", float, 2),
            tuple(
                Lookup(p.get("column", int), p.array("cells", float), p.array("values", float, 2))
                for p in part.each("lookups", Part)
            ),
            tuple(
                Grove(p.get("first", int), Trees.from_part(p.get("trees", Part)))
                for p in part.each("groves", Part)
            ),
            part.get("divisor", float),
            part.get("link", str),
        )
        if not model._is_consistent():
            raise ValueError("the parts of its model do not match each other")
        return model

    def used_columns(self) -> list[int]:
        """Return the columns that the model reads."""
        split = [column for _, trees in self.groves for column in trees.columns.tolist()]
        return [*self.columns.tolist(), *(lookup.column for lookup in self.lookups), *split]

    def _is_consistent(self) -> bool:
        outputs, terms = len(self.intercept), len(self.columns)
        return (
            outputs > 0
            and self.link in LINKS
            and self.weights.shape == (terms, outputs)
            and len(self.centres) == len(self.fills) == terms
            and all(column >= 0 for column in self.used_columns())
            and all(0 <= first <= outputs - t.values.shape[1] for first, t in self.groves)
            and all(
                values.shape == (len(cells) + 2, outputs) and (cells[1:] > cells[:-1]).all()
                for _, cells, values in self.lookups
            )
        )


@dataclass(frozen=True, eq=False)
class Reins:
    """The ranges that some columns are clipped to before the wrapped model reads them."""

    columns: Indices
    low: Array
    high: Array

    def __call__(self, cells: Any) -> Array:
        """Return a dense, clipped copy."""
        clipped = np.array(dense(cells))
        clipped[:, self.columns] = clipped[:, self.columns].clip(self.low, self.high)
        return clipped

    def far(self, cells: Any) -> Mask:
        """Tell the rows on which a model without these reins may have run away."""
        own = dense(cells[:, self.columns])
        excess = np.abs(own - own.clip(self.low, self.high))
        return np.asarray((excess > _SLACK * (self.high - self.low)).any(axis=1))

    def to_part(self) -> Part:
        """Describe the ranges for a file."""
        return Part("reins", **vars(self))

    @classmethod
    def from_part(cls, part: Part) -> Self:
        """Check and rebuild what `to_part` gave."""
        columns = part.array("columns", np.int64)
        low, high = part.array("low", float), part.array("high", float)
        require(part, len(columns) == len(low) == len(high), columns >= 0)
        require(part, low <= high)
        return cls(columns, low, high)


def lookup_rows(known: Array, cells: Array) -> Indices:
    """Return each cell's position in `known`; its length if unknown, and one more if missing."""
    at = known.searchsorted(cells)
    found = np.where(np.append(known, np.nan)[at] == cells, at, len(known))
    return np.asarray(found + np.isnan(cells))
