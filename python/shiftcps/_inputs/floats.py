"""Numbers: conversion to float64, and range and shape checks."""

import sys
from math import inf
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from .. import _engine
from .._typing import Array, Floats


class Domain(NamedTuple):
    """A closed range of allowed numbers. NaN lies in none."""

    low: float
    high: float
    description: str


FINITE = Domain(-sys.float_info.max, sys.float_info.max, "finite")
NUMBER = Domain(-inf, inf, "a number")
RATIO = Domain(0.0, sys.float_info.max, "finite and not negative")
POSITIVE = Domain(5e-324, sys.float_info.max, "finite and above zero")
PROBABILITY = Domain(0.0, 1.0, "between 0 and 1")
#: What the engine raises for a single row that it cannot take as it stands.
REFUSED = (ValueError, TypeError, OverflowError, KeyError)


def vector(
    values: Any, name: str, domain: Domain = FINITE, *, rows: int | None = None, copy: bool = False
) -> Array:
    """Return one number a row, (m,). With `rows`, a scalar is repeated for each."""
    result = column(values, name, domain, rows, copy)
    return np.full(1 if rows is None else rows, result) if isinstance(result, float) else result


def column(
    values: Any, name: str, domain: Domain, rows: int | None = None, copy: bool = False
) -> Floats:
    """Return one number a row, (m,), or a float that stands for every row.

    With `copy`, the result shares no memory with `values`.
    """
    if type(values) is float and domain[0] <= values <= domain[1]:
        return values
    result = _checked(values, domain, copy)
    if result is None:
        result = _convert(values, name, copy)
        if result.ndim == 2 and result.shape[1] == 1:
            result = result[:, 0]
        if result.ndim > 1:
            raise ValueError(
                f"{name} must have one value for each row, but has shape {result.shape}. "
                "Several output columns are not supported: handle each on its own."
            )
        _check_range(result, values, name, domain)
        if result.ndim == 0:
            return float(result)
    if rows is not None and len(result) != rows:
        raise length_error(name, len(result), rows)
    return result


def array(values: Any, name: str, domain: Domain = FINITE, *, copy: bool = False) -> Array:
    """Return a C-ordered float64 array of the input's own shape."""
    result = _convert(values, name, copy)
    _check_range(result, values, name, domain)
    return result


def grid(values: Any, name: str, domain: Domain, rows: int) -> Floats:
    """As `column`, but also take several numbers a row: (m, k), or (1, k) for every row."""
    if type(values) is float and domain[0] <= values <= domain[1]:
        return values
    result = _checked(values, domain)
    if result is None:
        result = array(values, name, domain)
        if result.ndim == 0:
            return float(result)
        if result.ndim == 2 and len(result) == 1:
            return result
    if result.ndim > 2 or len(result) != rows:
        raise ValueError(
            f"{name} has shape {result.shape}, but there are {rows} rows. Give shape ({rows},) "
            f"for one value a row, ({rows}, k) for k a row, or (1, k) for the same k in every row."
        )
    return result


def scalar(value: Any, name: str, domain: Domain = FINITE) -> float:
    """Return one number, which may come as an array of one."""
    is_plain = isinstance(value, float) or (type(value) is int and value.bit_length() < 64)
    if is_plain and domain[0] <= value <= domain[1]:
        return float(value)
    result = array(value, name, domain)
    if result.size != 1:
        raise ValueError(f"{name} must be one number, but has shape {result.shape}")
    return float(result.flat[0])


def length_error(name: str, found: int, rows: int) -> ValueError:
    """Describe an argument that does not match the others in length."""
    return ValueError(f"{name} has length {found}, but there are {rows} rows")


def is_missing(value: Any) -> bool:
    """Say whether one value is None, NaN, NaT, ``pandas.NA`` or masked."""
    if isinstance(value, float | np.generic | Number):
        return bool(value != value)
    return type(value).__name__ in ("NoneType", "NAType", "NaTType", "MaskedConstant")


def refuse_lazy(values: Any, name: str) -> None:
    """Refuse data that is not computed yet: two such arguments may compute in different orders."""
    kind = type(values)
    if kind.__module__.startswith("dask"):
        raise ValueError(
            f"{name} is a Dask {kind.__name__}. Compute it first, in one dask.compute with the "
            "other arguments, or use shiftcps.dask, which works on partitions."
        )
    if hasattr(kind, "collect"):
        raise ValueError(f"{name} is a lazy {kind.__name__}. Collect its rows in memory first.")


def refuse_masked(values: Any, name: str) -> None:
    """Refuse an array that hides some values, before code that would ignore its mask."""
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and np.ma.is_masked(values):
        where = _describe(int(values.mask.argmax()), values.shape)
        raise ValueError(f"{name} is masked at {where}. Fill the masked values or drop their rows.")


def _checked(values: Any, domain: Domain, copy: bool = False) -> Array | None:
    """Return a plain float64 vector that lies in `domain`, or its copy; else None."""
    return _engine.load(_engine.backend()).checked(values, domain[0], domain[1], copy)


def _convert(values: Any, name: str, copy: bool) -> Array:
    """Convert to float64, with NaN for what is missing."""
    if isinstance(values, np.ndarray):
        if hasattr(values, "mask"):
            values = np.where(np.ma.getmaskarray(values), np.nan, values)
    elif hasattr(type(values), "detach"):
        # NumPy cannot read a tensor that has a gradient, is on a GPU or holds bfloat16.
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    else:
        refuse_lazy(values, name)
    try:
        # Left to itself, NumPy first asks a series for attributes that are slow to refuse.
        given = np.asarray(values.__array__() if hasattr(type(values), "__array__") else values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValueError(f"{name} is not a regular array of numbers: {error}") from None
    if given.dtype.kind in "OUST":
        return _convert_objects(np.asarray(values, dtype=object), name)
    if not np.can_cast(given.dtype, np.float64, "same_kind"):
        raise ValueError(f"{name} must hold real numbers, but has dtype {given.dtype}")
    return given.astype(np.float64, order="C", copy=copy or not given.flags.aligned)


def _convert_objects(given: Any, name: str) -> Array:
    result = np.empty(given.shape)
    for position, value in enumerate(given.flat):
        try:
            if isinstance(value, str | bytes):
                raise TypeError
            result.flat[position] = float(value)
        except (TypeError, ValueError, OverflowError):
            if not is_missing(value):
                where = _describe(position, given.shape)
                raise ValueError(
                    f"{name} must hold numbers, but {where} is {value!r:.60}"
                ) from None
            result.flat[position] = np.nan
    return result


def _describe(position: int, shape: tuple[int, ...]) -> str:
    if len(shape) > 1:
        return f"position {tuple(map(int, np.unravel_index(position, shape)))}"
    return f"position {position}" if shape else "it"


def _check_range(numbers: Array, given: Any, name: str, domain: Domain) -> None:
    flat = numbers.reshape(-1)
    if _checked(flat, domain) is not None:
        return
    position = int(np.argmin((domain.low <= flat) & (flat <= domain.high)))
    value = float(flat[position])
    shown = "None" if given is None else "nan (missing)" if np.isnan(value) else repr(value)
    message = f"{name} must be {domain.description}, but {_describe(position, numbers.shape)} is "
    if domain is PROBABILITY and 1 < value <= 100:
        shown += f". Did you mean {value / 100:g}?"
    raise ValueError(message + shown)


def all_finite(numbers: Array) -> bool:
    """Say whether a C-ordered array has no NaN or infinity."""
    return _checked(numbers.ravel(), FINITE) is not None
