"""Answers as a table, in the library and with the index of the rows that were asked about."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._inputs import floats
from .._typing import Array, Indices

_INDEXED = "pandas", "modin", "cudf"
_LIBRARIES = *_INDEXED, "polars", "pyarrow"


class Origin(NamedTuple):
    """Where a distribution's rows came from. Without a library, they were an array."""

    library: str | None = None
    row_index: Any = None

    @classmethod
    def of(cls, X: Any, rows: int) -> Self:
        """Note a table's library and index, without importing anything."""
        homes = (each.__module__.partition(".")[0] for each in type(X).__mro__)
        library = next((home for home in homes if home in _LIBRARIES), None)
        index = getattr(X, "index", None) if library in _INDEXED else None
        if index is not None and len(index) != rows:
            raise floats.length_error("X", len(index), rows)
        return cls(library, index)

    def take(self, rows: Indices) -> Self:
        """Select rows by position."""
        return self if self.row_index is None else self._replace(row_index=self.row_index[rows])

    def frame(self, columns: dict[str, Array], rows: int) -> Any:
        """Return a frame of the columns, or a structured array."""
        if self.library is None:
            table = np.empty(rows, [(name, np.float64) for name in columns])
            for name, column in columns.items():
                table[name] = column
            return table
        import narwhals as nw

        backend = nw.Implementation.from_string(self.library)
        frame = nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]
        if self.row_index is not None:
            frame.index = self.row_index
        return frame
