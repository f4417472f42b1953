"""What every regressor that predicts distributions shares."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.base import RegressorMixin

from .._inputs import floats, options
from ..evaluation.metrics import evaluate
from .acting.assured import assured_intervals, draw, uncapped
from .acting.regressor import ActingRegressor
from .fitting.source import checked_rows
from .joint import Joint, for_each_output, has_several_outputs
from .models.several import one_call_each

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import ArrayLike

    from .._typing import Array
    from ..distributions import PredictiveDistribution
    from .fitting.fitted import Fitted, Recipe


def label_range(y_min: Any, y_max: Any) -> tuple[float | None, float | None]:
    """Check an estimator's `y_min` and `y_max`."""
    low = None if y_min is None else floats.scalar(y_min, "y_min", floats.NUMBER)
    high = None if y_max is None else floats.scalar(y_max, "y_max", floats.NUMBER)
    if low is not None and high is not None and low > high:
        raise ValueError(f"y_min must not exceed y_max, but {low} > {high}")
    return low, high


def in_range(fitted: Fitted, y_hat: Array) -> Array:
    """Clip point predictions to the labels' range."""
    low, high = fitted.y_range
    return y_hat if low is None and high is None else np.asarray(np.clip(y_hat, low, high))


class DistributionRegressor(RegressorMixin, ActingRegressor):
    """A regressor that predicts distributions, from which intervals and metrics follow."""

    def predict(self, X: Any) -> Array:
        """Give the wrapped model's point predictions, or its medians if it predicts quantiles.

        Parameters
        ----------
        X : array-like of shape (m, d)

        Returns
        -------
        ndarray of shape (m,), or (m, k) for k outputs
        """
        fitted = self._fitted()
        centres = _of_each(fitted, self._centres, checked_rows(fitted.schema, X))
        return in_range(fitted, np.column_stack(centres) if isinstance(centres, tuple) else centres)

    def predict_distribution(self, X: Any, *, likelihood_ratios: ArrayLike | None = None) -> Any:
        """Give a calibrated distribution for each row.

        Parameters
        ----------
        X : array-like of shape (m, d)
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, calibration was given them.

        Returns
        -------
        PredictiveDistribution, or a tuple with one for each of several outputs
        """
        return _of_each(self._fitted(), self._ranged, X, likelihood_ratios)

    def predict_interval(
        self,
        X: Any,
        confidence: ArrayLike = 0.9,
        *,
        kind: Literal["central", "symmetric", "shortest"] = "central",
        delta: float | None = None,
        ratio_bound: float | None = None,
        likelihood_ratios: ArrayLike | None = None,
        y_min: ArrayLike | None = None,
        y_max: ArrayLike | None = None,
    ) -> Array:
        """Give a closed interval for each row's label, or a box that holds all of its outputs.

        Parameters
        ----------
        X : array-like of shape (m, d)
        confidence : float or array-like of shape (k,), default=0.9
        kind : {"central", "symmetric", "shortest"}, default="central"
            A central interval misses with half of ``1 - confidence`` on each side. A symmetric one
            is centred on the point prediction; only `WeightedConformalRegressor` gives it. For the
            third, see `PredictiveDistribution.shortest_interval`.
        delta : float, optional
            Makes the promise hold for this calibration set, but for a chance of `delta`, and not
            only on average over calibration sets. The intervals are wider.
        ratio_bound : float, optional
            With `delta`, a limit on the likelihood ratio: rows above it get infinite bounds. The
            default is read from the calibration ratios, and is about twice their largest.
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, calibration was given them.
        y_min, y_max : float or array-like of shape (m,), optional
            The range that these rows' labels are known to lie in. Results are clipped to it.

        Returns
        -------
        ndarray of shape (m, 2), or (m, k, 2) for k confidences or k outputs
            With both, the confidences' axis comes first.

        Warns
        -----
        InsufficientCalibrationWarning
            If an end is infinite.
        """
        options.choice(kind, "kind", ("central", "symmetric", "shortest"))
        fitted = self._fitted() if delta is None else uncapped(self._fitted())
        if sample := draw(fitted, delta, ratio_bound, self.random_state):
            self._check_split(fitted, "delta")
            rows = fitted.test_rows(X, likelihood_ratios)
            ranged = self._answer(fitted, rows).within(*fitted.y_range).within(y_min, y_max)
            return assured_intervals(fitted, rows, ranged, sample, confidence, kind)
        if isinstance(fitted.system, Joint):
            return _boxes(fitted, X, confidence, likelihood_ratios, y_min, y_max)
        distribution = self._ranged(fitted, X, likelihood_ratios)
        if kind == "central":
            return distribution.interval(confidence, y_min=y_min, y_max=y_max)
        ask = getattr(distribution.within(y_min, y_max), f"{kind}_interval")
        try:
            if np.ndim(confidence):
                return np.stack([ask(level) for level in np.ravel(confidence)], axis=1)
            return np.asarray(ask(confidence))
        except TypeError:
            raise ValueError(
                f"{type(self).__name__} gives only kind='central' or 'shortest'"
            ) from None

    def evaluate(
        self,
        X: Any,
        y: ArrayLike,
        *,
        confidence: float = 0.9,
        likelihood_ratios: ArrayLike | None = None,
        by: Any = None,
        groups: ArrayLike | None = None,
        target_weight: ArrayLike | None = None,
    ) -> Any:
        """Score the distributions on labelled target rows that played no part in fitting.

        Parameters
        ----------
        X : array-like of shape (m, d)
        y : array-like of shape (m,)
        confidence : float, default=0.9
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, calibration was given them.
        by : str or array-like of shape (m,), optional
            A column's name or a label for each row, to score each subgroup too.
        groups, target_weight : array-like of shape (m,), optional
            The groups and survey weights of these rows.

        Returns
        -------
        Evaluation, or a tuple with one for each of several outputs
        """
        fitted = self._fitted()
        others = self._evaluation_options(fitted, X, by, groups=groups, target_weight=target_weight)
        found = _of_each(fitted, self._ranged, X, likelihood_ratios)
        judge: Callable[..., Any] = partial(
            evaluate, confidence=confidence, random_state=self.random_state, **others
        )
        if not isinstance(found, tuple):
            return judge(found, y)
        if (labels := floats.array(y, "y")).shape[1:] != (len(found),):
            raise ValueError(
                f"y must have shape (rows, {len(found)}), but has shape {labels.shape}"
            )
        return tuple(judge(each, own) for each, own in zip(found, labels.T, strict=True))

    def _recipe_for(self, y: Any) -> Recipe:
        return for_each_output(self._recipe()) if has_several_outputs(y) else self._recipe()

    def _distribution(
        self, fitted: Fitted, X: Any, likelihood_ratios: Any
    ) -> PredictiveDistribution:
        """Give the rows' distributions, before the labels' range."""
        return self._answer(fitted, fitted.test_rows(X, likelihood_ratios))

    def _ranged(self, fitted: Fitted, X: Any, likelihood_ratios: Any) -> PredictiveDistribution:
        return self._distribution(fitted, X, likelihood_ratios).within(*fitted.y_range).like(X)

    def _test_masses(self, fitted: Fitted, X: Any, likelihood_ratios: Any) -> Array:
        own = (
            fitted.system.outputs[fitted.system.leading]
            if isinstance(fitted.system, Joint)
            else fitted
        )
        return self._distribution(own, X, likelihood_ratios).test_mass


def _of_each(fitted: Fitted, ask: Callable[..., Any], *arguments: Any) -> Any:
    """Ask of a record, or of each of its outputs' for a tuple of answers."""
    if not isinstance(fitted.system, Joint):
        return ask(fitted, *arguments)
    with one_call_each():
        return tuple(ask(each, *arguments) for each in fitted.system.outputs)


def _boxes(
    fitted: Fitted, X: Any, confidence: Any, likelihood_ratios: Any, y_min: Any, y_max: Any
) -> Array:
    X, levels = (
        checked_rows(fitted.schema, X),
        floats.column(confidence, "confidence", floats.PROBABILITY),
    )
    with one_call_each():
        boxes = [
            fitted.system.box(X, level, likelihood_ratios) for level in np.ravel(levels).tolist()
        ]
    stacked = in_range(fitted, np.stack(boxes, axis=1))
    for limit, name, clip in ((y_min, "y_min", np.maximum), (y_max, "y_max", np.minimum)):
        if limit is not None:
            stacked = clip(
                stacked,
                floats.vector(limit, name, floats.NUMBER, rows=len(stacked)).reshape(-1, 1, 1, 1),
            )
    return stacked[:, 0] if isinstance(levels, float) else stacked
