"""What a kind of distribution supplies, and what follows from that by default.

A new kind subclasses `PredictiveDistribution` and writes the abstract members here. The rest work
from those alone, and a kind overrides any that it can do faster. All take checked input.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from math import inf
from typing import Any, Self

import numpy as np

from .. import _engine
from .._engine.levels import central, slack
from .._engine.protocol import Table
from .._typing import Array, Floats, Indices, Rows, Side
from .broadcast import by_row, take
from .segments import BrokenLine

#: Atoms held at a time by work that visits every atom of every row.
CHUNK_ATOMS = 1 << 18
_CACHED_ROWS = 2048
#: The shares of its misses that a shortest interval may put below it.
_LOWER_SHARES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])


def tabulate(values: Array, weights: Array) -> tuple[Table, Rows]:
    """Put (m, n) atoms in a table with a bin for each row, and return it with those rows."""
    rows, width = values.shape
    bins = np.arange(rows, dtype=np.uint32)
    flat_weights = np.broadcast_to(weights, values.shape).ravel()
    engine = _engine.load(_engine.backend())
    table = engine.Table(values.ravel(), flat_weights, np.repeat(bins, width), False)
    return table, Rows(np.zeros(rows), 0.0, None, bins)


def first_float(holds: Callable[[Array], Any], shape: tuple[int, ...]) -> Array:
    """Bisect for the least floats at which a monotone test holds; infinite where there is none."""

    def mirrored(bits: Any) -> Any:  # makes the bits of floats order like the floats, and back
        return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)

    never, always = (mirrored(np.full(shape, end).view(np.int64)) for end in (-inf, inf))
    for _ in range(64):
        middle = (never >> 1) + (always >> 1) + (never & always & 1)
        passed = holds(mirrored(middle).view(np.float64))
        never, always = np.where(passed, never, middle), np.where(passed, middle, always)
    first: Array = mirrored(always).view(np.float64)
    return np.where(first <= np.finfo(np.float64).min, -inf, first + 0.0)


def just_below(values: Array) -> Array:
    """Return the previous float, leaving infinities as they are."""
    return np.where(np.isinf(values), values, np.nextafter(values, -inf))


class Primitives(ABC):
    """The machinery behind `PredictiveDistribution`."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _take(self, rows: Indices) -> Self:
        """Return the distributions at some positions, which are in range and not negative."""

    @abstractmethod
    def _cdf(self, y: Floats, tau: Floats) -> Array:
        """Return Q(y, tau): (m,) for a float or (m,) `y`, and (m, k) for (m, k) or (1, k)."""

    @property
    @abstractmethod
    def _atom_count(self) -> int:
        """The n of `_atoms`."""

    @abstractmethod
    def _atoms(self) -> tuple[Array, Array]:
        """Return finite values and their weights, (m, n) each and in any order.

        A row's weights sum to one, or to zero if it has no calibration weight at all.
        """

    @abstractmethod
    def _robust(self, gamma: float) -> Any:
        """Widen for a checked `gamma`. A kind that rests on several ratios widens each instead."""

    def _p_values(self, y: Floats, tau: Floats) -> Array:
        """Return the p-values for a drawn `tau`. They decide the randomised interval."""
        return self._cdf(y, tau)

    def _test_mass(self) -> Array:
        return self._cdf(-inf, 1.0)

    def _share_up_to(self, y: Floats) -> Array:
        """Return the atoms' share at or below `y`, shaped as by `_cdf`; NaN without atoms."""
        test_mass = self._test_mass()
        placed = by_row(np.maximum(1 - test_mass, 1e-6), y)
        shares = np.clip(1 - (1 - self._cdf(y, 1.0)) / placed, 0.0, 1.0)
        # Beside a test mass so near one, Q has too few digits left for the atoms.
        if len(rows := np.flatnonzero(test_mass > 1 - 1e-6)):
            part, labels = self._take(rows), np.broadcast_to(y, shares.shape)[rows]
            columns = labels.reshape(len(rows), -1).T
            found = [part._expect(np.less_equal, column) for column in columns]
            shares[rows] = np.transpose(found).reshape(labels.shape)
        return np.asarray(shares)

    def _one_sided(self, levels: Array, side: Side) -> Array:
        """Return the (m, k) ``"lower"`` or ``"upper"`` quantiles, for the default `_bounds`."""
        shape = len(self), len(levels)
        if side == "upper":
            return first_float(lambda y: self._cdf(y, 0.0) >= levels - slack(levels), shape)
        return first_float(lambda y: self._cdf(y, 1.0) > levels + slack(levels), shape)

    def _bounds(self, levels: Array, side: Side) -> Array:
        """Return the (m, k) quantiles, in memory of their own."""
        out = np.empty((len(self), len(levels)))
        sides: dict[Side, Any] = (
            {"lower": levels < 0.5, "point": levels == 0.5, "upper": levels > 0.5}
            if side == "outer"
            else {side: np.ones(len(levels), bool)}
        )
        for settled, chosen in sides.items():
            if chosen.any() and settled == "point":
                out[:, chosen] = self._draw(levels[None, chosen])
            elif chosen.any():
                out[:, chosen] = self._one_sided(levels[chosen], settled)
        return out

    def _central(self, confidences: Array) -> Array:
        """Return (m, 2k) central intervals: the two ends of each in turn."""
        tails = (1 - confidences) / 2
        if (1 - tails > 0.5).all():
            return self._bounds(np.column_stack([tails, 1 - tails]).ravel(), "outer")
        ends = self._bounds(tails, "lower"), self._bounds(1 - tails, "upper")
        return np.stack(ends, axis=2).reshape(len(self), 2 * len(tails))

    def _symmetric(self, confidence: float) -> Array:
        """Return (m, 2) intervals centred on the predictions."""
        raise TypeError("this kind of distribution has only central intervals: use interval")

    def _shortest(self, confidence: float) -> Array:
        """Return (m, 2) intervals that hold the shortest window, wherever the test score falls.

        ``docs/guarantees.md`` gives the argument.
        """
        starts = (1 - confidence) * _LOWER_SHARES
        stops, nudge = np.minimum(starts + confidence, 1), 1e-12  # the nudge passes an exact tie
        lower = self._bounds(np.r_[starts, np.maximum(stops - nudge, 0)], "lower")
        upper = self._bounds(np.r_[starts + nudge, stops], "upper")
        out = np.empty((len(self), 2))
        for start in range(0, len(self), _CACHED_ROWS):
            rows, shape = slice(start, start + _CACHED_ROWS), (2, len(starts), -1)
            first_starts, first_stops = lower[rows].T.copy().reshape(shape)
            last_starts, last_stops = upper[rows].T.copy().reshape(shape)
            with np.errstate(invalid="ignore"):  # an infinite difference rules nothing out
                longest = (last_stops - first_starts).min(axis=0)
                ruled_out = first_stops - last_starts > longest
                low = np.where(ruled_out, inf, np.fmax(first_starts, first_stops - longest))
                high = np.where(ruled_out, -inf, np.fmin(last_stops, last_starts + longest))
            out[rows, 0], out[rows, 1] = low.min(axis=0), high.max(axis=0)
        return out

    def _randomised_intervals(self, confidence: float, tau: Floats) -> Array:
        """Return the (m, 2) first and last labels whose p-value is central, or [inf, -inf]."""
        (start, stop), shape = central(confidence), (len(self), 1)
        low = first_float(lambda y: self._p_values(y, tau) >= start - slack(start), shape)
        past = first_float(lambda y: self._p_values(y, tau) > stop + slack(stop), shape)
        return np.where(low < past, np.hstack([low, just_below(past)]), [inf, -inf])

    def _draw(self, levels: Array) -> Array:
        """Return the (m, k) point quantiles at levels of shape (m, k) or (1, k)."""
        out = np.empty((len(self), levels.shape[1]))
        for rows, values, weights in self._atom_chunks():
            table, table_rows = tabulate(values, weights)
            out[rows] = table.draw(table_rows, np.ascontiguousarray(take(levels, rows)))
        return out

    def _sample(self, uniforms: Array) -> Array:
        """Turn (m, k) uniform numbers into draws from the atoms."""
        return self._draw(uniforms)

    def _fingerprints(self) -> Array:
        """Return (m, k) numbers that tell different rows apart, for seeded draws."""
        return np.column_stack([self._test_mass(), self._draw(np.array([[0.0, 0.5, 1.0]]))])

    def _labels_at(self, scores: Array, outward: Array) -> Array:
        """Return the (m, k) labels of calibration scores of shape (m, k) or (1, k)."""
        raise TypeError("the rows of this kind of distribution do not share one set of scores")

    def _broken_line(self) -> BrokenLine | None:
        """Return the labels as a broken line of shared scores, if they are one."""
        return None

    def _crps(self, y: Floats) -> Array:
        out = np.empty(len(self))
        for rows, values, weights in self._atom_chunks():
            table, table_rows = tabulate(values, weights)
            out[rows] = table.crps(table_rows, take(y, rows))
        return out

    def _expect(self, f: Callable[..., Array], *columns: Array) -> Array:
        """Average ``f(atoms, *columns)``, with each (m,) column cut to the rows at hand."""
        out = np.empty(len(self))
        for rows, values, weights in self._atom_chunks():
            outcomes = f(values, *(column[rows, None] for column in columns))
            # An atom without weight counts for nothing, even where f is infinite.
            total = (np.where(weights > 0, outcomes, 0.0) * weights).sum(axis=1)
            out[rows] = np.where(weights.any(axis=1), total, np.nan)
        return out

    def _expect_each(self, functions: Sequence[Callable[..., Array]], *columns: Array) -> Array:
        """Return the (k, m) averages of k functions, each as `_expect` takes it."""
        return np.array([self._expect(f, *columns) for f in functions])

    def _mean(self) -> Array:
        return self._expect(lambda values: values)

    def _std(self) -> Array:
        out = np.empty(len(self))
        for rows, values, weights in self._atom_chunks():
            mean = (values * weights).sum(axis=1, keepdims=True)
            spread = np.sqrt(weights) * (values - mean)
            # Divided by the largest, squares neither overflow nor vanish.
            largest = np.abs(spread).max(axis=1, initial=5e-324)
            deviation = largest * np.sqrt(np.square(spread / largest[:, None]).sum(axis=1))
            out[rows] = np.where(weights.any(axis=1), deviation, np.nan)
        return out

    def _calibration_weights(self) -> Array:
        """Return the calibration rows' weights in order of score, for sampling errors."""
        values, weights = self._take(np.zeros(1, np.int64))._atoms()
        return np.asarray(weights[0, np.argsort(values[0])])

    def _cause_of_unbounded(self) -> str:
        """Return a sentence, with a leading space, to add to the warning."""
        return ""

    def _atom_chunks(self) -> Iterator[tuple[slice, Array, Array]]:
        step = max(1, CHUNK_ATOMS // max(1, self._atom_count))
        for start in range(0, len(self), step):
            stop = min(start + step, len(self))
            yield slice(start, stop), *self._take(np.arange(start, stop))._atoms()
