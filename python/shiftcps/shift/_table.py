"""Read whatever holds the rows into one canonical form: numbers and labels."""

from __future__ import annotations

import datetime as dt
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import prod
from numbers import Real
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Labels: TypeAlias = NDArray[np.object_]
Mask: TypeAlias = NDArray[np.bool_]

MISSING = "(missing)"
# Infinities become the most extreme values whose squares still sum without overflow.
_LARGEST = 1e140
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)
_FEW_ROWS = 16
_LABEL_TYPES = nw.Categorical, nw.Enum, nw.Array, nw.List, nw.Struct


@dataclass(frozen=True)
class Table:
    """Rows as `numbers` (float64, dense or CSR, NaN where missing) and `labels` (strings)."""

    numbers: Any
    labels: Labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Indices | slice) -> Table:
        return Table(self.numbers[rows], self.labels[rows])

    def stacked_on(self, other: Table) -> Table:
        """Return these rows followed by the other's."""
        labels = np.vstack([self.labels, other.labels])
        if sparse.issparse(self.numbers) or sparse.issparse(other.numbers):
            blocks = [sparse.csr_array(self.numbers), sparse.csr_array(other.numbers)]
            return Table(sparse.csr_array(sparse.vstack(blocks)), labels)
        return Table(np.vstack([self.numbers, other.numbers]), labels)


@dataclass(frozen=True)
class Schema:
    """The source's columns: their names, if any, and which are read as numbers or as labels."""

    names: tuple[Hashable, ...] | None
    width: int
    number_columns: Indices
    label_columns: Indices
    all_numeric: bool = True

    @classmethod
    def of(cls, X_source: Any, X_target: Any, ignore: Collection[Hashable] = ()) -> Schema:
        """Take the columns from the source, leaving out those named in `ignore`."""
        source, target = _open(X_source, "X_source"), _open(X_target, "X_target")
        names = tuple(source.columns) if isinstance(source, nw.DataFrame) else None
        width = source.shape[1]
        keys = names or range(width)
        if unknown := [key for key in ignore if key not in keys]:
            raise ValueError(f"ignore names {unknown}, which X_source does not have.")
        kept = np.flatnonzero([key not in ignore for key in keys])
        if not len(kept):
            raise ValueError("X_source has no columns to compare with the target's.")
        schema = cls(names, width, kept, kept[:0])
        target = schema.align(target, "X_target")
        if sparse.issparse(source) or _is_numeric_array(source):
            return schema
        in_source, in_target = _columns(source), _columns(target)
        is_label = np.array([_holds_labels(in_source(j), in_target(j)) for j in kept])
        all_numeric = isinstance(source, nw.DataFrame) and all(
            kind.is_numeric() and kind != nw.Int128 for kind in source.schema.values()
        )
        return cls(names, width, kept[~is_label], kept[is_label], all_numeric)

    def name(self, column: int) -> str:
        """Return a column's name, which is x0, x1, ... for an array."""
        return f"x{column}" if self.names is None else str(self.names[column])

    def align(self, X: Any, argument: str) -> Any:
        """Open `X` as a frame or a matrix whose columns are in the source's order."""
        data = _open(X, argument)
        if self.names is not None and isinstance(data, nw.DataFrame):
            given = tuple(data.columns)
            if given == self.names:
                return data
            if set(given) != set(self.names):
                lacks = [name for name in self.names if name not in given]
                adds = [name for name in given if name not in self.names]
                raise ValueError(
                    f"{argument} must have the same columns as the source rows: "
                    f"missing {lacks[:10]}, unexpected {adds[:10]}."
                )
            return data[:, [given.index(name) for name in self.names]]
        if data.shape[0] == 0 and isinstance(data, np.ndarray):
            return np.empty((0, self.width))
        if data.shape[1] != self.width:
            raise ValueError(
                f"{argument} has {data.shape[1]} features (columns), but the source rows have "
                f"{self.width}. Give a table of shape (rows, {self.width})."
            )
        return data

    def read(self, X: Any, argument: str) -> Table:
        """Convert `X`, whose columns must be the source's."""
        data = self.align(self._unwrap_small_frame(X), argument)
        if isinstance(data, nw.DataFrame) and self.all_numeric:
            # One conversion of the whole frame is much quicker than one for each column.
            whole = data.to_numpy()
            data = whole if _is_numeric_array(whole) else data
        n_rows, column = data.shape[0], _columns(data)
        labels = np.empty((n_rows, len(self.label_columns)), dtype=object)
        for at, j in enumerate(self.label_columns):
            values = _as_list(column(j))
            labels[:, at] = [v if type(v) is str else _as_label(v) for v in values]
        if sparse.issparse(data) or _is_numeric_array(data):
            every = len(self.number_columns) == self.width
            numbers = data if every else data[:, self.number_columns]
        else:
            numbers = np.empty((n_rows, len(self.number_columns)))
            for at, j in enumerate(self.number_columns):
                try:
                    numbers[:, at] = _as_numbers(column(j))
                except TypeError as error:
                    raise ValueError(
                        f"Column {self.name(j)!r} holds numbers in the source rows, "
                        f"but {argument} has {error}."
                    ) from None
        if not sparse.issparse(numbers):
            return Table(np.asarray(numbers, float).clip(-_LARGEST, _LARGEST), labels)
        numbers = numbers.astype(float)
        numbers.sum_duplicates()
        numbers.data = numbers.data.clip(-_LARGEST, _LARGEST)
        return Table(numbers, labels)

    def _unwrap_small_frame(self, X: Any) -> Any:
        """Turn a few rows into an array, since reading a frame by column has a high fixed cost."""
        pandas = is_pandas_dataframe(X)
        if not (pandas or is_polars_dataframe(X)) or not 0 < len(X) <= _FEW_ROWS:
            return X
        if self.names not in (None, tuple(X.columns.tolist() if pandas else X.columns)):
            return X
        if pandas:
            return X.to_numpy(object)
        cells = (cell for row in X.rows() for cell in row)
        return np.fromiter(cells, object).reshape(X.shape)


def dense(matrix: Any) -> Floats:
    """Return a dense or sparse matrix as an array."""
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def count_labels(labels: Labels) -> Counter[str]:
    """Count the levels of one column of labels."""
    return Counter(labels.tolist())


def _open(X: Any, argument: str) -> Any:
    if sparse.issparse(X):
        return sparse.csr_array(X)
    if not isinstance(X, np.ndarray | list):
        X = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
        if isinstance(X, nw.DataFrame):
            return X
        if isinstance(X, nw.Series):
            return np.fromiter(X.to_list(), dtype=object)[:, None]
    if isinstance(X, np.ma.MaskedArray):
        X = _from_rows(X.tolist())
    elif isinstance(X, list | tuple):
        X = _from_rows(X)
    array = np.asarray(X)
    if array.ndim == 0 or array.dtype.kind in "cV":
        raise ValueError(
            f"{argument} must be an array of real numbers or strings, a data frame, a sparse "
            f"matrix or a list of rows; got {type(X).__name__} with dtype {array.dtype}."
        )
    return array.reshape(len(array), prod(array.shape[1:]))


def _from_rows(rows: Sequence[Any]) -> NDArray[Any]:
    """Keep each value's own type, where NumPy would turn numbers beside text into text."""
    array = np.array(rows, dtype=object)
    plain = set(map(type, array.flat)) <= {float, int, bool}
    return array.astype(float) if plain else array


def _is_numeric_array(data: Any) -> bool:
    return isinstance(data, np.ndarray) and data.dtype.kind in "biuf"


def _columns(data: Any) -> Callable[[Any], Any]:
    """Return a function from a position to that column."""
    if isinstance(data, nw.DataFrame):
        return list(data.iter_columns()).__getitem__
    return (lambda j: dense(data[:, [j]])[:, 0]) if sparse.issparse(data) else data.T.__getitem__


def _as_list(column: Any) -> list[Any]:
    return column.to_list() if isinstance(column, nw.Series) else list(column)


def _holds_labels(source: Any, target: Any) -> bool:
    if isinstance(source, nw.Series) and source.dtype in _LABEL_TYPES:
        return True
    try:
        # A column that is empty in the source takes its kind from the target.
        if np.isnan(_as_numbers(source)).all():
            _as_numbers(target)
    except TypeError:
        return True
    return False


def _as_numbers(column: Any) -> Floats:
    """Convert a column, with times as seconds. Raise TypeError at a value that is no number."""
    values = column
    if isinstance(column, nw.Series):
        if isinstance(column.dtype, nw.Datetime) and column.dtype.time_zone:
            column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        elif column.dtype == nw.Int128:
            column = column.cast(nw.Float64)
        values = column.to_numpy()
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    if values.dtype.kind == "m":
        # Python's own times stop at microseconds, and every form must give the same number.
        return np.asarray(values.astype("m8[us]") / np.timedelta64(1, "s"))
    if values.dtype.kind in "biuf":
        return np.asarray(values, dtype=float)
    return np.array([_as_number(value, row) for row, value in enumerate(values)], dtype=float)


def _as_number(value: Any, row: int) -> float:
    if type(value) in (float, int):
        return float(value)
    if _is_missing(value):
        return np.nan
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(_as_numbers(np.array([value]))[0])
    if isinstance(value, Real | Decimal | np.bool_):
        return float(value)
    if isinstance(value, dt.date):
        if not isinstance(value, dt.datetime):
            value = dt.datetime.combine(value, dt.time())
        value = value.replace(tzinfo=value.tzinfo or dt.UTC) - _EPOCH
    if isinstance(value, dt.timedelta):
        return value // _MICROSECOND / 1e6
    raise TypeError(f"{value!r:.60} at row {row}")


def _as_label(value: Any) -> str:
    if _is_missing(value):
        return MISSING
    # Integer codes turn into floats as soon as a column has a gap.
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, list | tuple | dict | np.ndarray):
        return "".join(str(value).split())  # With its spaces it would pass for text.
    return str(value)


def _is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")
