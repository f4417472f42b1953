"""Counting, selecting and joining rows in whatever holds them, without reading their cells."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from .._typing import Array, Indices

Hashes = np.ndarray[Any, np.dtype[np.uint64]]
#: Cells that are hashed at a time, so that the temporaries stay in the cache.
_CHUNK_CELLS = 1 << 16


class SeveralInputs(list[Any]):
    """A list of arrays that each have a part of every row, as a network with two inputs takes."""


def has_parts(X: Any) -> bool:
    """Tell several inputs, in a mapping or a `SeveralInputs`, from one table."""
    return isinstance(X, Mapping | SeveralInputs) and not is_sparse(X)  # one kind is a mapping


def is_sparse(X: Any) -> bool:
    """Tell a SciPy sparse matrix, without importing SciPy."""
    return (module := sys.modules.get("scipy.sparse")) is not None and bool(module.issparse(X))


def dense(matrix: Any) -> Array:
    """Return a dense or sparse matrix as an array."""
    return np.asarray(matrix.toarray() if is_sparse(matrix) else matrix)


def as_frame(X: Any) -> Any:
    """Return a data frame of any library as a narwhals frame, and None for anything else."""
    if isinstance(X, np.ndarray | list) or not hasattr(type(X), "columns"):
        return None
    import narwhals.stable.v2 as nw

    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def collected(X: Any) -> Any:
    """Bring a Dask collection or a lazy frame into memory, and leave anything else as it is."""
    if hasattr(type(X), "__dask_graph__"):
        return X.compute()
    return X.collect() if type(X).__name__ == "LazyFrame" else X


def row_count(X: Any, name: str = "X") -> int:
    """Count the rows of an array, a frame, a sparse matrix, a list or several inputs."""
    if has_parts(X):
        counts = {row_count(part, name) for part in (X if isinstance(X, list) else X.values())}
        if len(counts) != 1:
            raise ValueError(f"the parts of {name} must have equally many rows, but have {counts}")
        return counts.pop()
    shape = getattr(X, "shape", None)
    if type(X).__name__ == "LazyFrame" or (shape and not isinstance(shape[0], Integral)):
        raise ValueError(
            f"{name} is a lazy {type(X).__name__}, whose rows are not in memory. Call its compute "
            "or collect, or use shiftcps.dask."
        )
    if shape:
        return int(shape[0])
    if shape is None and hasattr(X, "__len__") and not isinstance(X, str):
        return len(X)
    if hasattr(X, "__array__") and (converted := np.asarray(X)).ndim:
        return len(converted)
    raise ValueError(f"{name} must be a collection of rows, got {type(X).__name__}")


def take_rows(X: Any, rows: Indices) -> Any:
    """Copy rows by position, keeping the container's type where it can be indexed."""
    if isinstance(X, Mapping) and has_parts(X):
        return {name: take_rows(part, rows) for name, part in X.items()}
    if isinstance(X, SeveralInputs):
        return SeveralInputs(take_rows(part, rows) for part in X)
    if isinstance(X, list | tuple | range):
        return [X[row] for row in rows.tolist()]
    if hasattr(X, "iloc") or type(X).__module__.startswith("pyarrow"):
        return X.take(rows)
    if is_sparse(X):
        return X.tocsr()[rows]
    if type(X) is np.ndarray:
        return X.take(rows, axis=0)
    return X[rows] if hasattr(X, "__getitem__") else np.asarray(X)[rows]


def stack_rows(first: Any, second: Any) -> Any:
    """Return the rows of `first`, then those of `second`, whose columns are in the same order.

    The result is in the kind of container that `first` is.
    """
    if isinstance(first, Mapping) and has_parts(first):
        return {name: stack_rows(part, second[name]) for name, part in first.items()}
    if isinstance(first, SeveralInputs):
        return SeveralInputs(map(stack_rows, first, second))
    if isinstance(first, list | tuple):
        return [*first, *(second if as_frame(second) is None else as_frame(second).rows())]
    if is_sparse(first):
        from scipy import sparse

        other = second if is_sparse(second) else np.asarray(second)
        return sparse.vstack([first, sparse.csr_array(other)], format="csr")
    if (frame := as_frame(first)) is not None:
        return _stack_frames(frame, second)
    first = np.asarray(first)
    kind = object if first.dtype == object else None
    other = np.asarray(dense(second) if is_sparse(second) else second, kind)
    return np.concatenate([first, other.reshape(-1, *first.shape[1:])])


def _stack_frames(first: Any, X: Any) -> Any:
    import narwhals.stable.v2 as nw

    second = as_frame(X)
    if second is None or second.implementation is not first.implementation:
        cells = second.rows() if second is not None else dense(X) if is_sparse(X) else X
        columns = np.array(cells, object).T.tolist()
        second = nw.from_dict(
            dict(zip(first.columns, columns, strict=True)), backend=first.implementation
        )
    levelled = [name for name, kind in first.schema.items() if kind in (nw.Categorical, nw.Enum)]
    if first.implementation.is_pandas_like():
        # pandas falls back to plain objects where two categoricals have different levels.
        return nw.concat([first, second]).to_native().astype(dict.fromkeys(levelled, "category"))
    common = [
        nw.col(name).cast(nw.String).cast(nw.Categorical)
        if name in levelled
        else nw.col(name).cast(nw.Float64 if kind.is_numeric() else kind)
        for name, kind in first.schema.items()
        if kind != second.schema[name]
    ]
    return nw.concat([first.with_columns(common), second.with_columns(common)]).to_native()


def row_hashes(cells: Any) -> Hashes:
    """Hash each row of a float64 matrix, dense or CSR, alike in every process.

    Cells are rounded to 24 bits first, so that a float32 copy of a row has the row's hash.
    """
    keys = mixed(np.arange(1, cells.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    if is_sparse(cells):
        sums = np.append(np.uint64(0), (_rounded_bits(cells.data) * keys[cells.indices]).cumsum())
        return mixed(np.diff(sums[cells.indptr]))
    hashes, step = np.empty(len(cells), np.uint64), 1 + _CHUNK_CELLS // max(len(keys), 1)
    for start in range(0, len(cells), step):
        hashes[start : start + step] = _rounded_bits(cells[start : start + step]) @ keys
    return mixed(hashes)


def mixed(bits: Hashes) -> Hashes:
    """Scramble 64-bit words with the SplitMix64 finaliser."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def _rounded_bits(values: Array) -> Hashes:
    # Adding zero gives both zeros one pattern, as infinity does for all NaNs.
    bits = np.fmin(values + 0.0, np.inf).view(np.uint64)
    return np.asarray((bits + np.uint64(1 << 28)) >> np.uint64(29))
