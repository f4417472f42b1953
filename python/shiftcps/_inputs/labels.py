"""Labels of bins and classes: any hashable values, numbered for the engine."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np

from .._typing import Codes
from .floats import is_missing, length_error

#: Integer labels that span no more than this, or than their count, are looked up by subscript.
_DENSE_SPAN = 1 << 16
#: Up to this many labels, a dictionary answers before NumPy has started.
_FEW = 16
#: From this many rows, it pays to let a series find its own distinct values.
_FACTORISED_FROM = 1000


def label_vector(values: Any, name: str, rows: int | None = None) -> np.ndarray[Any, Any]:
    """Return one label a row, (m,), or (1,) for a scalar, without changing any label's type."""
    labels = np.asarray(values)
    if labels.dtype.kind in "US" and not isinstance(values, np.ndarray):
        # NumPy would turn the numbers and NaNs in a mixed list into text.
        labels = np.asarray(values, dtype=object)
    if labels.dtype.kind == "M":
        labels = labels.astype("datetime64[us]")
    if hasattr(values, "mask") and isinstance(values, np.ndarray):
        labels = np.where(np.ma.getmaskarray(values), np.array(None), labels.astype(object))
    if labels.ndim > 1 and labels.shape[1:] != (1,):
        raise ValueError(f"{name} must have one label for each row, but has shape {labels.shape}")
    if labels.ndim and rows is not None and len(labels) != rows:
        raise length_error(name, len(labels), rows)
    return labels.reshape(-1)


def _factorised(values: Any, name: str, rows: int) -> tuple[np.ndarray[Any, Any], Any]:
    """Return a `label_vector`, and None or each row's position in it.

    A long pandas or polars series of text or categories never becomes an object for each row.
    """
    if rows >= _FACTORISED_FROM and getattr(values, "shape", None) == (rows,):
        if hasattr(values, "factorize") and values.dtype.kind == "O":
            positions, distinct = values.factorize()
            if positions.min() >= 0:
                return label_vector(distinct, name), positions
        elif hasattr(values, "replace_strict") and values.dtype.to_python() is str:
            distinct = values.unique()
            if not distinct.null_count():
                positions = values.replace_strict(distinct, np.arange(len(distinct)))
                return label_vector(distinct, name), np.asarray(positions)
    return label_vector(values, name, rows), None


def _order(label: Any) -> tuple[str, Any]:
    return "" if isinstance(label, int | float) else type(label).__name__, label


def _distinct(labels: np.ndarray[Any, Any], name: str) -> list[Hashable]:
    """List the different labels as Python values, refusing missing ones."""
    if labels.dtype.kind in "iu" and 0 <= labels.min() <= labels.max() < _DENSE_SPAN:
        return list(np.flatnonzero(np.bincount(labels.astype(np.intp, copy=False))).tolist())
    found = np.unique(labels).tolist() if labels.dtype.kind in "biufM" else set(labels.tolist())
    if any(map(is_missing, found)):
        _refuse_missing(labels, name)
    return [label.item() if isinstance(label, np.generic) else label for label in found]


def _refuse_missing(labels: np.ndarray[Any, Any], name: str) -> None:
    for position, label in enumerate(labels.tolist()):
        if is_missing(label):
            raise ValueError(f"{name} must not be missing, but position {position} is {label}")


class Labels:
    """A numbering of labels. Labels that are equal in Python, like 1 and 1.0, are one label."""

    def __init__(self, labels: Iterable[Hashable]) -> None:
        self.codes = {label: code for code, label in enumerate(labels)}

    @classmethod
    def of(cls, labels: np.ndarray[Any, Any], name: str) -> Self:
        """Number the distinct values of a non-empty `label_vector`, in sorted order."""
        return cls.sorted(_distinct(labels, name))

    @classmethod
    def of_rows(cls, values: Any, name: str, rows: int) -> tuple[Self, Codes]:
        """Number a user's labels of some rows, and return each row's code too."""
        given, positions = _factorised(values, name, rows)
        labels = cls.of(given, name)
        codes = labels._lookup(given)
        if positions is not None:
            return labels, codes[positions]
        return labels, codes if len(codes) == rows else codes.repeat(rows)

    @classmethod
    def sorted(cls, labels: Iterable[Hashable]) -> Self:
        """Number distinct labels in sorted order: numbers first, then each other type."""
        distinct = list(labels)
        try:
            return cls(sorted(distinct, key=_order))
        except TypeError:  # enumerations, for one, have no order
            return cls(sorted(distinct, key=repr))

    def encode_rows(self, values: Any, name: str, rows: int) -> tuple[Codes, list[Hashable]]:
        """As `encode`, for a user's labels of some rows. A scalar gives one code."""
        given, positions = _factorised(values, name, rows)
        codes, unknown = self.encode(given, name)
        return codes if positions is None else codes[positions], unknown

    def encode(self, labels: np.ndarray[Any, Any], name: str) -> tuple[Codes, list[Hashable]]:
        """Return the codes of a `label_vector`, and the unknown labels, which are numbered on."""
        known = len(self.codes)
        if len(labels) <= _FEW:
            found = list(map(self.codes.get, labels.tolist()))
            if None not in found:
                return np.array(found, np.uint32), []
        codes = self._lookup(labels)
        if not len(codes) or codes.max() < known:
            return codes, []
        unknown = np.flatnonzero(codes == known)
        try:
            others = Labels.of(labels[unknown], name)
        except ValueError:
            _refuse_missing(labels, name)
            raise
        codes[unknown] += others._lookup(labels[unknown])
        return codes, list(others.codes)

    def _lookup(self, labels: np.ndarray[Any, Any]) -> Codes:
        """Return each label's code, or the number of known labels."""
        if np.can_cast(labels.dtype, np.int64) and self._dense is not None:
            before_first, table = self._dense
            offsets = np.subtract(labels, before_first, dtype=np.int64)
            return np.asarray(table.take(offsets, mode="clip"))
        codes = map(self.codes.get, labels.tolist(), repeat(len(self.codes)))
        return np.fromiter(codes, np.uint32, len(labels))

    @cached_property
    def _dense(self) -> tuple[int, Codes] | None:
        """A table from integer labels to codes, with the unknown code at both ends."""
        labels: list[Any] = list(self.codes)
        if not all(isinstance(label, int) and abs(label) < 1 << 62 for label in labels):
            return None
        before_first, last = min(labels) - 1, max(labels)
        if last - before_first > max(_DENSE_SPAN, 4 * len(labels)):
            return None
        table = np.full(last - before_first + 2, len(labels), np.uint32)
        table[np.array(labels, np.int64) - before_first] = np.arange(len(labels))
        return before_first, table
