"""What the classes that follow drift share: the system beneath, and learning from labels."""

from __future__ import annotations

from math import copysign, inf
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _engine
from .._inputs import floats, options
from .._typing import Rows
from ..distributions import PredictiveSystem, QuantileSystem
from . import _checks, _locks
from ._awaited import Awaited
from .system import OnlinePredictiveSystem

if TYPE_CHECKING:
    from collections.abc import Hashable

    from numpy.typing import ArrayLike

    from .._engine.streams import Row, Tracker
    from .._typing import Array

Followed: TypeAlias = PredictiveSystem | OnlinePredictiveSystem | QuantileSystem


class Adaptive:
    """Bounds from a system, at levels that follow the errors made.

    Over a `QuantileSystem` the tracker follows the scores, and each row's knots map its bounds.
    """

    _tracker: Tracker
    #: For each of a forecast's bounds, -1 if it is rounded down and 1 if up.
    _outward: Array
    #: The constructor's arguments, apart from the system.
    _arguments: dict[str, Any]

    def _attach(self, system: Followed) -> type[Tracker]:
        """Keep the system, and return its engine's kind of tracker."""
        if not isinstance(system, Followed):
            raise TypeError(
                "system must be a PredictiveSystem or a QuantileSystem, such as an estimator's "
                f"system_, or an OnlinePredictiveSystem; got a {type(system).__name__}"
            )
        self._system, self._awaited = system, Awaited()
        self._shaped = system if isinstance(system, QuantileSystem) else None
        self._inner = system.score_system if isinstance(system, QuantileSystem) else system
        self._lock = getattr(system, "_lock", None) or _locks.new_lock()
        return _engine.load(system.backend).Tracker

    def update(
        self,
        y: float,
        y_hat: ArrayLike,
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
            The label, and the prediction that was made for it: k of them for a `QuantileSystem`.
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
        y, width = floats.scalar(y, "y"), len(self._outward)
        if issued is not None:
            issued = floats.vector(issued, "issued", floats.NUMBER).tolist()
            if len(issued) != width:
                raise ValueError(f"issued must hold {width} bounds, but has {len(issued)}")
        with self._lock:
            row, knots = self._checked_row(y_hat, likelihood_ratio, sigma, bin)
            floats.scalar(y - row[0], "y - y_hat")
            given = self._awaited.take((row, knots))
            self._learn(row, knots, y, issued or given or self._issue(row, knots))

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
            Predictions and labels, oldest first. For a `QuantileSystem`, `y_hat` is (m, k).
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
        y, centres, _ = _checks.labels(y, y_hat if self._shaped is None else 0.0)
        delay = min(options.count(delay, "delay"), len(y))
        inner = self._inner
        with self._lock if isinstance(inner, PredictiveSystem) else inner._whole(len(y) + delay):
            rows = self._checked_rows(centres, likelihood_ratios, sigmas, bins)
            levels = self._tracker.state()
            try:
                if self._shaped is None:
                    return self._tracker.replay(self._table, rows, y, delay)
                return self._replay_shaped(rows, self._shaped.checked(y_hat), y, delay)
            except BaseException:
                self._tracker.restore(levels)
                raise

    @property
    def system(self) -> Followed:
        """The system that was given, not a copy."""
        return self._system

    def __getstate__(self) -> dict[str, Any]:
        inner = self._inner
        with self._lock:
            return _checks.state(
                system=self._system,
                arguments=self._arguments,
                tracker=self._tracker.state(),
                awaited=self._awaited.state.copy(),
                # The system is pickled later, when another thread may have taught it more.
                points=None if isinstance(inner, PredictiveSystem) else inner._table.state(),
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        _checks.check_version(state)
        if points := state.get("points"):
            state["system"]._restore(points)
        self.__init__(state["system"], **state["arguments"])  # type: ignore[misc]
        self._tracker.restore(state["tracker"])
        self._awaited = Awaited(state.get("awaited", ()))

    @property
    def _table(self) -> Any:
        inner = self._inner
        return inner.calibration.table if isinstance(inner, PredictiveSystem) else inner._table

    def _forecast(self, y_hat: Any, ratio: Any, sigma: Any, bin: Any) -> list[float]:
        """Return a row's bounds, and keep them to judge its label by."""
        with self._lock:
            place = self._checked_row(y_hat, ratio, sigma, bin)
            self._awaited.add(place, bounds := self._issue(*place))
        return bounds

    def _issue(self, row: Row, knots: tuple[float, ...]) -> list[float]:
        bounds = self._tracker.issue(self._table, row)
        if self._shaped is None:
            return bounds
        labels = self._shaped.score.labels(np.array([knots]), np.array([bounds]), self._outward)
        return labels[0].tolist()  # type: ignore[no-any-return]

    def _learn(self, row: Row, knots: tuple[float, ...], y: float, bounds: list[float]) -> None:
        if self._shaped is not None:
            # On equal knots many scores share a label, so it is the label that must be judged.
            score = self._shaped.score.scores(np.array([knots]), y).item()
            y, bounds = score, [score if end == y else copysign(inf, end - y) for end in bounds]
        self._tracker.update(self._table, row, y, bounds)

    def _replay_shaped(self, rows: Rows, knots: Array, y: Array, delay: int) -> Array:
        if len(knots) != len(y):
            raise floats.length_error("y_hat", len(knots), len(y))
        columns = (np.broadcast_to(column, len(y)).tolist() for column in rows)  # type: ignore[arg-type]
        places = list(zip(zip(*columns, strict=True), map(tuple, knots.tolist()), strict=True))
        bounds = np.empty((len(y), len(self._outward)))
        for step in range(len(y) + delay):
            if step < len(y):
                bounds[step] = self._issue(*places[step])
            if (index := step - delay) >= 0:
                self._learn(*places[index], float(y[index]), bounds[index].tolist())
        return bounds

    def _checked_row(
        self, y_hat: Any, ratio: Any, sigma: Any, bin: Any
    ) -> tuple[Row, tuple[float, ...]]:
        """Return a row as the engine takes it, and its knots if it has any."""
        inner, knots = self._inner, ()
        if self._shaped is not None:
            matrix = self._shaped.checked(floats.array(y_hat, "y_hat").reshape(1, -1))
            y_hat, knots = 0.0, tuple(matrix[0].tolist())
        if isinstance(inner, PredictiveSystem):
            return inner.checked_row(y_hat, ratio, sigma, bin), knots
        _refuse_for_online(sigma=sigma, bin=bin)
        return (*inner._checked_row(y_hat, ratio), None, None), knots

    def _checked_rows(self, y_hat: Array, ratios: Any, sigmas: Any, bins: Any) -> Rows:
        inner = self._inner
        if isinstance(inner, PredictiveSystem):
            return inner.predict(y_hat, likelihood_ratios=ratios, sigmas=sigmas, bins=bins).rows
        _refuse_for_online(sigmas=sigmas, bins=bins)
        return Rows(y_hat, inner._ratios(ratios, len(y_hat)))


def _refuse_for_online(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise ValueError(f"{name} cannot be used with an OnlinePredictiveSystem")
