"""The state that crepes-weighted's predictors share."""

from __future__ import annotations

from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..distributions.system import PredictiveSystem

if TYPE_CHECKING:
    from .._typing import Array


class Unfitted:
    """Stands in for an attribute that ``fit`` sets, so that fitted calls need no check."""

    def __get__(self, predictor: object, owner: type) -> Any:
        if predictor is None:
            return self
        raise RuntimeError(f"this {owner.__name__} is not fitted: call fit first")


class ConformalPredictor:
    """The base of the conformal classifier, regressor and predictive system.

    Attributes
    ----------
    fitted : bool
    normalized, mondrian : bool or None
        Whether ``fit`` had sigmas, and bins.
    time_fit, time_predict, time_evaluate : float or None
        Seconds that the last such call took.

    Examples
    --------
    >>> ConformalPredictor().fitted
    False
    """

    #: Whether `alphas` lists the highest score first.
    _descending = False
    _system: PredictiveSystem = Unfitted()  # type: ignore[assignment]

    def __init__(self) -> None:
        self.fitted = False
        self.mondrian: bool | None = None
        self.normalized: bool | None = None
        self.time_fit: float | None = None
        self.time_predict: float | None = None
        self.time_evaluate: float | None = None

    @property
    def alphas(self) -> Any:
        """A copy of the sorted scores. With bins, their labels and a list of each one's scores."""
        if not self.fitted:
            return None
        scores, labels = self._by_bin(self._scores()), self._bin_labels()
        return scores[0] if labels is None else (labels, scores)

    @property
    def likelihood_ratios_cal(self) -> Any:
        """A copy of the ratios in the order of `alphas`; with bins, a list of each one's."""
        ratios = self._system._scores.columns()[1] if self.fitted else None
        if ratios is None:
            return None
        return self._by_bin(ratios) if self.mondrian else self._by_bin(ratios)[0]

    def __repr__(self) -> str:
        names = ("fitted", "normalized", "mondrian")
        shown = (f"{name}={value}" for name in names if (value := getattr(self, name)) is not None)
        return f"{type(self).__name__}({', '.join(shown)})"

    def _adopt(self, system: PredictiveSystem, started: float) -> Self:
        self._system, self.fitted = system, True
        _, self.normalized, self.mondrian = system._scores.given
        self.time_fit = perf_counter() - started
        return self

    def _scores(self) -> Array:
        return self._system._scores.columns()[0]

    def _bin_labels(self) -> Any:
        bins = self._system.bins
        return None if bins is None else np.array(bins)

    def _by_bin(self, values: Array) -> list[Array]:
        parts = np.split(values, self._system._table.points()[2][1:-1])
        return [part[::-1] for part in parts] if self._descending else parts
