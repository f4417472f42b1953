"""The half of a distribution's interface that describes its atoms, and guarantees nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import floats, options
from .._inputs.floats import NUMBER
from .._inputs.options import RandomState
from .._typing import Array
from .draws import is_seed, row_uniforms
from .primitives import Primitives
from .unbounded import warn_unbounded

#: The most values that `atoms` returns: 1.6 GB with their masses.
MAX_ATOMS = 100_000_000


def elementwise(f: Callable[..., ArrayLike], name: str, *first: Any) -> Callable[..., Array]:
    """Wrap a user's function of labels, whose `first` arguments are fixed, to check its results."""

    def outcomes(values: Array, *columns: Array) -> Array:
        result = np.asarray(f(*first, values, *columns), dtype=np.float64)
        if result.shape in ((), values.shape) or (result.shape == (len(values), 1) and columns):
            return result
        raise ValueError(
            f"{name} must keep its input's shape, but turned {values.shape} into {result.shape}"
        )

    return outcomes


class Summaries(Primitives):
    """The summaries of `PredictiveDistribution`."""

    _warns = True

    def exceedance(self, y: ArrayLike) -> Array:
        """Give P(Y > y): the share of each row's atoms above `y`.

        A point mass at `y` is not above it, where ``1 - cdf(y)`` would count half. The answer lies
        between ``1 - cdf(y, 1)`` and that plus the `test_mass`.

        Parameters
        ----------
        y : float or array-like of shape (m,), (m, k) or (1, k)

        Returns
        -------
        ndarray of shape (m,), or (m, k) for a two-dimensional `y`

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem([0, 0, 0, 8]).predict([0]).exceedance(0)
        array([0.25])
        """
        return self._summary(1 - self._share_up_to(floats.grid(y, "y", NUMBER, len(self))))

    def crps(self, y: ArrayLike) -> Array:
        """Give the exact continuous ranked probability score; lower is better.

        It is the integral over t of ``(F(t) - [y <= t]) ** 2``, for the renormalised atoms' F.

        Parameters
        ----------
        y : float or array-like of shape (m,)

        Returns
        -------
        ndarray of shape (m,)

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem([-1, 1]).predict([0]).crps(0)
        array([0.5])
        """
        return self._summary(self._crps(floats.column(y, "y", NUMBER, len(self))))

    def mean(self) -> Array:
        """Give the mean of each row's atoms, as an array of shape (m,).

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem([-1, 3]).predict([10]).mean()
        array([11.])
        """
        return self._summary(self._mean())

    def std(self) -> Array:
        """Give the standard deviation of each row's atoms, as an array of shape (m,).

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem([-1, 3]).predict([10]).std()
        array([2.])
        """
        return self._summary(self._std())

    def median(self) -> Array:
        """Give each row's first atom with half of the atoms' mass at or below it, shape (m,).

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem([-1, 0, 3]).predict([10]).median()
        array([10.])
        """
        return self._finish(self._bounds(np.array([0.5]), "point"))[:, 0]

    def sample(self, size: int = 1, *, random_state: RandomState = None) -> Array:
        """Draw from each row's atoms.

        Parameters
        ----------
        size : int, default=1
        random_state : int, Generator or None, default=None
            As for `p_value`.

        Returns
        -------
        ndarray of shape (m, size)

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem([-1, 1]).predict([0, 10]).sample(5, random_state=0).shape
        (2, 5)
        """
        size = options.count(size, "size")
        return self._summary(self._sample(self._uniforms(random_state, size)))

    def expect(self, f: Callable[..., ArrayLike], *args: ArrayLike) -> Array:
        """Give the expectation of ``f(Y)`` over each row's atoms.

        It takes time in proportion to m times n, and little memory.

        Parameters
        ----------
        f : callable
            Maps an array of labels to an array of the same shape. It is called on a few rows at a
            time, so pass anything that differs between rows through `args`.
        *args : array-like of shape (m,)
            Numbers for each row, which `f` receives after the labels, ready to broadcast.

        Returns
        -------
        ndarray of shape (m,)

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> dist = PredictiveSystem([-1, 1]).predict([10, 20])
        >>> dist.expect(lambda demand, stock: demand.clip(max=stock), [10, 30])
        array([ 9.5, 20. ])
        """
        columns = [floats.vector(arg, "args", NUMBER, rows=len(self)) for arg in args]
        return self._summary(self._expect(elementwise(f, "f"), *columns))

    def atoms(self) -> tuple[Array, Array]:
        """List each row's atoms in increasing order.

        Returns
        -------
        values, masses : ndarray of shape (m, n)
            A row's masses sum to ``1 - test_mass``. Rows with fewer atoms than others, as in a
            small bin, are padded with massless ones.

        Raises
        ------
        ValueError
            If m times n exceeds 100 million.

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem([3, 1, 2]).predict([10]).atoms()
        (array([[11., 12., 13.]]), array([[0.25, 0.25, 0.25]]))
        """
        shape = len(self), self._atom_count
        if shape[0] * shape[1] > MAX_ATOMS:
            raise ValueError(
                f"{shape[0]} rows of {shape[1]} atoms exceed the limit of {MAX_ATOMS} values. "
                "Slice first, as in dist[:100].atoms()."
            )
        values, masses, placed = np.empty(shape), np.empty(shape), 1 - self._test_mass()
        for rows, part, weights in self._atom_chunks():
            if (part[:, 1:] < part[:, :-1]).any():
                order = np.argsort(part, axis=1, kind="stable")
                part, weights = (np.take_along_axis(each, order, 1) for each in (part, weights))
            values[rows], masses[rows] = part, weights * placed[rows, None]
        return values, masses

    def _uniforms(self, random_state: RandomState, size: int | None, *labels: Array) -> Array:
        known = self._fingerprints() if is_seed(random_state) else range(len(self))
        return row_uniforms(random_state, known, *labels, size=size)

    def _finish(self, bounds: Array) -> Array:
        """Warn of (m, k) bounds that are not finite."""
        if self._warns and not floats.all_finite(bounds):
            unbounded = np.zeros(len(bounds), bool)  # `any(axis=1)` is slow on short rows
            unbounded[np.flatnonzero(~np.isfinite(bounds)) // bounds.shape[1]] = True
            warn_unbounded(unbounded, self._cause_of_unbounded())
        return bounds

    def _summary(self, values: Array) -> Array:
        """Warn of rows that have no atoms to summarise."""
        if self._warns and not floats.all_finite(values):
            undefined = ~np.isfinite(values.reshape(len(self), -1)[:, 0])
            if (empty := undefined & (self._test_mass() == 1)).any():
                warn_unbounded(empty, self._cause_of_unbounded())
        return values
