"""A split system whose rows each have a lower and an upper likelihood ratio.

Q(y, tau) is least when the rows below y weigh their least and those above their most. Setting that
against a tail probability b, and clearing the fraction, leaves the inequality of an ordinary system
with the weights ``(1 - b) * upper + b * lower`` and the test weight ``upper + b * gap``, where
`gap` is the sum of ``upper - lower`` over the bin. So the engine's tables answer every query.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import _engine
from .._engine.levels import MAX_TEST_WEIGHT, central
from .._inputs import floats
from .._inputs.floats import FINITE, RATIO
from .robust import Envelope, by_row
from .scores import Scores
from .split import SplitDistribution
from .system import PredictiveSystem

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._engine.protocol import Rows, Table
    from .._typing import Array, Backend, Floats, Indices, Side
    from .base import PredictiveDistribution

_LOWER, _UPPER = 0, 1
#: Tables kept for tail probabilities that were asked for before.
_KEPT_TAILS = 4
_ORDINARY = 1e100


class ImprecisePredictiveSystem:
    """A split conformal predictive system for ratios that are known only within bounds.

    Its quantile bounds and intervals cover at least as stated whenever each row's true ratio lies
    between the row's two bounds. The true ratio may depend on the label, as under hidden
    confounding, but the bounds may not. Calibration rows must be independent and unseen by the
    model. With bins, this holds within each bin.

    Its distributions read as those of `PredictiveDistribution.robust`. Their summaries, such as
    ``mean`` and ``crps``, use the midpoints of the bounds.

    Parameters
    ----------
    residuals : array-like of shape (n,)
        ``y - y_hat`` on the calibration rows.
    lower_ratios, upper_ratios : float or array-like of shape (n,)
        Bounds on each row's ratio, all up to one constant.
    sigmas, bins, backend : optional
        As for `PredictiveSystem`.

    Examples
    --------
    >>> system = ImprecisePredictiveSystem(range(1, 100), lower_ratios=1, upper_ratios=2.25)
    >>> system.predict([0], lower_ratios=1, upper_ratios=2.25).interval(0.6)
    array([[10., 90.]])
    """

    def __init__(
        self,
        residuals: ArrayLike,
        *,
        lower_ratios: ArrayLike,
        upper_ratios: ArrayLike,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        backend: Backend | None = None,
    ) -> None:
        residuals = floats.vector(residuals, "residuals")
        lower, upper = _checked_bounds(lower_ratios, upper_ratios, len(residuals))
        if len(upper) and not upper.any():
            raise ValueError("upper_ratios are all zero, so no row resembles the target")
        # Row numbers, given as ratios, come back in the order that the engine sorts rows into.
        numbers = np.arange(1.0, len(upper) + 1)
        self._numbered = PredictiveSystem(
            residuals, likelihood_ratios=numbers, sigmas=sigmas, bins=bins, backend=backend
        )
        self._box = _Box(self._numbered._scores, lower, upper)

    def predict(
        self,
        y_hat: ArrayLike,
        *,
        lower_ratios: ArrayLike,
        upper_ratios: ArrayLike,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
    ) -> PredictiveDistribution:
        """Give a distribution for each test row.

        Parameters
        ----------
        y_hat : array-like of shape (m,)
        lower_ratios, upper_ratios : float or array-like of shape (m,)
            On the scale of the calibration's.
        sigmas, bins : scalar or array-like of shape (m,), optional
            Whichever the calibration had.

        Returns
        -------
        PredictiveDistribution

        Examples
        --------
        >>> system = ImprecisePredictiveSystem([1, 2, 3], lower_ratios=1, upper_ratios=[1, 1, 2])
        >>> dist = system.predict([0], lower_ratios=1, upper_ratios=1)
        >>> dist.cdf(2.5, tau=0), dist.cdf(2.5, tau=1)
        (array([0.4]), array([0.75]))
        """
        centres = floats.column(y_hat, "y_hat", FINITE)
        if isinstance(centres, float):
            others: Any = lower_ratios, upper_ratios, sigmas, bins
            centres = np.full(next((len(each) for each in others if np.ndim(each)), 1), centres)
        lower, upper = _checked_bounds(lower_ratios, upper_ratios, len(centres))
        checked = self._numbered.predict(centres, likelihood_ratios=1.0, sigmas=sigmas, bins=bins)
        return ImpreciseDistribution(checked, self._box, lower, upper)

    def __len__(self) -> int:
        return len(self._numbered)

    def __repr__(self) -> str:
        return f"<ImprecisePredictiveSystem: {len(self)} rows, {self._numbered.backend}>"


def _checked_bounds(lower_ratios: Any, upper_ratios: Any, rows: int) -> tuple[Array, Array]:
    lower = floats.vector(lower_ratios, "lower_ratios", RATIO, rows=rows, copy=True)
    upper = floats.vector(upper_ratios, "upper_ratios", RATIO, rows=rows, copy=True)
    if np.count_nonzero(crossed := lower > upper):
        at = int(crossed.argmax())
        raise ValueError(
            "lower_ratios must not exceed upper_ratios, "
            f"but {lower[at]} > {upper[at]} at position {at}"
        )
    return lower, upper


def _midpoints(lower: Array, upper: Array) -> Array:
    return upper - (upper - lower) / 2


class _Box:
    """The calibration rows' bounds, and tables built from them. `scores` has their row numbers."""

    def __init__(self, scores: Scores, lower: Array, upper: Array) -> None:
        self._scores, self._given = scores, (lower, upper)
        self._values, numbers, edges = scores.table.points()
        order = numbers.astype(np.intp) - 1
        self._weights = [lower.take(order), upper.take(order)]
        starts, sizes = edges[:-1], np.diff(edges)
        codes = np.arange(len(sizes), dtype=np.uint32)
        self._codes = np.repeat(codes, sizes) if scores.given[2] else None
        # The arrays below end with an entry for every bin that calibration never saw.
        largest = np.append(np.maximum.reduceat(self._weights[_UPPER], starts), 0.0)
        self.has_weight: Any = largest > 0
        largest[~self.has_weight] = 1
        #: What each bin's ratios were divided by, if their sums might overflow or lose digits.
        self.scales: Array | None = None
        if not 1 / _ORDINARY < largest.min() <= largest.max() < _ORDINARY:
            self.scales = largest
            self._weights = [each / np.repeat(largest[:-1], sizes) for each in self._weights]
        self.totals = [np.append(np.add.reduceat(each, starts), 0.0) for each in self._weights]
        self.gaps = self.totals[_UPPER] - self.totals[_LOWER]
        self._blends: dict[float, Table] = {}

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self._scores, *self._given)

    @cached_property
    def middle(self) -> Scores:
        """The scores with the midpoints of their bounds, for summaries."""
        scores, (lower, upper) = self._scores, self._given
        ratios = _midpoints(lower, upper)[scores.table.points()[1].astype(np.intp) - 1]
        return Scores(
            self._values, ratios, self._codes, scores.labels, scores.given[1], scores.backend
        )

    @cached_property
    def below(self) -> list[Table]:
        """For each bound, the table that sums the weight below a score."""
        return [self._table(self._values, weights) for weights in self._weights]

    @cached_property
    def above(self) -> list[Table]:
        """The same for negated scores. Subtracting from the total would lose small weights."""
        return [self._table(-self._values, weights) for weights in self._weights]

    def blend(self, tail: float) -> Table:
        """Return the table for bounds that leave a probability `tail` beyond them."""
        table = self._blends.get(tail)
        if table is None:
            lower, upper = self._weights
            table = self._table(self._values, lower + (1 - tail) * (upper - lower))
            # Replaced whole, so that threads may share it.
            self._blends = dict([*self._blends.items(), (tail, table)][-_KEPT_TAILS:])
        return table

    def _table(self, values: Array, weights: Array) -> Table:
        # Lower bounds may all be zero. Any table will then do, as its answers count zero times.
        usable = weights if weights.any() else self._weights[_UPPER]
        engine = _engine.load(self._scores.backend)
        return engine.Table(values, usable, self._codes, self._scores.given[1])


class ImpreciseDistribution(Envelope):
    """The distribution of an `ImprecisePredictiveSystem`."""

    __slots__ = ("_bins", "_box", "_checked", "_given")

    def __init__(self, checked: SplitDistribution, box: _Box, lower: Array, upper: Array) -> None:
        self._checked, self._box, self._given = checked, box, (lower, upper)
        codes = checked._rows[3]
        self._bins = 0 if codes is None else np.minimum(codes, len(box.gaps) - 1)

    @property
    def _centre(self) -> SplitDistribution:  # type: ignore[override]
        y_hat, _, sigmas, codes = self._checked._rows
        rows = y_hat, _midpoints(*self._given), sigmas, codes
        return SplitDistribution(self._box.middle, rows, self._checked._unseen_bins)

    def __len__(self) -> int:
        return len(self._given[_UPPER])

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self._checked, self._box, *self._given)

    def _take(self, rows: Indices) -> Self:
        return type(self)(self._checked._take(rows), self._box, *(b[rows] for b in self._given))

    def _test_weights(self, bound: int) -> Array:
        if (scales := self._box.scales) is None:
            return self._given[bound]
        with np.errstate(over="ignore"):
            return np.asarray(np.minimum(self._given[bound] / scales[self._bins], MAX_TEST_WEIGHT))

    def _lower(self, y: Floats, tau: Floats) -> Array:
        return self._share(y, tau, _LOWER, _UPPER)

    def _upper(self, y: Floats, tau: Floats) -> Array:
        return self._share(y, tau, _UPPER, _LOWER)

    def _share(self, y: Floats, tau: Floats, left: int, right: int) -> Array:
        """Return Q(y, tau), with the weights at one bound below `y` and at the other above it."""
        y_hat, _, sigmas, codes = self._checked._rows
        box, bins = self._box, self._bins
        below = box.below[left].cdf((y_hat, 0.0, sigmas, codes), y, tau)
        above = box.above[right].cdf((-y_hat, 0.0, sigmas, codes), -y, 1 - tau)
        for part, bound, share in ((below, left, tau), (above, right, 1 - tau)):
            part *= by_row(box.totals[bound][bins], y)
            if not isinstance(share, float) or share:
                part += by_row(share * self._test_weights(bound), y)
        above += below
        if np.count_nonzero(above) == above.size and codes is None:
            below /= above
            return below
        # Where both parts vanish, all the weight that can exist is on the side of the lower bounds.
        out = np.divide(below, above, out=np.full(below.shape, float(right)), where=above > 0)
        return np.asarray(np.where(by_row(box.has_weight[bins], y), out, by_row(tau, y)))

    def _blend(self, tail: float) -> tuple[Table, Rows]:
        """Return the ordinary system whose bounds for a tail probability are this one's."""
        y_hat, _, sigmas, codes = self._checked._rows
        weights = self._test_weights(_UPPER) + tail * self._box.gaps[self._bins]
        return self._box.blend(tail), (y_hat, weights, sigmas, codes)

    def _one_sided(self, levels: Array, side: Side) -> Array:
        out = np.empty((len(self), len(levels)))
        for column, level in enumerate(levels.tolist()):
            table, rows = self._blend(level if side == "lower" else 1 - level)
            out[:, column] = table.quantiles(rows, np.array([level]), side)[0][:, 0]
        return out

    def _intervals(self, confidence: float) -> tuple[Array, bool]:
        table, rows = self._blend(central(confidence)[0])
        return table.intervals(rows, confidence)
