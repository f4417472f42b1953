"""A distribution restricted to the values that its labels can take."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np

from .._typing import Array, Floats
from .broadcast import by_row, take
from .mapped import Mapped
from .primitives import CHUNK_ATOMS, Primitives

#: A row whose atoms span more whole numbers than this has the summaries of its unrounded atoms.
MAX_SPAN = 1024
#: An atom this near a half goes to the even number, so that rounding errors decide nothing.
_NEAR_HALF = 2.0**-20


@np.errstate(invalid="ignore")
def _past(whole: Any) -> Any:
    """Return the last value that rounds to each whole number."""
    half = whole / 2
    return whole + np.where(np.floor(half) == half, 0.5 + _NEAR_HALF, 0.5 - _NEAR_HALF)


def _rounded(values: Array) -> Array:
    below = np.floor(values)
    return np.asarray(below + (values > _past(below)))


class Ranged(Mapped):
    """Clips the atoms of `inner`, and rounds them if labels are `whole`.

    A possible label keeps the p-value that `inner` gives it, and with it the guarantee.
    """

    per_row = ("low", "high")
    low: Any
    high: Any
    whole: bool

    def __init__(self, inner: Primitives, low: Floats, high: Floats, whole: bool) -> None:
        if isinstance(inner, Ranged):
            low, high = np.maximum(low, inner.low), np.minimum(high, inner.high)
            whole, inner = whole or inner.whole, inner.inner
        ends = (np.ceil(low) + 0.0, np.floor(high)) if whole else (low, high)
        if np.any(crossed := np.greater(*ends) | np.equal(low, inf) | np.equal(high, -inf)):
            at = int(np.argmax(crossed))
            first, last = (np.broadcast_to(end, crossed.shape).flat[at] for end in (low, high))
            fault = f"no {'whole ' * whole}number lies from y_min={first} to y_max={last}"
            if first > last:
                fault = f"y_min must not exceed y_max, but {first} > {last}"
            raise ValueError(fault + f" at position {at}" * crossed.ndim)
        self.inner, (self.low, self.high), self.whole = inner, ends, whole

    def to_inner(self, y: Floats, outward: float) -> Floats:
        """Return the values that move to `y`, which is taken to be in the range."""
        if not outward:
            return y
        inner = (_past(np.floor(y) if outward > 0 else np.ceil(y) - 1)) if self.whole else y
        low, high = by_row(self.low, y), by_row(self.high, y)
        under, over = (y < low, y >= high) if outward > 0 else (y <= low, y > high)
        values = np.where(under, -inf, np.where(over, inf, inner))
        return values if values.ndim else float(values)

    def from_inner(self, values: Array, outward: Array) -> Array:
        """Round and clip."""
        return self._clipped(_rounded(values) if self.whole else values)

    def _clipped(self, values: Array) -> Array:
        return np.clip(values, by_row(self.low, values), by_row(self.high, values))

    def _cdf(self, y: Floats, tau: Floats) -> Array:
        shares = super()._cdf(y, tau)
        # The test mass has moved onto the ends too.
        return self._ends_kept(shares, y) if isinstance(tau, float) and tau in (0, 1) else shares

    def _p_values(self, y: Floats, tau: Floats) -> Array:
        return self._ends_kept(self.inner._p_values(y, tau), y)

    def _ends_kept(self, shares: Array, y: Floats) -> Array:
        np.copyto(shares, 0.0, where=y < by_row(self.low, y))
        np.copyto(shares, 1.0, where=y > by_row(self.high, y))
        return shares

    def _intervals_from_inner(self, bounds: Array) -> Array:
        if self.whole:
            starts, stops = bounds[:, ::2], bounds[:, 1::2]
            first, last = np.ceil(starts) + 0.0, np.floor(stops)
            if (none := first > last).any():  # any whole number would do, so take the likeliest
                first[none] = last[none] = _rounded(starts[none] / 2 + stops[none] / 2)
            starts[:], stops[:] = first, last
        return self._clipped(bounds)

    def _symmetric(self, confidence: float) -> Array:
        return self._intervals_from_inner(self.inner._symmetric(confidence))

    def _shortest(self, confidence: float) -> Array:
        # Lengths after clipping would differ from row to row, which the guarantee does not allow.
        return self._intervals_from_inner(self.inner._shortest(confidence))

    def _randomised_intervals(self, confidence: float, tau: Floats) -> Array:
        starts, stops = self.inner._randomised_intervals(confidence, tau).T
        if self.whole:
            starts, stops = np.ceil(starts) + 0.0, np.floor(stops)
        ends = np.column_stack([np.maximum(starts, self.low), np.minimum(stops, self.high)])
        return np.where(ends[:, :1] > ends[:, 1:], [inf, -inf], ends)

    def _robust(self, gamma: float) -> Any:
        return type(self)(self.inner._robust(gamma), self.low, self.high, self.whole)

    def _fingerprints(self) -> Array:
        return self.inner._fingerprints()

    def _mean(self) -> Array:
        if (line := self.inner._broken_line()) is None:
            return super()._mean()
        unrounded = partial(line.mean, self.low, self.high)
        return self._if_whole(unrounded, lambda first, shares, _: first + (1 - shares).sum(axis=1))

    def _std(self) -> Array:
        def of_steps(first: Array, shares: Array, rows: Any) -> Any:
            distances = np.arange(shares.shape[1]) - (1 - shares).sum(axis=1, keepdims=True)
            return np.sqrt((np.diff(shares, prepend=0) * distances**2).sum(axis=1))

        if (line := self.inner._broken_line()) is None:
            return super()._std()
        return self._if_whole(partial(line.std, self.low, self.high), of_steps)

    def _crps(self, y: Floats) -> Array:
        def of_steps(first: Array, shares: Array, rows: Any) -> Any:
            steps, width = take(y, rows) - first, shares.shape[1]
            left = np.clip(steps[:, None] - np.arange(width), 0, 1)
            inside = (left * shares**2 + (1 - left) * (1 - shares) ** 2).sum(axis=1)
            return inside + np.abs(steps - np.clip(steps, 0, width))

        if (line := self.inner._broken_line()) is None:
            return super()._crps(y)
        return self._if_whole(partial(line.crps, y, self.low, self.high), of_steps)

    def _if_whole(
        self, unrounded: Callable[[], Array], summary: Callable[[Array, Array, Any], Any]
    ) -> Array:
        """If labels are whole, summarise from each row's first atom and its shares up to each."""
        if not self.whole:
            return unrounded()
        first, last = self._draw(np.array([[0.0, 1.0]])).T
        # Rows of like span are taken together, in a width that depends on the row alone.
        powers = np.ceil(np.log2(last - first + 1))
        narrow = powers <= np.log2(MAX_SPAN)
        out = np.empty(len(self)) if narrow.all() else unrounded()
        for power in np.unique(powers[narrow]):
            alike, steps = np.flatnonzero(powers == power), np.arange(2**power)
            for rows in np.array_split(alike, 1 + 4 * len(alike) * len(steps) // CHUNK_ATOMS):
                shares = self._take(rows)._share_up_to(first[rows, None] + steps)
                out[rows] = summary(first[rows], shares, rows)
        return out
