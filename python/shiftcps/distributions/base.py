"""The interface that every kind of predictive distribution shares."""

from __future__ import annotations

from copy import copy
from math import inf
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from .._inputs import floats, options
from .._inputs.floats import NUMBER, PROBABILITY
from .frames import Origin
from .mapped import Mapped
from .plot import plot_cdf
from .ranged import Ranged
from .robust import GAMMA, Robust
from .summaries import Summaries

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array, Indices, Side

SIDES = ("outer", "lower", "upper", "point")
_D = TypeVar("_D", bound="PredictiveDistribution")


class PredictiveDistribution(Summaries):
    """One predictive distribution for each of m rows.

    Get one from `PredictiveSystem.predict` or an estimator's ``predict_distribution``. Each row
    has an atom for every calibration row, and a `test_mass` that the data cannot place. `cdf`,
    `p_value`, `interval` and the bounds of `quantile` count that mass, and carry the guarantee of
    the method that made them. The summaries (`crps`, `mean`, `std`, `median`, `exceedance`,
    `sample`, `expect`) describe the atoms alone, renormalised to one, and carry none. For a row
    without atoms they are NaN, or infinite for `crps`, with an `InsufficientCalibrationWarning`.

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

    _origin = Origin()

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

    def p_value(
        self, y: ArrayLike, *, tau: ArrayLike | None = None, random_state: RandomState = None
    ) -> Array:
        """Evaluate Q(y, tau) with a uniform random tau for each row.

        At the true labels, an exact method's p-values are uniform on [0, 1].

        Parameters
        ----------
        y : float or array-like of shape (m,)
        tau : float or array-like of shape (m,), optional
            Your own uniform numbers.
        random_state : int, Generator or None, default=None
            A seed is combined with each row's own values, so a row draws the same alone as in a
            batch. Only copies of a row within one call are told apart by their order.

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
        labels = floats.vector(y, "y", NUMBER, rows=len(self))
        if tau is None:
            return self._p_values(labels, self._uniforms(random_state, None, labels))
        return self._p_values(labels, floats.column(tau, "tau", PROBABILITY, len(self)))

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
            The range that labels are known to lie in, as for `within`.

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
        bounds = self._finish(self.within(y_min, y_max)._bounds(np.atleast_1d(levels), side))
        return bounds[:, 0] if isinstance(levels, float) else bounds

    def interval(
        self,
        confidence: ArrayLike = 0.9,
        *,
        tau: ArrayLike | None = None,
        y_min: ArrayLike | None = None,
        y_max: ArrayLike | None = None,
    ) -> Array:
        """Give closed central intervals, which cover with probability at least `confidence`.

        Parameters
        ----------
        confidence : float or array-like of shape (k,), default=0.9
        tau : float or array-like of shape (m,), optional
            Gives the randomised interval instead: the labels whose Q(y, tau) lies in the central
            `confidence`. With a uniform `tau` for each row it covers with exactly that
            probability. It can be empty, which is written ``[inf, -inf]``.
        y_min, y_max : float or array-like of shape (m,), optional
            The range that labels are known to lie in, as for `within`.

        Returns
        -------
        ndarray of shape (m, 2), or (m, k, 2) for k confidences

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
        given = floats.column(confidence, "confidence", PROBABILITY)
        confidences, ranged = np.atleast_1d(given), self.within(y_min, y_max)
        shape = len(self), len(confidences), 2
        if tau is None:
            bounds = self._finish(ranged._central(confidences)).reshape(shape)
        else:
            taus, bounds = floats.column(tau, "tau", PROBABILITY, len(self)), np.empty(shape)
            for at, each in enumerate(confidences.tolist()):
                bounds[:, at] = ranged._randomised_intervals(each, taus)
            occupied = np.where(bounds[..., :1] > bounds[..., 1:], 0.0, bounds)
            self._finish(occupied.reshape(len(self), 2 * len(confidences)))
        return bounds[:, 0] if isinstance(given, float) else bounds

    def symmetric_interval(
        self,
        confidence: float = 0.9,
        *,
        y_min: ArrayLike | None = None,
        y_max: ArrayLike | None = None,
    ) -> Array:
        """Give closed intervals centred on the prediction, from the scores' absolute values.

        They cover with probability at least `confidence`, but promise nothing of each tail. In
        return they stay finite with half as much calibration weight as central ones. Only the
        distributions of a `PredictiveSystem` have them; others raise TypeError.

        Parameters
        ----------
        confidence : float, default=0.9
        y_min, y_max : float or array-like of shape (m,), optional
            The range that labels are known to lie in, as for `within`.

        Returns
        -------
        ndarray of shape (m, 2)

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem(range(1, 10)).predict([0]).symmetric_interval(0.9)
        array([[-9.,  9.]])
        """
        confidence = floats.scalar(confidence, "confidence", PROBABILITY)
        return self._finish(self.within(y_min, y_max)._symmetric(confidence))

    def shortest_interval(self, confidence: float = 0.9) -> Array:
        """Give closed intervals that share their misses between the tails so as to be short.

        They pay where errors are skewed. Those of a `PredictiveSystem` cover with probability at
        least `confidence`, although the data chose them. Where each row has a shape of its own, as
        from quantiles, the proved bound is ``2 * confidence - 1``.

        Parameters
        ----------
        confidence : float, default=0.9

        Returns
        -------
        ndarray of shape (m, 2)

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> dist = PredictiveSystem(np.arange(1, 1000) ** 3).predict([0])
        >>> np.cbrt(dist.interval(0.9)), np.cbrt(dist.shortest_interval(0.9))
        (array([[ 50., 950.]]), array([[ 10., 910.]]))
        """
        return self._finish(self._shortest(floats.scalar(confidence, "confidence", PROBABILITY)))

    def summary(
        self, quantiles: ArrayLike = 0.5, confidence: ArrayLike = 0.9, *, mean: bool = True
    ) -> Any:
        """Give a table with each row's mean, quantiles and central intervals.

        Parameters
        ----------
        quantiles : float or array-like, default=0.5
            Levels for `quantile`. Each gives a column such as ``"q0.5"``.
        confidence : float or array-like, default=0.9
            Each gives two columns, such as ``"lower_0.9"`` and ``"upper_0.9"``.
        mean : bool, default=True
            Whether the first column is ``"mean"``.

        Returns
        -------
        DataFrame or structured ndarray of m rows
            A frame in the library of the rows that an estimator was asked about, with their index.
            A system's distribution learns of those from `like`.

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> table = PredictiveSystem(range(1, 100)).predict([0]).summary([0.25], confidence=0.8)
        >>> table.dtype.names, table["upper_0.8"]
        (('mean', 'q0.25', 'lower_0.8', 'upper_0.8'), array([90.]))
        """
        levels = floats.vector(quantiles, "quantiles", PROBABILITY)
        confidences = floats.vector(confidence, "confidence", PROBABILITY)
        names = ["mean"] * mean + [f"q{level:.12g}" for level in levels]
        names += [f"{end}_{each:.12g}" for each in confidences for end in ("lower", "upper")]
        blocks = [self._mean()[:, None]] if mean else []
        blocks += [self._bounds(levels, "outer"), self._central(confidences)]
        self._finish(blocks[0] if all(map(floats.all_finite, blocks)) else np.hstack(blocks))
        columns = (column for block in blocks for column in block.T)
        return self._origin.frame(dict(zip(names, columns, strict=True)), len(self))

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

    def within(
        self, y_min: ArrayLike | None = None, y_max: ArrayLike | None = None, whole: bool = False
    ) -> PredictiveDistribution:
        """Restrict every method to the values that a label can take.

        Mass beyond the range moves onto its ends, the test mass included, so a bound on a limited
        side is always finite. If the labels do obey the restriction, every guarantee still holds.

        Parameters
        ----------
        y_min, y_max : float or array-like of shape (m,), optional
        whole : bool, default=False
            Whether labels are whole numbers. Each atom then moves to the nearest, and an interval
            is drawn in to the first and last that it holds.

        Returns
        -------
        PredictiveDistribution

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> counts = PredictiveSystem(range(-9, 10)).predict([2.6]).within(y_min=0, whole=True)
        >>> counts.interval(0.8), counts.cdf(-1, tau=1)
        (array([[ 0., 10.]]), array([0.]))
        """
        if y_min is None and y_max is None and not whole:
            return self
        low = floats.column(-inf if y_min is None else y_min, "y_min", NUMBER, len(self), True)
        high = floats.column(inf if y_max is None else y_max, "y_max", NUMBER, len(self), True)
        return self._passed_on(RangedDistribution(self, low, high, bool(whole)))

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
        gamma = floats.scalar(gamma, "gamma", GAMMA)
        return self if gamma == 1 else self._passed_on(self._robust(gamma))

    def like(self, X: Any) -> Self:
        """Return a copy whose `summary` has the library and the index of the m rows `X`."""
        twin = copy(self)
        twin._origin = Origin.of(X, len(self))
        return twin

    def quiet(self) -> Self:
        """Return a copy that gives infinite and undefined answers without a warning."""
        twin = copy(self)
        twin._warns = False
        return twin

    def calibration_weights(self) -> Array:
        """Give the calibration rows' weights, of shape (n,), in order of score. They sum to one."""
        return self._calibration_weights()

    def labels_at(self, scores: ArrayLike, outward: ArrayLike = 0.0) -> Array:
        """Give the (m, k) labels of a split system's scores, of shape (k,) or (m, k).

        `outward` is -1 for a column of lower bounds, 1 for upper ones and 0 for points. A bound
        takes in every label that has its score.
        """
        cells = floats.grid(np.atleast_2d(scores), "scores", NUMBER, len(self))
        signs = floats.vector(outward, "outward", rows=np.shape(cells)[1])
        return self._labels_at(np.asarray(cells), signs)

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
        return RobustDistribution(self, gamma)

    def _passed_on(self, derived: _D) -> _D:
        derived._origin, derived._warns = self._origin, self._warns
        return derived

    def __getitem__(self, rows: Any) -> Self:
        """Select rows by position, slice or mask. One position gives a distribution of one row."""
        positions = _positions(rows, len(self))
        taken = self._passed_on(self._take(positions))
        taken._origin = self._origin.take(positions)
        return taken

    def __repr__(self) -> str:
        return f"<PredictiveDistribution: {len(self)} rows, {self._atom_count} atoms>"


class MappedDistribution(Mapped, PredictiveDistribution):
    """The base of a distribution whose labels are a rising function of another's."""


class RangedDistribution(Ranged, PredictiveDistribution):
    """What `PredictiveDistribution.within` returns."""


class RobustDistribution(Robust, PredictiveDistribution):
    """What `PredictiveDistribution.robust` returns."""


def _positions(rows: Any, size: int) -> Indices:
    if isinstance(rows, slice):
        return np.arange(*rows.indices(size))
    chosen = np.atleast_1d(rows)
    if chosen.dtype == bool and chosen.shape == (size,):
        return np.flatnonzero(chosen)
    if (
        isinstance(rows, tuple)
        or chosen.ndim > 1
        or (chosen.size and chosen.dtype.kind not in "iu")
    ):
        raise IndexError(f"rows are chosen by integers, a slice or a mask of length {size}")
    if chosen.size and not -size <= chosen.min() <= chosen.max() < size:
        raise IndexError(f"a position is out of range for {size} rows")
    return chosen.astype(np.int64) % max(size, 1)
