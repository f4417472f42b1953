"""A split system whose rows each have a lower and an upper likelihood ratio.

Q(y, tau) is least when the rows below y weigh their least and those above their most. Setting that
against a tail probability b, and clearing the fraction, leaves the inequality of an ordinary system
with the weights ``(1 - b) * upper + b * lower`` and the test weight ``upper + b * gap``, where
`gap` is the sum of ``upper - lower`` over the bin. So the engine's tables answer every query.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._engine.caching import cached_property
from .._engine.levels import MAX_TEST_WEIGHT
from .._inputs import floats
from .._inputs.floats import FINITE, RATIO
from .._io import Part
from .._typing import Array, Backend, Floats, Side
from .base import PredictiveDistribution
from .broadcast import by_row
from .calibration import Calibration, Columns
from .robust import Envelope
from .split import SplitDistribution
from .system import PredictiveSystem
from .system_base import System

_LOWER, _UPPER = 0, 1
#: Tables kept for tail probabilities that were asked for before.
_KEPT_TAILS = 4
_ORDINARY = 1e100


class ImprecisePredictiveSystem(System):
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

    kind = "imprecise"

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
        # The sort is stable, so both put the rows in one order.
        least, most = (
            Calibration.of(residuals, ratios, sigmas, bins, backend, weightless=True)
            for ratios in (lower, upper)
        )
        self._ratios = RatioBounds(most, least.table.points()[1])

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
        middle = PredictiveSystem.from_calibration(self.calibration).predict(
            centres, likelihood_ratios=_midpoints(lower, upper), sigmas=sigmas, bins=bins
        )
        return ImpreciseDistribution(middle, self._ratios, lower, upper)

    @property
    def calibration(self) -> Calibration:
        """The calibration rows' scores and bins, with the midpoints of their bounds as ratios."""
        return self._ratios.middle

    def to_part(self) -> Part:
        """Describe the system as plain data, for a file."""
        return Part(self.kind, table=self._ratios.upper.to_part(), lower_ratios=self._ratios.lower)

    def _restore(self, calibration: Calibration, part: Part) -> None:
        lower, upper = part.array("lower_ratios", np.float64), calibration.columns().ratios
        self._ratios = RatioBounds(calibration, _checked_bounds(lower, upper, calibration.size)[0])

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._ratios = state.get("_ratios") or state["_box"]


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


def _Box(numbered: Calibration, lower: Array, upper: Array) -> RatioBounds:
    """Read a pickle from release 0.1.0, whose table had row numbers for ratios."""
    scores, numbers, codes = numbered.columns()
    order = np.asarray(numbers, np.intp) - 1
    traits = numbered.labels, numbered.given.sigmas, numbered.backend
    return RatioBounds(Calibration(Columns(scores, upper[order], codes), *traits), lower[order])


class RatioBounds:
    """A calibration with its `upper` bounds, the `lower` ones in its order, and tables of both."""

    def __init__(self, upper: Calibration, lower: Array) -> None:
        self.upper, self.lower, self._codes = upper, lower, upper.columns().codes
        self._values, ratios, edges = upper.table.points()
        self._weights, starts, sizes = [lower, ratios], edges[:-1], np.diff(edges)
        self.middle = self._table(self._values, _midpoints(lower, ratios))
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
        self._blends: dict[float, Calibration] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.upper, self.lower)

    @cached_property
    def below(self) -> list[Calibration]:
        """For each bound, the table that sums the weight below a score."""
        return [self._table(self._values, weights) for weights in self._weights]

    @cached_property
    def above(self) -> list[Calibration]:
        """The same for negated scores. Subtracting from the total would lose small weights."""
        return [self._table(-self._values, weights) for weights in self._weights]

    def blend(self, tail: float) -> Calibration:
        """Return the table for bounds that leave a probability `tail` beyond them."""
        table = self._blends.get(tail)
        if table is None:
            lower, upper = self._weights
            table = self._table(self._values, lower + (1 - tail) * (upper - lower))
            # Replaced whole, so that threads may share it.
            self._blends = dict([*self._blends.items(), (tail, table)][-_KEPT_TAILS:])
        return table

    def _table(self, values: Array, weights: Array) -> Calibration:
        # Lower bounds may all be zero. Any table will then do, as its answers count zero times.
        usable = weights if weights.any() else self._weights[_UPPER]
        columns, upper = Columns(values, usable, self._codes), self.upper
        return Calibration(columns, upper.labels, upper.given.sigmas, upper.backend)


class ImpreciseDistribution(Envelope, PredictiveDistribution):
    """The distribution of an `ImprecisePredictiveSystem`. `inner` has the midpoints as ratios."""

    inner: SplitDistribution
    per_row = ("_least", "_most", "_bins")

    def __init__(
        self, inner: SplitDistribution, ratios: RatioBounds, lower: Array, upper: Array
    ) -> None:
        self.inner, self._ratios, self._least, self._most = inner, ratios, lower, upper
        codes = np.zeros(1, np.uint32) if inner.rows.bins is None else inner.rows.bins
        self._bins = np.broadcast_to(np.minimum(codes, len(ratios.gaps) - 1), len(inner))

    def _test_weights(self, bound: int) -> Array:
        given = self._most if bound == _UPPER else self._least
        if (scales := self._ratios.scales) is None:
            return given
        with np.errstate(over="ignore"):
            return np.asarray(np.minimum(given / scales[self._bins], MAX_TEST_WEIGHT))

    def _lower(self, y: Floats, tau: Floats) -> Array:
        return self._share(y, tau, _LOWER, _UPPER)

    def _upper(self, y: Floats, tau: Floats) -> Array:
        return self._share(y, tau, _UPPER, _LOWER)

    def _share(self, y: Floats, tau: Floats, left: int, right: int) -> Array:
        """Return Q(y, tau), with the weights at one bound below `y` and at the other above it."""
        rows, ratios, bins = self.inner.rows._replace(ratios=0.0), self._ratios, self._bins
        below = ratios.below[left].table.cdf(rows, y, tau)
        above = ratios.above[right].table.cdf(rows._replace(y_hat=-rows.y_hat), -y, 1 - tau)
        for part, bound, share in ((below, left, tau), (above, right, 1 - tau)):
            part *= by_row(ratios.totals[bound][bins], y)
            if not isinstance(share, float) or share:
                part += by_row(share * self._test_weights(bound), y)
        above += below
        # Where both parts vanish, all the weight that can exist is on the side of the lower bounds.
        out = np.divide(below, above, out=np.full(below.shape, float(right)), where=above > 0)
        return np.asarray(np.where(by_row(ratios.has_weight[bins], y), out, by_row(tau, y)))

    def _blend(self, tail: float) -> SplitDistribution:
        """Return the ordinary distribution whose bounds for a tail probability are this one's."""
        weights = self._test_weights(_UPPER) + tail * self._ratios.gaps[self._bins]
        return SplitDistribution(self._ratios.blend(tail), self.inner.rows._replace(ratios=weights))

    def _one_sided(self, levels: Array, side: Side) -> Array:
        blends = (self._blend(level if side == "lower" else 1 - level) for level in levels.tolist())
        return np.hstack([each._bounds(levels[[at]], side) for at, each in enumerate(blends)])

    def _central(self, confidences: Array) -> Array:
        ends = [self._blend((1 - each.item()) / 2)._central(each) for each in confidences[:, None]]
        return np.hstack([np.empty((len(self), 0)), *ends])
