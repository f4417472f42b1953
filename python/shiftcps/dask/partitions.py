"""Lines up the rows of several collections by position, however each is partitioned."""

import re
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._engine.caching import cached_property
from .._inputs.floats import length_error
from .._inputs.rows import row_count, take_rows

#: Names of the tasks that put rows in whatever order they arrive, which differs from run to run.
_SHUFFLE = re.compile("diskshuffle|p2pshuffle|hashjoinp2p")
#: Arguments whose several values are the same for every row.
_LEVELS = "q", "confidence", "levels"


def has_rows(name: str, value: Any) -> bool:
    """Tell an argument with a value for each row from one for all, as a (1, k) matrix is."""
    if dask.is_dask_collection(value):
        return True
    if name in _LEVELS or isinstance(value, str | bytes) or not hasattr(value, "__len__"):
        return False
    return getattr(value, "ndim", 1) > 0 and (len(value) != 1 or np.ndim(value) < 2)


def no_rows(values: Any) -> Any:
    """Return rows of the same kind and width, but none of them."""
    if isinstance(values, da.Array):
        return np.empty((0, *values.shape[1:]), values.dtype)
    if dask.is_dask_collection(values):
        return values._meta
    return take_rows(
        np.asarray(values, object) if isinstance(values, list) else values, np.arange(0)
    )


def once(value: Any) -> Any:
    """Make a value one task of the graph, so that each worker fetches it once."""
    return dask.delayed(value, traverse=False, pure=False)


def joined(blocks: list[Any], start: int = 0, stop: int | None = None) -> Any:
    """Return some rows of consecutive blocks, keeping a mask or a series' own type."""
    if hasattr(blocks[0], "iloc"):
        import pandas as pd

        return pd.concat(blocks).iloc[start:stop]
    library = np.ma if any(map(np.ma.isMaskedArray, blocks)) else np
    return library.concatenate(blocks)[start:stop]


class Partitions:
    """The row blocks of a Dask array, frame or series, as delayed values."""

    def __init__(self, collection: Any, name: str) -> None:
        if not dask.is_dask_collection(collection) or not getattr(collection, "ndim", 0):
            raise TypeError(
                f"{name} must be a Dask array, frame or series, got {type(collection).__name__}"
            )
        self.collection, self.name = collection, name
        # Optimising could shuffle or join a frame's partitions apart from those of its columns.
        if isinstance(collection, da.Array):
            whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
            self.blocks = list(whole_rows.to_delayed(optimize_graph=False).ravel())
            #: Each block's number of rows, which is NaN where Dask does not know it.
            self.lengths: tuple[Any, ...] = collection.chunks[0]
        else:
            self.blocks = collection.to_delayed(optimize_graph=False)
            self.lengths = (np.nan,) * len(self.blocks)

    @property
    def known(self) -> bool:
        """Whether the lengths are known without computing."""
        return not np.isnan(self.lengths).any()

    def starts(self) -> list[Any]:
        """Return the position of each block's first row, delayed if it is not known."""
        # A chain lets each block be scored, and dropped, as soon as those before it are counted.
        lengths = self.lengths if self.known else list(map(dask.delayed(row_count), self.blocks))
        return list(accumulate(lengths[:-1], initial=0))

    def align(self, values: Any, name: str) -> list[Any]:
        """Cut `values` into the same blocks of rows, unless it is one value for all."""
        if not has_rows(name, values):
            return [values] * len(self.blocks)
        if not dask.is_dask_collection(values):
            self._check_order(set(), name)
            self._check_length(row_count(values, name), name)
            return [once(take_rows(values, np.arange(*ends))) for ends in pairwise(self._edges)]
        other = Partitions(values, name)
        self._check_order(other._shuffles, name)
        if not (self.known and other.known) and self._is_partitioned_like(other):
            return other.blocks  # blocks that differ in length after all are an error
        self._check_length(other._edges[-1], name)
        if other._edges == self._edges:
            return other.blocks
        return [other._cut(*ends) for ends in pairwise(self._edges)]

    def array(self, blocks: list[Any], empty: Any) -> da.Array:
        """Assemble one delayed array for each block. `empty` is such an array of no rows."""
        pieces = [
            da.from_delayed(block, (length, *empty.shape[1:]), empty.dtype)
            for block, length in zip(blocks, self.lengths, strict=True)
        ]
        whole: da.Array = da.concatenate(pieces, allow_unknown_chunksizes=True)
        return whole

    @cached_property
    def _edges(self) -> list[int]:
        """Where blocks start and end. Unknown lengths cost a pass over the data."""
        lengths = self.lengths
        if not self.known:
            lengths = dask.compute(*map(dask.delayed(row_count), self.blocks))
        return list(accumulate(lengths, initial=0))

    @cached_property
    def _needs(self) -> dict[Any, set[Any]]:
        """The tasks that each task of the graph waits for."""
        return dict(self.blocks[0].dask.get_all_dependencies())

    @cached_property
    def _shuffles(self) -> set[str]:
        names = {str(key[0] if isinstance(key, tuple) else key) for key in self._needs}
        return set(filter(_SHUFFLE.search, names))

    def _is_partitioned_like(self, other: "Partitions") -> bool:
        """Say whether both are made block by block from the same partitions, as columns are."""
        if len(self.blocks) != len(other.blocks):
            return False
        used: set[Any] = set()
        for mine, theirs in zip(self.blocks, other.blocks, strict=True):
            sources = self._shared_sources(mine.key, other)
            # Two blocks of one source could each take any part of it.
            if not sources or sources & used or sources != other._shared_sources(theirs.key, self):
                return False
            used |= sources
        return True

    def _shared_sources(self, key: Any, other: "Partitions") -> set[Any]:
        """Return the nearest partitions behind a task that are in `other`'s graph too."""
        seen, todo = {key}, [key]
        while todo:
            if (key := todo.pop()) not in other._needs:
                todo += self._needs[key] - seen
                seen |= self._needs[key]
        return {key for key in seen if key in other._needs}

    def _check_order(self, shuffles: set[str], name: str) -> None:
        if shuffles != self._shuffles:
            raise ValueError(
                f"the rows of {name} cannot be matched with those of {self.name}: a merge, shuffle "
                "or sort leaves rows in another order each time that it runs. Give both as columns "
                "of one Dask frame, not as arrays, or persist the frame before taking them from it."
            )

    def _check_length(self, rows: int, name: str) -> None:
        if rows != self._edges[-1]:
            raise length_error(name, rows, self._edges[-1])

    def _cut(self, start: int, stop: int) -> Any:
        """Return the delayed rows from `start` to `stop`."""
        first = min(int(np.searchsorted(self._edges, start, "right")), len(self.blocks)) - 1
        last = max(int(np.searchsorted(self._edges, stop, "left")), first + 1)
        offset = self._edges[first]
        return dask.delayed(joined)(self.blocks[first:last], start - offset, stop - offset)
