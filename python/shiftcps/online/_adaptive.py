"""What the classes that follow drift share: the system beneath, and learning from labels."""

from __future__ import annotations

from collections import OrderedDict
from typing import TYPE_CHECKING, Any

from .. import _engine
from .._inputs import floats, options
from ..distributions.system import PredictiveSystem
from . import _checks, _locks
from .system import OnlinePredictiveSystem

if TYPE_CHECKING:
    from collections.abc import Hashable

    from numpy.typing import ArrayLike

    from .._engine.protocol import Rows
    from .._engine.streams import Row, Tracker
    from .._typing import Array

#: The most rows whose bounds are kept until their labels come.
MAX_AWAITED = 100_000


class Adaptive:
    """Bounds from a fixed or an online system, at levels that follow the errors made."""

    _tracker: Tracker
    #: How many bounds a forecast has.
    _width: int
    #: The constructor's arguments, apart from the system.
    _arguments: dict[str, Any]

    def _attach(self, system: PredictiveSystem | OnlinePredictiveSystem) -> type[Tracker]:
        """Keep the system, and return its engine's kind of tracker."""
        if not isinstance(system, PredictiveSystem | OnlinePredictiveSystem):
            raise TypeError(
                "system must be a PredictiveSystem, such as an estimator's system_, or an "
                f"OnlinePredictiveSystem; got a {type(system).__name__}"
            )
        self._system = system
        self._online = system if isinstance(system, OnlinePredictiveSystem) else None
        self._lock = _locks.new_lock() if self._online is None else self._online._lock
        #: For each row, oldest first: its latest bounds, and how many labels are still due.
        self._awaited: OrderedDict[Row, tuple[list[float], int]] = OrderedDict()
        return _engine.load(system.backend).Tracker

    def _forecast(self, y_hat: Any, ratio: Any, sigma: Any, bin: Any) -> list[float]:
        """Return a row's bounds, and keep them to judge its label by."""
        with self._lock:
            row = self._checked_row(y_hat, ratio, sigma, bin)
            bounds = self._tracker.issue(self._system._table, row)
            self._awaited[row] = bounds, self._awaited.pop(row, (None, 0))[1] + 1
            if len(self._awaited) > MAX_AWAITED:
                self._awaited.popitem(last=False)
        return bounds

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
            The bounds that were given for this row. By default they are the latest that this
            object gave for the same prediction, or else today's. Pass them where equal predictions
            await their labels together, or over 100,000 do.

        Examples
        --------
        >>> from shiftcps import AdaptiveIntervals
        >>> adaptive = AdaptiveIntervals(PredictiveSystem(range(1, 100)), method="aci", gamma=0.05)
        >>> first, second = adaptive.interval_one(0.0), adaptive.interval_one(1.0)
        >>> adaptive.update(y=200.0, y_hat=0.0)
        >>> adaptive.update(y=97.0, y_hat=1.0)  # outside `second`, though inside today's
        >>> round(adaptive.alpha, 3)
        0.01
        """
        y = floats.scalar(y, "y")
        if issued is not None:
            issued = floats.vector(issued, "issued", floats.NUMBER)
            if len(issued) != self._width:
                raise ValueError(f"issued must hold {self._width} bounds, but has {len(issued)}")
        with self._lock:
            row, table = self._checked_row(y_hat, likelihood_ratio, sigma, bin), self._system._table
            floats.scalar(y - row[0], "y - y_hat")
            bounds, due = self._awaited.get(row) or (self._tracker.issue(table, row), 0)
            self._tracker.update(table, row, y, bounds if issued is None else issued.tolist())
            if due > 1:
                self._awaited[row] = bounds, due - 1
            elif due:
                del self._awaited[row]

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
        >>> adaptive.replay(y_hat=[0, 0], y=[200, 50])
        array([[ 5., 95.],
               [ 2., 98.]])
        """
        y, y_hat, _ = _checks.labels(y, y_hat)
        delay = min(options.count(delay, "delay"), len(y))
        with self._lock if self._online is None else self._online._whole(len(y) + delay):
            rows = self._checked_rows(y_hat, likelihood_ratios, sigmas, bins)
            levels = self._tracker.state()
            try:
                return self._tracker.replay(self._system._table, rows, y, delay)
            except BaseException:
                self._tracker.restore(levels)
                raise

    @property
    def system(self) -> PredictiveSystem | OnlinePredictiveSystem:
        """The system that was given, not a copy."""
        return self._system

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return _checks.state(
                system=self._system,
                arguments=self._arguments,
                tracker=self._tracker.state(),
                awaited=self._awaited.copy(),
                # The system is pickled later, when another thread may have taught it more.
                points=None if self._online is None else self._online.__getstate__(),
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        _checks.check_version(state)
        system, points = state["system"], state.get("points")
        if points and system.__getstate__()["table"][3] != points["table"][3]:
            system.__setstate__(points)
        self.__init__(system, **state["arguments"])  # type: ignore[misc]
        self._tracker.restore(state["tracker"])
        self._awaited.update(state.get("awaited", ()))

    def _checked_row(self, y_hat: Any, ratio: Any, sigma: Any, bin: Any) -> Row:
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
