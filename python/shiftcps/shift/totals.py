"""The likelihood ratio of a target that is known only by its means and shares."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._inputs.columns import cells_of, column_of
from .._inputs.rows import collected, dense
from .._inputs.tables import Schema
from .._typing import Array, Indices
from ..ratios.maps import Map, Maps, Projection
from ..ratios.model import RatioModel, TableRatio
from ..ratios.support import UNSUPPORTED
from .train.learnt import positions
from .train.samples import LARGEST, Rows, Sample
from .train.support import learn_support

#: Published shares are rounded, so they may miss a sum of one by this much.
_ROUNDING = 0.011
_MAX_STEPS = 60
_DENSE_CELLS = 100_000
#: The log ratio of a level with a share of zero.
_EXCLUDED = -60.0


class _Margin(NamedTuple):
    """A column's listed levels, in order, with a last entry in `shares` for all the others."""

    column: int
    levels: Array
    shares: Array
    codes: Indices


def ratio_from_means(X: Any, target_means: Any, source_weight: Any = None) -> TableRatio:
    """Tilt the source as little as will give it the target's means and shares.

    The ratio is ``exp(theta @ f(x))``, where `f` holds the named numbers and an indicator of each
    named level. With shares alone that is raking. Coverage holds, for large samples, if the true
    ratio has this form: a change in anything that is not named stays uncorrected.

    Parameters
    ----------
    X : table of shape (n, d)
        The source rows.
    target_means : mapping
        From a column's name or position to its mean, or to a mapping from its levels to their
        shares. Levels that are not listed share the remainder. A mean is over the rows that have
        a value. A sequence gives a mean for every column.
    source_weight : array-like of shape (n,), optional
        How many units each sampled row stands for.

    Returns
    -------
    callable
        From rows to their (m,) ratios, whose mean over the source's population is one.

    Examples
    --------
    >>> ratio = ratio_from_means([[0.0], [1.0]], {0: 0.75})
    >>> ratio([[0.0], [1.0]]).round(6)
    array([0.5, 1.5])
    """
    X = collected(X)
    schema = Schema.of(X)
    if not hasattr(target_means, "items") and np.shape(target_means) == (schema.width,):
        target_means = dict(zip(schema.names or range(schema.width), target_means, strict=True))
    if not hasattr(target_means, "items") or not len(target_means):
        raise ValueError(
            "target_means must map some columns to their means or shares, as in "
            f"{{'age': 44.0, 'region': {{'north': 0.3, 'south': 0.7}}}}; got {target_means!r:.80}"
        )
    keys, totals = zip(*target_means.items(), strict=True)
    columns = positions(schema, keys, "target_means")
    cells = schema.read_in_place(X, "X", np.unique(columns))
    _, cells, weights, _, _ = Sample.of(Rows(X, None, source_weight), cells, False)
    if not len(weights):
        raise ValueError("X has no rows to weight")

    margins, means, numbers = [], {}, []
    for column, total in zip(columns.tolist(), totals, strict=True):
        values = dense(cells[:, [column]])[:, 0]
        if hasattr(total, "items"):
            margins.append(_margin(schema, column, total, values))
        else:
            means[column] = _mean(schema, column, total, values)
            numbers.append(
                np.nan_to_num(values.clip(-LARGEST, LARGEST) - means[column], copy=False)
            )
    gaps = np.reshape(numbers, (len(numbers), len(weights)))
    scale = np.abs(gaps).mean(axis=1) + 1e-300
    found = _tilt(gaps / scale[:, None], margins, weights / weights.sum())
    if found is None:
        raise ValueError(
            f"No weighting of the source rows reaches the target_means of {list(keys)} together, "
            "though each is within reach alone. Check them, or leave some out."
        )
    intercept, slopes, effects = found

    at, limit = np.array(list(means), np.int64), np.full(len(means), LARGEST)
    line, link = np.array([-700.0, 700.0]), np.array([_EXCLUDED, np.log(UNSUPPORTED)])
    maps = [Map(-1, line, line)] * bool(means) + [*map(_lookup, margins, effects)]
    centre, weighted = np.array(list(means.values())), (slopes / scale)[None][: bool(means)]
    model = RatioModel(
        Projection(at, -limit, limit, centre, weighted),
        Maps.of(maps),
        intercept,
        np.arange(len(maps)),
        np.full(len(maps), -1),
        np.ones(len(maps)),
        None,
        link,
        link,
        learn_support(cells, schema.kinds, columns),
    )
    return TableRatio(schema, model)


def _as_cells(schema: Schema, column: int, values: list[Any]) -> Array:
    try:
        return cells_of(column_of(np.fromiter(values, object)), schema.kinds[column])
    except TypeError:
        raise ValueError(
            f"target_means gives {values!r:.80} for {schema.name(column)!r}, of other values"
        ) from None


def _mean(schema: Schema, column: int, total: Any, cells: Array) -> float:
    name = schema.name(column)
    if schema.kinds[column] in ("category", "other"):
        raise ValueError(f"{name!r} has no mean: give target_means a share for each of its levels")
    (mean,), low, high = (
        _as_cells(schema, column, [total]),
        np.fmin.reduce(cells),
        np.fmax.reduce(cells),
    )
    if not low <= mean <= high:
        raise ValueError(
            f"No weighting reaches a mean of {total} in {name!r}: the source rows run from "
            f"{low:g} to {high:g}."
        )
    return float(mean)


def _margin(schema: Schema, column: int, total: Any, cells: Array) -> _Margin:
    name, (labels, given) = schema.name(column), zip(*total.items(), strict=True)
    levels, shares = _as_cells(schema, column, list(labels)), np.array(given, float)
    order = np.argsort(levels)
    # Searching finds a missing value too, since it sorts last.
    codes = levels[order].searchsorted(cells)
    found = np.append(levels[order], np.inf)[codes]
    codes[(found != cells) & ~(np.isnan(found) & np.isnan(cells))] = len(levels)
    present, rest = np.bincount(codes, None, len(levels) + 1) > 0, 1 - shares.sum()
    if not (shares >= 0).all() or rest < -_ROUNDING or (rest > _ROUNDING and not present[-1]):
        raise ValueError(f"The shares of {name!r} must sum to 1, none negative; got {given!r:.80}")
    if absent := [labels[at] for at in order[~present[:-1] & (shares[order] > 0)]]:
        raise ValueError(f"No weighting reaches the shares of {name!r}: no source row has {absent}")
    shares = np.append(shares[order], rest if present[-1] and rest > 1e-9 else 0.0)
    return _Margin(column, levels[order], shares / shares.sum(), codes)


def _lookup(margin: _Margin, effects: Array) -> Map:
    known = ~np.isnan(margin.levels)
    missing = effects[-1] if known.all() else effects[-2]
    return Map(margin.column, margin.levels[known], effects[:-1][known], missing, True, effects[-1])


def _tilt(
    gaps: Array, margins: list[_Margin], weights: Array
) -> tuple[float, Array, list[Array]] | None:
    """Minimise ``log sum(weights * exp(theta @ (f - means)))`` by damped Newton steps.

    `gaps` are (numbers, rows), less their means. Rows with the same levels form a stratum, so the
    indicators are never spelt out for each row. Return the intercept, the slopes and each
    margin's effects, or None where there is no minimum.
    """
    strata, levels = np.zeros(len(weights), np.int64), np.empty((1, 0), np.int64)
    edges = np.cumsum([0, *(len(margin.shares) for margin in margins)])
    for margin, start in zip(margins, edges, strict=False):
        strata = strata * (size := len(margin.shares)) + margin.codes
        filled = np.bincount(strata) > 0
        strata, (before, level) = (
            (filled.cumsum() - 1)[strata],
            divmod(np.flatnonzero(filled), size),
        )
        levels = np.column_stack([levels[before], start + level])
    ends = len(margins) * np.arange(len(levels) + 1)
    flags = sparse.csr_array((np.ones(levels.size), levels.ravel(), ends), (len(levels), edges[-1]))
    flags = flags.toarray() if len(levels) * edges[-1] <= _DENSE_CELLS else flags
    shares = np.concatenate([[], *(margin.shares for margin in margins)])
    weights = weights * (flags @ (shares == 0) == 0)[strata]
    if not (k := len(gaps)):
        weights, strata, gaps = (
            np.bincount(strata, weights).astype(float),
            np.arange(len(levels)),
            np.empty((0, len(levels))),
        )
    if not weights.any():
        return None

    def tilted(theta: Array) -> tuple[float, Array]:
        logs = np.where(weights > 0, theta[:k] @ gaps + (flags @ theta[k:])[strata], -np.inf)
        masses = weights * np.exp(logs - logs.max())
        return logs.max() + np.log(masses.sum()) - theta[k:] @ shares, masses / masses.sum()

    theta = np.zeros(k + len(shares))
    loss, masses = tilted(theta)
    # Any weighting of the rows is at most this far from theirs, so a lower loss has no minimum.
    least = np.log(weights[weights > 0].min()) - 1e-6
    for _ in range(_MAX_STEPS):
        weighted, in_strata = gaps * masses, np.bincount(strata, masses)
        moments = np.append(weighted.sum(axis=1), flags.T @ in_strata)
        gradient = moments - np.append(np.zeros(k), shares)
        if np.abs(gradient).max() < 1e-9:
            effects = np.where(shares > 0, theta[k:], 4 * _EXCLUDED)
            return float(-loss - theta[k:] @ shares), theta[:k], np.split(effects, edges[1:])[:-1]
        cross = np.reshape(
            [flags.T @ np.bincount(strata, row) for row in weighted], (k, len(shares))
        )
        among = dense(flags.T @ (flags * in_strata[:, None]))
        hessian = np.block([[weighted @ gaps.T, cross], [cross.T, among]]) - np.outer(
            moments, moments
        )
        step = np.linalg.solve(hessian + 1e-12 * np.eye(len(theta)), gradient)
        while (trial := tilted(theta - step))[0] > loss + 1e-13:
            step /= 2
        theta, (loss, masses) = theta - step, trial
        if loss < least:
            break
    return None
