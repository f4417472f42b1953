"""Find the columns that bear on the label or on the errors, and those that only set rows apart.

Columns are tested in turn, each on what those before it left unexplained, so a date that merely
drifts along with a real cause does not count. Each test is a sum over units, scaled by its own
terms, which holds for heavy tails and for groups.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from .._inputs.columns import Kind
from .._inputs.rows import dense, is_sparse
from .._typing import Array, Indices, Mask
from .forest import sums_by

#: The chance that a column of mere noise is taken to matter is two over the number of units, but no
#: less than this. With few units a real effect is easily missed. With very few, all columns count.
_FALSE_ALARM, _FEWEST_UNITS = 0.001, 30
#: Enough to find a correlation of 0.06. A weaker one moves no interval by much.
_MOST_ROWS = 5000
_MOST_CELLS = 1 << 22
#: The most directions that later columns are tested apart from, and columns they are crossed with.
_MOST_DIRECTIONS, _MOST_PARTNERS = 160, 12
#: If the others leave less than this of a column, no test can tell which of them is the cause.
_REDUNDANT = 0.1
_BINS, _MOST_LEVELS = 16, 16
#: A column is costly if weighting on it alone would leave under one in this many rows' worth.
_COSTLY = 3.0
_NEW_SHARE = 0.05
#: A costly column cannot be cleared if this share of the source's rows have one value of it.
_ALIKE = 0.8


class Relevance(NamedTuple):
    """Positions of columns."""

    #: Those that bear on the targets, strongest first.
    matter: Indices
    #: Those that do not, and on which the target population differs much from the source.
    left_out: Indices
    #: Those that are worth modelling: all but `left_out`, strongest first.
    ranked: Indices


def regression_targets(y: Array, y_hat: Array) -> Array:
    """Return the normal scores of the label, the error and the sizes of both."""
    label, error = _normal_scores(y), _normal_scores(y - y_hat)
    return np.column_stack([label, error, *(_normal_scores(abs(each)) for each in (label, error))])


def relevance(
    cells: Any,
    kinds: Sequence[Kind],
    targets: Array,
    units: Indices,
    rng: np.random.Generator,
    target_cells: Any = None,
) -> Relevance:
    """Test each column of the source's cells against its (n, k) `targets`.

    Of a very wide table, only the columns with the most cells that are not zero are tested.
    """
    rows, columns = _sample(len(units), rng), np.arange(len(kinds))
    cells, units = cells[rows], np.unique(units[rows], return_inverse=True)[1]
    if is_sparse(cells):
        filled = np.bincount(cells.indices, None, len(kinds))
        columns = np.argsort(-filled, kind="stable")[: _MOST_CELLS // len(rows)]
    values = dense(cells[:, columns]).T
    is_level = np.isin(np.array(kinds)[columns], ["category", "other"])
    encoded = [_encode(*column) for column in zip(values, is_level, strict=True)]
    costly, untested = np.zeros((2, len(columns)), bool)
    if target_cells is not None:
        others = dense(target_cells[_sample(target_cells.shape[0], rng)][:, columns]).T
        costly[:] = [_is_costly(*column) for column in zip(values, others, is_level, strict=True)]
        untested[costly] = list(map(_barely_varies, values[costly], others[costly]))

    tests = _Tests(targets[rows], units)
    alone = np.array([tests.log_p(each) for each in encoded])
    # The doubtful go last, so that they must add something to all the rest.
    order = np.lexsort([alone, costly | (np.array(kinds)[columns] == "time")])
    partners = [at for at in order if not is_level[at]][:_MOST_PARTNERS]
    found, count = np.zeros(len(columns)), units.max() + 1
    threshold = np.log(max(_FALSE_ALARM, 2 / count)) if count >= _FEWEST_UNITS else np.inf
    for at in order:
        crossed = [encoded[each].basis[:, 0] for each in partners if each != at]
        found[at] = tests.log_p(encoded[at], crossed)
        if tests.unexplained(encoded[at].basis) < _REDUNDANT:
            found[at] = min(found[at], alone[at])
        if found[at] < threshold:
            tests.explain(encoded[at].basis)
    matters: Mask = (found < threshold) | untested
    ranking = np.lexsort([found + alone, ~matters])
    is_out = (costly & ~matters)[ranking]
    ranked = columns[ranking]
    return Relevance(ranked[matters[ranking]], np.sort(ranked[is_out]), ranked[~is_out])


class _Encoded(NamedTuple):
    #: Smooth functions of a number, or indicators of the commonest levels.
    basis: Array
    #: A code for each level, or for each of a number's few values or bins.
    codes: Indices


def _encode(values: Array, is_level: bool) -> _Encoded:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if is_level:
        basis = codes[:, None] == np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        return _Encoded(basis - basis.mean(axis=0), codes)
    is_missing, ranks = np.isnan(values), counts.cumsum() - counts / 2
    ranks /= max(len(values) - is_missing.sum(), 1)
    z = np.where(is_missing, 0, special.ndtri(ranks.clip(1e-6, 1 - 1e-6))[codes])
    basis = np.column_stack([z, z * z, z * z * z, is_missing][: 3 + is_missing.any()])
    if len(counts) > len(values) / 4:
        codes = np.where(is_missing, _BINS, (ranks * _BINS).astype(np.int64)[codes])
    return _Encoded(basis - basis.mean(axis=0), codes)


class _Tests:
    """Tests against what is still unexplained of the targets."""

    def __init__(self, targets: Array, units: Indices) -> None:
        self._left, self._units = targets - targets.mean(axis=0), units
        self._noise = 1e-16 * np.square(self._left).sum(axis=0) + 1e-300
        self._directions = np.empty((len(units), 0))
        self._is_grouped = units.max() + 1 < len(units)

    def log_p(self, column: _Encoded, crossed: Sequence[Array] = ()) -> float:
        """Return the logarithm of a p-value for no relation, from the strongest of three tests."""
        found = [self._along(self._new(column.basis)), self._among(column.codes)]
        if len(crossed):
            products = column.basis[:, :1] * np.transpose(crossed)
            found.append(self._along(products - products.mean(axis=0)))
        return min(min(found) + float(np.log(len(found))), 0.0)

    def unexplained(self, basis: Array) -> float:
        """Return the share of a column's first direction that those explained do not span."""
        spanned = np.square(basis[:, 0] @ self._directions).sum()
        return float(1 - spanned / (basis[:, 0] @ basis[:, 0] + 1e-300))

    def explain(self, basis: Array) -> None:
        """Take a column's directions out of the targets, and of the columns still to come."""
        new = self._new(basis)
        self._left = self._left - new @ (new.T @ self._left)
        if self._directions.shape[1] < _MOST_DIRECTIONS:
            self._directions = np.hstack([self._directions, new])

    def _new(self, basis: Array) -> Array:
        """Return orthonormal directions for what the explained ones lack of a basis, in order."""
        new = np.empty((len(basis), 0))
        rest = basis - self._directions @ (self._directions.T @ basis)
        for column, whole in zip(rest.T, basis.T, strict=True):
            column = column - new @ (column @ new)
            if (size := column @ column) > 1e-9 * (whole @ whole) + 1e-18:
                new = np.column_stack([new, column / np.sqrt(size)])
        return new

    def _along(self, directions: Array) -> float:
        if not directions.any():
            return 0.0
        sums = directions.T @ self._left
        squares = np.square(directions).T @ np.square(self._left)
        if self._is_grouped:
            terms = (directions[:, :, None] * self._left[:, None]).reshape(len(directions), -1)
            squares = np.square(sums_by(self._units, terms)).sum(axis=0).reshape(sums.shape)
        z = np.abs(sums) / np.sqrt(squares + self._noise * np.square(directions).max())
        return float(special.log_ndtr(-z.max()) + np.log(2 * z.size))

    def _among(self, codes: Indices) -> float:
        """Test whether different units with one code are alike."""
        terms = self._left
        if self._is_grouped:
            _, firsts, pairs = np.unique(
                codes * len(codes) + self._units, return_index=True, return_inverse=True
            )
            terms, codes = sums_by(pairs, terms), codes[firsts]
        squares = np.square(terms)
        sums, seconds, fourths = (sums_by(codes, each) for each in (terms, squares, squares**2))
        shared = np.bincount(codes) > 1
        # Each level's square, over its own terms' squares, has mean 1 and variance at most 2.
        ratios = sums[shared] ** 2 / (seconds[shared] + self._noise)
        variances = 2 * (1 - fourths[shared] / (seconds[shared] ** 2 + 1e-300)).clip(0, 1)
        freedom = variances.sum(axis=0) / 2 + 1
        statistic = (ratios - 1).sum(axis=0) + freedom
        spread = 2 / (9 * freedom)  # Wilson and Hilferty's normal form of chi-squared.
        z = (np.cbrt(statistic / freedom) - 1 + spread) / np.sqrt(spread)
        return float(special.log_ndtr(-z.max()) + np.log(z.size))


def _is_costly(source: Array, target: Array, is_level: bool) -> bool:
    """Tell whether a column alone would leave rows without overlap, or make weights very uneven."""
    if not len(target):
        return False
    both = np.r_[source, target]
    if not is_level:
        finite = source[np.isfinite(source)]
        levels = np.linspace(0, 1, 2 + min(len(finite) // 15, 19))
        edges = np.quantile(finite, levels, method="nearest") if len(finite) else [0]
        # A value that fills several bins, or lies outside them all, is on its own.
        places = np.searchsorted(edges, both) + np.searchsorted(edges, both, "right")
        both = np.where(np.isnan(both), -1, places)
    codes = np.unique(both, return_inverse=True)[1]
    mine, its = (
        np.bincount(part, None, codes.max() + 1) for part in np.split(codes, [len(source)])
    )
    if its[mine == 0].sum() > (_NEW_SHARE + 5 / len(source)) * len(target) + 3:
        return True
    pairs = (its * (its - 1) / (mine + 1)).sum()
    return bool(pairs * len(source) / len(target) ** 2 > _COSTLY)


def _barely_varies(source: Array, target: Array) -> bool:
    """Tell a column whose source rows are too alike to show what its other values do.

    One that is constant, and has that value in next to no target row, only marks the sample.
    """
    values, counts = np.unique(source, return_counts=True)
    usual = values[counts.argmax()]
    kept = np.mean(np.isnan(target) if np.isnan(usual) else target == usual)
    return bool(counts.max() > _ALIKE * len(source) and (len(values) > 1 or kept > _NEW_SHARE))


def _normal_scores(values: Array) -> Array:
    return np.asarray(special.ndtri((stats.rankdata(values) - 0.5) / len(values)))


def _sample(count: int, rng: np.random.Generator) -> Indices:
    return np.sort(rng.permutation(count)[:_MOST_ROWS])
