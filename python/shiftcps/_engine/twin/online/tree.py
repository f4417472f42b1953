"""A B+ tree from distinct scores to whole-number weights: the twin of ``src/online/tree.rs``."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

_FANOUT = 32
_PACKED = 24


class _Node(NamedTuple):
    """In a leaf, keys are scores. Elsewhere, key ``i > 0`` is the least that child i may hold."""

    keys: list[float]
    weights: list[int]
    children: list[_Node]

    def part(self, span: slice) -> _Node:
        return _Node(self.keys[span], self.weights[span], self.children[span])

    def entries(self) -> Iterator[tuple[float, int]]:
        if not self.children:
            yield from zip(self.keys, self.weights, strict=True)
        for child in self.children:
            yield from child.entries()


def _parent(children: list[_Node]) -> _Node:
    return _Node([c.keys[0] for c in children], [sum(c.weights) for c in children], children)


class Tree:
    """Scores in order, with each subtree's total weight."""

    total: int
    _root: _Node
    _size: int
    _slots: int

    def __init__(self, entries: Iterable[tuple[float, int]] = ()) -> None:
        self._pack(entries)

    def add(self, score: float, weight: int) -> None:
        if len(self._root.keys) >= _FANOUT:
            self._root = _parent([self._root])
        keys, weights, children = self._root
        while children:
            index = bisect_right(keys, score, 1) - 1
            if len((full := children[index]).keys) >= _FANOUT:
                left, right = full.part(slice(_FANOUT // 2)), full.part(slice(_FANOUT // 2, None))
                keys.insert(index + 1, right.keys[0])
                weights[index : index + 1] = sum(left.weights), sum(right.weights)
                children[index : index + 1] = left, right
                index += score >= right.keys[0]
                self._slots += _FANOUT // 2
            weights[index] += weight
            keys, weights, children = children[index]
        index = bisect_left(keys, score)
        if index < len(keys) and keys[index] == score:
            weights[index] += weight
        else:
            keys.insert(index, score)
            weights.insert(index, weight)
            self._size += 1
        self.total += weight

    def remove(self, score: float, weight: int) -> None:
        keys, weights, children = self._root
        while children:
            index = bisect_right(keys, score, 1) - 1
            weights[index] -= weight
            keys, weights, children = children[index]
        index = bisect_left(keys, score)
        weights[index] -= weight
        self.total -= weight
        if not weights[index]:
            del keys[index], weights[index]
            self._size -= 1
        if self._slots > 3 * self._size + 4 * _FANOUT:
            self._pack(self.entries())

    def weights_around(self, score: float) -> tuple[int, int]:
        (keys, weights, children), below = self._root, 0
        while children:
            index = bisect_right(keys, score, 1) - 1
            below += sum(weights[:index])
            keys, weights, children = children[index]
        index = bisect_left(keys, score)
        below += sum(weights[:index])
        return below, below + (weights[index] if score in keys[index : index + 1] else 0)

    def reaching(self, weight: int) -> float:
        keys, weights, children = self._root
        while True:
            sums = list(accumulate(weights, initial=0))
            index = bisect_left(sums, weight) - 1
            if not children:
                return keys[index]
            weight -= sums[index]
            keys, weights, children = children[index]

    def entries(self) -> Iterator[tuple[float, int]]:
        return self._root.entries()

    def _pack(self, entries: Iterable[tuple[float, int]]) -> None:
        merged: dict[float, int] = defaultdict(int)
        for score, weight in entries:
            if weight:
                merged[score] += weight
        scores = sorted(merged)
        node = _Node(scores, [merged[score] for score in scores], [])
        while len(node.keys) > _PACKED:
            starts = range(0, len(node.keys), _PACKED)
            node = _parent([node.part(slice(start, start + _PACKED)) for start in starts])
        self._root, self.total = node, sum(node.weights)
        #: The entries held, and a measure of the room that the nodes take.
        self._size = self._slots = len(scores)
