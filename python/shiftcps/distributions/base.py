"""The interface that every kind of predictive distribution shares."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._inputs import floats, options
from .._inputs.floats import NUMBER, PROBABILITY
from .plot import plot_cdf
from .primitives import Primitives
from .unbounded import clip, warn_unbounded

if TYPE_CHECKING:
    from collections.abc import Callable

    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array, Side
    from .robust import RobustDistribution

#: The most values that `PredictiveDistribution.atoms` returns: 1.6 GB with their masses.
MAX_ATOMS = 100_000_000
SIDES = ("outer", "lower", "upper", "point")
_GAMMA = floats.Domain(1.0, floats.FINITE.high, "finite and at least 1")


@cache
def _widening() -> type[RobustDistribution]:
    """Import, on first use, the subclass that `robust` returns."""
    from .robust import RobustDistribution

    return RobustDistribution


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


class PredictiveDistribution(Primitives):
    """One predictive distribution for each of m rows.

    Get one from `PredictiveSystem.predict` or an estimator's ``predict_distribution``. Each row
    has an atom for every calibration row, and a `test_mass` that the data cannot place. `cdf`,
    `p_value`, `interval` and the bounds of `quantile` count that mass, and carry the guarantee of
    the method that made them. The summaries (`crps`, `mean`, `std`, `median`, `sample`, `expect`)
    describe the atoms alone, renormalised to one, and carry none. For a row without atoms they are
    NaN, or infinite for `crps`, with an `InsufficientCalibrationWarning`.

    Examples
    --------
    >>> from shiftcps import PredictiveSystem
    >>> dist = PredictiveSystem(range(-9, 10)).predict([100.0, 200.0])
    >>> dist.interval(0.8)
    array([[ 92., 108.],
           [192., 208.]])
    >>> len(dist), dist[1].median()
    (2, array([200.]))
    """

    __slots__ = ()

    def cdf(self, y: ArrayLike, tau: ArrayLike = 0.5) -> Array:
        """Evaluate the distribution function Q(y, tau).

        Q is the mass of the atoms below `y`, plus `tau` times the mass at `y` and the test mass.

        Parameters
        ----------
        y : float or array-like of shape (m,), (m, k) or (1, k)
            Labels: one for all rows, one for each, k for each, or the same k for all.
        tau : float or array-like of shape (m,), default=0.5
            In [0, 1]. The values 0 and 1 give the two edges of the distribution's band.

        Returns
        -------
        ndarray of shape (m,), or (m, k) for a two-dimensional `y`

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem([1, 2, 3]).predict([0]).cdf([[0, 2, 2.5]])
        array([[0.125, 0.5  , 0.625]])
        """
        rows = len(self)
        return self._cdf(
            floats.grid(y, "y", NUMBER, rows), floats.column(tau, "tau", PROBABILITY, rows)
        )

    def p_value(self, y: ArrayLike, *, random_state: RandomState = None) -> Array:
        """Evaluate Q(y, tau) with a uniform random tau for each row.

        At the true labels, an exact method's p-values are uniform on [0, 1].

        Parameters
        ----------
        y : float or array-like of shape (m,)
        random_state : int, Generator or None, default=None

        Returns
        -------
        ndarray of shape (m,)

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> p = PredictiveSystem([1, 2, 3]).predict([0]).p_value([2.5], random_state=0)
        >>> bool(0.5 <= p[0] <= 0.75)
        True
        """
        labels = floats.column(y, "y", NUMBER, len(self))
        return self._p_values(labels, options.taus(len(self), random_state))

    def quantile(
        self,
        q: ArrayLike,
        *,
        side: Side = "outer",
        y_min: ArrayLike | None = None,
        y_max: ArrayLike | None = None,
    ) -> Array:
        """Give quantiles of each row's label.

        Parameters
        ----------
        q : float or array-like of shape (k,)
            Levels in [0, 1].
        side : {"outer", "lower", "upper", "point"}, default="outer"
            The label is below a ``"lower"`` quantile with probability at most `q`, and above an
            ``"upper"`` one with probability at most ``1 - q``; both may be infinite. ``"point"``
            leaves the test mass out and guarantees nothing. ``"outer"`` is lower below one half,
            point at one half and upper above.
        y_min, y_max : float or array-like of shape (m,), optional
            The range that labels are known to lie in. Results are clipped to it.

        Returns
        -------
        ndarray of shape (m,), or (m, k) for k levels

        Warns
        -----
        InsufficientCalibrationWarning
            If a result is not finite.

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem(range(1, 100)).predict([0]).quantile([0.1, 0.5, 0.9], y_max=60)
        array([[10., 50., 60.]])
        """
        options.choice(side, "side", SIDES)
        levels = floats.column(q, "q", PROBABILITY)
        if isinstance(levels, float):
            return self._finish(*self._quantiles(np.array([levels]), side), y_min, y_max)[:, 0]
        return self._finish(*self._quantiles(levels, side), y_min, y_max)

    def interval(
        self,
        confidence: float = 0.9,
        *,
        tau: ArrayLike | None = None,
        y_min: ArrayLike | None = None,
        y_max: ArrayLike | None = None,
    ) -> Array:
        """Give closed central intervals, which cover with probability at least `confidence`.

        Parameters
        ----------
        confidence : float, default=0.9
        tau : float or array-like of shape (m,), optional
            Gives the randomised interval instead: the labels whose Q(y, tau) lies in the central
            `confidence`. With a uniform `tau` for each row it covers with exactly that
            probability. It can be empty, which is written ``[inf, -inf]``.
        y_min, y_max : float or array-like of shape (m,), optional
            The range that labels are known to lie in. Results are clipped to it.

        Returns
        -------
        ndarray of shape (m, 2)

        Warns
        -----
        InsufficientCalibrationWarning
            If an end is infinite.

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem(range(1, 100)).predict([0]).interval(0.9)
        array([[ 5., 95.]])
        """
        confidence = floats.scalar(confidence, "confidence", PROBABILITY)
        if tau is None:
            bounds, finite = self._intervals(confidence)
            return self._finish(bounds, finite, y_min, y_max)
        taus = floats.column(tau, "tau", PROBABILITY, len(self))
        bounds = self._randomised_intervals(confidence, taus)
        empty = bounds[:, 0] > bounds[:, 1]
        bounds[empty] = 0.0  # neither clipped nor counted as unbounded
        self._finish(bounds, False, y_min, y_max)[empty] = np.inf, -np.inf
        return bounds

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
        return self.quantile(0.5, side="point")

    def sample(self, size: int = 1, *, random_state: RandomState = None) -> Array:
        """Draw from each row's atoms.

        Parameters
        ----------
        size : int, default=1
        random_state : int, Generator or None, default=None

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
        return self._summary(self._sample(size, options.generator(random_state)))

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

    @property
    def test_mass(self) -> Array:
        """The probability that the data cannot place, of shape (m,).

        It is a row's likelihood ratio over the sum of that and all calibration ratios. A bound is
        infinite where this exceeds its tail probability.

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem([1, 2, 3]).predict([0]).test_mass
        array([0.25])
        """
        return self._test_mass()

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

    def robust(self, gamma: float) -> PredictiveDistribution:
        """Widen the bounds so that they hold for any true ratio within a factor of the given one.

        The true ratio may be anything from ``w / gamma`` to ``w * gamma``, up to a constant, and
        may depend on the label. Quantile bounds and intervals, randomised or not, then keep at
        least this distribution's guarantee. In the result:

        - ``cdf(y, 0)`` and ``cdf(y, 1)`` bound Q(y, tau) for all such ratios. Other values of
          `tau` move linearly between the two, and guarantee nothing.
        - `p_value` is the number nearest one half within bounds on Q(y, tau), for a uniform `tau`.
          It is not uniform: it falls in either tail of size b < 1/2 with probability at most b.
        - ``interval(confidence, tau=tau)`` holds the labels at which that number is central.
        - The summaries, such as `mean` and `crps`, are unchanged.

        Parameters
        ----------
        gamma : float
            At least 1, which changes nothing.

        Returns
        -------
        PredictiveDistribution

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> dist = PredictiveSystem(range(1, 100)).predict([0])
        >>> dist.interval(0.6), dist.robust(1.5).interval(0.6)
        (array([[20., 80.]]), array([[10., 90.]]))
        """
        gamma = floats.scalar(gamma, "gamma", _GAMMA)
        return self if gamma == 1 else self._robust(gamma)

    def plot(self, ax: Axes | None = None, *, confidence: float = 0.9) -> Axes:
        """Draw each row's band from Q(y, 0) to Q(y, 1), with its central interval below.

        Only the first five rows are drawn: choose others as in ``dist[7].plot()``. An infinite
        end of an interval is an arrow. This needs matplotlib, which is the extra ``plot``.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.
        confidence : float, default=0.9

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> ax = PredictiveSystem(range(1, 100)).predict([0]).plot()
        >>> ax.get_legend_handles_labels()[1]
        ['90% in [5, 95]']
        """
        return plot_cdf(self, ax, floats.scalar(confidence, "confidence", PROBABILITY))

    def _robust(self, gamma: float) -> PredictiveDistribution:
        """Widen for a checked `gamma`. A kind that rests on several ratios widens each instead."""
        return _widening()(self, gamma)

    def __getitem__(self, rows: Any) -> Self:
        """Select rows by position, slice or mask. One position gives a distribution of one row."""
        size = len(self)
        if isinstance(rows, slice):
            return self._take(np.arange(*rows.indices(size)))
        chosen = np.atleast_1d(rows)
        if chosen.dtype == bool and chosen.shape == (size,):
            return self._take(np.flatnonzero(chosen))
        if (
            isinstance(rows, tuple)
            or chosen.ndim > 1
            or (chosen.size and chosen.dtype.kind not in "iu")
        ):
            raise IndexError(f"rows are chosen by integers, a slice or a mask of length {size}")
        if chosen.size and not -size <= chosen.min() <= chosen.max() < size:
            raise IndexError(f"a position is out of range for {size} rows")
        return self._take(chosen.astype(np.int64) % max(size, 1))

    def __repr__(self) -> str:
        return f"<PredictiveDistribution: {len(self)} rows, {self._atom_count} atoms>"

    def _finish(self, bounds: Array, finite: bool, y_min: Any, y_max: Any) -> Array:
        """Clip (m, k) bounds in place, and warn of any that are still not finite."""
        if y_min is not None or y_max is not None:
            clip(bounds, y_min, y_max)
        if not finite and len(cells := np.flatnonzero(~np.isfinite(bounds))):
            unbounded = np.zeros(len(bounds), bool)  # `any(axis=1)` is slow on short rows
            unbounded[cells // bounds.shape[1]] = True
            warn_unbounded(unbounded, self._cause_of_unbounded())
        return bounds

    def _summary(self, values: Array) -> Array:
        """Warn of rows that have no atoms to summarise."""
        if not floats.all_finite(values):
            undefined = ~np.isfinite(values.reshape(len(self), -1)[:, 0])
            if (empty := undefined & (self._test_mass() == 1)).any():
                warn_unbounded(empty, self._cause_of_unbounded())
        return values
