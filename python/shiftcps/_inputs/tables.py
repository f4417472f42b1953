"""Reads whatever holds the rows into cells: one float64 matrix, with a column for each of theirs.

A missing value is NaN, a time is its seconds since 1970, and a category is the hash of its text.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from .._engine.caching import cached_property
from .._typing import Array, Indices, Vector
from .columns import Column, Kind, categorical, cells_of, column_of, describe, kind_of, text_of
from .columns import category_code as category_code
from .rows import SeveralInputs, as_frame, collected, dense, has_parts, is_sparse


@dataclass(frozen=True)
class Schema:
    """The source's columns: their names, if they have any, and their kinds."""

    names: tuple[Hashable, ...] | None
    kinds: tuple[Kind, ...]
    #: For several inputs, their keys in a mapping or their positions in a list.
    inputs: tuple[Hashable, ...] | None = None

    @classmethod
    def of(
        cls, X: Any, other: Any = None, arguments: tuple[str, str] = ("X", "X_target")
    ) -> Schema:
        """Take the columns from `X`. Rows in `other` must have them, and settle doubtful kinds."""
        inputs = None
        if has_parts(X):
            inputs = tuple(X if isinstance(X, Mapping) else range(len(X)))
        table = _open(X, arguments[0])
        names = _fields(X) if _is_matrix(table) else tuple(table.columns)
        plain = cls(names, ("number",) * table.shape[1], inputs)
        second = None if other is None else plain._open_alike(other, arguments[1])
        if _is_numeric(table):
            return plain
        kinds = (
            kind_of(_column(table, at), None if second is None else _column(second, at))
            for at in range(plain.width)
        )
        return cls(names, tuple(kinds), inputs)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.kinds)

    def name(self, column: int) -> str:
        """Return a column's name, which is x0, x1, ... for an array."""
        return f"x{column}" if self.names is None else str(self.names[column])

    def align(self, X: Any, argument: str = "X") -> Any:
        """Return `X` in its own container, with named columns or inputs in the source's order."""
        if self.inputs is not None:
            if isinstance(X, Mapping):
                check_names(tuple(X), self.inputs, argument)
                return {name: X[name] for name in self.inputs}
            if not isinstance(X, list | tuple) or self.inputs != tuple(range(len(X))):
                raise ValueError(f"{argument} must have the source's inputs, {list(self.inputs)}")
            return SeveralInputs(X)
        if self.names is None:
            return X
        if has_parts(X) or _fields(X):
            check_names(_fields(X) or tuple(X), self.names, argument)
            return X[list(self.names)] if _fields(X) else {name: X[name] for name in self.names}
        if isinstance(X, list) and X and isinstance(X[0], Mapping):
            raise ValueError(f"{argument} is a list of records: make it a frame, as the source was")
        if not hasattr(type(X), "columns"):
            return X
        given = tuple(X.columns.tolist() if hasattr(X, "iloc") else as_frame(X).columns)
        if given == self.names:
            return X
        check_names(given, self.names, argument)
        return as_frame(X)[:, [given.index(name) for name in self.names]].to_native()

    def read(
        self, X: Any, argument: str = "X", columns: Sequence[int] | Indices | None = None
    ) -> Any:
        """Return the cells of some columns, or of all: C-ordered, or CSR for sparse rows.

        They may share memory with `X`, and may be infinite.
        """
        table = self._open_to_read(X, argument)
        if self._all_numbers and _is_numeric(table):
            table = table if columns is None else table[:, np.asarray(columns, np.intp)]
            if not is_sparse(table):
                return np.ascontiguousarray(table, np.float64)
            table = table.astype(np.float64)
            table.sum_duplicates()
            return table
        chosen = range(self.width) if columns is None else list(map(int, columns))
        cells = np.empty((table.shape[0], len(chosen)))
        for place, at in enumerate(chosen):
            cells[:, place] = self._cells(table, at, argument)
        return cells

    def read_in_place(self, X: Any, argument: str, columns: Indices) -> Any:
        """Return cells of the full width and in any layout, of which only `columns` are read."""
        is_matrix = type(X) is np.ndarray and X.shape[1:] == (self.width,) and not self.inputs
        if is_matrix and X.dtype == np.float64 and self._all_numbers:
            return X
        if is_sparse(table := self._open_to_read(X, argument)):
            return self.read(table, argument)
        is_plain = self._all_numbers and _is_numeric(table)
        if is_plain and (table.dtype == np.float64 or 8 * len(columns) > self.width):
            return np.asarray(table, np.float64)
        cells = np.zeros((table.shape[0], self.width), order="F")
        for at in columns.tolist():
            cells[:, at] = self._cells(table, at, argument)
        return cells

    def texts(self, X: Any, column: int, argument: str = "X") -> Vector:
        """Return the text of each row's cell in one column, as an array of objects."""
        opened = _column(self._open_alike(X, argument), column)
        return opened.spread(np.array([text_of(value) for value in opened.values], object))

    @cached_property
    def _all_numbers(self) -> bool:
        return set(self.kinds) <= {"number"}

    def _cells(self, table: Any, at: int, argument: str) -> Array:
        try:
            return cells_of(_column(table, at, self.names), self.kinds[at])
        except TypeError as error:
            raise ValueError(
                f"Column {self.name(at)!r} holds {describe(self.kinds[at])} in the source rows, "
                f"but {argument} has {error}."
            ) from None

    def _open_to_read(self, X: Any, argument: str) -> Any:
        if hasattr(X, "iloc") and type(X.shape[0]) is int and X.shape == (1, self.width):
            # A request's row: pandas takes longer to hand out one column than all the values.
            row: Any = self.align(X, argument).to_numpy(object)
            return _from_rows(row) if self._all_numbers else row
        table = self._open_alike(X, argument)
        if not self._all_numbers or _is_matrix(table):
            return table
        # One conversion of a whole frame is much quicker than one for each column.
        if hasattr(native := table.to_native(), "iloc"):
            is_plain = all(isinstance(t, np.dtype) and t.kind in "iuf" for t in set(native.dtypes))
            return native.to_numpy() if is_plain else table
        is_plain = all(t.is_numeric() and str(t) != "Int128" for t in table.schema.values())
        return table.to_numpy() if is_plain else table

    def _open_alike(self, X: Any, argument: str) -> Any:
        table = _open(self.align(collected(X), argument), argument)
        if table.shape[1] == self.width:
            return table
        if not table.shape[0]:
            return np.empty((0, self.width))
        raise ValueError(
            f"{argument} has {table.shape[1]} features, but shiftcps is expecting {self.width} "
            "features as input: one for each column of the source rows."
            + " Reshape your data to (1, -1) if it is one row."
            * (getattr(X, "ndim", 2) == 1)
        )


def check_names(given: tuple[Hashable, ...], names: tuple[Hashable, ...], argument: str) -> None:
    """Refuse columns other than the source's, and name them."""
    if set(given) != set(names):
        lacks, adds = (sorted({*a} - {*b}, key=str) for a, b in ((names, given), (given, names)))
        raise ValueError(
            f"{argument} must have the same columns as the source rows: "
            f"missing {lacks[:10]}, unexpected {adds[:10]}."
        )


def _open(X: Any, argument: str) -> Any:
    """Return a narwhals frame, a CSR matrix or a two-dimensional array."""
    if is_sparse(X):
        from scipy import sparse

        return sparse.csr_array(X)
    X = collected(X)
    if (frame := as_frame(X)) is not None:
        return frame
    if has_parts(X):
        parts = [_open(part, argument) for part in (X if isinstance(X, list) else X.values())]
        blocks = [dense(part) if _is_matrix(part) else part.to_numpy() for part in parts]
        return np.hstack(blocks, dtype=None if all(map(_is_numeric, blocks)) else object)
    if isinstance(X, np.ma.MaskedArray) or _fields(X):
        X = X.tolist()
    array = _from_rows(X) if isinstance(X, list | tuple) else np.asarray(X)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {argument} must be an array of real numbers")
    if array.ndim == 0:
        raise ValueError(
            f"{argument} must be an array of real numbers or strings, a data frame, a sparse "
            f"matrix or a list of rows; got {type(X).__name__}."
        )
    return array.reshape(len(array), prod(array.shape[1:]))


def _from_rows(rows: Sequence[Any]) -> Vector:
    """Keep each value's own type, where NumPy would turn numbers beside text into text."""
    try:
        array = np.array(rows, dtype=object)
    except ValueError:  # arrays of unequal shapes
        return np.fromiter(rows, object, len(rows))
    return array.astype(float) if set(map(type, array.flat)) <= {float, int, bool} else array


def _fields(X: Any) -> tuple[Hashable, ...] | None:
    """Return the names of a record array's columns."""
    return X.dtype.names if isinstance(X, np.ndarray) else None


def _is_matrix(table: Any) -> bool:
    return isinstance(table, np.ndarray) or is_sparse(table)


def _is_numeric(table: Any) -> bool:
    return _is_matrix(table) and table.dtype.kind in "biuf"


def _column(table: Any, at: int, names: tuple[Hashable, ...] | None = None) -> Column:
    if not _is_matrix(table):
        name = (names or table.columns)[at]
        # Going round narwhals for pandas' usual columns halves the time of a small batch.
        if hasattr(native := table.to_native(), "iloc"):
            values = native[name].array
            if hasattr(values, "categories"):
                return categorical(values)
            if type(values).__name__ == "NumpyExtensionArray" and values.dtype.kind in "biuf":
                return Column(np.asarray(values))
        return column_of(table.get_column(name))
    return column_of(dense(table[:, [at]])[:, 0] if is_sparse(table) else table[:, at])
