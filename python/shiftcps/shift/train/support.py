"""Learn where the source has rows, from the source alone or with a target's help."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._inputs.columns import Kind
from ..._inputs.rows import dense, is_sparse
from ..._typing import Array, Floats, Indices
from ...ratios.maps import Map, Maps
from ...ratios.support import UNSUPPORTED, Support
from .samples import MIN_ROWS, pair_codes
from .wide import WIDE

_FALSE_ALARM = 1e-3
_RARE = 0.002
_EXCESS = 0.1
#: How far past its range a column is fenced, as a multiple of that range, and whether a value
#: unlike the only one that the source has counts. Later ones are for very many wild columns.
_MARGINS = ((0.5, True), (0.5, False), (2.0, False), (8.0, False), (32.0, False))
_CHECKED_ROWS, _FEW_COLUMNS = 400, 10
#: The range of n rows is short of the population's, so the margin is wider by this over n.
_SMALL_SAMPLE = 20
#: The ratio past a fence, as a share of the source's rows. No interval of 50% or more is finite.
_FAR_SHARE = 0.4
_MAX_CONSTANTS = 1000


def learn_support(
    cells: Any,
    kinds: Sequence[Kind],
    columns: Sequence[int] | Indices | None = None,
    *,
    groups: Indices | None = None,
    target: Any = None,
    redundancy: float = 1.0,
) -> Support:
    """Fence some columns of the source's cells, or all of them.

    A number is out of reach half the source's range beyond that range, or if it is missing and
    never was. So is a new level, unless the source often meets new levels, as with postcodes.
    Cells of a `target` add what more of its rows show than chance explains, given the `redundancy`
    of the rows. `groups` are codes of the source's rows.
    """
    chosen = np.arange(len(kinds)) if columns is None else np.asarray(columns, np.int64)
    kind = np.array(kinds)[chosen]
    numbers, rows = chosen[(kind != "category") & (kind != "other")], cells.shape[0]
    others = 0 if target is None else target.shape[0]
    # Without a shift, k given rows all come from the target with the chance of one, to the k.
    per_log = redundancy / np.log(max(others, 0.5) / (rows + max(others, 0.5)))

    def too_many(n_tests: int) -> float:
        return float(np.log(_FALSE_ALARM / max(n_tests, 1)) * per_log)

    vocabularies = []
    for column in chosen[kind == "category"].tolist():
        levels, codes = np.unique(cells[:, column], return_inverse=True)
        seen, counts = np.unique(target[:, column] if others else [], return_counts=True)
        is_new = ~np.isin(np.nan_to_num(seen, nan=-1), np.nan_to_num(levels, nan=-1))
        expected, found = new_level_share(codes, groups), counts @ is_new / max(others, 1)
        error = np.sqrt(redundancy * (1 / rows + 1 / max(others, 1))) / 2
        if expected <= _RARE or found - expected > _EXCESS + 3 * error:
            vocabularies.append(_lookup(column, levels, 0.0, UNSUPPORTED))
        elif (common := is_new & (counts >= too_many(len(seen)))).any():
            vocabularies.append(_lookup(column, seen[common], UNSUPPORTED, 0.0))

    extent = _extent(cells, numbers)
    # Hashed features have a million columns, nearly all of them empty.
    varies = (extent[1] > extent[0]) | ((extent[1] == extent[0]).sum() <= _MAX_CONSTANTS)
    fenced, units = (
        (numbers[varies], extent[:, varies]),
        rows if groups is None else groups.max() + 1,
    )
    margin, strict = _margin(cells, fenced[0])
    margin += _SMALL_SAMPLE / units
    # A new source row from a long tail now and then crosses the first fence. If it then
    # calibrates, it must not take all the weight.
    fences = [_fences(*fenced, margin, strict, _FAR_SHARE * max(rows, 1000))]
    if len(numbers) <= WIDE:
        fences.append(_fences(*fenced, 6 * margin * _wildness(cells, *fenced), False, UNSUPPORTED))
    if others:
        fences += _crossed_fences(target, numbers, extent, rows, too_many(2 * len(numbers)))
    at, low, high, floor, missing = np.hstack(fences)
    return Support(at.astype(np.int64), low, high, floor, missing, Maps.of(vocabularies))


def new_level_share(codes: Indices, groups: Indices | None) -> float:
    """Return Good and Turing's share of new levels: that of rows whose level is in one group."""
    levels = codes if groups is None else pair_codes(codes, groups)[0]
    return float(np.mean(np.bincount(levels)[codes] == 1))


def _lookup(column: int, levels: Array, listed: float, other: float) -> Map:
    known = levels[~np.isnan(levels)]
    missing = listed if len(known) < len(levels) else other
    return Map(column, known, np.full(len(known), listed), missing, True, other)


def _extent(cells: Any, columns: Indices) -> Array:
    """Return each column's least and greatest value, and whether it has a missing one."""
    if is_sparse(cells):
        ends = [dense(end).ravel() for end in (cells.nanmin(axis=0), cells.nanmax(axis=0))]
        gaps = np.bincount(cells.indices[np.isnan(cells.data)], None, cells.shape[1]) > 0
    else:
        # NumPy reduces down narrow rows slowly, so lay many of them side by side.
        fold = 64 if cells.flags.c_contiguous and cells.shape[1] < 64 else 1
        whole = len(cells) // fold * fold
        wide = cells[:whole].reshape(-1, fold * cells.shape[1])

        def reduced(function: np.ufunc) -> Array:
            parts = function.reduce(wide).reshape(fold, -1) if whole else cells[:0]
            return np.asarray(function.reduce(np.vstack([parts, cells[whole:]])))

        ends, gaps = [reduced(np.fmin), reduced(np.fmax)], np.isnan(reduced(np.minimum))
    return np.array([*ends, gaps], float)[:, columns]


def _margin(cells: Any, columns: Indices) -> tuple[float, bool]:
    """Take the narrowest margin that puts next to no source row outside the others' fences."""
    rows = np.arange(cells.shape[0])[:: 1 + cells.shape[0] // (5 * _CHECKED_ROWS)]
    if len(columns) <= _FEW_COLUMNS or len(rows) < MIN_ROWS:
        return _MARGINS[0]
    extent, held_out = _extent(cells[np.delete(rows, np.s_[::5])], columns), cells[rows[::5]]
    for margin in _MARGINS:
        at, low, high, floor, missing = _fences(columns, extent, *margin, 1.0)
        outside = Support(at.astype(np.int64), low, high, floor, missing, Maps.of([]))(held_out)
        if outside.sum() <= 2 + 0.01 * len(outside):
            break
    return margin


@np.errstate(all="ignore")
def _wildness(cells: Any, columns: Indices, extent: Array) -> Array:
    """Return one for a column with light tails, and very much more for one with a long tail."""
    rows = np.arange(cells.shape[0])[:: 1 + cells.shape[0] // (5 * _CHECKED_ROWS)]
    spread = np.ma.masked_invalid(dense(cells[np.ix_(rows, columns)])).std(axis=0).filled(0)
    normal_range = 1.75 * np.sqrt(2 * np.log(cells.shape[0])) * spread
    return np.asarray(np.fmax((extent[1] - extent[0]) / normal_range, 1) ** 6)


@np.errstate(over="ignore", invalid="ignore")
def _fences(columns: Indices, extent: Array, margin: Floats, strict: bool, floor: float) -> Array:
    """Return the arrays of a `Support` as rows. A column that is always missing admits nothing."""
    low, high, has_gaps = extent
    # A float32 copy of a constant is that constant.
    width = np.where(high == low, 1e-6 * np.abs(high), margin * (high - low))
    ends = np.where(np.isfinite(width), [low - width, high + width], [[-np.inf], [np.inf]])
    ends[:, np.isnan(low)] = np.inf
    floors = np.full(len(columns), floor)
    return np.array([columns, *ends, floors, floors * (1 - has_gaps) * strict])[
        :, strict | (high > low)
    ]


def _crossed_fences(
    target: Any, columns: Indices, extent: Array, rows: int, too_many: float
) -> Iterator[Array]:
    """Add the fences that too many target rows cross: at the source's very ends, and further."""
    low, high, has_gaps = extent
    reach = _extent(target, columns)
    is_suspect = (reach[0] < low) | (reach[1] > high) | (reach[2] > has_gaps) | np.isnan(low)
    if is_sparse(target):  # A column needs that many stored cells, or else zeros that are outside.
        target = target.tocsc()
        is_suspect &= (np.diff(target.indptr)[columns] >= too_many) | (low > 0) | (high < 0)
    suspects = np.flatnonzero(is_suspect)
    for start in range(0, len(suspects), 64):
        at = suspects[start : start + 64]
        cells, far = (
            dense(target[:, columns[at]]),
            _fences(columns[at], extent[:, at], 0.5, True, UNSUPPORTED),
        )
        none = np.full(len(at), np.inf)
        for outside, *ends in (cells < low[at], low[at], none), (cells > high[at], -none, high[at]):
            count = outside.sum(axis=0)
            # At most 3 source rows in n lie past the most extreme of n, with 95% confidence.
            floor = count / len(cells) * rows / 3
            yield np.array([columns[at], *ends, floor, 0 * floor])[:, count >= too_many]
        counts = ((cells < far[1]) | (cells > far[2])).sum(axis=0), np.isnan(cells).sum(axis=0)
        far[3:] *= np.array(counts) >= too_many
        yield far[:, far[3:].any(axis=0)]
