"""Lines up the rows of several collections by position, however each is partitioned."""

from functools import cached_property
from itertools import accumulate
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._inputs.floats import length_error
from .._inputs.rows import row_count


def once(value: Any) -> Any:
    """Make a value one task of the graph, so that each worker fetches it once."""
    return dask.delayed(value, traverse=False, pure=False)


def _running_totals(lengths: list[int]) -> list[int]:
    return list(accumulate(lengths, initial=0))


class Partitions:
    """The row blocks of a Dask array, frame or series, as delayed values."""

    def __init__(self, collection: Any, name: str) -> None:
        if not dask.is_dask_collection(collection) or not getattr(collection, "ndim", 0):
            raise TypeError(
                f"{name} must be a Dask array, frame or series, got {type(collection).__name__}"
            )
        #: Each block's number of rows, which is NaN where Dask does not know it.
        self.lengths: tuple[Any, ...]
        if isinstance(collection, da.Array):
            whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
            self.blocks = list(whole_rows.to_delayed().ravel())
            self.lengths = collection.chunks[0]
        else:
            # Optimising could join a frame's partitions in one way and its columns' in another.
            self.blocks = collection.to_delayed(optimize_graph=False)
            self.lengths = (np.nan,) * len(self.blocks)

    @property
    def known(self) -> bool:
        """Whether the lengths are known without computing."""
        return not np.isnan(self.lengths).any()

    def starts(self) -> list[Any]:
        """Return the position of each block's first row, delayed if it is not known."""
        if self.known:
            return _running_totals(list(self.lengths))[:-1]
        # A chain lets each block be scored, and dropped, as soon as those before it are counted.
        return list(accumulate(map(dask.delayed(row_count), self.blocks[:-1]), initial=0))

    @cached_property
    def _edges(self) -> list[int]:
        """Where blocks start and end. Unknown lengths cost a pass over the data."""
        lengths = self.lengths
        if not self.known:
            lengths = dask.compute(*map(dask.delayed(row_count), self.blocks))
        return _running_totals(list(lengths))

    def align(self, values: Any, name: str) -> list[Any]:
        """Cut `values` into the same blocks of rows. None or a scalar stands for every row."""
        if not dask.is_dask_collection(values):
            if np.ndim(values) == 0:
                return [values] * len(self.blocks)
            rows = np.asarray(values, dtype=object if isinstance(values, list) else None)
            values = da.from_array(rows, chunks=(1 << 20, *rows.shape[1:]), name=False)
        other = Partitions(values, name)
        if len(other.blocks) == len(self.blocks) and not (self.known or other.known):
            return other.blocks  # columns of one frame; blocks that differ in length are an error
        if other._edges[-1] != self._edges[-1]:
            raise length_error(name, other._edges[-1], self._edges[-1])
        if other._edges == self._edges:
            return other.blocks
        return [other._cut(*ends) for ends in zip(self._edges, self._edges[1:], strict=False)]

    def _cut(self, start: int, stop: int) -> Any:
        """Return the delayed rows from `start` to `stop`."""
        first = min(int(np.searchsorted(self._edges, start, "right")), len(self.blocks)) - 1
        last = max(int(np.searchsorted(self._edges, stop, "left")), first + 1)
        offset = self._edges[first]
        return dask.delayed(_joined)(self.blocks[first:last], start - offset, stop - offset)

    def array(self, blocks: list[Any], shape: tuple[int, ...] = ()) -> da.Array:
        """Assemble one delayed float array for each block, with `shape` after the rows."""
        pieces = [
            da.from_delayed(block, (length, *shape), float)
            for block, length in zip(blocks, self.lengths, strict=True)
        ]
        joined: da.Array = da.concatenate(pieces, allow_unknown_chunksizes=True)
        return joined


def _joined(blocks: list[Any], start: int, stop: int) -> Any:
    pieces = []
    for block in blocks:
        pieces.append(np.asarray(block)[max(start, 0) : max(stop, 0)])
        start, stop = start - len(block), stop - len(block)
    return np.concatenate(pieces)
