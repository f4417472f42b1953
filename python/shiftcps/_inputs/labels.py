"""Labels of bins, groups and classes: any hashable values, numbered for the engine.

Labels that stand for the same thing are one label, whatever holds them: 1 and 1.0, a duration in
two units, an instant in two zones, a date and its midnight. A zoned time never equals a naive one.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._engine.caching import cached_property
from .._typing import Codes, Indices, Vector
from .columns import MISSING_TEXT
from .floats import is_missing, length_error, refuse_lazy

#: Integer labels that span no more than this, or than their count, are looked up by subscript.
_DENSE_SPAN = 1 << 16
#: From this many rows, it pays to let NumPy or a series find the distinct values.
_MANY = 1000


@dataclass(frozen=True)
class RowLabels:
    """One label a row, as positions in a list. It is indexed and converted like an array."""

    distinct: list[Hashable]
    positions: Indices

    @property
    def shape(self) -> tuple[int]:
        """The number of rows."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Any) -> Any:
        at = self.positions[rows]
        return RowLabels(self.distinct, at) if np.ndim(at) else self.distinct[at]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Vector:
        return _objects(self.distinct)[self.positions]

    ndim = 1


def bin_labels(columns: Sequence[Any], name: str, rows: int) -> RowLabels:
    """Label each row by its values in some columns, with "(missing)" for a missing value.

    One column gives its own values and several give tuples. A frame or a matrix counts as all of
    its columns, and a scalar stands for every row.
    """
    parts = [_factorise(part, name, rows) for each in columns for part in _columns(each, name)]
    return _combine(
        [
            RowLabels(
                [MISSING_TEXT if label is None else label for label in part.distinct],
                np.broadcast_to(part.positions, rows),
            )
            for part in parts
        ]
    )


def label_vector(values: Any, name: str, rows: int | None = None) -> Vector:
    """Return one label a row, (m,), or (1,) for a scalar, without changing any label's value."""
    labels = _exact_array(values, name)
    if labels.ndim > 1 and labels.shape[1:] != (1,):
        raise ValueError(f"{name} must have one label for each row, but has shape {labels.shape}")
    if labels.ndim and rows is not None and len(labels) != rows:
        raise length_error(name, len(labels), rows)
    if labels.dtype.kind in "mM":
        # In finer units, `tolist` gives integers.
        coarse = labels.astype(f"{labels.dtype.kind}8[us]")
        labels = coarse if np.array_equal(coarse, labels, equal_nan=True) else labels
    return labels.reshape(-1)


class Labels:
    """A numbering of labels. Pickles of class systems refer to this class by name."""

    def __init__(self, labels: Iterable[Hashable]) -> None:
        self.codes = _CodeOf((label, code) for code, label in enumerate(labels))

    def __getstate__(self) -> dict[str, Any]:
        return {"codes": dict(self.codes)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.codes = _CodeOf(state["codes"])

    @classmethod
    def of(cls, labels: Vector, name: str) -> Self:
        """Number the distinct values of a `label_vector`, in sorted order."""
        return cls.of_rows(labels, name, len(labels))[0]

    @classmethod
    def of_rows(cls, values: Any, name: str, rows: int) -> tuple[Self, Codes]:
        """Number a user's labels of some rows, and return each row's code too."""
        given = _present(values, name, rows)
        labels = cls.sorted(given.distinct)
        codes = labels._lookup(given)
        return labels, codes if len(codes) == rows else codes.repeat(rows)

    @classmethod
    def sorted(cls, labels: Iterable[Hashable]) -> Self:
        """Number labels in sorted order: numbers first, then each other type."""
        distinct = {_key(label): label for label in labels}.values()
        try:
            return cls(sorted(distinct, key=_order))
        except TypeError:  # enumerations, for one, have no order
            return cls(sorted(distinct, key=repr))

    def encode(self, labels: Vector, name: str) -> tuple[Codes, list[Hashable]]:
        """As `encode_rows`, for a `label_vector`."""
        return self.encode_rows(labels, name, len(labels))

    def encode_rows(self, values: Any, name: str, rows: int) -> tuple[Codes, list[Hashable]]:
        """Return the rows' codes, and the unknown labels, which are numbered on.

        A scalar gives one code. So does a tuple, where the labels are tuples.
        """
        if type(values) is np.ndarray and values.shape == (rows,) and self._dense is not None:
            before_first, table = self._dense
            if np.can_cast(values.dtype, np.int64):
                codes = table.take(np.subtract(values, before_first, dtype=np.int64), mode="clip")
                if codes.max(initial=0) < len(self.codes):
                    return codes, []
        if _depth(values) == _depth(next(iter(self.codes), None)) > 0:
            values = _objects([values]).reshape(())
        given = _present(values, name, rows)
        try:
            return self._lookup(given), []
        except KeyError:
            unknown = Labels.sorted(each for each in given.distinct if not self.codes.knows(each))
            return Labels([*self.codes, *unknown.codes])._lookup(given), list(unknown.codes)

    def _lookup(self, given: RowLabels) -> Codes:
        codes = np.fromiter(map(self.codes.__getitem__, given.distinct), np.uint32)
        return codes.take(given.positions)

    @cached_property
    def _dense(self) -> tuple[int, Codes] | None:
        """A table from integer labels to codes, with the unknown code at both ends."""
        labels: list[Any] = list(self.codes)
        if not labels or not all(isinstance(each, int) and abs(each) < 1 << 62 for each in labels):
            return None
        before_first, last = min(labels) - 1, max(labels)
        if last - before_first > max(_DENSE_SPAN, 4 * len(labels)):
            return None
        table = np.full(last - before_first + 2, len(labels), np.uint32)
        table[np.array(labels, np.int64) - before_first] = np.arange(len(labels))
        return before_first, table


class _CodeOf(dict[Hashable, int]):
    """Labels' codes. A subscript also finds a label that is given in another form."""

    def __missing__(self, label: Hashable) -> int:
        return self._by_key[_key(_plain(label))]

    def knows(self, label: Hashable) -> bool:
        return label in self or _key(label) in self._by_key

    @cached_property
    def _by_key(self) -> dict[Hashable, int]:
        return {_key(_plain(label)): code for label, code in self.items()}


@dataclass(frozen=True, order=True)
class _FineTime:
    """A time or a duration that Python's own types cannot hold."""

    text: str


def _plain(label: Any, zoned: bool = False) -> Any:
    """Return a label as a Python value: None if it is missing, and a zoned time in UTC."""
    if type(label) in (str, int):
        return label
    if type(label) is tuple:
        return tuple(map(_plain, label))
    if is_missing(label):
        return None
    if isinstance(label, dt.datetime | dt.timedelta):
        zoned = getattr(label, "tzinfo", None) is not None
        if (of_pandas := getattr(label, "asm8", None)) is None:
            return label.astimezone(dt.UTC) if zoned else label  # type: ignore[union-attr]
        label = of_pandas
    if not isinstance(label, np.datetime64 | np.timedelta64):
        return label.item() if isinstance(label, np.generic) else label
    coarse = label.astype(f"{label.dtype.kind}8[us]")
    if coarse != label or isinstance(value := coarse.item(), int):
        return _FineTime(f"{label}{' UTC' * zoned}")
    return value.replace(tzinfo=dt.UTC) if zoned else value


def _key(label: Any) -> Any:
    """Return what a `_plain` label is matched by. Libraries turn dates into midnights."""
    if type(label) is tuple:
        return tuple(map(_key, label))
    return dt.datetime.combine(label, dt.time()) if type(label) is dt.date else label


def _order(label: Any) -> tuple[str, Any]:
    if type(label) is tuple:
        return "tuple", tuple(map(_order, label))
    return "" if isinstance(label, int | float) else type(label).__name__, label


def _depth(label: Any) -> int:
    return 1 + _depth(label[0]) if type(label) is tuple and label else 0


def _objects(labels: Sequence[Any]) -> Vector:
    return np.fromiter(labels, object, len(labels))


def _exact_array(values: Any, name: str) -> Vector:
    """Convert to an array, of objects where NumPy's own choice of type would change a label."""
    refuse_lazy(values, name)
    if isinstance(values, np.ndarray):
        if hasattr(values, "mask") and np.ma.is_masked(values):
            return np.where(values.mask, np.array(None), np.asarray(values).astype(object))
        return np.asarray(values)
    if hasattr(values, "replace_strict") and str(values.dtype).endswith("Int128"):
        return _objects(values.to_list())
    try:
        labels = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must have one label for each row: {error}") from None
    # Among floats or gaps, large integers are rounded; among text, numbers become text.
    if labels.dtype.kind == "f" and (np.abs(labels) >= np.float64(2**53)).any():
        exact = getattr(values, "to_pylist", None) or getattr(values, "to_list", None)
        return np.asarray(exact() if exact else values, dtype=object)
    is_mixed = labels.dtype.kind in "US" or (labels.dtype.kind in "mM" and type(values) is list)
    return np.asarray(values, dtype=object) if is_mixed else labels


def _columns(values: Any, name: str) -> list[Any]:
    """Split a frame or a matrix into its columns, each with its own type."""
    refuse_lazy(values, name)
    if hasattr(type(values), "columns"):
        import narwhals.stable.v2 as nw

        return [each.to_native() for each in nw.from_native(values, eager_only=True).iter_columns()]
    if isinstance(values, list | tuple) or getattr(values, "ndim", 1) == 2:
        values = _exact_array(values, name)
        if values.ndim == 2 and values.shape[1]:
            return list(values.T)
    return [values]


def _factorise(values: Any, name: str, rows: int) -> RowLabels:
    """Find one column's `_plain` labels. Each is in use, but may be listed twice."""
    if isinstance(values, RowLabels):
        if len(values) != rows:
            raise length_error(name, len(values), rows)
        used, positions = _unique(values.positions)
        return RowLabels([values.distinct[at] for at in used.tolist()], positions)
    dtype = getattr(values, "dtype", None)
    # A long series of text or categories never becomes an object for each row.
    if rows >= _MANY and getattr(values, "shape", None) == (rows,):
        if hasattr(values, "factorize") and not isinstance(dtype, np.dtype):
            positions, found = values.factorize(use_na_sentinel=False)
            return RowLabels(list(map(_plain, found.astype(object))), positions)
        if hasattr(values, "replace_strict") and values.dtype.to_python() is str:
            found = values.unique()
            positions = np.asarray(values.replace_strict(found, np.arange(len(found))))
            return RowLabels(found.to_list(), positions)
    labels = label_vector(values, name, rows)
    if labels.dtype.kind in "mM" or (labels.dtype.kind in "biuf" and rows >= _MANY):
        # Polars and Arrow hand over zoned times in UTC, without their zone.
        zone = getattr(dtype, "time_zone", None) or getattr(getattr(values, "type", 0), "tz", None)
        found, positions = _unique(labels)
        listed = found if labels.dtype.kind in "mM" else found.tolist()
        return RowLabels([_plain(each, zone is not None) for each in listed], positions)
    cells = labels.tolist()
    try:
        distinct = dict.fromkeys(cells)
    except TypeError as error:
        raise ValueError(f"{name} must hold labels such as text or numbers: {error}") from None
    # In one zone, Python takes the two passes of the hour that autumn repeats for equal.
    if any(isinstance(each, dt.datetime) and each.tzinfo for each in distinct):
        distinct = dict.fromkeys(cells := list(map(_plain, cells)))
    position_of = dict(zip(distinct, range(len(distinct)), strict=True))
    positions = np.fromiter(map(position_of.__getitem__, cells), np.int64, len(cells))
    return RowLabels(list(map(_plain, distinct)), positions)


def _unique(values: Vector) -> tuple[Vector, Indices]:
    """Return the distinct values of a typed array, and each row's position among them."""
    if (
        values.dtype.kind in "iu"
        and len(values)
        and 0 <= values.min() <= values.max() < _DENSE_SPAN
    ):
        small = values.astype(np.intp, copy=False)
        is_used = np.bincount(small) > 0
        return np.flatnonzero(is_used), (is_used.cumsum() - 1).take(small)
    found = np.unique(values)
    return found, found.searchsorted(values)


def _combine(parts: list[RowLabels]) -> RowLabels:
    """Join several columns' labels into tuples."""
    if len(parts) == 1:
        return parts[0]
    tuples: list[Any] = [()]
    positions = np.zeros(len(parts[0]), np.int64)
    for part in parts:
        width = len(part.distinct)
        pairs, positions = _unique(positions * width + part.positions)
        tuples = [(*tuples[pair // width], part.distinct[pair % width]) for pair in pairs.tolist()]
    return RowLabels(tuples, positions)


def _present(values: Any, name: str, rows: int) -> RowLabels:
    """Read a user's labels, of one column or several, refusing missing ones."""
    parts = [_factorise(column, name, rows) for column in _columns(values, name)]
    for part in parts:
        if gaps := [at for at, label in enumerate(part.distinct) if label is None]:
            position = int(np.isin(part.positions, gaps).argmax())
            shown = _exact_array(values, name).reshape(len(part), -1)[position]
            raise ValueError(
                f"{name} must not be missing, but position {position} is "
                f"{shown[0] if len(shown) == 1 else shown}"
            )
    return _combine(parts)
