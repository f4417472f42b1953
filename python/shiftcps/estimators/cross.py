"""Cross-conformal predictive distributions: every row both trains and calibrates."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import validate_data
from tqdm import tqdm

from .._inputs import floats, options
from ..distributions.cross import CrossDistribution, Folds
from ..distributions.weights import Weights
from ._base import DistributionRegressor
from ._data import (
    numeric_labels,
    predictions,
    require_y,
    row_count,
    take_fit_params,
    take_rows,
    trained_copy,
)
from ._partition import Partition
from ._shift import resolve_shift
from .difficulty import Difficulty, fit_difficulty, learner_of

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array, Indices
    from ._shift import Shift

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
    n_jobs : int, optional
        Folds to train, or to predict with, at a time; -1 for all cores. Results do not change.
    progress : bool, default=False
        Whether `fit` shows a progress bar.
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
        n_jobs: int | None = None,
        progress: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.aggregation = aggregation
        self.ratio = ratio
        self.difficulty = difficulty
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        X_target: Any = None,
        likelihood_ratios: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Train a model for each fold, and calibrate on every row.

        Parameters
        ----------
        X : array-like of shape (n, d)
            Source rows, in any form that the model takes.
        y : array-like of shape (n,)
        X_target : array-like of shape (m, d), optional
            Unlabelled target rows, from which the likelihood ratio is learnt.
        likelihood_ratios : array-like of shape (n,), optional
            Each source row's known ratio. Prediction then needs the test rows' too.
        groups : array-like of shape (n,), optional
            Rows of one group are held out together. A splitter given as `cv` receives them.
        **fit_params
            For the model's ``fit``. Those with a value for each row are split with the rows.

        Returns
        -------
        self
        """
        with self._all_or_nothing():
            require_y(y, self)
            self._is_averaged()
            learner_of(self.difficulty)
            labels = numeric_labels(y, row_count(X))
            rng = options.generator(self.random_state)
            partition = Partition(self.cv, X, labels, groups, rng)
            validate_data(self, X, skip_check_array=True)
            shift, weights = self._weigh(X, X_target, likelihood_ratios)

            seeds, shared = rng.integers(2**32, size=len(partition)), (X, labels, fit_params)
            trained = Parallel(self.n_jobs, return_as="generator")(
                delayed(_train_fold)(self.estimator, self.difficulty, *shared, *split, int(seed))
                for split, seed in zip(partition, seeds, strict=True)
            )
            if self.progress:
                trained = tqdm(trained, "Training", len(partition), unit="fold")
            models, self._difficulties, y_hat, sigmas = zip(*trained, strict=True)

            self.estimators_, self.folds_ = list(models), partition.codes
            with np.errstate(over="ignore"):
                self.residuals_ = labels - partition.gather(y_hat)
                scores = self.residuals_ / partition.gather(sigmas)
            self._scores = floats.vector(scores, "residuals / sigmas")
            self._calibrate(shift, weights)
        return self

    def calibrate(
        self,
        X: Any,
        y: ArrayLike,
        *,
        X_target: Any = None,
        likelihood_ratios: ArrayLike | None = None,
    ) -> Self:
        """Weight the rows that `fit` was given for a new target, without training again.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
            The rows given to `fit`, in the same order.
        X_target, likelihood_ratios : array-like, optional
            As for `fit`.

        Returns
        -------
        self
        """
        self._fitted_shift()
        with self._all_or_nothing():
            require_y(y, self)
            if not self._was_fitted_on(X, numeric_labels(y, row_count(X))):
                raise ValueError(
                    "calibrate needs the rows that fit was given, in the same order, since each "
                    "belongs to a fold. Call fit for other rows."
                )
            self._calibrate(*self._weigh(X, X_target, likelihood_ratios))
        return self

    def predict(self, X: Any) -> Array:
        """Give the mean of the folds' point predictions.

        Parameters
        ----------
        X : array-like of shape (m, d)

        Returns
        -------
        ndarray of shape (m,)
        """
        self._fitted_shift()
        total = sum(self._each(predictions, self.estimators_, X))
        return np.asarray(total / len(self.estimators_))

    def predict_distribution(
        self, X: Any, *, likelihood_ratios: ArrayLike | None = None
    ) -> CrossDistribution:
        """Give a distribution for each row. It holds one prediction for each fold and row.

        Parameters
        ----------
        X : array-like of shape (m, d)
            Folds times rows may be at most 250 million.
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, `fit` was given them.

        Returns
        -------
        PredictiveDistribution
        """
        shift, averaged = self._fitted_shift(), self._is_averaged()
        folds, rows = len(self.estimators_), row_count(X)
        if folds * rows > MAX_PREDICTIONS:
            raise ValueError(
                f"{folds:,} folds times {rows:,} rows exceed the limit of {MAX_PREDICTIONS:,} "
                "predictions. Predict in batches, or use fewer folds."
            )
        y_hat, sigmas = _stack(self._each(predictions, self.estimators_, X), folds, rows), None
        if self._difficulties[0] is not None:
            sigmas = _stack(self._each(Difficulty.__call__, self._difficulties, X), folds, rows)
        test = self._folds.weights.of_test(shift.test_ratios(X, likelihood_ratios), rows)
        return CrossDistribution(self._folds, y_hat, sigmas, test, averaged)

    def _is_averaged(self) -> bool:
        options.choice(self.aggregation, "aggregation", ("pooled", "average"))
        return self.aggregation == "average"

    def _divides_calibration_rows(self) -> bool:
        return self._is_averaged()

    def _weigh(self, X: Any, X_target: Any, likelihood_ratios: Any) -> tuple[Shift, Weights]:
        shift = resolve_shift(
            X,
            None,
            ratio=self.ratio,
            X_target=X_target,
            likelihood_ratios=likelihood_ratios,
            random_state=self.random_state,
        )
        return shift, Weights(shift.calibration_ratios, row_count(X))

    def _calibrate(self, shift: Shift, weights: Weights) -> None:
        scaled = self._difficulties[0] is not None
        self._folds = Folds(self._scores, weights, self.folds_.astype(np.uint32), scaled)
        self.shift_ = shift

    def _was_fitted_on(self, X: Any, labels: Array) -> bool:
        if len(labels) != len(self.folds_):
            return False
        partition = Partition.of(self.folds_)
        pairs = zip(self.estimators_, partition.held_out, strict=True)
        y_hat = partition.gather([predictions(model, take_rows(X, rows)) for model, rows in pairs])
        tolerance = 1e-6 * np.abs(self.residuals_).max() + 1e-12 * np.abs(labels).max()
        return bool(np.abs(labels - y_hat - self.residuals_).max() <= tolerance)

    def _each(
        self, call: Callable[[Any, Any], Array], members: Sequence[Any], X: Any
    ) -> Iterable[Array]:
        """Yield ``call(member, X)`` for each fold."""
        if self.n_jobs in (None, 1) or row_count(X) < 100:  # too few to repay starting threads
            return (call(member, X) for member in members)
        parallel = Parallel(self.n_jobs, prefer="threads", return_as="generator")
        results: Iterable[Array] = parallel(delayed(call)(member, X) for member in members)
        return results


def _stack(vectors: Iterable[Array], count: int, rows: int) -> Array:
    """Stack vectors as they come, without holding them twice."""
    out = np.empty((count, rows))
    for at, vector in enumerate(vectors):
        out[at] = vector
    return out


def _train_fold(
    estimator: Any,
    difficulty: Any,
    X: Any,
    labels: Array,
    fit_params: dict[str, Any],
    training: Indices,
    held_out: Indices,
    seed: int,
) -> tuple[Any, Difficulty | None, Array, Array]:
    """Return a fold's model and difficulty, with its held-out rows' predictions and sigmas."""
    seen = take_rows(X, training), labels[training]
    params = take_fit_params(fit_params, training, len(labels))
    model = trained_copy(estimator, *seen, params)
    y_hat = predictions(model, seen[0]) if isinstance(model, FrozenEstimator) else None
    sigmas_of = fit_difficulty(
        difficulty, model, *seen, y_hat=y_hat, fit_params=params, random_state=seed
    )
    unseen = take_rows(X, held_out)
    sigmas = np.ones(len(held_out)) if sigmas_of is None else sigmas_of(unseen).copy()
    return model, sigmas_of, predictions(model, unseen).copy(), sigmas
