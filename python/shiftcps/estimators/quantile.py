"""Split conformal predictive distributions around a model of quantiles or samples."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .. import _engine
from .._inputs import floats
from ..distributions.quantile_system import (
    PREDICTION,
    QuantileSystem,
    checked_levels,
    knot_matrix,
    levels_for,
)
from ._base import DistributionRegressor
from ._data import numeric_labels, row_count, trained_copy
from ._split import HeldOut, SplitEstimator
from .binning import fit_binning, parse_binning

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array
    from ..distributions.knots import KnotDistribution
    from ._shift import Shift

#: Those that a model of one quantile is trained for, unless others are given.
DEFAULT_LEVELS = 0.05, 0.25, 0.5, 0.75, 0.95


class WeightedConformalQuantileRegressor(DistributionRegressor, SplitEstimator):
    """Calibrate a model that predicts quantiles or samples into full distributions, under a shift.

    Each distribution keeps the width and skew that the model gave its row. The shift is given as
    for `WeightedConformalRegressor`, and the guarantee is the same, even where the model's
    quantiles cross, are equal or are far too narrow. `QuantileSystem` describes the score.

    Parameters
    ----------
    estimator : object or list
        A model whose ``predict`` gives (m, k) quantiles or samples; a list with a model for each
        level; or a model of one quantile, which `fit` copies for each level: ``QuantileRegressor``,
        or gradient boosting from scikit-learn or LightGBM with its loss set to ``"quantile"``,
        alone or at the end of a pipeline.
    levels : array-like of shape (k,), optional
        The levels of the quantiles. By default, those that the listed models are set to, or 0.05,
        0.25, 0.5, 0.75 and 0.95 for a model that is copied. Other predictions count as samples.
    ratio : callable or LikelihoodRatioEstimator, optional
    binning : callable, str, int or tuple, optional
        As for `WeightedConformalRegressor`. Here the prediction is the model's median, and the
        difficulty is the distance from its lowest prediction to its highest.
    calibration : float or int, default=0.25
        The share, or the number, of the rows given to `fit` that calibrate.
    random_state : int, Generator or None, default=None
        For the split, the learnt ratio and the p-values of `evaluate`.

    Attributes
    ----------
    estimator_ : object or list
        The trained model, or models.
    levels_ : ndarray of shape (k,)
    system_ : QuantileSystem
        The calibrated system, which can be pickled and served without scikit-learn.
    binning_ : callable or None

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import QuantileRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(1, 10, size=(600, 1))
    >>> y = X[:, 0] * rng.normal(size=600)
    >>> model = WeightedConformalQuantileRegressor(
    ...     QuantileRegressor(alpha=0), levels=[0.1, 0.5, 0.9], random_state=0
    ... ).fit(X, y)
    >>> easy, hard = np.diff(model.predict_interval([[1.0], [10.0]]))
    >>> bool(hard[0] > 5 * easy[0])
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        levels: ArrayLike | None = None,
        ratio: Any = None,
        binning: Any = None,
        calibration: float = 0.25,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.levels = levels
        self.ratio = ratio
        self.binning = binning
        self.calibration = calibration
        self.random_state = random_state

    def predict(self, X: Any) -> Array:
        """Give the wrapped model's medians, interpolated if 0.5 is not among the levels.

        Parameters
        ----------
        X : array-like of shape (m, d)

        Returns
        -------
        ndarray of shape (m,)
        """
        self._fitted_shift()
        return _medians(self._knots(X, len(self.levels_)), self.levels_)

    def predict_distribution(
        self, X: Any, *, likelihood_ratios: ArrayLike | None = None
    ) -> KnotDistribution:
        """Give a calibrated distribution for each row.

        Parameters
        ----------
        X : array-like of shape (m, d)
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, calibration was given them.

        Returns
        -------
        PredictiveDistribution
        """
        shift = self._fitted_shift()
        knots = self._knots(X, len(self.levels_))
        bins = self.binning_ and self.binning_(X, *_centres_and_widths(knots, self.levels_))
        return self.system_._predict(knots, shift.test_ratios(X, likelihood_ratios), bins)

    def _knots(self, X: Any, count: int | None) -> Array:
        """Return each row's sorted predictions."""
        if not (rows := row_count(X)):
            return np.empty((0, count or 1))
        name, backend = "the model's prediction", _engine.backend()
        if _is_list(models := self.estimator_):
            columns = [
                floats.vector(each.predict(X), name, PREDICTION, rows=rows) for each in models
            ]
            if count not in (None, len(models)):
                raise ValueError(f"levels has length {count}, but there are {len(models)} models")
            return _engine.load(backend).sorted_rows([column[:, None] for column in columns])
        if np.ndim(outputs := models.predict(X)) == 1:
            outputs = floats.vector(outputs, name)[:, None]
        knots = knot_matrix(outputs, name, count, backend)
        if len(knots) != rows:
            raise floats.length_error(name, len(knots), rows)
        return knots

    def _check_params(self) -> None:
        if self._is_out_of_bag():
            raise ValueError("calibration='oob' is not available for a model of quantiles")
        count = None if self.levels is None else len(checked_levels(self.levels))
        if _is_list(models := self.estimator) and (not models or count not in (None, len(models))):
            raise ValueError(
                f"estimator must list a model for each level, but has {len(models)} models for "
                f"levels={self.levels!r:.80}"
            )
        if self.binning is not None:
            parse_binning(self.binning, True)

    def _check_labels(self, y: Any, rows: int) -> Array:
        return numeric_labels(y, rows)

    def _is_frozen(self) -> bool:
        models = self.estimator if _is_list(self.estimator) else [self.estimator]
        return all(isinstance(model, FrozenEstimator) for model in models)

    def _trained_model(self, X: Any, labels: Array, fit_params: dict[str, Any]) -> Any:
        models = self.estimator
        if not _is_list(models):
            if (name := _level_parameter(models)) is None:
                return trained_copy(models, X, labels, fit_params)
            levels = checked_levels(DEFAULT_LEVELS if self.levels is None else self.levels)
            models = [clone(models).set_params(**{name: level}) for level in levels.tolist()]
        return [trained_copy(model, X, labels, fit_params) for model in models]

    def _calibrate(self, rows: HeldOut, shift: Shift) -> None:
        given = self.levels
        if given is None and _is_list(self.estimator_):
            given = _levels_of(self.estimator_)
        knots = self._knots(rows.X, None if given is None else np.size(given))
        self.levels_ = levels_for(given, knots.shape[1])
        self.binning_ = bins = None
        if self.binning is not None:
            summaries = _centres_and_widths(knots, self.levels_)
            self.binning_ = fit_binning(self.binning, *summaries)
            bins = self.binning_ and self.binning_(rows.X, *summaries)
        self.system_ = QuantileSystem.__new__(QuantileSystem)._calibrate(
            rows.labels, knots, self.levels_, shift.calibration_ratios, bins, _engine.backend()
        )


def _is_list(estimator: Any) -> bool:
    return isinstance(estimator, list | tuple)


def _medians(knots: Array, levels: Array) -> Array:
    position = float(np.interp(0.5, levels, np.arange(len(levels))))
    low, high = knots[:, int(position)], knots[:, int(np.ceil(position))]
    return np.asarray(low + position % 1 * (high - low))


def _centres_and_widths(knots: Array, levels: Array) -> tuple[Array, Array]:
    return _medians(knots, levels), knots[:, -1] - knots[:, 0]


def _level_parameter(model: Any) -> str | None:
    """Name the parameter that sets which quantile a model predicts, if it predicts one."""
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        return (name := _level_parameter(last)) and f"{step}__{name}"
    parameters = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    loss = parameters.get("loss", parameters.get("objective"))
    if "quantile" in parameters and loss in (None, "quantile"):
        return "quantile"
    return "alpha" if loss == "quantile" else None


def _levels_of(models: Any) -> list[Any] | None:
    """Read the levels that models are set to, unless one has none or two have the same."""
    levels = []
    for listed in models:
        model = listed.estimator if isinstance(listed, FrozenEstimator) else listed
        name = _level_parameter(model)
        levels.append(name and model.get_params().get(name))
    return None if None in levels or len(set(levels)) < len(levels) else levels
