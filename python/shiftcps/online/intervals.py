"""Adaptive conformal inference for one interval."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from .._inputs import floats, options
from . import _checks
from ._adaptive import Adaptive, Followed

if TYPE_CHECKING:
    from collections.abc import Hashable

    from numpy.typing import ArrayLike


class AdaptiveIntervals(Adaptive):
    """Intervals whose level follows the errors made, so that they cover under unknown drift.

    ACI asks the system for the miss rate `alpha`, and after each label adds
    ``gamma * (1 - confidence - missed)`` to it. On any sequence of n labels, each at most d
    forecasts late, the share missed is within
    ``(max(confidence, 1 - confidence) + gamma * (d + 1)) / (gamma * n)`` of ``1 - confidence``.
    That is an average over time, and says nothing of one step.

    DtACI runs eight steps from 0.001 to 0.128 at once, and leans on those that did best lately. It
    needs no tuning and reacts faster. As published, its miss rate can settle off target, so a slow
    ACI step is added to it here. That keeps the share missed within ``(1129 + d) / n``.

    Both give the whole line when errors outrun all the system's residuals, which an online system
    with a window makes rare. Threads may share the object.

    Parameters
    ----------
    system : PredictiveSystem, OnlinePredictiveSystem or QuantileSystem
        An online system learns each label from `update` and `replay`; do not also feed it.
    confidence : float, default=0.9
    method : {"dtaci", "aci"}, default="dtaci"
    gamma : float, optional
        The step of ``"aci"``; 0.005 by default.

    Examples
    --------
    >>> from shiftcps import PredictiveSystem
    >>> adaptive = AdaptiveIntervals(PredictiveSystem(range(1, 100)), 0.9)
    >>> adaptive.interval_one(0.0)
    (5.0, 95.0)
    >>> adaptive.update(y=200.0, y_hat=0.0)
    >>> adaptive.interval_one(0.0)
    (3.0, 97.0)
    """

    def __init__(
        self,
        system: Followed,
        confidence: float = 0.9,
        *,
        method: Literal["dtaci", "aci"] = "dtaci",
        gamma: float | None = None,
    ) -> None:
        options.choice(method, "method", ("dtaci", "aci"))
        if method == "aci":
            gamma = floats.scalar(
                _checks.ACI_GAMMA if gamma is None else gamma, "gamma", _checks.UP_TO_ONE
            )
        elif gamma is not None:
            raise ValueError("gamma is for method='aci'; 'dtaci' chooses its own steps")
        self._confidence = _checks.probability(confidence, "confidence")
        self._method, self._gamma, self._outward = method, gamma, np.array([-1.0, 1.0])
        self._arguments = {"confidence": self._confidence, "method": method, "gamma": gamma}
        self._tracker = self._attach(system).of_intervals(self._confidence, gamma)

    def interval_one(
        self,
        y_hat: ArrayLike,
        *,
        likelihood_ratio: float | None = None,
        sigma: float | None = None,
        bin: Hashable = None,
    ) -> tuple[float, float]:
        """Give one row's closed central interval.

        Parameters
        ----------
        y_hat : float
            Or a row of predicted quantiles or samples, for a `QuantileSystem`.
        likelihood_ratio, sigma, bin : optional
            Whichever the system has.

        Returns
        -------
        low, high : float
            The whole line while `alpha` is at most 0, and the empty ``(inf, -inf)`` while it is
            at least 1.

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> AdaptiveIntervals(PredictiveSystem(range(1, 100)), 0.8).interval_one(100.0)
        (110.0, 190.0)
        """
        low, high = self._forecast(y_hat, likelihood_ratio, sigma, bin)
        return low, high

    @property
    def alpha(self) -> float:
        """The miss rate now asked of the system. It may leave [0, 1]."""
        with self._lock:
            return self._tracker.levels()[0]

    @property
    def confidence(self) -> float:
        """The share of labels that the intervals aim to hold."""
        return self._confidence

    @property
    def method(self) -> str:
        """``"dtaci"`` or ``"aci"``."""
        return self._method

    @property
    def gamma(self) -> float | None:
        """The step of ACI; None for DtACI."""
        return self._gamma

    def __repr__(self) -> str:
        traits = f"{self._method}, confidence {self._confidence}, alpha {self.alpha:.4g}"
        return f"<AdaptiveIntervals: {traits}, over {self._system!r}>"
