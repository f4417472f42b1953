"""Sums over an ensemble of decision trees: the twin of ``src/trees``."""

from typing import Any

import numpy as np

from ..._typing import Array, Indices, Mask

_MAX_LEAVES = 1 << 26
#: Pairs of a row and a tree that walk at a time.
_WALKS = 1 << 16


class Walker:
    """A checked tree ensemble."""

    def __init__(self, trees: Any) -> None:
        _check(trees)
        self._roots, self._values = trees.roots, trees.values
        self._feature, self._threshold = trees.feature, trees.threshold
        self._missing_left, self._categorical = trees.missing_left, trees.category_counts > 0
        self._precision = np.float32 if trees.single else np.float64
        self._children = np.column_stack([trees.right, trees.left])
        self._least_columns = int(trees.feature.max(initial=-1)) + 1
        # Complex numbers sort by split, then by category, so that one search serves all splits.
        splits = np.repeat(np.arange(len(trees.feature)), trees.category_counts)
        self._members = np.sort(_pairs(splits, trees.categories))

    @np.errstate(over="ignore", invalid="ignore")
    def sums(self, cells: Array) -> Array:
        sums: Any = np.zeros((len(cells), self._values.shape[1]), self._precision)
        step = max(_WALKS // len(self._roots), 1)
        for start in range(0, max(len(cells), 1), step):
            for leaves in self.leaves(cells[start : start + step]).T:
                sums[start : start + step] += self._values[leaves]
        return np.asarray(sums, np.float64)

    def leaves(self, cells: Array) -> Indices:
        if cells.ndim != 2 or cells.shape[1] < self._least_columns:
            raise ValueError(f"it reads {self._least_columns} columns")
        count = len(self._roots)
        links = np.tile(self._roots.astype(np.int64), len(cells))
        walking = np.flatnonzero(links >= 0)
        while walking.size:
            splits = links[walking]
            left = self._goes_left(splits, cells[walking // count, self._feature[splits]])
            links[walking] = reached = self._children[splits, left.view(np.uint8)]
            walking = walking[reached >= 0]
        return ~links.reshape(len(cells), count)

    def _goes_left(self, splits: Indices, cells: Array) -> Mask:
        left = cells <= self._threshold[splits]
        if self._members.size:
            categorical = self._categorical[splits]
            asked = _pairs(splits[categorical], cells[categorical])
            found = self._members.take(self._members.searchsorted(asked), mode="clip")
            left[categorical] = found == asked
        return np.asarray(np.where(np.isnan(cells), self._missing_left[splits], left))


def _pairs(splits: Indices, cells: Array) -> Any:
    pairs = splits.astype(np.complex128)
    pairs.imag = cells
    return pairs


def _check(trees: Any) -> None:
    splits, counts = len(trees.feature), trees.category_counts
    leaves = splits + len(trees.roots)
    columns = (trees.threshold, trees.left, trees.right, trees.missing_left, counts)
    if (
        any(len(column) != splits for column in columns)
        or (counts < 0).any()
        or counts.sum(dtype=np.int64) != len(trees.categories)
        or len(trees.values) != leaves
        or not trees.values.shape[1]
    ):
        raise ValueError("the trees' arrays do not match in length")
    if not len(trees.roots) or leaves > _MAX_LEAVES:
        raise ValueError(f"the trees must have between 1 and {_MAX_LEAVES:,} leaves")
    undefined = np.isnan(trees.threshold).any() or np.isnan(trees.categories).any()
    if undefined or (trees.feature < 0).any() or not np.isfinite(trees.values).all():
        raise ValueError(
            "the trees hold a negative column, a NaN split or a leaf that is not finite"
        )
    children = np.stack([trees.left, trees.right])
    links = np.sort(np.append(trees.roots, children))
    backward = (children >= 0) & (children <= np.arange(splits))
    if backward.any() or not np.array_equal(links, np.arange(-leaves, splits)):
        raise ValueError("the trees have a link that is out of range, shared or cyclic")
