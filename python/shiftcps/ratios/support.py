"""Where the source has rows, one column at a time.

A smooth model gives a row outside them a ratio that is merely large, or not even that. The true
one is infinite, or at least as large as counting shows, so this sets a floor under the model.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs.rows import is_sparse
from .._io import Part
from .._trees import CellFunction
from .._typing import Array, Indices
from .maps import Maps, require

#: Finite, yet so large that the row takes all the mass beside any calibration set.
UNSUPPORTED = 1e12


@dataclass(frozen=True, eq=False)
class Support(CellFunction):
    """Fences on numbers, and lookups of categories. A row's floor is the largest of any.

    Fence k gives ``floor[k]`` where the cell of ``columns[k]`` is below ``low[k]`` or above
    ``high[k]``, and ``missing[k]`` where it is NaN. A column may have several fences.
    """

    columns: Indices
    low: Array
    high: Array
    floor: Array
    missing: Array
    levels: Maps

    def __call__(self, cells: Any) -> Array:
        """Return each row's least ratio: zero inside the support, `UNSUPPORTED` far outside."""
        return self.evaluate(cells)[:, 0]

    def in_numpy(self, cells: Any, *extras: Array) -> Array:
        """Return the (m, 1) floors: the twin of ``src/functions/support.rs``."""
        least = self.levels(cells).max(axis=0, initial=0.0)
        part = cells[:, self.columns]
        if not is_sparse(part):
            floors = self._floors(part, slice(None))
            return np.asarray(np.maximum(least, floors.max(axis=1, initial=0.0)))[:, None]
        stored = part.tocoo()
        np.maximum.at(least, stored.row, self._floors(stored.data, stored.col))
        refuses_zero = (self.low > 0) | (self.high < 0)
        for floor in np.unique(self.floor[refuses_zero]):
            fences = refuses_zero & (self.floor == floor)
            filled = np.bincount(stored.row, fences[stored.col], len(least))
            least = np.maximum(least, floor * (filled < fences.sum()))
        return np.asarray(least)[:, None]

    def within(self, columns: Sequence[int] | Indices) -> Support:
        """Keep only the limits on these columns."""
        kept = np.isin(self.columns, columns)
        low, high, floor, missing = (
            a[kept] for a in (self.low, self.high, self.floor, self.missing)
        )
        levels = Maps.of([each for each in self.levels if each.column in columns])
        return Support(self.columns[kept], low, high, floor, missing, levels)

    def to_part(self) -> Part:
        """Describe the support for a file."""
        return Part("support", **{**self.__getstate__(), "levels": self.levels.to_part()})

    @classmethod
    def from_part(cls, part: Part) -> Support:
        """Check and rebuild what `to_part` gave."""
        part.expect("support")
        columns, levels = part.array("columns", np.int64), Maps.from_part(part.get("levels", Part))
        arrays = [part.array(name, np.float64) for name in ("low", "high", "floor", "missing")]
        low, high, floor, missing = arrays
        require(part, {*map(len, arrays)} == {len(columns)}, columns >= 0, levels.columns >= 0)
        require(part, low <= high, np.isfinite([floor, missing]), floor >= 0, missing >= 0)
        return cls(columns, low, high, floor, missing, levels)

    def _floors(self, cells: Array, at: Any) -> Array:
        outside = (cells < self.low[at]) | (cells > self.high[at])
        return np.asarray(np.where(np.isnan(cells), self.missing[at], outside * self.floor[at]))
