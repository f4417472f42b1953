"""What the classes that follow drift share: the system beneath, and learning from labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _engine
from .._inputs import floats, options
from .._inputs.floats import REFUSED
from ..distributions.system import PredictiveSystem
from . import _checks
from .system import OnlinePredictiveSystem

if TYPE_CHECKING:
    from collections.abc import Hashable

    from numpy.typing import ArrayLike

    from .._engine.protocol import Rows
    from .._engine.streams import Row, Tracker
    from .._typing import Array


class Adaptive:
    """Bounds from a fixed or an online system, at levels that follow the errors made."""

    __slots__ = ("__weakref__", "_codes", "_system", "_tracker", "_width")
    _tracker: Tracker
    #: How many bounds a forecast has.
    _width: int

    def _attach(self, system: PredictiveSystem | OnlinePredictiveSystem) -> type[Tracker]:
        """Keep the system, and return its engine's kind of tracker."""
        if not isinstance(system, PredictiveSystem | OnlinePredictiveSystem):
            raise TypeError(
                "system must be a PredictiveSystem, such as an estimator's system_, or an "
                f"OnlinePredictiveSystem; got a {type(system).__name__}"
            )
        self._system = system
        self._codes: dict[Any, Any] = getattr(system, "_codes", {None: None})
        return _engine.load(system.backend).Tracker

    def _arguments(self) -> dict[str, Any]:
        """Return the constructor's arguments, apart from the system."""
        raise NotImplementedError

    def update(
        self,
        y: float,
        y_hat: float,
        likelihood_ratio: float | None = None,
        *,
        issued: ArrayLike | None = None,
        sigma: float | None = None,
        bin: Hashable = None,
    ) -> None:
        """Learn one label. An online system beneath learns its residual too.

        Parameters
        ----------
        y, y_hat : float
            The label, and the prediction that was made for it.
        likelihood_ratio, sigma, bin : optional
            Whichever the system has.
        issued : array-like, optional
            The bounds that were given for this row. Pass them if anything was learnt in between,
            so that a late label is judged by what was said then, and not by today's bounds.

        Examples
        --------
        >>> from shiftcps import AdaptiveIntervals
        >>> adaptive = AdaptiveIntervals(PredictiveSystem(range(1, 100)), method="aci", gamma=0.05)
        >>> first, second = adaptive.interval_one(0.0), adaptive.interval_one(0.0)
        >>> adaptive.update(200.0, 0.0, issued=first)
        >>> adaptive.update(96.0, 0.0, issued=second)
        >>> round(adaptive.alpha, 3)
        0.01
        """
        try:
            row = y_hat, likelihood_ratio, sigma, self._codes[bin]
            return self._tracker.update(y, row, issued)  # type: ignore[arg-type]
        except REFUSED:
            pass
        y, row = floats.scalar(y, "y"), self._checked_row(y_hat, likelihood_ratio, sigma, bin)
        floats.scalar(y - row[0], "y - y_hat")
        bounds = None
        if issued is not None:
            bounds = floats.vector(issued, "issued", floats.NUMBER)
            if len(bounds) != self._width:
                raise ValueError(f"issued must hold {self._width} bounds, but has {len(bounds)}")
        self._tracker.update(y, row, bounds)

    def replay(
        self,
        y_hat: ArrayLike,
        y: ArrayLike,
        *,
        delay: int = 0,
        likelihood_ratios: ArrayLike | None = None,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
    ) -> Array:
        """Forecast each row in turn, and learn its label afterwards, as `update` does.

        Parameters
        ----------
        y_hat, y : array-like of shape (m,)
            Predictions and labels, oldest first.
        delay : int, default=0
            How many more forecasts are made before a label arrives: ``h - 1`` for a forecast h
            steps ahead. Labels still due at the end are learnt then.
        likelihood_ratios, sigmas, bins : scalar or array-like of shape (m,), optional
            Whichever the system has.

        Returns
        -------
        ndarray of shape (m, 2) for intervals, or (m, k) for k quantiles
            Each row's bounds before its label. They may be infinite, without a warning.

        Examples
        --------
        >>> from shiftcps import AdaptiveIntervals
        >>> adaptive = AdaptiveIntervals(PredictiveSystem(range(1, 100)), method="aci", gamma=0.05)
        >>> adaptive.replay([0, 0], [200, 50])
        array([[ 5., 95.],
               [ 2., 98.]])
        """
        y, y_hat, _ = _checks.labels(y, y_hat)
        delay = min(options.count(delay, "delay"), len(y))
        rows = self._checked_rows(y_hat, likelihood_ratios, sigmas, bins)
        return self._tracker.replay(rows, y, delay)

    @property
    def system(self) -> PredictiveSystem | OnlinePredictiveSystem:
        """The system that was given, not a copy."""
        return self._system

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": _checks.STATE_VERSION,
            "system": self._system,
            "arguments": self._arguments(),
            "tracker": self._tracker.state(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        _checks.check_version(state)
        self._start(state["system"], **state["arguments"])
        self._tracker.restore(state["tracker"])

    def _start(self, system: Any, *args: Any, **kwargs: Any) -> None:
        """Check the constructor's arguments, and build the tracker."""
        raise NotImplementedError

    def _checked_row(self, y_hat: Any, ratio: Any, sigma: Any, bin: Any) -> Row:
        """Convert a row that the engine refused, or say what is wrong with it."""
        if isinstance(self._system, PredictiveSystem):
            return self._system._checked_row(y_hat, ratio, sigma, bin)
        _refuse_for_online(sigma=sigma, bin=bin)
        return *self._system._checked_row(y_hat, ratio), None, None

    def _checked_rows(self, y_hat: Array, ratios: Any, sigmas: Any, bins: Any) -> Rows:
        system = self._system
        if isinstance(system, PredictiveSystem):
            return system.predict(y_hat, likelihood_ratios=ratios, sigmas=sigmas, bins=bins)._rows
        _refuse_for_online(sigmas=sigmas, bins=bins)
        return y_hat, system._ratios(ratios, len(y_hat)), None, None


def _refuse_for_online(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise ValueError(f"{name} cannot be used with an OnlinePredictiveSystem")
