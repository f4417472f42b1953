"""One column of a table: what kind of values it holds, and those values as floats."""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping
from decimal import Decimal
from hashlib import blake2b
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from .._typing import Array, Indices, Vector
from .floats import is_missing

#: "other" is what cannot be compared: vectors, records, or many numbers mixed with words.
Kind: TypeAlias = Literal["number", "time", "duration", "category", "other"]
MISSING_TEXT = "(missing)"
_KIND_OF_DTYPE: dict[str, Kind] = {"M": "time", "m": "duration", **dict.fromkeys("biuf", "number")}
_PLURALS = {"number": "numbers", "time": "dates or times", "duration": "durations"}
#: With more distinct values than this, digits are a quantity and not the codes of a category.
_FEW_LEVELS = 50
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)


class Column(NamedTuple):
    """A column's values, or its distinct levels and each row's position among them."""

    values: Vector
    positions: Indices | None = None
    #: Whether its library says that it is categorical, whatever its levels look like.
    declared: bool = False

    def spread(self, converted: Vector) -> Vector:
        """Turn one result for each of `values` into one for each row."""
        return converted if self.positions is None else converted.take(self.positions)


def column_of(series: Any) -> Column:
    """Open a vector, or a series of narwhals."""
    if isinstance(series, np.ndarray):
        return (
            Column(series) if series.dtype.kind in _KIND_OF_DTYPE else _factorised(series.tolist())
        )
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    declared = dtype in (nw.Categorical, nw.Enum)
    if declared or dtype == nw.String or dtype.is_nested():
        return _factorised(series.to_list())._replace(declared=declared)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    elif dtype == nw.Int128:
        series = series.cast(nw.Float64)
    return column_of(np.asarray(series.to_numpy()))


def categorical(values: Any) -> Column:
    """Open a categorical array of pandas, whose code for a missing value is -1."""
    codes = values.codes
    if 8 * len(codes) < len(values.categories) or len(codes) == 1:  # Hash no level in vain.
        rows = np.arange(len(codes))
        return Column(_objects([values[row] for row in rows.tolist()]), rows, True)
    return Column(_objects([*values.categories.tolist(), None]), codes, True)


def kind_of(column: Column, other: Column | None) -> Kind:
    """Decide a column's kind. The same column of `other` rows settles what it leaves open."""
    if column.declared:
        return "category"
    if column.values.dtype.kind in _KIND_OF_DTYPE:
        is_empty = column.values.dtype.kind == "f" and np.isnan(column.values).all()
        return (
            kind_of(other, None) if is_empty and other else _KIND_OF_DTYPE[column.values.dtype.kind]
        )
    levels = [level for level in column.values.tolist() if not _is_blank(level)]
    if not levels:
        return kind_of(other, None) if other else "number"
    kinds = set(map(_kind_of_value, levels))
    if "other" in kinds or "category" not in kinds:
        return kinds.pop() if len(kinds) == 1 else "other"
    numerals = [level for level in levels if _is_numeral(level)]
    if len(numerals) < len(levels):
        is_spoilt = len(numerals) > max(_FEW_LEVELS, 0.9 * len(levels))
        return "other" if is_spoilt and not _are_codes(numerals) else "category"
    meets_numbers = "number" in kinds or (other and kind_of(other, None) == "number")
    return "number" if meets_numbers or not _are_codes(numerals) else "category"


def cells_of(column: Column, kind: Kind) -> Array:
    """Convert a column. Raise TypeError, with what it found, at a value of another kind."""
    values = column.values
    if kind in ("category", "other"):
        if column.positions is None:
            column = _factorised(values.tolist())
        return column.spread(np.fromiter(map(category_code, column.values), float))
    if (own := _KIND_OF_DTYPE.get(values.dtype.kind)) is not None:
        cells = _plain_cells(values)
        if own != kind and not np.isnan(cells).all():
            raise TypeError(_PLURALS[own])
        return cells
    cells = column.spread(np.array([_number(value, kind) for value in values], object))
    if (wrong := np.equal(cells, None)).any():  # type: ignore[call-overload]
        row = int(wrong.argmax())
        raise TypeError(f"{column.spread(values)[row]!r:.60} at row {row}")
    return cells.astype(float)


def describe(kind: Kind) -> str:
    """Name the values of a kind that `cells_of` can refuse."""
    return _PLURALS[kind]


def category_code(value: Any) -> float:
    """Return the float that stands for a category: 52 bits of its text's hash, or NaN if missing.

    Examples
    --------
    >>> category_code(3) == category_code(3.0) == category_code("3")
    True
    """
    if type(value) is not str:
        if _is_blank(value):
            return np.nan
        value = text_of(value)
    digest = blake2b(value.encode(errors="replace"), digest_size=8).digest()
    return float(int.from_bytes(digest) >> 12)


def text_of(value: Any) -> str:
    """Return the text by which a category is known."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, np.ndarray | list | tuple):
        return repr(value.tolist() if isinstance(value, np.ndarray) else list(value))
    if _is_blank(value):
        return MISSING_TEXT
    # Integer codes turn into floats as soon as a column has a gap.
    if isinstance(value, float | np.floating):
        return str(int(value) if float(value).is_integer() else float(value))
    return str(value)


def _factorised(values: list[Any]) -> Column:
    try:
        numbering = {level: at for at, level in enumerate(dict.fromkeys(values))}
    except TypeError:  # lists and records have no hash
        return Column(_objects(values), np.arange(len(values)))
    positions = np.fromiter(map(numbering.__getitem__, values), np.int64, len(values))
    return Column(_objects(list(numbering)), positions)


def _objects(values: list[Any]) -> Vector:
    return np.fromiter(values, object, len(values))


def _is_blank(value: Any) -> bool:
    return not hasattr(value, "__len__") and is_missing(value)


def _kind_of_value(value: Any) -> Kind:
    if isinstance(value, str | bytes):
        return "category"
    if isinstance(value, dt.timedelta | np.timedelta64):
        return "duration"
    if isinstance(value, Real | Decimal | np.bool_):
        return "number"
    if isinstance(value, dt.date | np.datetime64) or hasattr(value, "to_timestamp"):
        return "time"
    return "other" if isinstance(value, Mapping) or hasattr(value, "__len__") else "category"


def _is_numeral(value: Any) -> bool:
    return _number(value, "number") is not None


def _are_codes(numerals: list[Any]) -> bool:
    """Tell digits that name things, as postcodes and the numbers of a few shops do."""
    if not all(isinstance(each, str) and each.isdigit() for each in numerals):
        return False
    return len(numerals) <= _FEW_LEVELS or any(each[0] == "0" != each for each in numerals)


def _plain_cells(values: Vector) -> Array:
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    if values.dtype.kind == "m":
        # Python's own times stop at microseconds, and every form must give the same number.
        return np.asarray(values.astype("m8[us]") / np.timedelta64(1, "s"))
    return np.asarray(values, float)


def _number(value: Any, kind: Kind) -> float | None:
    """Convert one value, with times as seconds; None if it is of another kind."""
    if kind == "number" and isinstance(value, str):
        try:
            return None if "_" in value else float(value.strip() or "nan")
        except ValueError:
            return None
    if _is_blank(value):
        return np.nan
    if _kind_of_value(value) != kind:
        return None
    if kind == "number":
        return float(value)
    if isinstance(value, np.generic):
        return float(_plain_cells(np.array([value]))[0])
    if hasattr(value, "to_timestamp"):  # a period counts from its start
        value = value.to_timestamp()
    if isinstance(value, dt.date):
        if not isinstance(value, dt.datetime):
            value = dt.datetime.combine(value, dt.time())
        value = value.replace(tzinfo=value.tzinfo or dt.UTC) - _EPOCH
    return float(value // _MICROSECOND / 1e6)
