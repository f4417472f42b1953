"""An ensemble of decision trees, apart from whatever trained it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _engine
from .._engine.caching import cached_property
from .._engine.protocol import Walker
from .._io import Part
from .._typing import Array, Indices, Mask, Vector
from .functions import in_one_block

_DTYPES: dict[str, type] = {
    "roots": np.int32,
    "feature": np.int32,
    "threshold": np.float64,
    "left": np.int32,
    "right": np.int32,
    "missing_left": np.bool_,
    "category_counts": np.int32,
    "categories": np.float64,
    "values": np.float64,
}


class Nodes(NamedTuple):
    """One tree, with an entry for each node. The root is first, and children follow their parent.

    A leaf has a negative `left`, and only leaves' `values` count: (nodes,) or (nodes, width).
    `categories` holds, for each node that splits by category, the cells that go left.
    """

    feature: Vector
    threshold: Vector
    left: Vector
    right: Vector
    missing_left: Vector
    values: Vector
    categories: Mapping[int, Vector] = {}


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees whose leaves are summed. The arrays are checked, so they may come from a file.

    `roots`, `left` and `right` hold links: a split's position, or ``~leaf`` for a row of `values`.
    At a split, a missing cell goes as `missing_left` says. Any other goes left if it is at most
    `threshold` or, where `category_counts` is not zero, if it is among the split's `categories`.
    """

    roots: Vector
    feature: Vector
    threshold: Array
    left: Vector
    right: Vector
    missing_left: Mask
    category_counts: Vector
    categories: Array
    values: Array
    #: Whether each partial sum is rounded to float32, as XGBoost's are.
    single: bool = False

    def __post_init__(self) -> None:
        for name, dtype in _DTYPES.items():
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), dtype))
        object.__setattr__(self, "_walkers", {})
        self._walker()

    @classmethod
    def of(cls, trees: Iterable[Nodes]) -> Self:
        """Join trees. Leaves keep their order: by tree, then by node."""
        pieces: list[tuple[Any, ...]] = []
        splits = leaves = 0
        for tree in trees:
            inner = tree.left >= 0
            links = np.where(inner, splits + inner.cumsum() - 1, -leaves - (~inner).cumsum())
            counts, threshold = np.zeros(len(inner), np.int32), np.array(tree.threshold, float)
            # A split with no category sends every cell right, as does one that asks for infinity.
            sets = {node: c if len(c) else [np.inf] for node, c in sorted(tree.categories.items())}
            counts[list(sets)], threshold[list(sets)] = [len(c) for c in sets.values()], 0.0
            pieces.append((
                links[:1], tree.feature[inner], threshold[inner],
                links[tree.left[inner]], links[tree.right[inner]], tree.missing_left[inner],
                counts[inner], np.concatenate([[], *sets.values()]),
                tree.values.reshape(len(inner), -1)[~inner],
            ))  # fmt: skip
            splits, leaves = splits + int(inner.sum()), leaves + int((~inner).sum())
        arrays: Any = map(np.concatenate, zip(*pieces, strict=True))
        return cls(*arrays)

    @cached_property
    def columns(self) -> Indices:
        """The columns that some split reads, in order."""
        return np.unique(self.feature).astype(np.int64)

    def sums(self, cells: Array) -> Array:
        """Return the (m, width) sums of the leaves that (m, columns) cells reach."""
        return self._walker().sums(in_one_block(cells))

    def leaves(self, cells: Array) -> Indices:
        """Return the (m, trees) rows of `values` that (m, columns) cells reach."""
        return self._walker().leaves(in_one_block(cells))

    def to_part(self) -> Part:
        """Describe the ensemble for a file."""
        return Part("trees", single=self.single, **{name: getattr(self, name) for name in _DTYPES})

    @classmethod
    def from_part(cls, part: Part) -> Self:
        """Check and rebuild what `to_part` gave."""
        part.expect("trees")
        arrays = {name: part.array(name, t, 1 + (name == "values")) for name, t in _DTYPES.items()}
        return cls(**arrays, single=part.get("single", bool))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in (*_DTYPES, "single"))

    def _walker(self) -> Walker:
        walkers: dict[str, Walker] = self.__dict__["_walkers"]
        if (backend := _engine.backend()) not in walkers:
            walkers[backend] = _engine.load(backend).Walker(self)
        return walkers[backend]
