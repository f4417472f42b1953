"""Distinct scores in order, with whole-number weights: stands in for ``src/online/tree.rs``."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate

#: Scores whose weights are summed in advance. A query adds up a block's, and the blocks' sums.
_BLOCK = 128


class Tree:
    """Two sorted lists, cut into blocks at some of the scores."""

    def __init__(self, entries: Iterable[tuple[float, int]] = ()) -> None:
        merged: Counter[float] = Counter()
        for score, weight in entries:
            merged[score] += weight
        self._scores = sorted(+merged)
        self._weights = [merged[score] for score in self._scores]
        self._cut()

    def copy(self) -> "Tree":
        other = Tree()
        other._scores, other._weights = self._scores.copy(), self._weights.copy()
        other._cut()
        return other

    def add(self, score: float, weight: int) -> None:
        """Add a weight, or take one back with its negative."""
        index = bisect_left(self._scores, score)
        if self._scores[index : index + 1] != [score]:
            self._scores.insert(index, score)
            self._weights.insert(index, 0)
        self._weights[index] += weight
        if not self._weights[index]:
            del self._scores[index], self._weights[index]
        self.total += weight
        self._sums[bisect_left(self._ends, score)] += weight
        self._changes += 1
        if self._changes > 4 * _BLOCK:
            self._cut()

    def weights_around(self, score: float) -> tuple[int, int]:
        block, index = bisect_left(self._ends, score), bisect_left(self._scores, score)
        below = sum(self._sums[:block]) + sum(self._weights[self._start(block) : index])
        tied = self._scores[index : index + 1] == [score]
        return below, below + (self._weights[index] if tied else 0)

    def reaching(self, weight: int) -> float:
        before = list(accumulate(self._sums, initial=0))
        block = bisect_left(before, weight) - 1
        index, weight = self._start(block), weight - before[block]
        while (weight := weight - self._weights[index]) > 0:
            index += 1
        return self._scores[index]

    def entries(self) -> Iterator[tuple[float, int]]:
        return zip(self._scores, self._weights, strict=True)

    def _start(self, block: int) -> int:
        return bisect_right(self._scores, self._ends[block - 1]) if block else 0

    def _cut(self) -> None:
        self._ends = self._scores[_BLOCK - 1 :: _BLOCK]
        starts = range(0, len(self._scores) + 1, _BLOCK)
        self._sums = [sum(self._weights[start : start + _BLOCK]) for start in starts]
        self.total, self._changes = sum(self._sums), 0
