"""A predictive system that learns from each label."""

from __future__ import annotations

from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _engine
from .._inputs import floats, options
from .._inputs.floats import NUMBER, PROBABILITY, RATIO
from ..distributions import MAX_POINTS, SIDES, PredictiveSystem, checked_scores, effective_size
from . import _checks, _locks

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import ArrayLike

    from .._engine.streams import TableState
    from .._inputs.options import RandomState
    from .._typing import Array, Backend, Floats, Side


class Replay(NamedTuple):
    """What a system said of each row before it learnt that row's label.

    Attributes
    ----------
    p_values : ndarray of shape (m,)
        Q(y, tau) at the true label.
    intervals : ndarray of shape (m, 2)
    """

    p_values: Array
    intervals: Array


class OnlinePredictiveSystem:
    """A `PredictiveSystem` that takes one more residual, and answers, in O(log n) time.

    It answers as a `PredictiveSystem` of the points that it holds would, and so has the same
    guarantee, with or without a `window`. Under `decay` without ratios, intervals still cover
    exchangeable rows at least as often as asked. For drift, see `AdaptiveIntervals`.

    The first point settles whether the system is weighted, and every later point and query must
    agree. While no point has any weight, bounds are infinite. Threads may share a system.

    Parameters
    ----------
    residuals : array-like of shape (n,), optional
        ``y - y_hat`` for the rows so far, oldest first. A system holds at most 500 million.
    likelihood_ratios : array-like of shape (n,), optional
        Each row's density in the target over its density in the source. The guarantee needs all
        the points, and so all later updates, to come from the source.
    window : int, optional
        Keep only this many of the latest points.
    decay : float, default=1.0
        Each new point multiplies the weights of the earlier ones by this. The newest point and
        the test row have their full weight. Points that weigh under ``2**-64`` of a later one
        are dropped from time to time.
    backend : {"rust", "numpy"}, optional
        The engine; `backend` names the default.

    Examples
    --------
    >>> system = OnlinePredictiveSystem(range(1, 20), window=19)
    >>> system.interval_one(100.0)
    (101.0, 119.0)
    >>> system.update(50.0)
    >>> system.interval_one(100.0)
    (102.0, 150.0)
    """

    def __init__(
        self,
        residuals: ArrayLike = (),
        *,
        likelihood_ratios: ArrayLike | None = None,
        window: int | None = None,
        decay: float = 1.0,
        backend: Backend | None = None,
    ) -> None:
        self._start(window, decay, backend)
        if len(residuals := self._residuals(residuals)):
            residuals, likelihood_ratios = checked_scores(residuals, "residuals", likelihood_ratios)
        self.extend(residuals, likelihood_ratios=likelihood_ratios)

    def _start(self, window: int | None, decay: float, backend: Backend | None) -> None:
        self._window = None if window is None else _checks.capacity(window, "window")
        self._decay = floats.scalar(decay, "decay", _checks.UP_TO_ONE)
        self._backend, self._lock = _engine.resolve(backend), _locks.new_lock()
        self._table = _engine.load(self._backend).OnlineTable(self._window, self._decay)

    def update(self, residual: float, likelihood_ratio: float | None = None) -> None:
        """Learn one residual. For many, see `extend`.

        Parameters
        ----------
        residual : float
            ``y - y_hat``, from a model that had not seen `y`.
        likelihood_ratio : float, optional
            For every point or for none.

        Examples
        --------
        >>> system = OnlinePredictiveSystem()
        >>> system.update(0.3)
        >>> len(system)
        1
        """
        with self._lock:
            self._table.update(floats.scalar(residual, "residual"), self._ratio(likelihood_ratio))

    def extend(self, residuals: ArrayLike, *, likelihood_ratios: ArrayLike | None = None) -> None:
        """Learn residuals, oldest first.

        Parameters
        ----------
        residuals : array-like of shape (m,)
        likelihood_ratios : float or array-like of shape (m,), optional

        Examples
        --------
        >>> system = OnlinePredictiveSystem(window=99)
        >>> system.extend(range(-1000, 100))
        >>> system.interval_one(0.0)
        (5.0, 95.0)
        """
        values = self._residuals(residuals)
        with self._whole(len(values)):
            self._table.extend(values, self._ratios(likelihood_ratios, len(values)))

    def cdf_one(
        self, y: float, y_hat: float, likelihood_ratio: float | None = None, tau: float = 0.5
    ) -> float:
        """Evaluate Q(y, tau) for one row, as `PredictiveSystem.cdf_one` does.

        Examples
        --------
        >>> OnlinePredictiveSystem([1, 2, 3]).cdf_one(12.5, y_hat=10.0)
        0.625
        """
        y, tau = floats.scalar(y, "y", NUMBER), floats.scalar(tau, "tau", PROBABILITY)
        with self._lock:
            return self._table.cdf_one(y, tau, *self._checked_row(y_hat, likelihood_ratio))

    def quantile_one(
        self, q: float, y_hat: float, likelihood_ratio: float | None = None, *, side: Side = "outer"
    ) -> float:
        """Give one row's quantile, as `PredictiveSystem.quantile_one` does.

        A ``"point"`` quantile is NaN while no point has any weight.

        Examples
        --------
        >>> OnlinePredictiveSystem([1, 2, 3]).quantile_one(0.75, y_hat=10.0)
        13.0
        """
        options.choice(side, "side", SIDES)
        q = floats.scalar(q, "q", PROBABILITY)
        with self._lock:
            return self._table.quantile_one(q, side, *self._checked_row(y_hat, likelihood_ratio))

    def interval_one(
        self, y_hat: float, confidence: float = 0.9, likelihood_ratio: float | None = None
    ) -> tuple[float, float]:
        """Give one row's central interval, as `PredictiveSystem.interval_one` does.

        Examples
        --------
        >>> OnlinePredictiveSystem(range(1, 100)).interval_one(100.0, 0.9)
        (105.0, 195.0)
        """
        confidence = floats.scalar(confidence, "confidence", PROBABILITY)
        with self._lock:
            return self._table.interval_one(confidence, *self._checked_row(y_hat, likelihood_ratio))

    def replay(
        self,
        y_hat: ArrayLike,
        y: ArrayLike,
        confidence: float = 0.9,
        *,
        likelihood_ratios: ArrayLike | None = None,
        tau: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> Replay:
        """Answer for each row in turn, and then learn its label.

        For exchangeable rows, with no ratios, window or decay, the p-values are independent and
        uniform, as `ShiftMonitor.update` needs.

        Parameters
        ----------
        y_hat, y : array-like of shape (m,)
            Predictions and labels, oldest first.
        confidence : float, default=0.9
        likelihood_ratios : float or array-like of shape (m,), optional
        tau : float or array-like of shape (m,), optional
            Breaks the p-values' ties. By default it is uniform, drawn from `random_state`.
        random_state : int or numpy.random.Generator, optional

        Returns
        -------
        p_values : ndarray of shape (m,)
        intervals : ndarray of shape (m, 2)
            Infinite, without a warning, until the points can support them.

        Examples
        --------
        >>> OnlinePredictiveSystem().replay(y_hat=[0, 0], y=[1, 2], tau=0.5).p_values
        array([0.5 , 0.75])
        """
        y, y_hat, _ = _checks.labels(y, y_hat)
        confidence = floats.scalar(confidence, "confidence", PROBABILITY)
        if tau is None:
            tau = options.taus(len(y), random_state)
        taus = floats.column(tau, "tau", PROBABILITY, len(y))
        with self._whole(len(y)):
            ratios = self._ratios(likelihood_ratios, len(y))
            return Replay(*self._table.replay(y_hat, ratios, y, taus, confidence))

    def snapshot(self) -> PredictiveSystem:
        """Return a fixed system of the points held now, for batches, CRPS, plots and files.

        Returns
        -------
        PredictiveSystem
            Under decay it is weighted, by the decayed ratios. If the stream has no ratios, query
            it with ``likelihood_ratios=1``.

        Examples
        --------
        >>> OnlinePredictiveSystem(range(1, 100)).snapshot().predict([0, 10]).interval(0.9)
        array([[  5.,  95.],
               [ 15., 105.]])
        """
        with self._lock:
            residuals, ratios = self._table.points()
            weighted = self._table.weighted() or self._decay < 1
        if not ratios.any():
            raise ValueError("there is no snapshot yet: the system holds no point with any weight")
        return PredictiveSystem(
            residuals, likelihood_ratios=ratios if weighted else None, backend=self._backend
        )

    @property
    def effective_sample_size(self) -> float:
        """How many unweighted rows the points held are worth. It takes O(n) time.

        Examples
        --------
        >>> round(OnlinePredictiveSystem(range(10_000), decay=0.99).effective_sample_size)
        199
        """
        with self._lock:
            ratios = self._table.points()[1]
        return effective_size(ratios) if ratios.any() else 0.0

    @property
    def window(self) -> int | None:
        """The most points held, or None."""
        return self._window

    @property
    def decay(self) -> float:
        """What each new point multiplies the earlier weights by."""
        return self._decay

    @property
    def backend(self) -> Backend:
        """The engine in use: ``"rust"`` or ``"numpy"``."""
        return self._backend

    def __len__(self) -> int:
        with self._lock:
            return self._table.size()

    def __repr__(self) -> str:
        with self._lock:
            weighted = self._table.weighted()
        traits = {
            f"{len(self)} points": True,
            "weighted": weighted,
            f"window {self._window}": self._window,
            f"decay {self._decay}": self._decay < 1,
            self._backend: True,
        }
        return f"<OnlinePredictiveSystem: {', '.join(text for text in traits if traits[text])}>"

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return _checks.state(window=self._window, decay=self._decay, table=self._table.state())

    def __setstate__(self, state: dict[str, Any]) -> None:
        _checks.check_version(state)
        self._start(state["window"], state["decay"], None)
        self._restore(state["table"])

    def _restore(self, state: TableState) -> None:
        residuals, ratios, times, now, anchor, weighted = state
        residuals = floats.vector(residuals, "residuals")
        ratios = floats.vector(ratios, "likelihood_ratios", RATIO, rows=len(residuals))
        self._table.restore((residuals, ratios, np.array(times, np.int64), now, anchor, weighted))

    @contextmanager
    def _whole(self, steps: int) -> Iterator[None]:
        """Lock for a batch, and undo it if it is stopped."""
        with self._lock:
            table = self._table
            before = table.copy() if _locks.worth_a_copy(steps, len(self), self._backend) else table
            try:
                yield
            except BaseException:
                self._table = before
                raise

    def _residuals(self, residuals: Any) -> Array:
        floats.refuse_lazy(residuals, "residuals")
        shape = getattr(residuals, "shape", None)
        if shape and shape[0] > MAX_POINTS:  # before a copy is made
            raise ValueError(f"residuals has {shape[0]:,} rows, but the limit is {MAX_POINTS:,}")
        return floats.vector(residuals, "residuals")

    def _check_weighted(self, ratio: Any, name: str) -> None:
        weighted = self._table.weighted()
        if weighted and ratio is None:
            raise ValueError(f"{name} must be given, as it was for the earlier points")
        if weighted is False and ratio is not None:
            raise ValueError(f"{name} was not given for the earlier points, so it cannot be now")

    def _ratio(self, ratio: Any) -> float | None:
        self._check_weighted(ratio, "likelihood_ratio")
        return None if ratio is None else floats.scalar(ratio, "likelihood_ratio", RATIO)

    def _ratios(self, ratios: Any, rows: int) -> Floats | None:
        self._check_weighted(ratios, "likelihood_ratios")
        return None if ratios is None else floats.column(ratios, "likelihood_ratios", RATIO, rows)

    def _checked_row(self, y_hat: Any, ratio: Any) -> tuple[float, float | None]:
        return floats.scalar(y_hat, "y_hat"), self._ratio(ratio)
