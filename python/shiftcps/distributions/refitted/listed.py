"""The distribution of a full conformal system, which works out each row's atoms afresh."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, Self

import numpy as np

from ... import _engine
from ..._engine.protocol import Table
from ..._typing import Array, Floats, Indices, Rows, Side
from ..base import PredictiveDistribution
from ..broadcast import take
from ..primitives import tabulate
from .weights import Weights

#: With more labels a row than this, sorting the atoms is faster than comparing with each label.
_FEW_LABELS = 32


class Lister(Protocol):
    """Lists the atoms of test rows, in the order of the training rows."""

    #: The rows to ask for at a time.
    chunk_rows: int

    def atoms(self, X: Any) -> Array:
        """Return the (m, n) atoms of some rows."""


class ListedDistribution(PredictiveDistribution):
    """Holds the atoms if the rows make one chunk, and otherwise only the rows' features."""

    def __init__(self, lister: Lister | None, source: Any, weights: Weights, test: Floats) -> None:
        """Take features for `lister` as `source`, or without one the atoms themselves."""
        if lister is not None and source.shape[0] <= lister.chunk_rows:
            source, lister = lister.atoms(source), None
        self._lister, self._source, self._weights, self._test = lister, source, weights, test

    def __len__(self) -> int:
        return int(self._source.shape[0])

    def _take(self, rows: Indices) -> Self:
        test = self._test if isinstance(self._test, float) else self._test[rows]
        return type(self)(self._lister, self._source[rows], self._weights, test)

    @property
    def _atom_count(self) -> int:
        return len(self._weights.values)

    def _atoms(self) -> tuple[Array, Array]:
        atoms = self._source if self._lister is None else self._lister.atoms(self._source)
        return atoms, np.broadcast_to(self._weights.shares, atoms.shape)

    def _atom_chunks(self) -> Iterator[tuple[slice, Array, Array]]:
        for rows, atoms in self._chunks():
            # A copy, since `expect` hands it to the user's function.
            yield rows, atoms.copy(), np.broadcast_to(self._weights.shares, atoms.shape)

    def _test_mass(self) -> Array:
        return np.full(len(self), self._test / (self._weights.total + self._test))

    def _cdf(self, y: Floats, tau: Floats) -> Array:
        engine, weights = _engine.load(_engine.backend()), self._weights
        shape = () if isinstance(y, float) else y.shape[1:]

        def counted(rows: slice, atoms: Array) -> Array:
            labels = np.asarray(take(y, rows)) if shape else np.array(take(y, rows)).reshape(-1, 1)
            query = take(self._test, rows), labels, take(tau, rows)
            found = engine.listed_cdf(atoms, weights.values, weights.total, *query)
            return found if shape else found[:, 0]

        def searched(rows: slice, atoms: Array) -> Array:
            table, table_rows = self._tabulate(rows, atoms)
            return table.cdf(table_rows, take(y, rows), take(tau, rows))

        return self._fill(searched if shape and shape[0] > _FEW_LABELS else counted, shape)

    def _randomised_intervals(self, confidence: float, tau: Floats) -> Array:
        def ends(rows: slice, atoms: Array) -> Array:
            table, table_rows = self._tabulate(rows, atoms)
            return table.randomised_intervals(table_rows, confidence, take(tau, rows))

        return self._fill(ends, (2,))

    def _crps(self, y: Floats) -> Array:
        crps, labels = _engine.load(_engine.backend()).listed_crps, np.full(len(self), y)
        return self._fill(lambda rows, atoms: crps(atoms, self._weights.shares, labels[rows]), ())

    def _bounds(self, levels: Array, side: Side) -> Array:
        return self._select(levels[None], side)

    def _draw(self, levels: Array) -> Array:
        return self._select(levels, "point")

    def _select(self, levels: Array, side: Side) -> Array:
        engine, weights = _engine.load(_engine.backend()), self._weights

        def select(rows: slice, atoms: Array) -> Array:
            test, own = take(self._test, rows), take(levels, rows)
            return engine.listed_quantiles(atoms, weights.values, weights.total, test, own, side)

        return self._fill(select, levels.shape[1:])

    def _tabulate(self, rows: slice, atoms: Array) -> tuple[Table, Rows]:
        table, table_rows = tabulate(atoms, self._weights.values)
        return table, table_rows._replace(ratios=take(self._test, rows))

    def _fill(self, answer: Callable[[slice, Array], Array], shape: tuple[int, ...]) -> Array:
        if self._lister is None and len(self._source):
            return answer(slice(None), self._source)
        out = np.empty((len(self), *shape))
        for rows, atoms in self._chunks():
            out[rows] = answer(rows, atoms)
        return out

    def _chunks(self) -> Iterator[tuple[slice, Array]]:
        if self._lister is None:
            if len(self._source):
                yield slice(None), self._source
            return
        for start in range(0, len(self), self._lister.chunk_rows):
            rows = slice(start, start + self._lister.chunk_rows)
            yield rows, self._lister.atoms(self._source[rows])
