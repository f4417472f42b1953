"""Cross-conformal predictive distributions: every row both trains and calibrates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .._inputs import floats, options
from .._inputs.rows import row_count
from ..distributions import CrossDistribution, Folds, Weights
from .binning import checked_binning
from .fitting.fitted import Fitted, Recipe
from .fitting.plans import CrossFit
from .fitting.records import Outputs
from .fitting.source import checked_rows
from .models.point import PointLearner
from .per_bin import PerBin, of_rows
from .regression import DistributionRegressor, label_range

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .._inputs.options import RandomState
    from .._typing import Array, Indices
    from ..distributions import PredictiveDistribution
    from .fitting.scoring import Scored
    from .fitting.weighing import Weighed

#: The most folds times test rows in one distribution, whose predictions then take 2 GB.
MAX_PREDICTIONS = 250_000_000


class CrossConformalRegressor(DistributionRegressor):
    """Train a copy of a regressor without each fold, and calibrate it on that fold.

    Every row both trains and calibrates, which sharpens the distributions when rows are few or
    the weights uneven. The shift is given as for `WeightedConformalRegressor`. In return p-values
    are not exactly uniform. With the true ratio, independent rows, and a label that depends on the
    inputs in the same way in source and target:

    - pooled folds are close to uniform in practice, without a proof;
    - the fold average misses with at most twice the stated probability, for any model;
    - so does pooled leave-one-out, for a model that ignores the order of its training rows.

    A distribution holds a prediction for each fold and row, of which there may be 250 million.

    Parameters
    ----------
    estimator : object
        A regressor or a pipeline.
    cv : int, "loo", splitter or iterable of (train, test), default=10
        A number of shuffled folds, leave-one-out, or any splits that hold out each row once.
    aggregation : {"pooled", "average"}, default="pooled"
        One distribution of all folds' atoms, or the mean of the folds' split distributions. The
        mean has about K times the test mass, so its intervals are wider.
    ratio : callable or LikelihoodRatioEstimator, optional
        A function from `X` to each row's target density over its source density, up to a
        constant; or the estimator that learns it from ``X_target``.
    difficulty : str, callable or regressor, optional
        As for `WeightedConformalRegressor`. It is learnt afresh on each fold's training rows.
    binning : callable, str, int or tuple, optional
        As for `WeightedConformalRegressor`. A test row's prediction is the mean of the folds'.
    n_jobs : int, optional
        Folds to train, or to predict with, at a time; -1 for all cores. Results do not change.
    progress : bool, default=False
        Whether `fit` shows a progress bar.
    y_min, y_max : float, optional
        The range that labels are known to lie in. Every answer keeps to it.
    keep_rows : bool, default=False
        Whether a pickle keeps the source rows, which `retarget` needs.
    random_state : int, Generator or None, default=None
        For the folds, the learnt ratio and the p-values of `evaluate`.

    Attributes
    ----------
    estimators_ : list
        The model of each fold.
    folds_ : ndarray of shape (n,)
        The fold that held out each row.
    residuals_ : ndarray of shape (n,)
        Each row's label less the prediction of the model that never saw it.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 1))
    >>> y = X[:, 0] + rng.normal(size=500)
    >>> model = CrossConformalRegressor(
    ...     Ridge(), ratio=lambda X: np.exp(X[:, 0] / 2), random_state=0
    ... ).fit(X, y)
    >>> model.predict_interval(np.array([[2.0]]), 0.9).round()
    array([[0., 4.]])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        cv: Any = 10,
        aggregation: Literal["pooled", "average"] = "pooled",
        ratio: Any = None,
        difficulty: Any = None,
        binning: Any = None,
        n_jobs: int | None = None,
        progress: bool = False,
        y_min: float | None = None,
        y_max: float | None = None,
        keep_rows: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.aggregation = aggregation
        self.ratio = ratio
        self.difficulty = difficulty
        self.binning = binning
        self.n_jobs = n_jobs
        self.progress = progress
        self.y_min = y_min
        self.y_max = y_max
        self.keep_rows = keep_rows
        self.random_state = random_state

    @property
    def estimators_(self) -> list[Any]:
        """The model of each fold."""
        return [model.estimator for model in self._fitted().models]

    @property
    def folds_(self) -> Indices:
        """The fold that held out each row."""
        system: CrossSystem = self.system_
        return system.folds

    @property
    def residuals_(self) -> Array:
        """Each row's label less the prediction of the model that never saw it."""
        system: CrossSystem = self.system_
        return system.residuals

    def _recipe(self) -> Recipe:
        self._is_averaged()
        return Recipe(
            learners=(PointLearner(self.estimator, self.difficulty),),
            plan=CrossFit(self.cv, n_jobs=self.n_jobs, progress=self.progress),
            calibrate=CrossSystem.of,
            ratio=self.ratio,
            binning=checked_binning(self.binning, self.difficulty is not None),
            random_state=self.random_state,
            y_range=label_range(self.y_min, self.y_max),
        )

    def _is_averaged(self) -> bool:
        options.choice(self.aggregation, "aggregation", ("pooled", "average"))
        return self.aggregation == "average"

    def _centres(self, fitted: Fitted, X: Any) -> Array:
        return np.asarray(sum(each.values for each in self._each(fitted, X)) / len(fitted.models))

    def _distribution(
        self, fitted: Fitted, X: Any, likelihood_ratios: Any
    ) -> PredictiveDistribution:
        X, averaged = checked_rows(fitted.schema, X), self._is_averaged()
        shape = len(fitted.models), row_count(X)
        if shape[0] * shape[1] > MAX_PREDICTIONS:
            raise ValueError(
                f"{shape[0]:,} folds times {shape[1]:,} rows exceed the limit of "
                f"{MAX_PREDICTIONS:,} predictions. Predict in batches, or use fewer folds."
            )
        y_hat, sigmas = np.empty(shape), None
        for fold, outputs in enumerate(self._each(fitted, X)):
            y_hat[fold] = outputs.values
            if outputs.sigmas is not None:
                sigmas = np.empty(shape) if sigmas is None else sigmas
                sigmas[fold] = outputs.sigmas
        mean = Outputs(y_hat.mean(axis=0), None if sigmas is None else sigmas.mean(axis=0))
        weights = fitted.ratio.weights(X, likelihood_ratios)

        def answer(system: tuple[Indices, Folds], rows: Any) -> PredictiveDistribution:
            present, folds = system
            at = slice(None) if len(present) == shape[0] else present
            own = [
                None if each is None else np.ascontiguousarray(each[at][:, rows])
                for each in (y_hat, sigmas)
            ]
            assert own[0] is not None
            test = folds.weights.of_test(of_rows(weights, rows), own[0].shape[1])
            return CrossDistribution(folds, own[0], own[1], test, averaged)

        system: CrossSystem = fitted.system
        return system.bins.predict(fitted.bins_of(X, mean), mean.values, answer)

    def _each(self, fitted: Fitted, X: Any) -> Iterable[Outputs]:
        """Yield each fold's outputs."""
        if self.n_jobs in (None, 1) or row_count(X) < 100:  # too few to repay starting threads
            return (model.outputs(X) for model in fitted.models)
        parallel = Parallel(self.n_jobs, prefer="threads", return_as="generator")
        outputs: Iterable[Outputs] = parallel(delayed(model.outputs)(X) for model in fitted.models)
        return outputs


@dataclass(frozen=True)
class CrossSystem:
    """Each row's fold and residual, and for each bin the folds that it has with their tables."""

    folds: Indices
    residuals: Array
    bins: PerBin[tuple[Indices, Folds]]

    @classmethod
    def of(cls, scored: Scored, weighed: Weighed, bins: Any) -> CrossSystem:
        """Calibrate on out-of-fold outputs."""
        held, weights = weighed.rows, weighed.weights
        (y_hat, sigmas), folds = held.outputs, held.members
        with np.errstate(over="ignore"):
            residuals = held.rows.y - y_hat
            scores = floats.vector(
                residuals / (1.0 if sigmas is None else sigmas), "residuals / sigmas"
            )

        def build(rows: Indices) -> tuple[Indices, Folds] | None:
            if weights is not None and not weights[rows].any():
                return None
            present, codes = np.unique(folds[rows], return_inverse=True)
            own = Weights(of_rows(weights, rows), len(rows))
            return present, Folds(scores[rows], own, codes.astype(np.uint32), sigmas is not None)

        return cls(folds, residuals, PerBin.of(bins, len(held), build))
