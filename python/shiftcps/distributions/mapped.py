"""A distribution whose labels are a rising function of another's."""

from copy import copy
from typing import Self

import numpy as np

from .._engine.levels import outward_sign
from .._typing import Array, Floats, Indices, Side
from .broadcast import by_row
from .primitives import Primitives

_BOTH_ENDS = np.array([-1.0, 1.0])


def between(below: Floats, up_to: Floats, tau: Floats) -> Array:
    """Return Q(y, tau) from Q(y, 0) and Q(y, 1)."""
    return np.asarray(np.minimum(below + tau * (up_to - below), up_to))


class Mapped(Primitives):
    """Answers every query from `inner`, through `to_inner` and `from_inner`."""

    inner: Primitives
    #: The attributes that hold a value for each row, or a float for all.
    per_row: tuple[str, ...] = ()

    def to_inner(self, y: Floats, outward: float) -> Floats:
        """Return the inner values of labels, which are shaped as for `cdf`.

        Where several have one label, `outward` is -1 for the least, 1 for the greatest, and 0 for
        the one that the label itself scores.
        """
        return y

    def from_inner(self, values: Array, outward: Array) -> Array:
        """Return the labels of (m, k) inner values, which must not be written to.

        `outward` is -1 for each column of lower bounds, 1 for upper ones and 0 for atoms. A bound
        must take in every label whose inner value it takes in.
        """
        return values

    def __len__(self) -> int:
        return len(self.inner)

    def _take(self, rows: Indices) -> Self:
        taken = copy(self)
        taken.inner = self.inner._take(rows)
        for name in self.per_row:
            if isinstance(values := getattr(self, name), np.ndarray):
                setattr(taken, name, values[rows])
        return taken

    def _cdf(self, y: Floats, tau: Floats) -> Array:
        if isinstance(tau, float) and tau in (0, 1):
            return self.inner._cdf(self.to_inner(y, 2 * tau - 1), tau)
        return between(self._cdf(y, 0.0), self._cdf(y, 1.0), by_row(tau, y))

    def _p_values(self, y: Floats, tau: Floats) -> Array:
        return self.inner._p_values(self.to_inner(y, 0), tau)

    def _share_up_to(self, y: Floats) -> Array:
        return self.inner._share_up_to(self.to_inner(y, 1))

    def _test_mass(self) -> Array:
        return self.inner._test_mass()

    def _bounds(self, levels: Array, side: Side) -> Array:
        return self.from_inner(self.inner._bounds(levels, side), outward_sign(levels, side))

    def _central(self, confidences: Array) -> Array:
        return self._intervals_from_inner(self.inner._central(confidences))

    def _intervals_from_inner(self, bounds: Array) -> Array:
        """Map (m, 2k) bounds, which are the two ends of each interval in turn."""
        return self.from_inner(bounds, np.tile(_BOTH_ENDS, bounds.shape[1] // 2))

    def _atoms_from_inner(self, values: Array) -> Array:
        return self.from_inner(values, np.zeros(values.shape[1]))

    def _labels_at(self, scores: Array, outward: Array) -> Array:
        return self.from_inner(self.inner._labels_at(scores, outward), outward)

    def _draw(self, levels: Array) -> Array:
        return self._atoms_from_inner(self.inner._draw(levels))

    def _sample(self, uniforms: Array) -> Array:
        return self._atoms_from_inner(self.inner._sample(uniforms))

    @property
    def _atom_count(self) -> int:
        return self.inner._atom_count

    def _atoms(self) -> tuple[Array, Array]:
        values, weights = self.inner._atoms()
        return self._atoms_from_inner(values), weights

    def _calibration_weights(self) -> Array:
        return self.inner._calibration_weights()

    def _cause_of_unbounded(self) -> str:
        return self.inner._cause_of_unbounded()
