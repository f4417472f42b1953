"""Which bin a served row falls in: the twin of ``src/model/bins.rs``."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .._io import Part
from .._typing import Array, Indices, Vector
from ..ratios.maps import require


@dataclass(frozen=True, eq=False)
class Bins:
    """A row's label is its place among `edges`, or that of its `columns` among the `cells`."""

    #: "prediction", "difficulty", "columns", or "given" if the caller names the bin.
    source: str
    edges: Array = field(default_factory=lambda: np.empty(0))
    #: Without sigmas, the difficulty is the distance between these two sorted outputs.
    first: int = 0
    last: int = 0
    columns: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    cells: Array = field(default_factory=lambda: np.empty((0, 0)))

    def of_numbers(self, centres: Array, spreads: Array) -> Indices:
        """Label rows by their predictions or their difficulties."""
        return self.edges.searchsorted(centres if self.source == "prediction" else spreads)

    def of_cells(self, cells: Array) -> Indices:
        """Label rows by their cells in `columns`, with -1 for a bin that calibration never saw."""
        known, asked = row_keys(self.cells), row_keys(cells)
        order = known.argsort()
        found = order.take(known.searchsorted(asked, sorter=order), mode="clip")
        return np.where(known[found] == asked, found, -1)

    def to_part(self) -> Part:
        """Describe the bins for a file."""
        return Part("bins", **vars(self))

    @classmethod
    def from_part(cls, part: Part) -> Self:
        """Check and rebuild what `to_part` gave."""
        source, edges = part.get("source", str), part.array("edges", float)
        columns, cells = part.array("columns", np.int64), part.array("cells", float, 2)
        require(part, source in ("prediction", "difficulty", "columns", "given"), columns >= 0)
        require(part, edges[1:] >= edges[:-1], cells.shape[1] == len(columns))
        require(part, cells.size or source != "columns")
        first, last = part.get("first", int), part.get("last", int)
        require(part, 0 <= first <= last)
        return cls(source, edges, first, last, columns, cells)


def row_keys(cells: Array) -> Vector:
    """Return each row as one value, which is the same for equal cells and for missing ones."""
    plain = np.ascontiguousarray(np.where(np.isnan(cells), np.nan, cells + 0.0))
    return plain.view(f"V{8 * plain.shape[1]}")[:, 0]
