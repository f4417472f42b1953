"""Adaptive conformal inference for a whole distribution."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._inputs import floats
from . import _checks
from ._adaptive import Adaptive, Followed

if TYPE_CHECKING:
    from collections.abc import Hashable

    from numpy.typing import ArrayLike

    from .._typing import Array


class AdaptiveQuantiles(Adaptive):
    """Quantiles that follow the errors made and never cross: `AdaptiveIntervals` for many levels.

    Each level has a hidden tracker, which moves by ``gamma * (level - (y <= quantile))`` after a
    label. The system is asked for the trackers' isotonic regression. On any sequence of n labels,
    the share at or below a quantile differs from its level by exactly its tracker's net movement
    over ``gamma * n``. Trackers stay near [0, 1] in simulations; no bound on them is claimed.

    Parameters
    ----------
    system : PredictiveSystem, OnlinePredictiveSystem or QuantileSystem
        An online system learns each label from `update` and `replay`; do not also feed it.
    levels : array-like of shape (k,), optional
        Increasing, above 0 and below 1. By default 0.05, 0.1, ..., 0.95.
    gamma : float, default=0.02
        The step. A larger one reacts faster, and makes the outer quantiles infinite more often.

    Examples
    --------
    >>> from shiftcps import PredictiveSystem
    >>> adaptive = AdaptiveQuantiles(PredictiveSystem(range(1, 100)), [0.1, 0.5, 0.9], gamma=0.1)
    >>> adaptive.update(y=200.0, y_hat=0.0)
    >>> adaptive.quantiles_one(0.0)
    array([11., 55., 99.])
    """

    def __init__(
        self,
        system: Followed,
        levels: ArrayLike | None = None,
        *,
        gamma: float = 0.02,
    ) -> None:
        levels = np.arange(1, 20) / 20 if levels is None else levels
        levels = floats.vector(levels, "levels", floats.PROBABILITY, copy=True)
        if not len(floats.vector(levels, "levels", _checks.INSIDE_UNIT)):
            raise ValueError("levels is empty")
        for position in np.flatnonzero(np.diff(levels) <= 0) + 1:
            raise ValueError(f"levels must increase, but position {position} is {levels[position]}")
        self._levels: Array = levels
        self._gamma = floats.scalar(gamma, "gamma", _checks.UP_TO_ONE)
        # One way for all, so that equal scores give equal quantiles.
        self._outward = np.ones(len(levels))
        self._arguments = {"levels": levels.tolist(), "gamma": self._gamma}
        self._tracker = self._attach(system).of_quantiles(levels, self._gamma)

    def quantiles_one(
        self,
        y_hat: ArrayLike,
        *,
        likelihood_ratio: float | None = None,
        sigma: float | None = None,
        bin: Hashable = None,
    ) -> Array:
        """Give one row's quantiles.

        Parameters
        ----------
        y_hat : float
            Or a row of predicted quantiles or samples, for a `QuantileSystem`.
        likelihood_ratio, sigma, bin : optional
            Whichever the system has.

        Returns
        -------
        ndarray of shape (k,)
            Never decreasing. One is infinite while its adapted level is outside (0, 1).

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> AdaptiveQuantiles(PredictiveSystem(range(1, 100)), [0.1, 0.9]).quantiles_one(100.0)
        array([110., 190.])
        """
        return np.array(self._forecast(y_hat, likelihood_ratio, sigma, bin))

    @property
    def levels(self) -> Array:
        """The levels aimed at, (k,)."""
        return self._levels.copy()

    @property
    def adapted_levels(self) -> Array:
        """The levels now asked of the system, (k,). They may leave [0, 1]."""
        with self._lock:
            return np.array(self._tracker.levels())

    @property
    def gamma(self) -> float:
        """The step."""
        return self._gamma

    def __repr__(self) -> str:
        traits = f"{len(self._levels)} levels, gamma {self._gamma}"
        return f"<AdaptiveQuantiles: {traits}, over {self._system!r}>"
