"""Adaptive conformal inference for sets of classes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs import floats, options
from ..distributions import ClassSystem
from . import _checks, _locks
from ._awaited import Awaited

if TYPE_CHECKING:
    from collections.abc import Hashable

    from numpy.typing import ArrayLike

    from .._typing import Array, Mask


class AdaptiveSets:
    """Sets of classes whose level follows the errors made, so that they cover under unknown drift.

    It is the ACI of `AdaptiveIntervals`, with the same bound on the share of labels missed.

    Parameters
    ----------
    system : ClassSystem
    confidence : float, default=0.9
    gamma : float, default=0.005
        The step.

    Examples
    --------
    >>> adaptive = AdaptiveSets(ClassSystem(range(1, 100)), 0.9, gamma=0.05)
    >>> adaptive.set_one([5, 92, 99])
    array([ True, False, False])
    >>> adaptive.update(y=1, scores=[5, 92, 99])
    >>> adaptive.set_one([5, 92, 99])
    array([ True,  True, False])
    """

    def __init__(
        self, system: ClassSystem, confidence: float = 0.9, *, gamma: float = _checks.ACI_GAMMA
    ) -> None:
        if not isinstance(system, ClassSystem):
            raise TypeError(f"system must be a ClassSystem, got a {type(system).__name__}")
        self._system, self._confidence = system, _checks.probability(confidence, "confidence")
        self._gamma = floats.scalar(gamma, "gamma", _checks.UP_TO_ONE)
        self._alpha, self._awaited, self._lock = 1 - self._confidence, Awaited(), _locks.new_lock()

    def set_one(
        self, scores: ArrayLike, *, likelihood_ratio: ArrayLike | None = None, bin: Hashable = None
    ) -> Mask:
        """Give one row's set: every class while `alpha` is at most 0, and none from 1 on.

        Parameters
        ----------
        scores : array-like of shape (classes,)
            Each class's conformity score, as the system takes them.
        likelihood_ratio, bin : optional
            As for `ClassSystem.set_one`.

        Returns
        -------
        ndarray of bool, of shape (classes,)
        """
        row = floats.vector(scores, "scores", floats.NUMBER)
        with self._lock:
            members = self._set(row, likelihood_ratio, bin)
            self._awaited.add((row.tobytes(), bin), members.tolist())
        return members

    def update(
        self,
        y: int,
        scores: ArrayLike,
        likelihood_ratio: ArrayLike | None = None,
        *,
        issued: ArrayLike | None = None,
        bin: Hashable = None,
    ) -> None:
        """Learn one label.

        Parameters
        ----------
        y : int
            The true class, as a column of the scores.
        scores, likelihood_ratio, bin
            As for `set_one`.
        issued : array-like of bool, of shape (classes,), optional
            The set that was given for this row; see `AdaptiveIntervals.update`.
        """
        row = floats.vector(scores, "scores", floats.NUMBER)
        if (column := options.count(y, "y")) >= len(row):
            raise ValueError(f"y must be a column of the {len(row)} scores, got {y}")
        if issued is not None:
            issued = floats.vector(issued, "issued", floats.PROBABILITY, rows=len(row))
        with self._lock:
            today = self._set(row, likelihood_ratio, bin)
            given = self._awaited.take((row.tobytes(), bin)) or today
            missed = not (given if issued is None else issued)[column]
            self._alpha += self._gamma * (1 - self._confidence - missed)

    @property
    def alpha(self) -> float:
        """The miss rate now asked of the system. It may leave [0, 1]."""
        return self._alpha

    def _set(self, row: Array, ratio: Any, bin: Hashable) -> Mask:
        members = self._system.set_one(row, min(max(1 - self._alpha, 0.0), 1.0), ratio, bin=bin)
        return members if 0 < self._alpha < 1 else np.full(len(row), self._alpha <= 0)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            arguments = {"confidence": self._confidence, "gamma": self._gamma}
            awaited, alpha = self._awaited.state.copy(), self._alpha
        return _checks.state(system=self._system, arguments=arguments, alpha=alpha, awaited=awaited)

    def __setstate__(self, state: dict[str, Any]) -> None:
        _checks.check_version(state)
        AdaptiveSets.__init__(self, state["system"], **state["arguments"])
        self._alpha, self._awaited = state["alpha"], Awaited(state["awaited"])

    def __repr__(self) -> str:
        traits = f"confidence {self._confidence}, alpha {self.alpha:.4g}"
        return f"<AdaptiveSets: {traits}, over {self._system!r}>"
