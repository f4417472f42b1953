"""The sums of two weighted samples: the twin of ``src/pairs``, which explains them."""

from math import inf
from sys import float_info
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array, Indices
from ..sums import running_sums
from .rounding import last_label

#: Values held at a time, so that temporaries stay in the cache.
_CHUNK = 16_384
_MOST_LISTED = 1 << 18


class _Sample(NamedTuple):
    values: Array
    weights: Array
    #: The weight of the first 0, 1, ..., n values.
    before: Array

    def counts(self, others: Array, limits: Any) -> Indices:
        """Count the values whose rounded sum with each of `others` is at most its limit."""
        with np.errstate(all="ignore"):
            return self.values.searchsorted(last_label(limits, -others, None), "right")


def _running(terms: Array) -> Array:
    return running_sums(terms, np.array([0, len(terms)]))


class Pairs:
    """Two samples; see `shiftcps._engine.protocol.Pairs`."""

    def __init__(self, a: tuple[Array, Array], b: tuple[Array, Array]) -> None:
        self._a, self._b = (
            _Sample(values, weights, np.append(0.0, _running(weights)))
            for values, weights in (a, b)
        )

    def weight_up_to(self, limits: Array) -> Array:
        out, step = np.empty(len(limits)), max(1, _CHUNK // len(self._b.values))
        for start in range(0, len(limits), step):
            part = slice(start, start + step)
            out[part] = self._weight(self._a.counts(self._b.values, limits[part, None]))
        return out

    def select(self, targets: Array) -> Array:
        a, b, out = self._a.values, self._b.values, np.empty(len(targets))
        # A window is the pairs between two staircases, with the positions of its targets.
        windows = [(np.zeros(len(b), np.int64), np.full(len(b), len(a)), np.arange(len(targets)))]
        while windows:
            start, end, positions = windows.pop()
            if not len(positions):
                continue
            used = start < end
            first, last = (a[start[used]] + b[used]).min(), (a[end[used] - 1] + b[used]).max()
            few = max(len(a) + len(b), min(_MOST_LISTED, 4 * len(positions)))
            if first >= last:
                out[positions] = last
            elif (end - start).sum() <= few:
                out[positions] = self._select_by_listing(start, end, targets[positions])
            else:
                middle = max(first, -float_info.max) / 2 + min(last, float_info.max) / 2
                cut = self._a.counts(b, middle if first < middle < last else first)
                reached = targets[positions] <= self._weight(cut)
                windows += [(start, cut, positions[reached]), (cut, end, positions[~reached])]
        return out

    def least_share(self, limits: Array, tests_a: Array, tests_b: Array) -> Array:
        out = np.empty(len(limits))
        for start in range(0, len(limits), _CHUNK):
            part = slice(start, start + _CHUNK)
            out[part] = self._crossing(limits[part], tests_a[part], tests_b[part])
        return out

    def _weight(self, counts: Indices) -> Any:
        return (self._a.before[counts] * self._b.weights).sum(axis=-1)

    def _select_by_listing(self, start: Indices, end: Indices, targets: Array) -> Array:
        lengths = end - start
        j = np.repeat(np.arange(len(lengths)), lengths)
        i = np.arange(len(j)) + (end - np.cumsum(lengths))[j]
        sums = self._a.values[i] + self._b.values[j]
        order = np.argsort(sums)
        weights = self._weight(start) + _running((self._a.weights[i] * self._b.weights[j])[order])
        weights[-1] = inf
        return np.asarray(sums[order[weights.searchsorted(targets)]])

    def _crossing(self, limits: Array, test_a: Array, test_b: Array) -> Array:
        a, b, size = self._a, self._b, len(self._a.values)
        low, high = np.zeros(len(limits), np.int64), np.full(len(limits), size)
        least = np.ones(len(limits))
        for _ in range(size.bit_length()):
            i = np.minimum((low + high) // 2, size - 1)
            share_a = (a.before[i] + test_a) / (a.before[-1] + test_a)
            share_b = (b.before[b.counts(a.values[i], limits)] + test_b) / (b.before[-1] + test_b)
            least = np.minimum(least, np.maximum(share_a, share_b))
            rising = share_a < share_b
            low, high = np.where(rising, i + 1, low), np.where(rising, high, i)
        return least
