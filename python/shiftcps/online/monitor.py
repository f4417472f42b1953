"""An alarm for when calibration no longer holds."""

from __future__ import annotations

from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _engine
from .._inputs import floats, options
from . import _checks, _locks

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array, Backend


class ShiftMonitor:
    """A conformal test martingale, which raises an alarm when a model's errors change.

    It bets that labels have become higher, lower, more spread or less spread. If nothing changes,
    the chance that it ever raises the alarm is at most `false_alarm`, however long it runs and
    however often it is read.

    Give it labels and predictions through `observe`: the bound then needs only exchangeable
    residuals. `update` takes p-values, which must be independent and uniform. Those of a fixed
    calibration set are not. Threads may share a monitor.

    Parameters
    ----------
    false_alarm : float, default=0.01
    residuals : array-like of shape (n,), optional
        Held-out ``y - y_hat`` for `observe` to compare with from the start, such as the
        calibration set's. Without them, only a change during the stream can be seen.
    memory : int, default=10_000
        The most residuals that `observe` keeps. Past that, it drops one at random for each new one.
    random_state : int or numpy.random.Generator, optional
        For `observe`, which breaks ties and drops residuals at random.
    backend : {"rust", "numpy"}, optional
        The engine; `backend` names the default.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=2000)
    >>> monitor = ShiftMonitor(0.01, residuals=noise[:1000], random_state=0)
    >>> _ = monitor.observe(y=noise[1000:1900], y_hat=0.0)
    >>> monitor.alarm
    False
    >>> _ = monitor.observe(y=noise[1900:] + 1, y_hat=0.0)
    >>> monitor.alarm
    True
    """

    def __init__(
        self,
        false_alarm: float = 0.01,
        *,
        residuals: ArrayLike = (),
        memory: int = 10_000,
        random_state: RandomState = None,
        backend: Backend | None = None,
    ) -> None:
        self._start(false_alarm, memory, backend)
        known = floats.vector(residuals, "residuals")
        # Its own generator, so that other users of the caller's cannot change what it resumes with.
        seed = options.generator(random_state).integers(2**63)
        self._generator = np.random.Generator(np.random.PCG64(seed))
        if len(known) > self._memory:
            known = self._generator.choice(known, self._memory, replace=False)
        self._remember(known)

    def _start(self, false_alarm: float, memory: int, backend: Backend | None) -> None:
        self._false_alarm = _checks.probability(false_alarm, "false_alarm")
        self._memory, self._backend = _checks.capacity(memory, "memory"), _engine.resolve(backend)
        engine, self._lock = _engine.load(self._backend), _locks.new_lock()
        self._martingale = engine.Martingale(self._false_alarm)
        self._reference = engine.Reference(self._memory)

    def _remember(self, residuals: Array) -> None:
        """Fill the reference sample, without betting."""
        self._reference.p_values(residuals, np.zeros((len(residuals), 2)))

    @contextmanager
    def _whole(self, steps: int) -> Iterator[None]:
        """Lock for a batch that adds this many residuals, and undo it if it is stopped."""
        with self._lock:
            reference, bits = self._reference, self._generator.bit_generator
            if _locks.worth_a_copy(steps, reference.size(), self._backend):
                reference = reference.copy()
            capital, draws = self._martingale.state(), bits.state
            try:
                yield
            except BaseException:
                self._reference, bits.state = reference, draws
                self._martingale.restore(capital)
                raise

    def observe(self, y: ArrayLike, y_hat: ArrayLike) -> Array:
        """Rank each new residual among the earlier ones, and bet on that p-value.

        Parameters
        ----------
        y, y_hat : float or array-like of shape (m,)
            Labels and the predictions made for them, oldest first.

        Returns
        -------
        ndarray of shape (m,)
            `log_martingale` after each label.

        Examples
        --------
        >>> monitor = ShiftMonitor(residuals=range(1000), random_state=0)
        >>> monitor.observe(y=range(2000, 2010), y_hat=0).round()
        array([ 0.,  1.,  2.,  3.,  4.,  6.,  7.,  9., 10., 11.])
        """
        residuals = _checks.labels(y, y_hat)[2]
        with self._whole(len(residuals)):
            draws = self._generator.random((len(residuals), 2))
            return self._martingale.update(self._reference.p_values(residuals, draws))

    def update(self, p_values: ArrayLike) -> Array:
        """Bet on p-values that are independent and uniform while nothing changes.

        `OnlinePredictiveSystem.replay` gives such p-values if it has no ratios, window or decay.
        Those of a fixed system share its sampling error, which a long stream detects: the alarm
        comes in the end although nothing changed. Prefer `observe`.

        Parameters
        ----------
        p_values : float or array-like of shape (m,)
            Oldest first.

        Returns
        -------
        ndarray of shape (m,)
            `log_martingale` after each.

        Examples
        --------
        >>> monitor = ShiftMonitor()
        >>> _ = monitor.update([0.99] * 20)
        >>> monitor.alarm, monitor.alarm_step
        (True, 5)
        """
        values = floats.vector(p_values, "p_values", floats.PROBABILITY)
        with self._whole(0):
            return self._martingale.update(values)

    @property
    def log_martingale(self) -> float:
        """The natural logarithm of the evidence for a change. It starts at 0."""
        with self._lock:
            return self._martingale.log_value()

    @property
    def alarm(self) -> bool:
        """Whether the martingale has ever reached ``1 / false_alarm``. It stays raised."""
        return self.alarm_step is not None

    @property
    def alarm_step(self) -> int | None:
        """The position, from 0, of the label or p-value that raised the alarm; or None."""
        with self._lock:
            return self._martingale.alarm_step()

    @property
    def false_alarm(self) -> float:
        """The most that the chance of ever raising a false alarm can be."""
        return self._false_alarm

    @property
    def backend(self) -> Backend:
        """The engine in use: ``"rust"`` or ``"numpy"``."""
        return self._backend

    def __repr__(self) -> str:
        verdict = "no alarm" if self.alarm_step is None else f"alarm at step {self.alarm_step}"
        return f"<ShiftMonitor: {verdict}, log martingale {self.log_martingale:.3g}>"

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return _checks.state(
                false_alarm=self._false_alarm,
                memory=self._memory,
                martingale=self._martingale.state(),
                residuals=self._reference.residuals(),
                generator=self._generator.bit_generator.state,
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        _checks.check_version(state)
        self._start(state["false_alarm"], state["memory"], None)
        self._martingale.restore(state["martingale"])
        self._remember(floats.vector(state["residuals"], "residuals"))
        self._generator = np.random.Generator(np.random.PCG64(0))
        self._generator.bit_generator.state = state["generator"]
