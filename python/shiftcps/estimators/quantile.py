"""Split conformal predictive distributions around a model of quantiles or samples."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..distributions import QuantileSystem
from .binning import checked_binning
from .fitting.fitted import Recipe
from .fitting.plans import out_of_bag, plan_for
from .models.quantiles import QuantileLearner
from .regression import DistributionRegressor, label_range

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array
    from .fitting.scoring import Scored
    from .fitting.weighing import Weighed


class WeightedConformalQuantileRegressor(DistributionRegressor):
    """Calibrate a model that predicts quantiles or samples into full distributions, under a shift.

    Each distribution keeps the width and skew that the model gave its row. The shift is given as
    for `WeightedConformalRegressor`, and the guarantee is the same, even where the model's
    quantiles cross, are equal or are far too narrow. `QuantileSystem` describes the score.

    Parameters
    ----------
    estimator : object or list
        A model whose ``predict`` gives (m, k) quantiles or samples; a list with a model for each
        level; or a model whose levels `fit` can set: ``QuantileRegressor``, a quantile forest, or
        boosting from scikit-learn, LightGBM, XGBoost or CatBoost with a quantile loss. It may be
        inside a pipeline, a search or a ``TransformedTargetRegressor``.
    levels : array-like of shape (k,), optional
        The levels of the quantiles. By default, those that the models are set to, or 0.05, 0.25,
        0.5, 0.75 and 0.95 for a model of one. Other predictions count as samples.
    ratio : callable or LikelihoodRatioEstimator, optional
    binning : callable, str, int or tuple, optional
        As for `WeightedConformalRegressor`. Here the prediction is the model's median, and the
        difficulty is the distance from its lowest prediction to its highest.
    calibration : float, int or splitter, default=0.25
        As for `WeightedConformalRegressor`.
    y_min, y_max : float, optional
        The range that labels are known to lie in. Every answer keeps to it.
    keep_rows : bool, default=False
        Whether a pickle keeps the source rows, which `retarget` needs.
    random_state : int, Generator or None, default=None
        For the split, the learnt ratio and the p-values of `evaluate`.

    Attributes
    ----------
    estimator_ : object or list
        The trained model, or models.
    levels_ : ndarray of shape (k,)
    system_ : QuantileSystem
        The calibrated system, which can be saved and served without scikit-learn.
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
        calibration: Any = 0.25,
        y_min: float | None = None,
        y_max: float | None = None,
        keep_rows: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.levels = levels
        self.ratio = ratio
        self.binning = binning
        self.calibration = calibration
        self.y_min = y_min
        self.y_max = y_max
        self.keep_rows = keep_rows
        self.random_state = random_state

    @property
    def levels_(self) -> Array:
        """The level of each of the model's sorted predictions."""
        system: QuantileSystem = self.system_
        return system.levels

    def _recipe(self) -> Recipe:
        if (plan := plan_for(self.calibration)) is out_of_bag:
            raise ValueError("calibration='oob' is not available for a model of quantiles")
        return Recipe(
            learners=(QuantileLearner(self.estimator, self.levels),),
            plan=plan,
            calibrate=quantile_system,
            ratio=self.ratio,
            binning=checked_binning(self.binning, True),
            random_state=self.random_state,
            y_range=label_range(self.y_min, self.y_max),
        )


def quantile_system(scored: Scored, weighed: Weighed, bins: Any, **options: Any) -> QuantileSystem:
    """Calibrate a model that has `levels`."""
    model: Any = scored.models[0]
    y, knots = weighed.rows.rows.y, weighed.rows.outputs.values
    return QuantileSystem(
        y, knots, levels=model.levels, likelihood_ratios=weighed.weights, bins=bins, **options
    )
