"""Split conformal predictive distributions around any point predictor."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from ..distributions import PredictiveSystem
from .base import OnRows
from .binning import checked_binning
from .fitting.fitted import Recipe
from .fitting.plans import out_of_bag, plan_for
from .models.point import PointLearner
from .models.shaped import ShapeLearner
from .quantile import quantile_system
from .regression import DistributionRegressor, label_range

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._inputs.options import RandomState
    from .._typing import Array
    from .fitting.scoring import Scored
    from .fitting.weighing import Weighed


class WeightedConformalRegressor(DistributionRegressor):
    """Wrap a regressor so that it predicts distributions that stay calibrated under a shift.

    Give the shift in one of three ways: unlabelled rows as ``X_target``, a known function as
    `ratio`, or ``likelihood_ratios`` for each row. With none, this is an ordinary conformal
    predictive system. With the true ratio, p-values are exactly uniform and intervals cover at
    least as stated, on average over calibration sets and target rows, provided that the label
    depends on the inputs in the same way in source and target. With a learnt ratio, that is
    approximate.

    Parameters
    ----------
    estimator : object
        A regressor or a pipeline. For `calibrate` alone, any trained object with ``predict``.
    ratio : callable or LikelihoodRatioEstimator, optional
        A function from `X` to each row's target density over its source density, up to a
        constant; or the estimator that learns it from ``X_target``.
    difficulty : callable, regressor or str, optional
        Gives each row a sigma that scales its distribution. A function of `X`; a regressor, which
        is trained on out-of-sample absolute residuals; ``"knn_residuals"``, ``"knn_labels"`` or
        ``"knn_distance"`` (see `NeighborDifficulty`); or ``"ensemble"``, the spread of a forest's
        trees. It is learnt from the training rows. Where there are none apart from calibration
        (`calibrate` alone, a `FrozenEstimator`, ``"oob"``), a random half of the rows trains it
        and the other half calibrates. A trained regressor beside a trained model is used as it is.
    shape : bool, default=False
        Whether to learn each row's whole distribution, as `ShiftRegressor` does, in place of a
        `difficulty` and from the same rows. The guarantee stays exact. `system_` is then a
        `QuantileSystem`, and `predict` gives the learnt medians.
    binning : callable, str, int or tuple, optional
        Mondrian bins, each calibrated on its own rows, so that the guarantee holds in each. A
        function of `X`; one or more columns' names or ``("column", position)``; a number of
        equal-mass bins of the prediction; or ``("difficulty", number)``. Equal-mass edges come from
        the calibration rows' inputs, never their labels, which makes the guarantee inexact by a row
        at each edge.
    calibration : float, int, splitter or "oob", default=0.25
        The share, or the number, of the rows given to `fit` that calibrate; or a scikit-learn
        splitter, whose last split trains and calibrates. ``"oob"`` trains a bagged model on all
        rows and calibrates on its out-of-bag predictions, or on five folds' where its bags would
        leak. That is approximate: it has no guarantee, and tends to be a little wide.
    y_min, y_max : float, optional
        The range that labels are known to lie in. Every answer keeps to it.
    keep_rows : bool, default=False
        Whether a pickle keeps the source rows, which `retarget` needs.
    random_state : int, Generator or None, default=None
        For the split, the learnt ratio and the p-values of `evaluate`.

    Attributes
    ----------
    estimator_ : object
        The trained model.
    system_ : PredictiveSystem
        The calibrated system, which can be saved and served without scikit-learn.
    ratio_ : callable or None
        ``ratio_(X)`` gives the likelihood ratios that `system_` takes.
    difficulty_ : callable or None
        ``difficulty_(X)`` gives the sigmas that `system_` takes.
    binning_ : callable or None
        ``binning_(X, y_hat, sigmas)`` gives the bins that `system_` takes.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 1))
    >>> y = X[:, 0] + rng.normal(size=2000)
    >>> model = WeightedConformalRegressor(
    ...     Ridge(), ratio=lambda X: np.exp(X[:, 0] / 2), random_state=0
    ... ).fit(X, y)
    >>> model.predict_interval(np.array([[2.0]]), 0.9).round()
    array([[0., 4.]])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        ratio: Any = None,
        difficulty: Any = None,
        shape: bool = False,
        binning: Any = None,
        calibration: Any = 0.25,
        y_min: float | None = None,
        y_max: float | None = None,
        keep_rows: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.ratio = ratio
        self.difficulty = difficulty
        self.shape = shape
        self.binning = binning
        self.calibration = calibration
        self.y_min = y_min
        self.y_max = y_max
        self.keep_rows = keep_rows
        self.random_state = random_state

    @property
    def difficulty_(self) -> Callable[[Any], Array] | None:
        """``difficulty_(X)`` gives the sigmas that `system_` takes."""
        fitted = self._fitted()
        difficulty = getattr(fitted.models[0], "difficulty", None)
        return difficulty and OnRows(fitted.schema, difficulty)

    def _recipe(self) -> Recipe:
        plan, y_range = plan_for(self.calibration), label_range(self.y_min, self.y_max)
        learner = PointLearner(self.estimator, self.difficulty, plan is out_of_bag)
        if self.shape:
            if self.difficulty is not None:
                raise ValueError("shape=True learns each row's spread too, so give no difficulty")
            learner = ShapeLearner(**vars(learner), y_range=y_range)
        return Recipe(
            learners=(learner,),
            plan=plan,
            calibrate=partial(quantile_system, spread_ties=True)
            if self.shape
            else _residual_system,
            ratio=self.ratio,
            binning=checked_binning(self.binning, self.shape or self.difficulty is not None),
            random_state=self.random_state,
            y_range=y_range,
        )


def _residual_system(scored: Scored, weighed: Weighed, bins: Any) -> PredictiveSystem:
    (y_hat, sigmas), y = weighed.rows.outputs, weighed.rows.rows.y
    return PredictiveSystem(y - y_hat, likelihood_ratios=weighed.weights, sigmas=sigmas, bins=bins)
