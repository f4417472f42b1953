"""The state that crepes-weighted's predictors share."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import floats
from .._typing import Array
from ..distributions import PredictiveSystem
from ._metrics import timed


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

    #: Whether the scores are the residuals' sizes, which `alphas` lists from the highest.
    _symmetric = False
    _system: Any = None
    fitted: bool = False
    mondrian: bool | None = None
    normalized: bool | None = None
    time_fit: float | None = None
    time_predict: float | None = None
    time_evaluate: float | None = None

    @property
    def alphas(self) -> Any:
        """A copy of the sorted scores. With bins, their labels and a list of each one's scores."""
        if not self.fitted:
            return None
        scores = self._by_bin(self._scores())
        return (self._bin_labels(), scores) if self.mondrian else scores

    @property
    def likelihood_ratios_cal(self) -> Any:
        """A copy of the ratios in the order of `alphas`; with bins, a list of each one's."""
        ratios = self._system.calibration.columns()[1] if self.fitted else None
        return None if ratios is None else self._by_bin(ratios)

    def __repr__(self) -> str:
        names = ("fitted", "normalized", "mondrian")
        shown = (f"{name}={value}" for name in names if (value := getattr(self, name)) is not None)
        return f"{type(self).__name__}({', '.join(shown)})"

    def _adopt(self, system: Any) -> Self:
        self._system, self.fitted = system, True
        _, self.normalized, self.mondrian = system.given
        return self

    def _check_fitted(self) -> None:
        if not self.fitted:
            raise RuntimeError(f"this {type(self).__name__} is not fitted: call fit first")

    def _scores(self) -> Any:
        return self._system.calibration.columns()[0]

    def _bin_labels(self) -> Any:
        return np.array(self._system.bins)

    def _by_bin(self, values: Array) -> Any:
        parts = np.split(values, self._system.calibration.points[2][1:-1])
        parts = [part[::-1] for part in parts] if self._symmetric else parts
        return parts if self.mondrian else parts[0]


class ResidualPredictor(ConformalPredictor):
    """A predictor that is calibrated on residuals."""

    @timed("time_fit")
    def fit(
        self,
        residuals: ArrayLike,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
    ) -> Self:
        """Calibrate.

        Parameters
        ----------
        residuals : array-like of shape (n,)
            ``y - y_hat`` on rows that the model never saw.
        sigmas, bins, likelihood_ratios : array-like of shape (n,), optional
            Whichever are given here must be given at prediction too, and no other.
        """
        scores = np.abs(floats.vector(residuals, "residuals")) if self._symmetric else residuals
        return self._adopt(
            PredictiveSystem(scores, likelihood_ratios=likelihood_ratios, sigmas=sigmas, bins=bins)
        )

    def _distribution(self, y_hat: Any, sigmas: Any, bins: Any, ratios: Any) -> Any:
        self._check_fitted()
        return self._system.predict(y_hat, likelihood_ratios=ratios, sigmas=sigmas, bins=bins)

    @timed("time_predict")
    def _intervals(self, rows: tuple[Any, ...], confidence: float, y_min: Any, y_max: Any) -> Array:
        dist = self._distribution(*rows)
        method = dist.symmetric_interval if self._symmetric else dist.interval
        return np.asarray(method(confidence, **limits(y_min, y_max)))


def limits(y_min: Any, y_max: Any) -> dict[str, Any]:
    """Leave out the defaults, which would cost a pass and clip nothing."""
    given = ("y_min", y_min, -np.inf), ("y_max", y_max, np.inf)
    return {name: end for name, end, none in given if type(end) is not float or end != none}
