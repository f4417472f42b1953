"""One row, as a request brings it."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from .._inputs.columns import Column, cells_of, describe
from .._inputs.rows import as_frame, dense, is_sparse
from .._inputs.tables import Schema, check_names
from .._typing import Array, Indices


def plain_row(row: Any, schema: Schema) -> Any:
    """Return a dict if the row has names, and otherwise a list, a tuple or a vector."""
    if type(row) in (dict, list, tuple):
        return row
    if isinstance(row, np.ndarray) and row.dtype.names is None:
        vector = row[0] if row.ndim == 2 and len(row) == 1 else row
        if type(row) is np.ndarray and row.dtype.kind == "f":
            return np.ascontiguousarray(vector, np.float64)
        return list(vector) if row.dtype.kind in "mM" else vector.tolist()
    if isinstance(row, Mapping):
        return dict(row)
    if is_sparse(row):
        return plain_row(dense(row), schema)
    if hasattr(type(row), "columns"):
        if len(row) != 1:
            raise ValueError(f"row must be one row, but is a frame of {len(row)}")
        is_pandas = hasattr(row, "iloc")
        names = row.columns.tolist() if is_pandas else as_frame(row).columns
        values = row.to_numpy(object)[0].tolist() if is_pandas else as_frame(row).row(0)
    elif hasattr(row, "iloc"):
        names, values = row.index.tolist(), row.tolist()
    elif not hasattr(row, "__len__") or isinstance(row, str | bytes | set):
        raise ValueError(f"row must be a sequence or a mapping, got {type(row).__name__}")
    else:
        names = getattr(row, "_fields", None) or getattr(getattr(row, "dtype", 0), "names", None)
        values = list(row)
        # A named tuple renames a column that is no identifier, and then only its order is left.
        names = None if any(name.startswith("_") for name in names or ()) else names
    return dict(zip(names, values, strict=True)) if names and schema.names else values


def keys_of(schema: Schema) -> tuple[Hashable, ...]:
    """Return the columns' names, which are x0, x1, ... for an array."""
    return schema.names or tuple(map(schema.name, range(schema.width)))


def in_order(row: Mapping[Any, Any], keys: tuple[Hashable, ...]) -> list[Any]:
    """Return the values of a row that has exactly these keys."""
    check_names(tuple(row), keys, "row")
    return [row[key] for key in keys]


def row_cells(row: Any, schema: Schema, columns: Indices) -> Array:
    """Return the (1, width) cells of a `plain_row`, of which only `columns` are read."""
    if isinstance(row, dict):
        row = in_order(row, keys_of(schema))
    elif getattr(row, "ndim", 1) != 1:
        raise ValueError(f"row must be one row, but has shape {row.shape}")
    elif len(row) != schema.width:
        raise ValueError(f"row has {len(row)} values, but the model has {schema.width} columns")
    cells = np.zeros((1, schema.width))
    cells[0, columns] = [cell_of(schema, column, row[column]) for column in columns.tolist()]
    return cells


def cell_of(schema: Schema, column: int, value: Any) -> float:
    """Convert one value, as a table's column of them is."""
    values, kind = np.empty(1, object), schema.kinds[column]
    values[0] = value
    try:
        return float(cells_of(Column(values), kind)[0])
    except TypeError:
        raise ValueError(
            f"Column {schema.name(column)!r} holds {describe(kind)} in the source rows, but the "
            f"row has {value!r:.60}."
        ) from None
